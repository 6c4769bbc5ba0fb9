"""`watcher runs`: lists stored runs."""

from collections.abc import Iterator
from typing import Annotated

import typer

from watcher.base.text import clip
from watcher.base.time import clock_time
from watcher.cli.inputs import ProbesArgument, choose, only_of, open_database, team_named
from watcher.cli.options import (
    CONFIG,
    DB,
    ConfigOption,
    DbOption,
    JsonOption,
    LabelOption,
)
from watcher.cli.output import Cell, emit, remark, say, styled_outcome, table
from watcher.model.run import Run
from watcher.store import states
from watcher.store.database import Database
from watcher.store.runs import latest, probe_names

_PAGE = 1000
_USUAL_LIMIT = 50


def runs(
    patterns: ProbesArgument = None,
    failed: Annotated[bool, typer.Option("--failed", help="Failed runs only.")] = False,
    limit: Annotated[
        int | None, typer.Option("--limit", "-n", min=1, help="Default: 50; with --json, all.")
    ] = None,
    labels: LabelOption = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> None:
    team = team_named(path, labels)
    with open_database(db) as database:
        probes = list(team.probes) if team else None
        if patterns:
            with database.reading() as connection:
                known = {*probe_names(connection), *states.every(connection)}
            probes = only_of(team, choose(sorted(known), patterns)) if known else []
        if as_json:
            for run in _paged(database, probes, failed, limit):
                emit(run.record())
            return
        found = list(_paged(database, probes, failed, (limit or _USUAL_LIMIT) + 1))
    if not found:
        say("No failed runs are stored." if failed else "No runs are stored.")
        return
    rows: list[list[Cell]] = [
        [
            run.id,
            clock_time(run.started_at),
            run.probe,
            styled_outcome(run.outcome),
            run.reason or "",
            clip(run.summary, 100),
        ]
        for run in found[: limit or _USUAL_LIMIT]
    ]
    table(["run", "started", "probe", "outcome", "reason", "summary"], rows)
    if len(found) > len(rows):
        remark(f"These are the latest {len(rows)}; --limit shows more.")


def _paged(
    database: Database, probes: list[str] | None, failed: bool, limit: int | None
) -> Iterator[Run]:
    before, count = None, 0
    while size := _PAGE if limit is None else min(_PAGE, limit - count):
        with database.reading() as connection:
            page = latest(connection, probes=probes, failed=failed, limit=size, before=before)
        yield from page
        if len(page) < size:
            return
        before, count = page[-1].id, count + size
