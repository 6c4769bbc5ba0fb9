"""`watcher replay`: judges stored evidence again under today's config."""

from collections import Counter
from typing import Annotated

import typer

from watcher.base.text import clip
from watcher.checks.bounds import FORKER
from watcher.cli.inputs import find_run, load_config, open_database
from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption, JsonOption
from watcher.cli.output import Cell, emit, remark, say, styled, table
from watcher.model.reasons import Layer, Outcome
from watcher.selftest.replay import NOT_REPLAYABLE, Replay
from watcher.selftest.replay import replay as replay_run
from watcher.store.runs import evidence_of, with_evidence
from watcher.transports.fork_server import in_a_fork


def replay(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="Default: the recent ones.")
    ] = None,
    unclassified: Annotated[
        bool, typer.Option("--unclassified", help="Failures in the layer unknown only.")
    ] = False,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="How many recent runs.")] = 100,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> int:
    config = load_config(path)
    FORKER.set(in_a_fork)
    outcome, layer = (Outcome.FAIL, Layer.UNKNOWN) if unclassified else (None, None)
    rows: list[list[Cell]] = []
    changes: Counter[bool | None] = Counter()
    bad = False
    with open_database(db) as database:
        with database.reading() as connection:
            chosen = [find_run(connection, each) for each in ids or ()]
            if not ids:
                chosen = with_evidence(connection, outcome=outcome, layer=layer, limit=limit + 1)
            elif unclassified:
                chosen = [each for each in chosen if (each.outcome, each.layer) == (outcome, layer)]
        for run in chosen if ids else chosen[:limit]:
            with database.reading() as connection:
                stored = evidence_of(connection, run.id)
            result = replay_run(config, run, stored)
            changes[result.changed] += 1
            bad |= result.verdict is None or result.verdict.outcome is Outcome.FAIL
            if as_json:
                emit(result.record())
            else:
                rows.append(_row(result))
    if rows:
        table(["run", "probe", "was", "now", "", "summary"], rows)
        say(f"{changes[True]} changed, {changes[False]} unchanged, {changes[None]} not replayable")
    elif not as_json:
        say(f"No {'unclassified failure' if unclassified else 'run'} has evidence to replay.")
    if not ids and len(chosen) > limit:
        remark(f"These are the latest {limit}; --limit replays more.")
    return int(bad)


def _verdict(outcome: Outcome, reason: str | None, layer: Layer | None) -> str:
    return f"{outcome} {reason} ({layer})" if reason else outcome.value


def _row(result: Replay) -> list[Cell]:
    run, verdict = result.run, result.verdict
    start: list[Cell] = [run.id, run.probe, _verdict(run.outcome, run.reason, run.layer)]
    if verdict is None:
        return [*start, styled(NOT_REPLAYABLE, "yellow"), "", result.why or ""]
    cause = verdict.cause
    now = _verdict(verdict.outcome, cause.reason if cause else None, cause.layer if cause else None)
    mark = styled("changed", "bold") if result.changed else styled("same", "dim")
    return [*start, now, mark, clip(verdict.summary, 200)]
