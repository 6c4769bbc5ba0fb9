"""`watcher accept`: takes a drift, a changed list of tools or a loss of kept data as known."""

import time
from typing import Annotated

import typer

from watcher.cli.inputs import choose, open_database
from watcher.cli.options import (
    CONFIG,
    DB,
    AsOption,
    ConfigOption,
    DbOption,
    JsonOption,
    UsageError,
)
from watcher.cli.output import emit, say
from watcher.cli.people import actor_named
from watcher.kinds.tools.changes import changes_between
from watcher.model.drift import Unit
from watcher.store import drifts, losses, states, tool_lists


def accept(
    pattern: Annotated[str, typer.Argument(metavar="PROBE", help="A name or a glob.")],
    person: AsOption = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> None:
    by, now = actor_named(person), time.time()
    with open_database(db) as database, database.writing() as connection:
        listing, with_losses = tool_lists.probes(connection), losses.probes(connection)
        if not (known := sorted({*listing, *with_losses, *states.every(connection)})):
            raise UsageError(f"there is nothing to accept for {pattern}; run it first")
        names = choose(known, [pattern])
        lists = {
            name: tool_lists.accept(connection, name, by, now) for name in names if name in listing
        }
        drifted = drifts.accept(connection, names, by, now)
        lost = {n: losses.accept(connection, n, by, now) for n in names if n in with_losses}
    if not (lists or drifted or lost):
        nothing = "nothing has drifted, no kept object was lost, and it has listed no tools"
        raise UsageError(f"there is nothing to accept for {pattern}: {nothing}")
    for name in (name for name in names if name in lists or name in drifted or name in lost):
        before, tools = lists.get(name, ({}, {}))
        changes, own = list(map(str, changes_between(before, tools))), drifted.get(name, [])
        if as_json:
            record: dict[str, object] = {"probe": name}
            record |= {"tools": sorted(tools), "changes": changes} if name in lists else {}
            record |= {"losses": [loss.record() for loss in lost[name]]} if name in lost else {}
            emit(record | {"drifts": [each.record() for each in own]} if own else record)
            continue
        for loss in lost.get(name, []):
            say(f"{name}: accepted {loss.reason} for the kept object {loss.marker}")
        for each in own:
            if each.unit is Unit.IDENTITY:
                say(f"{name}: accepted the change; the model is learnt again from its next runs")
            elif each.back_to_usual:
                say(f"{name}: {each.series} is back to usual, so its drift was only ended")
            else:
                say(f"{name}: {each.series} is now usually {each.unit.spelled(each.now)}")
        if name in lists:
            ending = ":" if changes else ", unchanged."
            say(f"{name}: accepted the {len(tools)} tools of its last listing", ending)
        for change in changes:
            say(f"  {change}")
