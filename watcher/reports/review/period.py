"""The period of a review, as people write it, and the one before it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from watcher.base.text import clip
from watcher.base.time import clock_time, parse_duration
from watcher.monitoring.entries import InTheFuture, parse_past
from watcher.reports.formatting import minute
from watcher.store.totals import DAY

_DEFAULT_LENGTH = 7 * DAY
_MOST_BUCKETS = 31

T = TypeVar("T")
U = TypeVar("U")


class BadPeriod(ValueError):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


@dataclass(frozen=True)
class Pair(Generic[T]):
    """A figure beside the previous period's."""

    current: T
    previous: T

    def map(self, figure_of: Callable[[T], U]) -> "Pair[U]":
        return Pair(figure_of(self.current), figure_of(self.previous))


@dataclass(frozen=True)
class Period:
    """A stretch of time, which includes its start and not its end."""

    since: float
    until: float

    def __contains__(self, moment: float) -> bool:
        return self.since <= moment < self.until

    @property
    def seconds(self) -> float:
        return self.until - self.since

    @property
    def words(self) -> str:
        return f"{minute(self.since)} to {minute(self.until)} UTC"

    @property
    def previous(self) -> "Period":
        return Period(self.since - self.seconds, self.since)

    def buckets(self) -> list["Period"]:
        """Its days from midnight UTC or, if they would be too many, equal groups of days."""
        first, last = int(self.since // DAY), math.ceil(self.until / DAY)
        days = math.ceil((last - first) / _MOST_BUCKETS)
        return [
            Period(max(self.since, day * DAY), min(self.until, (day + days) * DAY))
            for day in range(first, last, days)
        ]


def period_of(since: str | None, until: str | None, now: float) -> Period:
    """The period asked for. A bare duration is its length as `since`, and an age as `until`."""
    end = _moment("until", until, now, now) if until and until.strip() else now
    start = _moment("since", since, now, end) if since and since.strip() else end - _DEFAULT_LENGTH
    if end - start < 1:
        message = f"{clock_time(start)} is not before the end, {clock_time(end)}; check both times"
        raise BadPeriod("since", message)
    return Period(start, end)


def _moment(field: str, text: str, now: float, origin: float) -> float:
    try:
        # A bare number could be seconds, a year or 20260801: only the last is taken.
        if text.strip()[0].isdigit() and text.strip()[-1].lower() in "smhdw":
            return origin - parse_duration(text)
        return min(parse_past(text, now), now)
    except InTheFuture as error:
        raise BadPeriod(field, str(error)) from None
    except ValueError:
        examples = "2026-08-01, 2026-08-01T14:00Z, '7d ago', 7d or now (at most 3650d)"
        message = f"{clip(text, 60)!r} is not a time; write it like {examples}"
        raise BadPeriod(field, message) from None
