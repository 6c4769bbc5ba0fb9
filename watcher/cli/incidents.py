"""`watcher incidents`: lists incidents, or shows one."""

from typing import Annotated

import typer

from watcher.base.text import clip
from watcher.base.time import clock_time
from watcher.cli.inputs import open_database, team_named
from watcher.cli.one_incident import say_incident, styled_state
from watcher.cli.options import (
    CONFIG,
    DB,
    ConfigOption,
    DbOption,
    JsonOption,
    LabelOption,
)
from watcher.cli.output import Cell, emit, remark, say, table
from watcher.monitoring.messages import unseen_for
from watcher.store import incidents as stored
from watcher.store.page_queries import latest_resolved

_RECENT = 20


def incidents(
    number: Annotated[int | None, typer.Argument(metavar="[ID]", help="Show this one.")] = None,
    only_open: Annotated[bool, typer.Option("--open", help="Open ones only.")] = False,
    labels: LabelOption = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> None:
    if number is not None:
        say_incident(db, lambda connection: stored.get(connection, number), as_json)
        return
    team = team_named(path, labels)
    with open_database(db) as database, database.reading() as connection:
        if as_json:
            listed = stored.latest(connection, team=team, is_open=only_open or None)
            for record in stored.records(connection, listed):
                emit(record)
            return
        found = stored.latest(connection, team=team, is_open=True)
        ended = [] if only_open else latest_resolved(connection, _RECENT + 1, team)
    rows: list[list[Cell]] = [
        [
            str(each.id),
            styled_state(each),
            each.probe or "-",
            (", ".join(each.reasons) or "(recorded)") + (f" ({each.share})" if each.share else ""),
            each.layer,
            clock_time(each.detected_at),
            unseen_for(each),
            clip(each.current_summary, 80),
        ]
        for each in [*found, *ended[:_RECENT]]
    ]
    if not rows:
        say("There are no open incidents." if only_open else "There are no incidents.")
        return
    table(["id", "state", "probe", "reason", "layer", "detected", "unseen for", "summary"], rows)
    if len(ended) > _RECENT:
        remark(f"Of the resolved, these are the latest {_RECENT}; --json prints all.")
