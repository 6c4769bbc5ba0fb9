"""`watcher record`: enters a fault that a person found, as an incident."""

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
    JsonOption,
)
from watcher.cli.people import actor_named
from watcher.monitoring.entries import FaultEntry
from watcher.store import incidents

_A_TIME = "2026-08-01, 2026-08-01T14:00Z, '26 days ago' or now. Without a zone, UTC."


def record(
    summary: Annotated[str, typer.Argument(metavar="SUMMARY")],
    began: Annotated[str, typer.Option(help=_A_TIME)],
    detected: Annotated[str, typer.Option(help="When someone noticed.")],
    resolved: Annotated[
        str | None, typer.Option(help="When it was mended, if it has been.")
    ] = None,
    layer: Annotated[str | None, typer.Option(help="Default: unknown.")] = None,
    promise: Annotated[
        str | None, typer.Option(help="The promise that it broke. Default: those of --probe.")
    ] = None,
    probe: Annotated[str | None, typer.Option(help="The probe that should have seen it.")] = None,
    name: AsOption = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> None:
    times = {"began": began, "detected": detected, "resolved": resolved}
    fields = {"summary": summary, "layer": layer, "promise": promise, "probe": probe} | times
    entry, by = parse_entry(FaultEntry, fields, path), actor_named(name)
    say_incident(db, lambda c: incidents.record(c, entry, by, time.time()), as_json, create=True)
