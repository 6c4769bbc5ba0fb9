"""`watcher correct`: corrects or withdraws a recorded fault, or removes a mistyped ticket."""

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
from watcher.monitoring.entries import CorrectionEntry
from watcher.store import incidents

_Value = Annotated[str | None, typer.Option(help="The right value, as for `watcher record`.")]


def correct(
    number: IncidentArgument,
    summary: _Value = None,
    began: _Value = None,
    detected: _Value = None,
    resolved: _Value = None,
    layer: _Value = None,
    probe: _Value = None,
    promise: _Value = None,
    remove_ticket: Annotated[
        str | None, typer.Option(metavar="TICKET", help="Take this ticket off the incident.")
    ] = None,
    withdraw: Annotated[
        bool, typer.Option("--withdraw", help="The fault was recorded by mistake.")
    ] = False,
    reason: Annotated[str | None, typer.Option(help="Why, for the timeline.")] = None,
    name: AsOption = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> None:
    fields = {"summary": summary, "began": began, "detected": detected, "resolved": resolved}
    fields |= {"layer": layer, "probe": probe, "promise": promise, "reason": reason}
    fields |= {"remove_ticket": remove_ticket, "withdraw": str(withdraw)}
    entry, by = parse_entry(CorrectionEntry, fields, path), actor_named(name)
    say_incident(db, lambda c: incidents.correct(c, number, entry, by, time.time()), as_json)
