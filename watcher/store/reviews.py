"""Each scheduled review's latest slot, who works on it, and the slots that it missed.

There is one scheduled review for each `team`, which is a filter by labels.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from watcher.settings.label_filter import EVERY_PROBE, LabelFilter
from watcher.settings.schedule import Schedule
from watcher.store.leases import Leases
from watcher.store.tables import missed_reviews, review_turns

_UNTOUCHED = {"holder": None, "lease_until": 0.0, "progress": None}
LEASE_SECONDS = 300.0
_LEASES = Leases(review_turns.c.holder, LEASE_SECONDS)


@dataclass(frozen=True)
class PendingReview:
    """A slot's review, built once and kept until it has arrived everywhere."""

    title: str
    body: str
    html: str
    written: bool = False
    told: tuple[str, ...] = ()

    @property
    def reached_anyone(self) -> bool:
        return self.written or bool(self.told)


@dataclass(frozen=True, kw_only=True)
class ReviewSlot:
    """Where the review stands in its schedule."""

    schedule: str
    slot: float
    """The latest that has been reached."""
    since: float
    """Where the last review that reached anyone ended."""
    owed_since: float | None = None
    """The first slot since the last finished one. None while no review is owed."""


_PROGRESS = TypeAdapter(PendingReview)


def _name(team: LabelFilter) -> str:
    return f"review {team}" if team.is_set else "review"


def _of(team: LabelFilter) -> ColumnElement[bool]:
    return review_turns.c.name == _name(team)


def _current(connection: Connection, team: LabelFilter) -> ReviewSlot | None:
    columns = (review_turns.c[name] for name in ReviewSlot.__dataclass_fields__)
    row = connection.execute(select(*columns).where(_of(team))).mappings().first()
    return ReviewSlot(**row) if row else None


def progress(connection: Connection, team: LabelFilter = EVERY_PROBE) -> PendingReview | None:
    stored = connection.scalar(select(review_turns.c.progress).where(_of(team)))
    return _PROGRESS.validate_json(stored) if stored else None


def keep_only(connection: Connection, teams: Iterable[LabelFilter]) -> None:
    """Forget all other schedules, so that no slot is owed for a time in which there was none."""
    names = [_name(team) for team in teams]
    connection.execute(delete(review_turns).where(review_turns.c.name.not_in(names)))


def advance(
    connection: Connection, schedule: Schedule, now: float, team: LabelFilter = EVERY_PROBE
) -> ReviewSlot:
    """Move on to the latest slot, and enter those whose review was not finished as missed."""
    latest, before = schedule.latest(now), _current(connection, team)
    if before is None:
        first = ReviewSlot(schedule=schedule.key, slot=latest, since=latest)
        connection.execute(insert(review_turns), asdict(first) | {"name": _name(team)} | _UNTOUCHED)
        return first
    rescheduled = before.schedule != schedule.key
    if latest <= before.slot or (rescheduled and not before.owed_since):
        # A new schedule's past slots were never due.
        after = replace(before, schedule=schedule.key, slot=max(latest, before.slot))
        if rescheduled:
            connection.execute(update(review_turns).where(_of(team)), asdict(after))
        return after
    passed = [] if rescheduled else list(schedule.between(before.slot, latest))[:-1]
    skipped = [{"slot": slot, "in_part": False} for slot in passed]
    since = before.since
    if before.owed_since:
        in_part = bool((made := progress(connection, team)) and made.reached_anyone)
        skipped.insert(0, {"slot": before.slot, "in_part": in_part})
        since = before.slot if in_part else since
    owed_since = before.owed_since or latest
    after = ReviewSlot(schedule=schedule.key, slot=latest, since=since, owed_since=owed_since)
    connection.execute(update(review_turns).where(_of(team)), asdict(after) | _UNTOUCHED)
    if skipped:
        connection.execute(insert(missed_reviews).values(name=_name(team)), skipped)
    return after


def claim(
    connection: Connection, slot: float, holder: str, team: LabelFilter = EVERY_PROBE
) -> bool:
    """Lease a slot that is owed, or renew the lease."""
    free = _LEASES.lapsed(connection) | (review_turns.c.holder == holder)
    owed = _of(team), review_turns.c.slot == slot, review_turns.c.owed_since.is_not(None)
    return bool(_LEASES.grant(connection, holder, *owed, free))


def save(
    connection: Connection,
    slot: float,
    holder: str,
    made: PendingReview,
    team: LabelFilter = EVERY_PROBE,
) -> bool:
    """Keep a review's progress. False if the slot has gone to another daemon."""
    held = update(review_turns).where(_of(team)).filter_by(slot=slot, holder=holder)
    return bool(connection.execute(held, {"progress": _PROGRESS.dump_json(made).decode()}).rowcount)


def release(
    connection: Connection,
    slot: float,
    holder: str,
    team: LabelFilter = EVERY_PROBE,
    *,
    finished: bool,
) -> None:
    done = {"since": slot, "owed_since": None, "progress": None} if finished else {}
    _LEASES.release(connection, holder, _of(team), review_turns.c.slot == slot, **done)


def missed(
    connection: Connection, since: float, until: float, team: LabelFilter = EVERY_PROBE
) -> list[tuple[float, bool]]:
    """Each slot, and whether its review reached some of its places."""
    slot = missed_reviews.c.slot
    query = select(missed_reviews).filter_by(name=_name(team))
    query = query.where(slot >= since, slot < until).order_by(slot)
    return [(row.slot, row.in_part) for row in connection.execute(query)]
