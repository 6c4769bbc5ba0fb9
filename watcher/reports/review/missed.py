"""Slots that were missed: by jobs, by the watcher itself, and by the review."""

import math
from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import Connection

from watcher.base.time import clock_time
from watcher.model.reasons import Cause
from watcher.model.run import Trigger
from watcher.reports.review.period import Pair, Period
from watcher.reports.review.run_scan import RunScan, Slot
from watcher.store import periods, reviews, totals


@dataclass(frozen=True, kw_only=True)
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


def missed(connection: Connection, scans: Pair[RunScan], now: float) -> Missed:
    period, before = scans.current.period, scans.previous.period
    slots = scans.current.slots | scans.previous.slots
    slots.update(totals.slots_between(connection, before.since, period.until))
    # A slot is judged when its grace ends, or after downtime: perhaps after its period.
    for at, record in periods.unusual_runs(connection, period.until, math.inf):
        if record["trigger"] != Trigger.MANUAL:
            slots.update((record["probe"], *each) for each in totals.slots_of(record, at))

    def count(cause: Cause) -> Pair[int]:
        times = [at for _, each, at in slots if each is cause]
        return Pair(sum(at in period for at in times), sum(at in before for at in times))

    current, previous = (_own(connection, each, now) for each in (period, before))
    none = OwnMisses(0, 0)
    return Missed(
        job=count(Cause.JOB),
        unobserved=count(Cause.UNOBSERVED),
        by_date=_by_date({each for each in slots if each[2] in period}),
        found_late=_by_date({each for each in scans.current.slots if each[2] < period.since}),
        watcher={
            cause.value: Pair(current.get(cause, none), previous.get(cause, none))
            for cause in (Cause.DOWNTIME, Cause.OVERLAP, Cause.OVERLOAD)
        },
        reviews=[
            MissedReview(*each) for each in reviews.missed(connection, period.since, period.until)
        ],
    )


def _own(connection: Connection, period: Period, now: float) -> dict[Cause, OwnMisses]:
    found = periods.own_misses(connection, period.since, period.until, now)
    return {cause: OwnMisses(slots, probes) for cause, slots, probes in found}


def _by_date(slots: set[Slot]) -> list[MissedDay]:
    days: defaultdict[tuple[int, str, Cause], list[float]] = defaultdict(list)
    for probe, cause, at in slots:
        days[int(at // totals.DAY), probe, cause].append(at)
    return [
        MissedDay(
            date=clock_time(times[0])[:10],
            probe=probe,
            cause=cause,
            slots=len(times),
            first_at=min(times),
            last_at=max(times),
        )
        for (_, probe, cause), times in sorted(days.items())
    ]
