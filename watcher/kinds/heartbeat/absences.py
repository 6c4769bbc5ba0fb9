"""The watcher's absences, and whether one of them explains why a job's ping did not come."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from watcher.kinds.heartbeat.memory import (
    HeartbeatMemory,
    Started,
    Timing,
    grace_of,
    origin_of,
    timings_of,
    window_of,
)
from watcher.kinds.heartbeat.settings import HeartbeatProbe
from watcher.model.signals import Heard, Stretch

_LEAST_MARGIN = 1.0
_SPACINGS = 8


@dataclass(frozen=True)
class Excuse:
    """A time in which a signal was awaited, and the last absence that it took to lose it."""

    window: Stretch
    absence: Stretch


class Absences:
    """The times at which no watcher listened."""

    def __init__(self, heard: Heard) -> None:
        ends = [-math.inf, *(each.ended_at for each in heard.listened)]
        beginnings = [*(each.began_at for each in heard.listened), heard.until]
        self._all = [Stretch(a, b) for a, b in zip(ends, beginnings, strict=True) if a < b]

    def within(self, window: Stretch) -> list[Stretch]:
        """Those that reach into a window, oldest first."""
        start, end = window.began_at, window.ended_at
        first = bisect_right(self._all, start, key=lambda each: each.ended_at)
        last = bisect_left(self._all, end, key=lambda each: each.began_at)
        return self._all[first:last]

    def covering(self, window: Stretch) -> Stretch | None:
        """The one that lasts for all of a window."""
        start, end = window.began_at, window.ended_at
        away = self.within(window)
        return away[0] if away and away[0].began_at <= start and end <= away[0].ended_at else None


def seconds_away(away: Sequence[Stretch], window: Stretch) -> float:
    return sum(min(a.ended_at, window.ended_at) - max(a.began_at, window.began_at) for a in away)


@dataclass(frozen=True)
class Habit:
    """When a job's pings are to be expected: near where those of any recent run came."""

    timings: Sequence[Timing]
    start_margin: float
    finish_margin: float
    repeats: bool
    """With `every`, a job goes on at its own pace, and may ping several times in a slot."""

    @classmethod
    def of(cls, timings: Sequence[Timing], grace: float, *, repeats: bool) -> "Habit":
        starts = [each.start for each in timings if each.start is not None]
        finishes = [each.finish for each in timings]
        return cls(timings, _margin(starts, grace), _margin(finishes, grace), repeats)

    def excuse(self, away: Sequence[Stretch], window: Stretch, origin: float) -> Excuse | None:
        """None unless every ping of some usual run, counted from `origin`, would have been lost."""
        for timing in self.timings:
            pace, begin = math.inf, origin
            if self.repeats:
                pace = max(timing.finish, _LEAST_MARGIN)
                begin += pace * round((window.began_at - origin) / pace)
            lost = _losing(away, window, begin + timing.finish, pace, self.finish_margin)
            if lost is not None and timing.start is not None:
                starts = _losing(away, window, begin + timing.start, pace, self.start_margin)
                lost = None if starts is None else lost + starts
            if lost:
                return Excuse(window, max(lost, key=lambda each: each.ended_at))
        return None


def _margin(times: Sequence[float], grace: float) -> float:
    """How far from the nearest of these times the next one may well fall.

    It follows their usual spacing, so that one odd run widens nothing. While there are few, the
    only measure of the job's jitter is its `grace`.
    """
    spacings = [later - earlier for earlier, later in pairwise(sorted(times))]
    spread = _SPACINGS * median(spacings) if spacings else 0.0
    return _LEAST_MARGIN + spread + grace / 10 / max(1, len(times)) ** 2


def _losing(
    away: Sequence[Stretch], window: Stretch, at: float, pace: float, margin: float
) -> list[Stretch] | None:
    """The absences in which a ping and its repeats would be lost, or None if one would be heard."""
    lost: list[Stretch] = []
    if at > window.ended_at:
        return lost
    for absence in away:
        if at < absence.began_at - margin:
            break
        if at <= absence.ended_at + margin:
            lost.append(absence)
            at += pace * ((absence.ended_at + margin - at) // pace + 1)
            if at + margin > window.ended_at:
                return lost
    return None


def excuse_for_slot(
    probe: HeartbeatProbe, memory: HeartbeatMemory, absences: Absences, slot: float
) -> Excuse | None:
    """Why nothing was heard in a slot, if the watcher is to blame."""
    # The exact window is slow to work out from a cron line, and few slots of an audit need it.
    window = Stretch(slot - (probe.every or probe.early), slot + grace_of(probe, memory))
    if absences.within(window) and not absences.covering(window):
        window = window_of(probe, memory, slot)
    return _excuse(probe, memory, absences, window, slot)


def excuse_for_overrun(
    probe: HeartbeatProbe, memory: HeartbeatMemory, absences: Absences, start: Started
) -> Excuse | None:
    """Why no finish was heard after a start, if the watcher is to blame."""
    window = Stretch(start.at, start.limit)
    if took := [Timing(run.finish - run.start) for run in memory.timings if run.start is not None]:
        habit = Habit.of(took, start.limit - start.at, repeats=False)
        return habit.excuse(absences.within(window), window, start.at)
    return _excuse(probe, memory, absences, window, start.slot)


def _excuse(
    probe: HeartbeatProbe, memory: HeartbeatMemory, absences: Absences, window: Stretch, slot: float
) -> Excuse | None:
    if not (away := absences.within(window)):
        return None
    if absences.covering(window):
        return Excuse(window, away[0])
    if not (timings := timings_of(probe, memory)):
        if seconds_away(away, window) >= (window.ended_at - window.began_at) / 2:
            return Excuse(window, away[-1])
        timings = (Timing(probe.every or 0.0),)  # a job with no past is expected at its slot
    habit = Habit.of(timings, probe.grace, repeats=bool(probe.every))
    return habit.excuse(away, window, origin_of(probe, memory, slot))
