"""The geometry of a probe's charts: one column for each run, oldest at the left."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from watcher.base.time import spoken
from watcher.kinds.table import KINDS
from watcher.model.reasons import Outcome
from watcher.model.run import Run
from watcher.model.verdict import Window
from watcher.reports.formatting import span
from watcher.reports.windows import Bounds, WindowSummary, proves_nothing, summarise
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
        """A round number of seconds that holds everything."""
        most = max(0.001, self.allowed or 0, *(each.high or each.low for each in self.columns))
        unit = 10.0 ** math.floor(math.log10(most))
        return next(unit * step for step in (1, 2, 3, 4, 6, 8, 10, 20) if unit * step >= most)

    @property
    def width(self) -> float:
        """Of a column, in per cent."""
        return 100 / max(_FEWEST_COLUMNS, len(self.runs))

    def middle(self, column: RunColumn) -> float:
        place = next(i for i, run in enumerate(self.runs) if run is column.run)
        return (place + 0.5) * 100 / len(self.runs)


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
        for window in run.windows:
            allowed = allowance(probe, window.reader)
            columns[window.after, window.reader].append(column_of(run, window, allowed))
    return [
        (each, Chart(runs[::-1], columns[each.after, each.reader], allowance(probe, each.reader)))
        for each in summarise(runs)
    ]


def column_of(run: Run, window: Window, allowed: float | None) -> RunColumn:
    low, high = window.min_seconds, window.max_seconds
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
