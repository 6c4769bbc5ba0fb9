"""The stretches of time in which a daemon was awake and could commit."""

from sqlalchemy import Connection, bindparam, insert, select, update

from watcher.model.signals import Stretch
from watcher.store.tables import uptimes

GAP = 5.0
"""A longer silence, whether from a stop, a suspend or the store, ends a stretch."""
_EXTEND = update(uptimes).where(uptimes.c.id == bindparam("stretch"))


def extend(connection: Connection, stretch: str, began_at: float, now: float) -> None:
    if not connection.execute(_EXTEND, {"stretch": stretch, "seen_at": now}).rowcount:
        connection.execute(insert(uptimes).values(id=stretch, began_at=began_at, seen_at=now))


def stretches(connection: Connection, since: float, now: float) -> list[Stretch]:
    """The stretches since a moment, oldest first. One that is still going reaches to `now`."""
    query = select(uptimes).where(uptimes.c.seen_at >= since - GAP).order_by(uptimes.c.began_at)
    found: list[Stretch] = []
    for row in connection.execute(query):
        if found and row.began_at <= found[-1].ended_at:  # of another replica
            found[-1] = Stretch(found[-1].began_at, max(found[-1].ended_at, row.seen_at))
        else:
            found.append(Stretch(row.began_at, row.seen_at))
    if found and now - found[-1].ended_at <= GAP:
        found[-1] = Stretch(found[-1].began_at, now)
    return found
