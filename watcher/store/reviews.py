"""The review's own schedule: its latest slot, who works on it, and the slots that were missed."""

from dataclasses import asdict, dataclass, replace

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from watcher.settings.schedule import Schedule
from watcher.store.tables import missed_reviews, review_turns

_NAME = "review"
_OURS = review_turns.c.name == _NAME


@dataclass(frozen=True)
class PendingReview:
    """The review of a slot is built once, and kept here until it has arrived everywhere."""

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
    schedule: str
    slot: float
    """The latest that has been reached."""
    since: float
    """Where the last review that reached anyone ended."""
    owed_since: float | None = None
    """The first slot since the last finished one. None while no review is owed."""


_PROGRESS = TypeAdapter(PendingReview)


def _turn(connection: Connection) -> ReviewSlot | None:
    columns = (review_turns.c[name] for name in ReviewSlot.__dataclass_fields__)
    row = connection.execute(select(*columns).where(_OURS)).mappings().first()
    return ReviewSlot(**row) if row else None


def progress(connection: Connection) -> PendingReview | None:
    stored = connection.scalar(select(review_turns.c.progress).where(_OURS))
    return _PROGRESS.validate_json(stored) if stored else None


def forget(connection: Connection) -> None:
    """No slot is owed for a time in which there was no schedule."""
    connection.execute(delete(review_turns))


def advance(connection: Connection, schedule: Schedule, now: float) -> ReviewSlot:
    """Move on to the latest slot. Of daemons that try together, one does."""
    latest, turn = schedule.latest(now), _turn(connection)
    if turn is None:
        first = ReviewSlot(schedule=schedule.key, slot=latest, since=latest)
        try:
            with connection.begin_nested():
                row = asdict(first) | {"name": _NAME, "lease_until": 0.0}
                connection.execute(insert(review_turns), row)
        except IntegrityError:
            return advance(connection, schedule, now)
        return first
    unchanged = update(review_turns).where(_OURS).filter_by(slot=turn.slot, schedule=turn.schedule)
    rescheduled, turn = turn.schedule != schedule.key, replace(turn, schedule=schedule.key)
    if latest <= turn.slot or (rescheduled and not turn.owed_since):
        # A new schedule's past slots were never due.
        turn = replace(turn, slot=max(latest, turn.slot))
        moved = unchanged.values(schedule=turn.schedule, slot=turn.slot)
        if rescheduled and not connection.execute(moved).rowcount:
            return advance(connection, schedule, now)
        return turn
    passed = [] if rescheduled else list(schedule.between(turn.slot, latest))[:-1]
    skipped = [(slot, False) for slot in passed]
    since = turn.since
    if turn.owed_since:
        in_part = bool((made := progress(connection)) and made.reached_anyone)
        skipped.insert(0, (turn.slot, in_part))
        since = turn.slot if in_part else since
    following = replace(turn, slot=latest, since=since, owed_since=turn.owed_since or latest)
    fresh = asdict(following) | {"holder": None, "lease_until": 0.0, "progress": None}
    if not connection.execute(unchanged.values(fresh)).rowcount:
        return advance(connection, schedule, now)
    if skipped:
        rows = [{"slot": slot, "in_part": in_part} for slot, in_part in skipped]
        connection.execute(insert(missed_reviews), rows)
    return following


def claim(connection: Connection, slot: float, holder: str, now: float, until: float) -> bool:
    """Lease a slot that is owed, or renew the lease."""
    free = (review_turns.c.lease_until <= now) | (review_turns.c.holder == holder)
    owed = (_OURS, review_turns.c.slot == slot, review_turns.c.owed_since.is_not(None))
    leased = update(review_turns).where(*owed, free).values(holder=holder, lease_until=until)
    return bool(connection.execute(leased).rowcount)


def _change(connection: Connection, slot: float, holder: str, /, **values: object) -> bool:
    held = update(review_turns).where(_OURS).filter_by(slot=slot, holder=holder)
    return bool(connection.execute(held.values(values)).rowcount)


def save(connection: Connection, slot: float, holder: str, made: PendingReview) -> bool:
    """False if the slot has gone to another daemon."""
    return _change(connection, slot, holder, progress=_PROGRESS.dump_json(made).decode())


def release(connection: Connection, slot: float, holder: str, *, finished: bool) -> None:
    done = {"since": slot, "owed_since": None, "progress": None} if finished else {}
    _change(connection, slot, holder, holder=None, lease_until=0.0, **done)


def missed(connection: Connection, since: float, until: float) -> list[tuple[float, bool]]:
    """Each slot, and whether its review reached some of its places."""
    slot = missed_reviews.c.slot
    query = select(missed_reviews).where(slot >= since, slot < until).order_by(slot)
    return [(row.slot, row.in_part) for row in connection.execute(query)]
