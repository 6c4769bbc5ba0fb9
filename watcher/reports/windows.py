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
    """The cycles in which the reader was measured. Only they count in the figures."""
    stale: int
    unproven: int
    median: Bounds | None
    """Of the stale cycles alone."""
    longest: Bounds | None
    unmeasured: int
    """The further cycles in which the reader was left alone until `allow` had passed."""
    unmeasured_stale: int
    """How many of those found it stale even then."""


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


def unmeasured_readers(run: Run) -> dict[tuple[str, str], bool]:
    """Map each write and reader with no measured window to whether it was stale after `allow`."""
    measured = {(window.after, window.reader) for window in run.windows if not window.unmeasured}
    found: dict[tuple[str, str], bool] = {}
    for window in run.windows:
        if (key := (window.after, window.reader)) not in measured:
            found[key] = found.get(key, False) or window.stale_reads > 0
    return found


def summarise(runs: Iterable[Run]) -> list[WindowSummary]:
    measured: defaultdict[tuple[str, str, str], list[Window]] = defaultdict(list)
    unmeasured: defaultdict[tuple[str, str, str], list[bool]] = defaultdict(list)
    for run in runs:
        for window in longest_windows(run):
            measured[run.probe, window.after, window.reader].append(window)
        for (after, reader), stale in unmeasured_readers(run).items():
            unmeasured[run.probe, after, reader].append(stale)
    order = {"create": 0, "update": 1, "delete": 2}
    keys = sorted({*measured, *unmeasured}, key=lambda key: (key[0], order[key[1]], key[2]))
    return [_summary(key, measured[key], unmeasured[key]) for key in keys]


def _summary(
    key: tuple[str, str, str], windows: list[Window], unmeasured: list[bool]
) -> WindowSummary:
    stale = [(each.min_seconds, each.max_seconds) for each in windows if each.stale_reads]
    middle, longest = middle_and_longest(stale)
    return WindowSummary(
        *key,
        cycles=len(windows),
        stale=len(stale),
        unproven=sum(map(proves_nothing, windows)),
        median=middle,
        longest=longest,
        unmeasured=len(unmeasured),
        unmeasured_stale=sum(unmeasured),
    )
