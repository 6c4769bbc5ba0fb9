"""`watcher accept`: approves the list of tools that a probe last saw, and so last reported."""

from typing import Annotated

import typer

from watcher.cli.inputs import choose, open_database
from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption, JsonOption, UsageError
from watcher.cli.output import emit, say
from watcher.kinds.tools.changes import changes_between
from watcher.store import tool_lists


def accept(
    pattern: Annotated[str, typer.Argument(metavar="PROBE", help="A name or a glob.")],
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> None:
    with open_database(db) as database, database.writing() as connection:
        if not (known := tool_lists.probes(connection)):
            raise UsageError("no `tools` probe has listed anything yet; run it first")
        lists = {name: tool_lists.accept(connection, name) for name in choose(known, [pattern])}
    for name, (before, now) in lists.items():
        changes = changes_between(before, now)
        if as_json:
            emit({"probe": name, "tools": sorted(now), "changes": list(map(str, changes))})
            continue
        ending = ":" if changes else ", unchanged."
        say(f"{name}: accepted the {len(now)} tools of its last listing", ending)
        for change in changes:
            say(f"  {change}")
