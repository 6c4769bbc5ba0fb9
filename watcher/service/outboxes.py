"""Where a notifier finds its alerts, and notes what became of them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from sqlalchemy import Connection

from watcher.monitoring.notices import Marks, Notice, Outbox, Topic
from watcher.service.store_cache import StoreCache
from watcher.store import outbox
from watcher.store.async_store import AsyncStore, until_stored
from watcher.transports.notifications.addresses import Recipient


class OutboxStore(Protocol):
    async def read(self) -> Outbox: ...

    async def refresh(self) -> None:
        """Learn of any silence that was entered before what has just been read."""

    def lock(self, recipient: str) -> AbstractContextManager[bool]:
        """Blocks. True for the one replica that may send."""

    async def mark(self, recipient: Recipient, notices: Sequence[Notice], now: float) -> None:
        """Note a delivery."""

    async def mark_failing(self, recipient: str, now: float) -> None:
        """Note that a delivery failed, so that coverage stops counting on the recipient."""

    async def tidy(self, withheld: Marks, finished: Sequence[Topic]) -> None: ...


class StoredOutbox:
    """The alerts of incidents, and the watcher's own."""

    def __init__(self, store: AsyncStore, cache: StoreCache, stopping: Callable[[], bool]) -> None:
        self._store, self._stopping = store, stopping
        self.refresh, self.lock = cache.refresh, store.database.try_lock

    async def read(self) -> Outbox:
        return await self._store.read(outbox.read)

    async def mark(self, recipient: Recipient, notices: Sequence[Notice], now: float) -> None:
        def work(connection: Connection) -> None:
            outbox.mark_delivered(connection, recipient.key, recipient.service, notices, now)

        # It waits for a store that is away, since the message would otherwise be sent again.
        await until_stored(lambda: self._store.write(work), self._stopping)

    async def mark_failing(self, recipient: str, now: float) -> None:
        await self._store.write(lambda c: outbox.note_outcomes(c, {recipient: False}, now))

    async def tidy(self, withheld: Marks, finished: Sequence[Topic]) -> None:
        def work(connection: Connection) -> None:
            outbox.mark_withheld(connection, withheld)
            outbox.forget(connection, over)

        if (over := outbox.to_forget(finished)) or withheld:
            await self._store.write(work)
