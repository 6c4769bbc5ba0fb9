"""`watcher note`: adds a note, the real cause or a ticket to an incident."""

import time
from typing import Annotated

import typer

from watcher.cli.entries import parse_entry
from watcher.cli.one_incident import say_incident
from watcher.cli.options import (
    CONFIG,
    DB,
    AsOption,
    ConfigOption,
    DbOption,
    IncidentArgument,
    JsonOption,
)
from watcher.cli.people import actor_named
from watcher.monitoring.entries import NoteEntry
from watcher.store import incidents


def note(
    number: IncidentArgument,
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]")] = None,
    cause_layer: Annotated[str | None, typer.Option(help="Where the cause really was.")] = None,
    ticket: Annotated[str | None, typer.Option(help="A reference or a URL.")] = None,
    name: AsOption = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> None:
    fields = {"text": text, "cause_layer": cause_layer, "ticket": ticket}
    entry, by = parse_entry(NoteEntry, fields, path), actor_named(name)
    say_incident(db, lambda c: incidents.note(c, number, entry, by, time.time()), as_json)
