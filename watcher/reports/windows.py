"""Stale windows over many runs, for each write and reader."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from watcher.model.run import Run, longest_windows
from watcher.model.verdict import Window


@dataclass(frozen=True)
class Bounds:
    """A time that is known only to lie between two values."""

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


def proves_nothing(window: Window) -> bool:
    """The reader never saw the object, or errors hid whether it was stale."""
    return not window.proven or (not window.stale_reads and window.max_seconds is None)


def middle_and_longest(
    spans: Sequence[tuple[float, float | None]],
) -> tuple[Bounds | None, Bounds | None]:
    """Bounds on the median and the maximum of times that are each known within bounds."""
    if not spans:
        return None, None
    lows = [low for low, _ in spans]
    highs = [math.inf if high is None else high for _, high in spans]
    middle, longest = (
        Bounds(pick(lows), high if (high := pick(highs)) != math.inf else None)
        for pick in (median, max)
    )
    return middle, longest


def summarise(runs: Iterable[Run]) -> list[WindowSummary]:
    groups: defaultdict[tuple[str, str, str], list[Window]] = defaultdict(list)
    for run in runs:
        for window in longest_windows(run):
            groups[run.probe, window.after, window.reader].append(window)
    order = {"create": 0, "update": 1, "delete": 2}
    keys = sorted(groups, key=lambda key: (key[0], order[key[1]], key[2]))
    return [_summary(*key, groups[key]) for key in keys]


def _summary(probe: str, after: str, reader: str, windows: list[Window]) -> WindowSummary:
    stale = [(each.min_seconds, each.max_seconds) for each in windows if each.stale_reads]
    middle, longest = middle_and_longest(stale)
    unproven = sum(map(proves_nothing, windows))
    return WindowSummary(probe, after, reader, len(windows), len(stale), unproven, middle, longest)
