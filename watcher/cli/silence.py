"""`watcher silence`: mutes probes for a time, or lists, extends or ends silences."""

import time
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import typer
from sqlalchemy import Connection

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
from watcher.cli.output import emit, remark, say, table
from watcher.cli.people import actor_named
from watcher.monitoring.entries import ExtensionEntry, SilenceEntry
from watcher.monitoring.muting import Silence
from watcher.monitoring.people import Actor
from watcher.settings.label_filter import EVERY_PROBE, Team
from watcher.store import silences, silencing


def silence(
    probe: Annotated[
        str | None, typer.Argument(metavar="[PROBE]", help="A name or a glob.")
    ] = None,
    duration: Annotated[str | None, typer.Option("--for", help="Such as 2h.")] = None,
    reason: Annotated[str | None, typer.Option(help="Why, for whoever looks next.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="Show the silences in force.")] = False,
    extend: Annotated[
        int | None, typer.Option(metavar="ID", help="Make a silence last --for this long from now.")
    ] = None,
    end: Annotated[int | None, typer.Option(metavar="ID", help="End a silence now.")] = None,
    labels: LabelOption = None,
    name: AsOption = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> None:
    if [probe is not None, listing, extend is not None, end is not None].count(True) != 1:
        others = "--list, or --extend ID --for 2h, or --end ID"
        raise UsageError(f"give PROBE --for 2h --reason TEXT, or {others}")
    team, by = team_named(path, labels), actor_named(name)
    if listing:
        with open_database(db) as database, database.reading() as connection:
            active = silences.active(connection, time.time())
        found = [each for each in active if not team or team.is_hit_by(each.covers)]
    elif extend is not None:
        longer = parse_entry(ExtensionEntry, {"for": duration, "reason": reason}, path)
        with open_database(db) as database, database.writing() as connection:
            found = [
                silencing.extend(connection, _in_force(connection, extend), longer, by, time.time())
            ]
    elif end is not None:
        found = [_end(db, end, by)]
    else:
        fields = {"probe": probe, "for": duration, "reason": reason}
        found = [_start(path, db, parse_entry(SilenceEntry, fields, path), by, team)]
    _print(found, as_json)


def _in_force(connection: Connection, number: int) -> Silence:
    if not (found := silences.in_force(connection, number, time.time())):
        advice = "`watcher silence --list` shows those that are"
        raise UsageError(f"silence {number} is not in force; {advice}")
    return found


def _start(path: Path, db: str, entry: SilenceEntry, by: Actor, team: Team | None) -> Silence:
    limit, probes = (team.labels, team.probes) if team else (EVERY_PROBE, None)
    with open_database(db, create=True) as database:
        check_probe(database, path, entry.probe, team)
        with database.writing() as connection:
            started = silencing.start(connection, entry, by, time.time(), limit, probes)
            _name_the_others(connection, started)
    return started


def _end(db: str, number: int, by: Actor) -> Silence:
    with open_database(db) as database, database.writing() as connection:
        ended = silencing.end(connection, _in_force(connection, number), by, time.time())
        _name_the_others(connection, ended)
    return ended


def _name_the_others(connection: Connection, own: Silence) -> None:
    """Say which other silences cover the same probes, since ending one leaves those in force."""
    for other in silences.active(connection, time.time()):
        if other.id != own.id and fnmatchcase(own.probe, other.probe):
            until = clock_time(other.ends_at)
            remark(f"Silence {other.id}, by {other.set_by}, mutes {other.scope} until {until}.")


def _print(found: list[Silence], as_json: bool) -> None:
    if as_json:
        for each in found:
            emit(each.record())
    elif found:
        rows = [
            [str(each.id), each.scope, clock_time(each.ends_at), str(each.set_by), each.reason]
            for each in found
        ]
        table(["silence", "probe", "until", "by", "reason"], rows)
    else:
        say("No silence is in force.")
