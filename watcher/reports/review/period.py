"""The period of a review, as people write it, and the one before it."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from watcher.base.text import clip
from watcher.base.time import clock_time, named_days, shifted
from watcher.monitoring.entries import InTheFuture, parse_past
from watcher.reports.formatting import minute
from watcher.store.totals import DAY

_DEFAULT_LENGTH = 7 * DAY
_MOST_BUCKETS = 31
_DATE = re.compile(r"\d{4}-?\d\d-?\d\d")
# A bare number could be seconds, a year or 20260801: only the last is taken.
_LENGTH = re.compile(r"(?i)(?:(?:last|past) +)?(\d[\d.]* *[smhdwy].*)(?<=[a-z])(?<! ago)")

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
    """The period asked for.

    A duration is its length as `since`, and an age as `until`. A week or a month is meant whole,
    and so is a day that is given twice.
    """
    since, until = (since or "").strip(), (until or "").strip()
    end = _moment("until", until, now, now) if until else now
    if (named := named_days(until or since, now)) and (until or named[1] - named[0] > DAY):
        end = min(named[1], now)
    start = _moment("since", since, now, end) if since else end - _DEFAULT_LENGTH
    if start == end and _DATE.fullmatch(until):
        end = min(end + DAY, now)
    return _checked(start, end)


def whole_days(first: str, last: str, now: float) -> Period:
    """From the start of one date to the end of another, as a calendar shows them."""
    end = min(_moment("last", last, now, now) + DAY, now) if last else now
    return _checked(_moment("first", first, now, end) if first else end - _DEFAULT_LENGTH, end)


def _checked(start: float, end: float) -> Period:
    if end - start < 1:
        message = f"{clock_time(start)} is not before the end, {clock_time(end)}; check both times"
        raise BadPeriod("since", message)
    return Period(start, end)


def _moment(field: str, text: str, now: float, origin: float) -> float:
    try:
        if length := _LENGTH.fullmatch(text):
            return shifted(origin, length[1], -1)
        return min(parse_past(text, now), now)
    except InTheFuture as error:
        raise BadPeriod(field, str(error)) from None
    except ValueError:
        examples = "2026-08-01, 2026-08-01T14:00Z, 2026-08, 'last month', '7d ago' or 7d"
        message = f"{clip(text, 60)!r} is not a time; write it like {examples} (at most 3650d)"
        raise BadPeriod(field, message) from None
