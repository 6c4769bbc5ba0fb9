"""Slots: when a probe is due, computed from its settings alone."""

import hashlib
import heapq
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from oncalendar import RANGES, BaseIterator, Field, OnCalendarError, TzIterator
from pydantic import AfterValidator

from watcher.base.fields import suggest

_ALIASES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


def stable_fraction(name: str) -> float:
    """A number in [0, 1) that depends on the name alone."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:6]) / 2**48


class Schedule(ABC):
    """An endless series of slots."""

    __slots__ = ()

    @property
    @abstractmethod
    def key(self) -> str:
        """Its identity in the database. A probe whose key changes forgets its past slots."""

    @abstractmethod
    def after(self, moment: float) -> Iterator[float]:
        """The slots later than a moment, in order."""

    def next(self, moment: float) -> float:
        return next(self.after(moment), math.inf)

    def latest(self, moment: float) -> float:
        """The last slot at or before a moment."""
        # Only ever iterating forwards keeps both directions in agreement around DST changes.
        reach = 1.0
        while self.next(moment - reach) > moment:
            reach *= 4
        return max(self.between(moment - reach, moment))

    def between(self, start: float, end: float) -> Iterator[float]:
        """The slots in (start, end]."""
        for slot in self.after(start):
            if slot > end:
                return
            yield slot

    def count(self, start: float, end: float) -> int:
        return sum(1 for _ in self.between(start, end))


@dataclass(frozen=True, slots=True)
class Every(Schedule):
    """A fixed period, in whole milliseconds so that a slot is the same number everywhere."""

    period_ms: int
    offset_ms: int = 0

    @classmethod
    def spread(cls, seconds: float, name: str) -> "Every":
        """Offset by the name, on a 100 ms grid: starts that share a wake-up cost far less."""
        period = round(seconds * 1000)
        return cls(period, int(stable_fraction(name) * period) // 100 * 100)

    @property
    def key(self) -> str:
        return f"Every(period_ms={self.period_ms}, offset_ms={self.offset_ms})"

    def _index(self, moment: float) -> int:
        return (math.floor(moment * 1000 + 0.01) - self.offset_ms) // self.period_ms

    def after(self, moment: float) -> Iterator[float]:
        index = self._index(moment)
        while True:
            index += 1
            yield (index * self.period_ms + self.offset_ms) / 1000

    def latest(self, moment: float) -> float:
        return (self._index(moment) * self.period_ms + self.offset_ms) / 1000

    def count(self, start: float, end: float) -> int:
        return max(0, self._index(end) - self._index(start))


class Calendar(Schedule):
    """Slots at times of the clock in some zone, so that the gaps between them vary."""

    @property
    @abstractmethod
    def zones(self) -> set[str]: ...

    @property
    @abstractmethod
    def is_weekly(self) -> bool:
        """Whether every week is the same, but for changes of the clock."""


@dataclass(frozen=True)
class Cron(Calendar):
    """A line as Debian's cron reads it, DST included."""

    line: str
    zone: str = "UTC"

    @property
    def key(self) -> str:
        return f"Cron(line='{self.line}', zone='{self.zone}')"

    @property
    def zones(self) -> set[str]:
        return {self.zone}

    @property
    def is_weekly(self) -> bool:
        return self.line.split()[2:4] == ["*", "*"]

    def after(self, moment: float) -> Iterator[float]:
        start = datetime.fromtimestamp(math.floor(moment), ZoneInfo(self.zone))
        for due in CronSim(_ALIASES.get(self.line.lower(), self.line), start):
            # From inside a repeated hour, cronsim first offers that hour's earlier twin.
            if due.timestamp() > moment:
                moment = due.timestamp()
                yield moment


@dataclass(frozen=True)
class OnCalendar(Calendar):
    """The `OnCalendar` lines of a systemd timer. Each may end in a zone of its own."""

    lines: tuple[str, ...]
    zone: str = "UTC"

    @property
    def key(self) -> str:
        return f"OnCalendar({'; '.join(self.lines)}; zone {self.zone})"

    @property
    def zones(self) -> set[str]:
        own = (_parsed(line, self.zone).fixup_tz for line in self.lines)
        return {str(each or UTC) for each in own}

    @property
    def is_weekly(self) -> bool:
        parsed = (_parsed(line) for line in self.lines)
        return all(len(each.months) == 12 and each.days >= {*range(1, 32)} for each in parsed)

    def after(self, moment: float) -> Iterator[float]:
        start = datetime.fromtimestamp(math.floor(moment), ZoneInfo(self.zone))
        times = ((due.timestamp() for due in TzIterator(line, start)) for line in self.lines)
        for due in heapq.merge(*times):
            if due > moment:
                yield (moment := due)


def _parsed(line: str, zone: str = "UTC") -> BaseIterator:
    return TzIterator(line, datetime(2024, 1, 1, tzinfo=ZoneInfo(zone))).iterator


def _check_on_calendar(line: str) -> str:
    line = " ".join(line.split())
    try:
        parsed = _parsed(line)
        if len(parsed.years) < len(RANGES[Field.YEAR]):
            raise ValueError(f"{line!r} names years, so its slots would end; write * for the year")
        next(parsed)
    except (OnCalendarError, StopIteration, OSError) as error:
        why = str(error).lower() if isinstance(error, OnCalendarError) else "no such day or zone"
        advice = "write it as systemd does, like 'Mon..Fri 12:00' or daily"
        raise ValueError(f"{line!r} is not a time that ever comes ({why}); {advice}") from None
    if len(parsed.seconds) > 1:
        raise ValueError(f"{line!r} comes more than once in a minute; use `every`")
    return line


def _check_cron(line: str) -> str:
    line = " ".join(line.split())
    try:
        next(CronSim(_ALIASES.get(line.lower(), line), datetime(2024, 1, 1, tzinfo=UTC)))
    except (CronSimError, StopIteration, ValueError) as error:
        why = str(error).lower() if isinstance(error, CronSimError) else "no such day or time"
        raise ValueError(
            f"{line!r} is not a cron line that ever fires ({why}); "
            "write `minute hour day month weekday`, like '0 12 * * *', or @daily"
        ) from None
    return line


@cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones()}


def check_zone(name: str) -> str:
    if name == "UTC":
        return name
    if name.lower() not in _zones():
        hint = suggest(name, _zones().values())
        hint = hint if hint.startswith("did") else "write it like Europe/Paris"
        raise ValueError(f"unknown time zone {name!r}; {hint}")
    return _zones()[name.lower()]


CronLine = Annotated[str, AfterValidator(_check_cron)]
CalendarLine = Annotated[str, AfterValidator(_check_on_calendar)]
Zone = Annotated[str, AfterValidator(check_zone)]
