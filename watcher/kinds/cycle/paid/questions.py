"""When a paid reader is asked next. It is asked only as often as the verdict needs.

An answer with the marker proves that the object is there. An answer without it proves little,
because a model may just leave it out, so it takes `confirm` of those to decide anything.
"""

from collections.abc import Sequence

from watcher.kinds.cycle.windows import Freshness, Read, Stale

USUAL_CONFIRM = 3
_WITHIN_ALLOW = 4
"""The most questions before `allow` ends: at once, and after an eighth, a quarter and a half."""
_LONGEST_PAUSE = 8
"""In polls."""
_JUST_AFTER = 0.01


def next_question(reads: Sequence[Read], stale: Stale, after: str) -> float | None:
    """Return when the next question is due, or None. `after` is '' for `shows: never`."""
    last, late = reads[-1], late_reads(reads, stale)
    if last.freshness is Freshness.ERROR:
        return None
    if after == "create" and any(read.freshness is Freshness.FRESH for read in reads):
        # One more answer tells how often this reader gives the marker when it can.
        is_first = all(read.freshness is Freshness.STALE for read in reads[:-1])
        return last.returned if is_first else None
    if is_decided(reads, stale, after):
        return None
    if all(read.freshness is Freshness.FRESH for read in reads):
        return last.returned + _pause(len(reads), stale)
    if late:
        return last.returned + _pause(len(late), stale)
    due = max(stale.poll, stale.allow / 8, 2 * last.sent)
    return due if due < stale.allow else stale.allow + _JUST_AFTER


def late_reads(reads: Sequence[Read], stale: Stale) -> list[Read]:
    """Return the answers to the questions that were sent after `allow` had passed."""
    return [r for r in reads if r.sent > stale.allow and r.freshness is not Freshness.ERROR]


def is_decided(reads: Sequence[Read], stale: Stale, after: str) -> bool:
    is_fresh = [read.freshness is Freshness.FRESH for read in reads]
    if after in ("create", "update"):
        return any(is_fresh) or has_failed(reads, stale, after)
    if all(is_fresh):
        return len(reads) >= stale.confirm
    return has_failed(reads, stale, after) or len(late_reads(reads, stale)) >= stale.confirm


def has_failed(reads: Sequence[Read], stale: Stale, after: str) -> bool:
    counted = late_reads(reads, stale) if after else reads
    wrong = sum(read.freshness is Freshness.STALE for read in counted)
    return wrong >= (stale.confirm if after in ("create", "update") else 1)


def usual_questions(stale: Stale, after: str) -> int:
    """Return how often a reader that keeps up is asked after one write."""
    return {"create": 2, "update": 1}.get(after, stale.confirm)


def most_questions(stale: Stale, after: str) -> int:
    if not after:
        return stale.confirm
    early = _WITHIN_ALLOW if stale.allow else 0
    if after == "delete":  # answers without the marker may come before the first that has it
        return stale.confirm + (stale.confirm - 1 + early if early else 0)
    return early + stale.confirm + (after == "create")


def longest_seconds(stale: Stale, after: str, timeout: float) -> float:
    pauses = sum(_pause(asked, stale) for asked in range(1, stale.confirm))
    return stale.allow + 2 * pauses + most_questions(stale, after) * timeout


def _pause(asked: int, stale: Stale) -> float:
    return stale.poll * min(1 << (asked - 1), _LONGEST_PAUSE)
