"""Stale windows: from the reads that followed a write, bounds on how long they were old."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import pairwise, takewhile

from pydantic import Field

from watcher.core.settings import Duration, PositiveDuration, Settings
from watcher.core.verdict import Window


class Stale(Settings):
    """How much staleness is allowed, and how it is measured."""

    allow: Duration = 0.0
    watch: PositiveDuration | None = Field(
        None, description="Default: 2m, or long enough to see past `allow`."
    )
    poll: PositiveDuration = 1.0
    confirm: int = Field(5, ge=1, le=1000, description="Fresh reads in a row that end the watch.")

    @property
    def watch_seconds(self) -> float:
        return self.watch or max(120.0, self.allow + 2 * (self.confirm + 1) * self.poll)


class Freshness(Enum):
    FRESH = "fresh"
    STALE = "stale"
    ERROR = "error"


@dataclass(frozen=True)
class Read:
    """Times are seconds after the write was acknowledged."""

    sent: float
    returned: float
    freshness: Freshness


def fresh_streak(reads: Sequence[Read]) -> list[Read]:
    """The fresh reads with which the series ends."""
    return list(takewhile(lambda read: read.freshness is Freshness.FRESH, reversed(reads)))[::-1]


def needs_polling(reads: Sequence[Read], stale: Stale) -> bool:
    """Only a reader that was stale is polled, until enough fresh reads that outlast `allow`."""
    if not any(read.freshness is Freshness.STALE for read in reads):
        return False
    return len(fresh_streak(reads)) < stale.confirm or reads[-1].sent < stale.allow


def measure(after: str, reader: str, reads: Sequence[Read], stale: Stale, *, seen: bool) -> Window:
    """`seen` says whether this reader ever showed the object."""
    old = [read for read in reads if read.freshness is Freshness.STALE]
    answered = [read.freshness for read in reads if read.freshness is not Freshness.ERROR]
    streak = fresh_streak(reads)
    closed = len(streak) >= (stale.confirm if old else 1)
    return Window(
        after=after,
        reader=reader,
        reads=len(reads),
        stale_reads=len(old),
        min_seconds=round(old[-1].sent, 6) if old else 0.0,
        max_seconds=round(streak[0].returned, 6) if closed else None,
        reversals=sum(pair == (Freshness.FRESH, Freshness.STALE) for pair in pairwise(answered)),
        proven=seen and bool(answered),
    )
