"""Rule 3 of clean-up: how many objects may stay on record before a probe stops creating more."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from watcher.model.debt import UNKNOWN_CREATES, Debt, Existence

MOST_LISTED = 25
"""A probe with this many possible leftovers creates nothing more."""


class Limit(Enum):
    OVERWROTE = auto()
    """A create changed someone else's object, and the next would do so again."""
    LEFTOVERS = auto()
    LISTED = auto()
    WAITING = auto()
    """Creates keep having unknown results, and it is too soon to try another."""
    IF_TARGET_ANSWERS = auto()
    """The same, but it is time to try another, unless a read shows that the target is down."""


@dataclass(frozen=True)
class AtLimit:
    limit: Limit
    debts: Sequence[Debt]
    """The debts that count towards it, oldest first."""
    until: float = 0.0


def check_may_create(
    listed: Sequence[Debt], max_leftovers: int, last_deleted_at: float, now: float
) -> AtLimit | None:
    """Return the limit that a probe has reached, given its listed debts, oldest first."""
    if overwrote := [d for d in listed if any(r.stops_creates for r in d.open_objects.values())]:
        return AtLimit(Limit.OVERWROTE, overwrote)
    known = [debt for debt in listed if not debt.possible]
    if len(known) >= max_leftovers:
        return AtLimit(Limit.LEFTOVERS, known)
    if len(listed) - len(known) >= MOST_LISTED:
        return AtLimit(Limit.LISTED, [debt for debt in listed if debt.possible])

    # Count the creates since the last one whose result is known. A deleted object had such a one.
    answered = (debt.created_at for debt in listed if not _has_unknown_create(debt))
    last_answered_at = max([last_deleted_at, *answered])
    unknown = [debt for debt in listed if debt.created_at > last_answered_at]
    if len(unknown) < UNKNOWN_CREATES:
        return None
    # Each wait is half as long as the outage so far, so their number grows only very slowly.
    first, last = unknown[0].created_at, unknown[-1].created_at
    until = last + (last - first) / 2
    return AtLimit(Limit.WAITING if now < until else Limit.IF_TARGET_ANSWERS, unknown, until)


def _has_unknown_create(debt: Debt) -> bool:
    return any(record.existence is Existence.MAYBE for record in debt.objects.values())
