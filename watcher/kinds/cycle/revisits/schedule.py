"""When each old object is read again, and which are dropped so that their number stays bounded."""

from collections.abc import Collection, Mapping, Sequence

from watcher.kinds.cycle.revisits.settings import RevisitSettings
from watcher.model.debt import Revisit, RevisitSeries

SAMPLES = 4
"""Objects that wait for the same age are at least this fraction of that age apart: a quarter."""
MOST_A_RUN = 20
MOST_WAITING = 50
"""Of each series that is not sampled or not being checked, older records than these are dropped."""
_NOT_SAMPLED = (RevisitSeries.NEVER_SEEN, RevisitSeries.DELETED_AFTER_KEEPING)
"""These are the objects that are likely to turn up again, so each of them is checked."""
MOST_TRIES = 3
"""A check that gets no answer in this many runs is skipped."""
_SEARCHED_AT = (60.0, 600.0, 3600.0, 86400.0, 604800.0)
"""When to search again for an object whose create was never seen to take effect."""


def ages_of(series: RevisitSeries, settings: RevisitSettings) -> Sequence[float]:
    if series is RevisitSeries.NEVER_SEEN:
        return _SEARCHED_AT
    return settings.kept if series is RevisitSeries.KEPT else settings.deleted


def began_at(revisit: Revisit) -> float:
    """Return the time from which the age counts: the create of a kept object, or the delete."""
    return revisit.due_at - revisit.age


def is_wanted(revisit: Revisit, settings: RevisitSettings) -> bool:
    return revisit.age == 0 or revisit.age in ages_of(revisit.series, settings)


def next_revisit(
    done: Revisit, settings: RevisitSettings, others: Collection[Revisit], now: float
) -> Revisit | None:
    """Return the check after this one, or None if there is none or another object stands for it."""
    ages = (age for age in ages_of(done.series, settings) if began_at(done) + age > now)
    if (age := next(ages, None)) is None:
        return None
    following = Revisit(done.series, age, began_at(done) + age)
    return following if done.series in _NOT_SAMPLED or _has_room(following, others) else None


def first_revisit_to_keep(
    settings: RevisitSettings, others: Collection[Revisit], now: float
) -> Revisit | None:
    """Return the first check of an object that is made now, or None if enough are kept."""
    kept = sum(other.series is RevisitSeries.KEPT for other in others)
    if kept >= most_kept(settings):
        return None
    first = Revisit(RevisitSeries.KEPT, settings.kept[0], now + settings.kept[0])
    return first if _has_room(first, others) else None


def most_kept(settings: RevisitSettings) -> int:
    return (SAMPLES + 1) * len(settings.kept)


def _has_room(revisit: Revisit, others: Collection[Revisit]) -> bool:
    peers = (o for o in others if (o.series, o.age) == (revisit.series, revisit.age))
    return all(abs(peer.due_at - revisit.due_at) >= revisit.age / SAMPLES for peer in peers)


def due_now(revisits: Mapping[str, Revisit], settings: RevisitSettings, now: float) -> list[str]:
    """Return the markers that this run has to take up. Checks at greater ages are rarer: first."""
    due = [m for m, r in revisits.items() if r.due_at <= now or not is_wanted(r, settings)]
    return sorted(due, key=lambda m: (-revisits[m].age, -revisits[m].due_at))[:MOST_A_RUN]


def surplus(revisits: Mapping[str, Revisit]) -> list[str]:
    """Return the oldest markers of the groups that sampling does not bound."""
    groups: dict[RevisitSeries, list[str]] = {}
    for marker, revisit in sorted(revisits.items(), key=lambda item: began_at(item[1])):
        if revisit.series in _NOT_SAMPLED or revisit.age == 0:
            groups.setdefault(revisit.series, []).append(marker)
    return [marker for group in groups.values() for marker in group[:-MOST_WAITING]]


def last_deleted_at(revisits: Mapping[str, Revisit]) -> float:
    deleted = (r for r in revisits.values() if r.series is RevisitSeries.DELETED)
    return max(map(began_at, deleted), default=0.0)
