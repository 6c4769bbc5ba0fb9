"""The geometry of a probe's charts: one column for each run, oldest at the left."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from watcher.base.time import spoken
from watcher.kinds.table import KINDS
from watcher.model.reasons import Outcome
from watcher.model.run import Run, longest_windows
from watcher.model.verdict import Window
from watcher.reports.formatting import span, unmeasured_window
from watcher.reports.windows import (
    Bounds,
    WindowSummary,
    proves_nothing,
    summarise,
)
from watcher.settings.probe import Probe

_FEWEST_COLUMNS = 24
_SIGNS = {Outcome.PASS: ("good", ""), Outcome.DEGRADED: ("warn", "▲"), Outcome.FAIL: ("bad", "✕")}


@dataclass(frozen=True)
class RunColumn:
    run: Run
    low: float
    high: float | None
    """None for a window that was still open."""
    tone: str
    sign: str
    """Says what the tone says, without colour."""
    words: str


@dataclass(frozen=True)
class Chart:
    runs: Sequence[Run]
    columns: Sequence[RunColumn]
    allowed: float | None = None

    @property
    def top(self) -> float:
        return _round_top(self.columns, [self.allowed])

    @property
    def width(self) -> float:
        """Of a column, in per cent."""
        return 100 / max(_FEWEST_COLUMNS, len(self.runs))

    def place_of(self, at: float) -> float | None:
        """Of a moment between its runs."""
        before = sum(run.started_at < at for run in self.runs)
        return 100 * before / len(self.runs) if before else None

    def middle(self, column: RunColumn) -> float:
        place = next(i for i, run in enumerate(self.runs) if run is column.run)
        return (place + 0.5) * 100 / len(self.runs)


@dataclass(frozen=True)
class Lane:
    """One reader's window on a run's time line."""

    window: Window
    allowed: float | None
    column: RunColumn


@dataclass(frozen=True)
class TimeLine:
    """A run's windows on one scale, by the write that they follow."""

    writes: list[tuple[str, list[Lane]]]
    top: float


def _round_top(columns: Iterable[RunColumn], allowances: Iterable[float | None]) -> float:
    return round_up(max([0, *filter(None, allowances), *(c.high or c.low for c in columns)]))


def round_up(most: float) -> float:
    """A round number that holds it."""
    most = max(0.001, most)
    unit = 10.0 ** math.floor(math.log10(most))
    return next(unit * step for step in (1, 2, 3, 4, 6, 8, 10, 20) if unit * step >= most)


def time_line(probe: Probe | None, run: Run) -> TimeLine:
    allowances = [allowance(probe, each.reader) for each in run.windows]
    pairs = zip(run.windows, allowances, strict=True)
    lanes = [Lane(window, allowed, column_of(run, window, allowed)) for window, allowed in pairs]
    writes = [(after, list(own)) for after, own in groupby(lanes, lambda lane: lane.window.after)]
    return TimeLine(writes, _round_top((each.column for each in lanes), allowances))


def durations(runs: Sequence[Run]) -> Chart:
    """`runs` are newest first."""
    columns = []
    for run in reversed(runs):
        seconds, (tone, sign) = run.duration_seconds, _SIGNS[run.outcome]
        words = f"{run.reason or run.outcome}, took {spoken(seconds)}"
        columns.append(RunColumn(run, seconds, seconds, tone, sign, words))
    return Chart(runs[::-1], columns)


def allowance(probe: Probe | None, reader: str) -> float | None:
    """The seconds for which a reader may be stale under today's settings, if they still have it."""
    return KINDS[probe.kind].allowed_staleness(probe, reader) if probe else None


def windows(probe: Probe | None, runs: Sequence[Run]) -> list[tuple[WindowSummary, Chart]]:
    columns: defaultdict[tuple[str, str], list[RunColumn]] = defaultdict(list)
    for run in reversed(runs):
        for window in longest_windows(run):
            allowed = allowance(probe, window.reader)
            columns[window.after, window.reader].append(column_of(run, window, allowed))
    return [
        (each, Chart(runs[::-1], columns[each.after, each.reader], allowance(probe, each.reader)))
        for each in summarise(runs)
    ]


def column_of(run: Run, window: Window, allowed: float | None) -> RunColumn:
    low, high = window.min_seconds, window.max_seconds
    if window.unmeasured:
        tone = "bad" if window.stale_reads else "idle"
        return RunColumn(run, 0.0, 0.0, tone, "", unmeasured_window(window))
    if not window.stale_reads:
        if not proves_nothing(window):
            return RunColumn(run, 0.0, 0.0, "good", "", "fresh")
        return RunColumn(run, 0.0, 0.0, "idle", "?", "not proven")
    words = f"stale for {span(Bounds(low, high))}"
    if high is None:
        return RunColumn(run, low, None, "bad", "↑", f"{words}, still open")
    within = run.outcome is not Outcome.FAIL if allowed is None else low <= allowed
    tone, sign = _SIGNS[Outcome.DEGRADED if within else Outcome.FAIL]
    return RunColumn(run, low, high, tone, sign, words)
