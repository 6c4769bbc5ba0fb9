"""The stretches of time in which a daemon was awake and could commit."""

from sqlalchemy import Connection, insert, select, update

from watcher.core.signals import Stretch
from watcher.store.tables import uptimes

GAP = 5.0
"""A longer silence, whether from a stop, a suspend or the store, ends a stretch."""


def extend(connection: Connection, stretch: str, began_at: float, now: float) -> None:
    if not connection.execute(update(uptimes).filter_by(id=stretch).values(seen_at=now)).rowcount:
        connection.execute(insert(uptimes).values(id=stretch, began_at=began_at, seen_at=now))


def stretches(connection: Connection, since: float, now: float) -> list[Stretch]:
    """Oldest first. One that is still going reaches to `now`."""
    query = select(uptimes).where(uptimes.c.seen_at >= since - GAP).order_by(uptimes.c.began_at)
    found = [Stretch(row.began_at, row.seen_at) for row in connection.execute(query)]
    if found and now - found[-1].ended_at <= GAP:
        found[-1] = Stretch(found[-1].began_at, now)
    return found
