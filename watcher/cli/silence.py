"""`watcher silence`: mutes a probe for a time, or lists or ends silences."""

import time
from pathlib import Path
from typing import Annotated

import typer

from watcher.base.time import clock_time
from watcher.cli.entries import check_probe, parse_entry
from watcher.cli.inputs import open_database
from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption, JsonOption, UsageError
from watcher.cli.output import emit, say, table
from watcher.monitoring.entries import SilenceEntry
from watcher.monitoring.muting import Silence
from watcher.store import silences


def silence(
    probe: Annotated[
        str | None, typer.Argument(metavar="[PROBE]", help="A name or a glob.")
    ] = None,
    duration: Annotated[str | None, typer.Option("--for", help="Such as 2h.")] = None,
    reason: Annotated[str | None, typer.Option(help="Why, for whoever looks next.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="Show the silences in force.")] = False,
    end: Annotated[int | None, typer.Option(metavar="ID", help="End a silence now.")] = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> None:
    if [probe is not None, listing, end is not None].count(True) != 1:
        raise UsageError("give PROBE --for 2h --reason TEXT, or --list, or --end ID")
    if listing:
        with open_database(db) as database, database.reading() as connection:
            found = silences.active(connection, time.time())
    elif end is not None:
        with open_database(db) as database, database.writing() as connection:
            ended = silences.end(connection, end, time.time())
        if ended is None:
            advice = "`watcher silence --list` shows those that are"
            raise UsageError(f"silence {end} is not in force; {advice}")
        found = [ended]
    else:
        fields = {"probe": probe, "for": duration, "reason": reason}
        found = [_add(path, db, parse_entry(SilenceEntry, fields, path))]
    if as_json:
        for each in found:
            emit(each.record())
    elif found:
        rows = [[str(each.id), each.probe, clock_time(each.ends_at), each.reason] for each in found]
        table(["silence", "probe", "until", "reason"], rows)
    else:
        say("No silence is in force.")


def _add(path: Path, db: str, entry: SilenceEntry) -> Silence:
    with open_database(db, create=True) as database:
        check_probe(database, path, entry.probe)
        with database.writing() as connection:
            return silences.add(connection, entry, time.time())
