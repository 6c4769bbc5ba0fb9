"""The stretches of time in which a daemon was awake and could commit."""

import time

from sqlalchemy import Connection, bindparam, insert, select, update

from watcher.model.run import new_id
from watcher.model.signals import Stretch
from watcher.store import states
from watcher.store.async_store import AsyncStore
from watcher.store.database import clock
from watcher.store.tables import uptimes

PULSE = 1.0
GAP = 5.0
"""A longer silence ends a stretch. In a shorter one, pings wait and are not refused."""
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


class Uptime:
    """The present stretch of time in which this daemon has been awake and able to commit."""

    def __init__(self, store: AsyncStore) -> None:
        self._store = store
        self._began = self._seen = time.time()
        self._stretch = new_id(self._began)

    @property
    def since(self) -> float:
        """When the stretch began."""
        now = time.time()
        refused_pings = self._seen < self._store.failed_at <= now
        return now if refused_pings or abs(now - self._seen) > GAP else self._began

    async def pulse(self) -> None:
        """Make a small commit, which also tells whether the store works."""
        if self._store.error:  # pings are refused, so this is no time of listening
            await self._store.write(lambda connection: states.put_all(connection, {}))
            if self._store.error:
                return
        began, now = self.since, time.time()
        stretch = self._stretch if began == self._began else new_id(now)

        def work(connection: Connection) -> None:
            ahead = clock(connection) - time.time()  # pings are stamped by the database's clock
            extend(connection, stretch, began + ahead, now + ahead)

        await self._store.write(work)
        self._stretch, self._began, self._seen = stretch, began, now
