"""For how much of a period the watcher was watching, blind, or not yet started."""

from collections.abc import Sequence
from dataclasses import dataclass

from watcher.model.signals import Stretch
from watcher.reports.review.period import Period


@dataclass(frozen=True, kw_only=True)
class Uptime:
    watching_seconds: float
    blind_seconds: float
    not_yet_seconds: float
    gaps: list[Period]

    @property
    def started(self) -> bool:
        return bool(self.watching_seconds or self.blind_seconds)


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
