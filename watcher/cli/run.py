"""`watcher run`: runs probes now, with a verdict for each run and a summary over repeats."""

import asyncio
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Annotated

import typer
import uvloop
from sqlalchemy import Connection

from watcher.base.defaults import AT_ONCE
from watcher.base.spans import spoken_span
from watcher.cli.inputs import ProbesArgument, choose, load_config, only_of, open_database, team_in
from watcher.cli.junit import JunitOption, reporting
from watcher.cli.options import (
    CONFIG,
    DB,
    ConfigOption,
    DbOption,
    JsonOption,
    LabelOption,
    UsageError,
)
from watcher.cli.output import console, emit, remark, say, say_verdict, styled, table
from watcher.cli.under_way import under_way
from watcher.config.loaded import Config
from watcher.kinds.table import KINDS
from watcher.model.reasons import Outcome
from watcher.model.run import Run, Trigger
from watcher.reports.formatting import unmeasured_cycles
from watcher.reports.windows import Bounds, WindowSummary, summarise
from watcher.runner import Finished, Runner
from watcher.settings.probe import Probe
from watcher.store import runs, states
from watcher.store.database import Database, StoreError


def run(
    patterns: ProbesArgument = None,
    repeat: Annotated[int, typer.Option(min=1, max=1_000_000, help="Runs of each probe.")] = 1,
    concurrency: Annotated[int, typer.Option(min=1, max=10_000, help="Probes at once.")] = AT_ONCE,
    junit: JunitOption = None,
    labels: LabelOption = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> int:
    with reporting(junit) as report:
        config = load_config(path)
        probes = _chosen(config, patterns, labels)
        for probe in probes:
            report.expect(probe.name, repeat)
        with open_database(db, create=True) as database:
            done = uvloop.run(_run_all(config, database, probes, repeat, concurrency, as_json))
        for each in done:
            report.add(each)
    if not as_json:
        _summary(done, repeat)
    whole = len(done) == len(probes) * repeat
    return 0 if whole and all(each.outcome is not Outcome.FAIL for each in done) else 1


def _chosen(config: Config, patterns: list[str] | None, labels: list[str] | None) -> list[Probe]:
    """A paused probe runs only when it is asked for by its very name."""
    names = only_of(team_in(config, labels), choose(config.probes, patterns or ["*"]))
    chosen = [config.probes[name] for name in names]
    probes = [probe for probe in chosen if not probe.paused or probe.name in (patterns or ())]
    if not probes:
        raise UsageError("every probe that matches is paused; name one in full to run it anyway")
    return probes


async def _run_all(
    config: Config,
    database: Database,
    probes: list[Probe],
    repeat: int,
    concurrency: int,
    as_json: bool,
) -> list[Run]:
    done: list[Run] = []
    total, turns = len(probes) * repeat, asyncio.Semaphore(concurrency)

    async def repeat_one(probe: Probe) -> None:
        async with turns:
            for _ in range(repeat):
                if runner.stopping:
                    return
                state = await runner.store.read(partial(states.get, probe=probe.name))
                finished = await runner.run(config, probe, Trigger.MANUAL, state=state)
                try:
                    await runner.store.write(partial(_store, finished=finished))
                except StoreError as error:
                    remark(f"The run of {probe.name} was not stored: {error}")
                done.append(finished.run)
                advance()
                if as_json:
                    emit(finished.run.record())
                else:
                    count = f"[{len(done):{len(str(total))}}/{total}] " if repeat > 1 else ""
                    console.print(styled(count, "dim"), end="")
                    say_verdict(finished.run)

    async with Runner.on(database) as runner:
        with under_way(runner, "running", total, console, quiet=as_json) as advance:
            # Repeats follow each other, as scheduled runs do; different probes run side by side.
            ended = await asyncio.gather(*map(repeat_one, probes), return_exceptions=True)
    for error in filter(None, ended):
        raise error
    return done


def _store(connection: Connection, finished: Finished) -> None:
    """The run counts for nothing, but what it has shown of the probe itself is kept."""
    runs.add_uncounted(connection, finished)
    name, kind = finished.run.probe, finished.run.kind
    if KINDS[kind].remembers_manual_runs and finished.memory is not None:
        row = states.get(connection, name)
        if row.kind in (None, kind) and row.memory != finished.memory:
            states.put(connection, name, replace(row, kind=kind, memory=finished.memory))


def _summary(done: list[Run], repeat: int) -> None:
    if len(done) > 1:
        outcomes = Counter(each.outcome for each in done)
        reasons = Counter(each.reason for each in done if each.outcome is Outcome.FAIL)
        why = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common())
        say()
        say(
            f"{len(done)} runs: {outcomes[Outcome.PASS]} passed, ",
            f"{outcomes[Outcome.DEGRADED]} degraded, {outcomes[Outcome.FAIL]} failed",
            f" ({why})" if why else "",
        )
    if repeat > 1 and (summaries := summarise(done)):
        _say_windows(summaries)


def _say_windows(summaries: list[WindowSummary]) -> None:
    rows = [
        [
            each.probe,
            each.after,
            each.reader + (" (proves nothing)" if 0 < each.unproven == each.cycles else ""),
            str(each.cycles),
            str(each.stale),
            _window(each.median),
            _window(each.longest),
        ]
        for each in summaries
    ]
    table(["probe", "after", "reader", "cycles", "stale", "median window", "longest window"], rows)
    for summary in (summary for summary in summaries if summary.unmeasured):
        say(
            f"{summary.probe}: {summary.reader} after {summary.after} was not measured in ",
            f"{unmeasured_cycles(summary)}, which the table leaves out.",
        )


def _window(window: Bounds | None) -> str:
    return spoken_span(window.min_seconds, window.max_seconds) if window else "-"
