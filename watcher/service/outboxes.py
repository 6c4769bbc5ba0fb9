"""Where a notifier finds its alerts: in the store, or in memory for the store's own failure."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Protocol

from sqlalchemy import Connection

from watcher.monitoring.notices import Delivery, Notice, Outbox, Topic, topic_of
from watcher.monitoring.own_alerts import Condition, OwnAlert, follow
from watcher.service.store_cache import StoreCache
from watcher.settings.probe import Severity
from watcher.store import outbox
from watcher.store.async_store import AsyncStore, until_stored

_Marks = Mapping[tuple[str, str], Delivery | None]
_STORE_WAIT = 10.0
"""A store that is back within this long, as after a failover, has lost nothing."""


class OutboxStore(Protocol):
    async def read(self) -> Outbox: ...

    async def refresh(self) -> None:
        """Learn of any silence that was entered before what has just been read."""

    def lock(self, recipient: str) -> AbstractContextManager[bool]:
        """Blocks. True for the one replica that may send."""

    async def mark(self, recipient: str, notices: Sequence[Notice], now: float) -> None:
        """Note a delivery."""

    async def tidy(self, withheld: _Marks, finished: Sequence[Topic]) -> None: ...


class StoredOutbox:
    """The alerts of incidents, and the watcher's own."""

    def __init__(self, store: AsyncStore, cache: StoreCache, stopping: Callable[[], bool]) -> None:
        self._store, self._stopping = store, stopping
        self.refresh, self.lock = cache.refresh, store.database.try_lock

    async def read(self) -> Outbox:
        return await self._store.read(outbox.read)

    async def mark(self, recipient: str, notices: Sequence[Notice], now: float) -> None:
        work = partial(outbox.mark_delivered, recipient=recipient, notices=notices, now=now)
        # It waits for a store that is away, since the message would otherwise be sent again.
        await until_stored(lambda: self._store.write(work), self._stopping)

    async def tidy(self, withheld: _Marks, finished: Sequence[Topic]) -> None:
        def work(connection: Connection) -> None:
            outbox.mark_withheld(connection, withheld)
            outbox.forget(connection, over)

        if (over := outbox.to_forget(finished)) or withheld:
            await self._store.write(work)


class StoreAlarm:
    """The one alert that cannot be stored: that the store cannot commit."""

    def __init__(self, store: AsyncStore) -> None:
        self._store = store
        self._alerts: dict[str, OwnAlert] = {}
        self._deliveries: dict[tuple[str, str], Delivery] = {}

    async def read(self) -> Outbox:
        now, error = time.time(), self._store.error
        failing = Condition(
            rule="WatcherStoreFailing",
            severity=Severity.CRITICAL,
            title="the watcher cannot write to its database",
            seen=f"no run, ping or incident is recorded until it can: {error}",
            wait=_STORE_WAIT,
        )
        changed = {**self._alerts, **follow(self._alerts, [failing] if error else [], now)}
        self._alerts = {name: alert for name, alert in changed.items() if alert}
        topics = [topic_of(each) for each in self._alerts.values() if each.opened_at is not None]
        return Outbox(topics, dict(self._deliveries))

    async def refresh(self) -> None:
        """Nothing mutes it."""

    def lock(self, recipient: str) -> AbstractContextManager[bool]:
        return nullcontext(enter_result=True)

    async def mark(self, recipient: str, notices: Sequence[Notice], now: float) -> None:
        self._deliveries |= {(each.topic.id, recipient): each.delivery(now) for each in notices}

    async def tidy(self, withheld: _Marks, finished: Sequence[Topic]) -> None:
        if finished and all(each.closed_at for each in self._alerts.values()):
            self._alerts, self._deliveries = {}, {}
