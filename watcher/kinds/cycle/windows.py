"""Stale windows: when to read next after a write, and bounds on how long the reads were old."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import pairwise, takewhile

from pydantic import Field

from watcher.base.fields import Duration, PositiveDuration, Settings
from watcher.model.verdict import Window

_ASSUMED_COPIES = 8
_MISS = 0.001
"""The chance that the reads for `copies` never reach a given copy."""
_EARLY_END = 0.01
"""The chance that a first fresh streak is luck. Each later one gets a smaller share of it."""
_IN_A_ROW = 3
"""So many stale reads, and no fresh one between, are taken to come from a single copy."""
_QUICK = 25
"""Quick reads for each `poll`."""


class Stale(Settings):
    """How much staleness is allowed, and how it is measured."""

    allow: Duration = 0.0
    watch: PositiveDuration | None = Field(
        None, description="Default: 2m, or long enough to see past `allow`."
    )
    poll: PositiveDuration = 1.0
    confirm: int = Field(5, ge=1, le=1000, description="Polls that must be fresh to end the watch.")
    copies: int | None = Field(
        None, ge=1, le=100, description="How many servers or caches share the reads."
    )

    @property
    def watch_seconds(self) -> float:
        return self.watch or max(120.0, self.allow + 2 * (self.confirm + 1) * self.poll)

    @property
    def spread(self) -> bool:
        return (self.copies or 1) > 1

    @property
    def sample(self) -> int:
        """How many reads it takes to reach every copy."""
        return _reads_to_meet(1 / (self.copies or 1), _MISS)


class Freshness(Enum):
    FRESH = "fresh"
    STALE = "stale"
    ERROR = "error"


@dataclass(frozen=True)
class Read:
    """One read. Its times are seconds after the write was acknowledged."""

    sent: float
    returned: float
    freshness: Freshness


def _reads_to_meet(share: float, risk: float) -> int:
    """After so many reads, a copy that gets this share of them is missed with this chance."""
    return 1 if share >= 1 else math.ceil(math.log(risk) / math.log(1 - share))


class _Tally:
    """What a reader's reads after one write add up to."""

    def __init__(self, reads: Sequence[Read], stale: Stale) -> None:
        answered = [read for read in reads if read.freshness is not Freshness.ERROR]
        self.old = [read for read in reads if read.freshness is Freshness.STALE]
        self.answered = bool(answered)
        self.erred = len(answered) < len(reads)
        self.streak = [*takewhile(lambda r: r.freshness is Freshness.FRESH, reversed(reads))][::-1]
        self.reversals = sum(
            (first.freshness, then.freshness) == (Freshness.FRESH, Freshness.STALE)
            for first, then in pairwise(answered)
        )
        self.spread = stale.spread or self.reversals > 0
        self.steady = not self.spread and (len(self.old) >= _IN_A_ROW or stale.copies == 1)
        """One copy seems to answer every read."""
        self.needed = stale.sample
        """Fresh reads in a row after which no copy is likely to be stale."""
        if self.old and (self.spread or stale.copies is None):
            share = len(self.old) / (answered.index(self.old[-1]) + 1)
            copies = stale.copies if stale.spread and stale.copies else _ASSUMED_COPIES
            share = min(share, 1 / copies)
            risk = _EARLY_END / (1 + self.reversals) ** 2
            self.needed = max(self.needed, _reads_to_meet(share, risk))
        lasted = self.streak[-1].sent - self.streak[0].sent if self.streak else -1.0
        long_enough = lasted >= (stale.confirm - 1.5) * stale.poll
        self.confirmed = len(self.streak) >= stale.confirm and long_enough
        self.fresh = self.streak if self.old else answered
        self.credible = len(self.fresh) >= self.needed


def next_read(reads: Sequence[Read], stale: Stale) -> float | None:
    """When the next read is due, or None if the watch is over.

    A fresh read may come from a copy that never was stale. So each is followed by quick ones,
    until one of those is stale or too many are fresh for that to be luck.
    """
    tally, last = _Tally(reads, stale), reads[-1]
    if not tally.old:
        down = all(read.freshness is Freshness.ERROR for read in reads[-_IN_A_ROW:])
        if tally.credible or down or not stale.spread:
            return None
        return last.sent + (stale.poll if last.freshness is Freshness.ERROR else 0.0)
    if tally.credible and tally.confirmed and last.sent >= stale.allow:
        return None
    undecided = not tally.credible if tally.streak else not (tally.spread or tally.steady)
    # After an error, hurrying could be what the target objects to.
    return last.sent + stale.poll / (_QUICK if undecided and not tally.erred else 1)


def is_confirmed(reads: Sequence[Read], stale: Stale) -> bool:
    """Whether the reads have been fresh for `confirm` polls, if not enough to rule out luck."""
    return _Tally(reads, stale).confirmed


def measure(after: str, reader: str, reads: Sequence[Read], stale: Stale, *, seen: bool) -> Window:
    """`seen` says whether this reader ever showed the object."""
    tally = _Tally(reads, stale)
    last_stale = tally.old[-1].sent if tally.old else 0.0
    end = None
    if tally.spread and tally.credible and (tally.confirmed or not tally.old):
        end = tally.fresh[tally.needed - 1]
    elif not tally.old and not tally.spread:
        end = next(iter(tally.streak), None)
    elif tally.confirmed and (tally.credible or tally.steady):
        # Quick reads do not narrow it to less than a poll: they may have missed a stale copy.
        within = [read for read in tally.streak if read.returned <= last_stale + stale.poll]
        end = within[-1] if within else tally.streak[0]
    return Window(
        after=after,
        reader=reader,
        reads=len(reads),
        stale_reads=len(tally.old),
        min_seconds=round(last_stale, 6),
        max_seconds=round(end.returned, 6) if end else None,
        reversals=tally.reversals,
        proven=seen and tally.answered,
    )
