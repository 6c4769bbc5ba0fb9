"""The count of paid requests, by probe and UTC day, which holds across restarts and processes."""

from collections.abc import Sequence

from pydantic import JsonValue
from sqlalchemy import Connection, insert, select, update

from watcher.store import runs
from watcher.store.async_store import AsyncStore
from watcher.store.tables import spending

_RECENT = 50


def spend(connection: Connection, probe: str, day: int, limit: int | None) -> bool:
    so_far = connection.scalar(select(spending.c.requests).filter_by(probe=probe, day=day))
    if so_far is None:
        connection.execute(insert(spending).values(probe=probe, day=day, requests=0))
    more = update(spending).filter_by(probe=probe, day=day).values(requests=spending.c.requests + 1)
    more = more if limit is None else more.where(spending.c.requests < limit)
    return bool(connection.execute(more).rowcount)


class StoredSpending:
    def __init__(self, store: AsyncStore) -> None:
        self._store = store

    async def spend(self, probe: str, day: int, limit: int | None) -> bool:
        return await self._store.write(lambda c: spend(c, probe, day, limit))

    async def refund(self, probe: str, day: int) -> None:
        less = update(spending).filter_by(probe=probe, day=day)
        less = less.values(requests=spending.c.requests - 1)
        await self._store.write(lambda connection: connection.execute(less).rowcount)

    async def recent_details(self, probe: str) -> Sequence[dict[str, JsonValue]]:
        reading = self._store.read(lambda c: runs.latest(c, probes=[probe], limit=_RECENT))
        return [run.details for run in await reading]
