"""`watcher mark`: records a deploy or any other change, or lists those that were."""

import time
from typing import Annotated

import typer

from watcher.base.time import clock_time
from watcher.cli.entries import check_probe, parse_entry
from watcher.cli.inputs import open_database, team_named
from watcher.cli.options import (
    CONFIG,
    DB,
    AsOption,
    ConfigOption,
    DbOption,
    JsonOption,
    LabelOption,
    UsageError,
)
from watcher.cli.output import emit, say, table
from watcher.cli.people import actor_named
from watcher.monitoring.entries import MarkEntry
from watcher.settings.label_filter import EVERY_PROBE
from watcher.store import marking, marks


def mark(
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="What changed.")] = None,
    probe: Annotated[str | None, typer.Option(metavar="GLOB", help="Default: all probes.")] = None,
    url: Annotated[str | None, typer.Option(help="A link to more about it.")] = None,
    at: Annotated[str | None, typer.Option(help="Such as '10m ago'. Default: now.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="Show the latest marks.")] = False,
    labels: LabelOption = None,
    name: AsOption = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> None:
    if listing == (text is not None):
        raise UsageError('give a text, such as "deploy v42", or --list')
    team, by = team_named(path, labels), actor_named(name)
    if listing:
        with open_database(db) as database, database.reading() as connection:
            found = marks.latest(connection, team=team)
    else:
        entry = parse_entry(MarkEntry, {"text": text, "probe": probe, "url": url, "at": at}, path)
        with open_database(db, create=True) as database:
            if probe:
                check_probe(database, path, entry.probe, team)
            limit, probes = (team.labels, team.probes) if team else (EVERY_PROBE, None)
            with database.writing() as connection:
                found = [marking.set_mark(connection, entry, by, time.time(), limit, probes)]
    if as_json:
        for each in found:
            emit(each.record())
    elif found:
        rows = [
            [clock_time(each.at), each.scope, each.text, each.url or "", str(each.set_by)]
            for each in found
        ]
        table(["at", "probes", "mark", "link", "by"], rows)
    else:
        say("There are no marks.")
