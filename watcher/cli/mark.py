"""`watcher mark`: records a deploy or any other change, or lists those that were."""

import time
from typing import Annotated

import typer

from watcher.base.time import clock_time
from watcher.cli.entries import check_probe, parse_entry
from watcher.cli.inputs import open_database
from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption, JsonOption, UsageError
from watcher.cli.output import emit, say, table
from watcher.monitoring.entries import MarkEntry
from watcher.store import incidents, marks


def mark(
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="What changed.")] = None,
    probe: Annotated[str | None, typer.Option(metavar="GLOB", help="Default: all probes.")] = None,
    url: Annotated[str | None, typer.Option(help="A link to more about it.")] = None,
    at: Annotated[str | None, typer.Option(help="Such as '10m ago'. Default: now.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="Show the latest marks.")] = False,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> None:
    if listing == (text is not None):
        raise UsageError('give a text, such as "deploy v42", or --list')
    if listing:
        with open_database(db) as database, database.reading() as connection:
            found = marks.latest(connection)
    else:
        entry = parse_entry(MarkEntry, {"text": text, "probe": probe, "url": url, "at": at}, path)
        with open_database(db, create=True) as database:
            if probe:
                check_probe(database, path, entry.probe)
            with database.writing() as connection:
                found = [incidents.mark(connection, entry, time.time())]
    if as_json:
        for each in found:
            emit(each.record())
    elif found:
        rows = [[clock_time(each.at), each.probe, each.text, each.url or ""] for each in found]
        table(["at", "probes", "mark", "link"], rows)
    else:
        say("There are no marks.")
