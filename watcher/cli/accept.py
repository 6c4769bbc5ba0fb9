"""`watcher accept`: takes a drift's level as usual, and approves the tools a probe last saw."""

import time
from typing import Annotated

import typer

from watcher.cli.inputs import choose, open_database
from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption, JsonOption, UsageError
from watcher.cli.output import emit, say
from watcher.kinds.tools.changes import changes_between
from watcher.store import drifts, states, tool_lists


def accept(
    pattern: Annotated[str, typer.Argument(metavar="PROBE", help="A name or a glob.")],
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> None:
    with open_database(db) as database, database.writing() as connection:
        listing = tool_lists.probes(connection)
        if not (known := sorted({*listing, *states.every(connection)})):
            raise UsageError(f"there is nothing to accept for {pattern}; run it first")
        names = choose(known, [pattern])
        lists = {name: tool_lists.accept(connection, name) for name in names if name in listing}
        drifted = drifts.accept(connection, names, time.time())
    if not lists and not drifted:
        raise UsageError(f"nothing of {pattern} has drifted, and it has listed no tools")
    for name in (name for name in names if name in lists or name in drifted):
        before, now = lists.get(name, ({}, {}))
        changes, own = list(map(str, changes_between(before, now))), drifted.get(name, [])
        if as_json:
            record: dict[str, object] = {"probe": name}
            record |= {"tools": sorted(now), "changes": changes} if name in lists else {}
            emit(record | {"drifts": [each.record() for each in own]} if own else record)
            continue
        for each in own:
            say(f"{name}: {each.series} is now usually {each.unit.spelled(each.now)}")
        if name in lists:
            ending = ":" if changes else ", unchanged."
            say(f"{name}: accepted the {len(now)} tools of its last listing", ending)
        for change in changes:
            say(f"  {change}")
