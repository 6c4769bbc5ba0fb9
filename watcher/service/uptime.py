"""The daemon's pulse: a small commit every second, which also tells whether the store works."""

import time

from sqlalchemy import Connection

from watcher.model.run import new_id
from watcher.store import states, uptimes
from watcher.store.async_store import AsyncStore
from watcher.store.database import clock

PULSE = 1.0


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
        return now if abs(now - self._seen) > uptimes.GAP else self._began

    async def pulse(self) -> None:
        if self._store.error:  # pings are refused, so this is no time of listening
            await self._store.write(lambda connection: states.put_all(connection, {}))
            if self._store.error:
                return
        began, now = self.since, time.time()
        stretch = self._stretch if began == self._began else new_id(now)

        def extend(connection: Connection) -> None:
            ahead = clock(connection) - time.time()  # pings are stamped by the database's clock
            uptimes.extend(connection, stretch, began + ahead, now + ahead)

        await self._store.write(extend)
        self._stretch, self._began, self._seen = stretch, began, now
