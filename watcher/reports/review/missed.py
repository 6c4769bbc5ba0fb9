"""Slots that a job, the watcher or the review missed, and the time when the watcher was blind."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from watcher.base.time import clock_time
from watcher.model.reasons import Cause
from watcher.model.run import Trigger
from watcher.model.signals import Stretch
from watcher.reports.review.counts import NOTABLE_SHARE
from watcher.reports.review.period import Pair, Period
from watcher.reports.review.run_scan import RunScan, Slot
from watcher.reports.review.selection import Selection
from watcher.store import periods, reviews, totals

_HOUR = 3600
_OWN_CAUSES = (Cause.DOWNTIME, Cause.OVERLAP, Cause.OVERLOAD)


@dataclass(frozen=True)
class MissedDay:
    date: str
    probe: str
    cause: Cause
    slots: int
    first_at: float
    last_at: float


@dataclass(frozen=True)
class OwnMisses:
    slots: int
    probes: int


@dataclass(frozen=True)
class MissedReview:
    slot_at: float
    in_part: bool
    """It reached some of its places."""


@dataclass(frozen=True, kw_only=True)
class Missed:
    job: Pair[int]
    unobserved: Pair[int]
    by_date: list[MissedDay]
    found_late: list[MissedDay]
    """Due before the period and found in it, so that no earlier review could have had them."""
    watcher: dict[str, Pair[OwnMisses]]
    reviews: list[MissedReview]


def missed(
    connection: Connection,
    scans: Pair[RunScan],
    selection: Selection,
    outages: Sequence[Period],
    now: float,
) -> Missed:
    period, before = scans.current.period, scans.previous.period
    slots = scans.current.slots | scans.previous.slots
    slots.update(totals.slots_between(connection, before.since, period.until))
    # A slot is judged when its grace ends, or after downtime: perhaps after its period.
    for at, record in periods.unusual_runs(connection, period.until, math.inf):
        if record["trigger"] != Trigger.MANUAL:
            slots.update((record["probe"], *each) for each in totals.slots_of(record, at))
    slots = {slot for slot in slots if selection.has(slot[0])}

    def count(cause: Cause) -> Pair[int]:
        times = [at for _, each, at in slots if each is cause]
        return Pair(sum(at in period for at in times), sum(at in before for at in times))

    def own_misses(cause: Cause) -> Pair[OwnMisses]:
        return scans.map(lambda scan: _own_misses(connection, cause, scan, outages, now))

    unsent = reviews.missed(connection, period.since, period.until, selection.labels)
    return Missed(
        job=count(Cause.JOB),
        unobserved=count(Cause.UNOBSERVED),
        by_date=_by_date({each for each in slots if each[2] in period}),
        found_late=_by_date({each for each in scans.current.slots if each[2] < period.since}),
        watcher={cause.value: own_misses(cause) for cause in _OWN_CAUSES},
        reviews=[MissedReview(*row) for row in unsent],
    )


def _own_misses(
    connection: Connection, cause: Cause, scan: RunScan, outages: Sequence[Period], now: float
) -> OwnMisses:
    """An hour's misses belong to the period in which it ends, or is now.

    Those of an outage are stored at the hour of the last, so they are spread back over it.
    """
    period = scan.period
    hours = range(int(period.since // _HOUR), int(period.until // _HOUR) + (period.until >= now))
    slots = Counter(periods.own_misses_by_probe(connection, cause, hours))
    for outage in outages if cause is Cause.DOWNTIME else ():
        if outage.since >= period.until or outage.until < period.since - _HOUR:
            continue
        later = range(int(outage.since // _HOUR) + 1, math.ceil(outage.until / _HOUR))
        for hour, probe, count in periods.own_misses(connection, cause, later) if later else ():
            spread = Period(outage.since, min(outage.until, (hour + 1) * _HOUR))
            slots[probe] += _before(period.until, count, spread) - _before(
                period.since, count, spread
            )
            if hour in hours:
                slots[probe] -= count
    slots = Counter({probe: count for probe, count in slots.items() if scan.includes(probe)})
    return OwnMisses(slots.total(), len(+slots))


def _before(moment: float, count: int, spread: Period) -> int:
    """Of slots that are evenly spaced up to the end of `spread`, those that a moment has passed."""
    return math.floor(count * min(max((moment - spread.since) / spread.seconds, 0.0), 1.0))


def _by_date(slots: set[Slot]) -> list[MissedDay]:
    days: defaultdict[tuple[int, str, Cause], list[float]] = defaultdict(list)
    for probe, cause, at in slots:
        days[int(at // totals.DAY), probe, cause].append(at)
    return [
        MissedDay(clock_time(times[0])[:10], probe, cause, len(times), min(times), max(times))
        for (_, probe, cause), times in sorted(days.items())
    ]


@dataclass(frozen=True, kw_only=True)
class Uptime:
    watching_seconds: float
    blind_seconds: float
    not_yet_seconds: float
    gaps: list[Period]

    @property
    def started(self) -> bool:
        return bool(self.watching_seconds or self.blind_seconds)

    @property
    def was_often_down(self) -> bool:
        """Whether the watcher was down for too much of the period to call any promise kept."""
        whole = self.watching_seconds + self.blind_seconds + self.not_yet_seconds
        return self.blind_seconds > NOTABLE_SHARE * whole


def uptime(period: Period, stretches: Sequence[Stretch], first_start: float | None) -> Uptime:
    """The uptime in a period. Stretches come oldest first; those of two daemons may overlap."""
    start = period.until if first_start is None else first_start
    reached = start = min(max(period.since, start), period.until)
    gaps = []
    for each in (*stretches, Stretch(period.until, period.until)):
        if (began := min(each.began_at, period.until)) > reached:
            gaps.append(Period(reached, began))
        reached = max(reached, each.ended_at)
    blind = sum(each.seconds for each in gaps)
    return Uptime(
        watching_seconds=round(period.until - start - blind, 3),
        blind_seconds=round(blind, 3),
        not_yet_seconds=round(start - period.since, 3),
        gaps=gaps,
    )
