"""Stale windows over many runs, for each write and reader."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

from watcher.core.runs import Run
from watcher.core.verdict import Window


@dataclass(frozen=True)
class Bounds:
    min_seconds: float
    max_seconds: float | None
    """None when a window that counts here was still open."""


@dataclass(frozen=True)
class WindowSummary:
    probe: str
    after: str
    reader: str
    cycles: int
    stale: int
    unproven: int
    median: Bounds | None
    """Of the stale cycles alone."""
    longest: Bounds | None


def summarise(runs: Iterable[Run]) -> list[WindowSummary]:
    """A cycle with two updates counts once, with its longer window."""
    groups: defaultdict[tuple[str, str, str], dict[str, Window]] = defaultdict(dict)
    for run in runs:
        for window in sorted(
            run.windows, key=lambda each: (each.stale_reads > 0, each.min_seconds)
        ):
            groups[run.probe, window.after, window.reader][run.id] = window
    order = {"create": 0, "update": 1, "delete": 2}
    keys = sorted(groups, key=lambda key: (key[0], order[key[1]], key[2]))
    return [_summary(*key, list(groups[key].values())) for key in keys]


def _summary(probe: str, after: str, reader: str, windows: list[Window]) -> WindowSummary:
    stale = [window for window in windows if window.stale_reads]
    lows = [window.min_seconds for window in stale]
    highs = [float("inf") if each.max_seconds is None else each.max_seconds for each in stale]
    middle, longest = (
        Bounds(pick(lows), high if (high := pick(highs)) != float("inf") else None)
        if stale
        else None
        for pick in (median, max)
    )
    unproven = sum(not window.proven for window in windows)
    return WindowSummary(probe, after, reader, len(windows), len(stale), unproven, middle, longest)
