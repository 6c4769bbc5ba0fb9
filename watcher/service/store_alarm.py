"""The one alert that cannot be stored: that the database refuses writes.

Every daemon of a database gives it the same key, so that a pager holds one alert for a whole fleet.
No daemon closes it while another may still be cut off. A daemon that takes the place of a dead one
closes it too, because the dead one may have opened it.
"""

import asyncio
import secrets
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from watcher.config.loaded import Config
from watcher.monitoring.notices import Delivery, Marks, Notice, Outbox, Topic, alert_key, topic_of
from watcher.monitoring.own_alerts import Condition, OwnAlert, follow
from watcher.settings.probe import Severity
from watcher.store import daemons
from watcher.store.async_store import AsyncStore
from watcher.store.database import StoreError, clock
from watcher.transports.notifications.addresses import Recipient

ATTEND_EVERY = 3.0
_WAIT = 10.0
"""A database that is back within this long, as after a failover, has lost nothing."""
_DEAD_AFTER = 3600.0
"""A daemon that stays away this long while the database works is taken to be gone for good."""
_REOPEN_EVERY = 60.0
"""A replica that is still cut off says so again, in case the others took it for dead."""
_LEAVING = 5.0
_FAILING = Condition(
    rule="WatcherStoreFailing",
    severity=Severity.CRITICAL,
    title="the watcher cannot write to its database",
    seen="a watcher that has since stopped may have been unable to write to it",
    wait=_WAIT,
)


@dataclass(frozen=True)
class _Attendance:
    """What a daemon learns when it renews its row."""

    database_id: str
    vacant_since: float | None
    """When this daemon joined, for as long as it has not taken another's place."""
    missing: list[str]
    found_dead: bool


class StoreAlarm:
    """An outbox in memory, with that alert alone in it."""

    def __init__(self, store: AsyncStore) -> None:
        self._store, self._name = store, secrets.token_hex(8)
        self._alert: OwnAlert | None = None
        self._deliveries: dict[tuple[str, str], Delivery] = {}
        self._key = alert_key(_FAILING.rule, self._name)
        self._has_a_row = False
        self._vacant_since: float | None = None
        self._missing_since: dict[str, float] = {}
        self._all_are_back = False
        self._inherited = False
        """A daemon has died, and the pagers have yet to be told to close its alert."""

    async def attend(self, config: Config) -> None:
        """Show the other daemons that this one reaches the database, and learn which of them do."""
        if not config.shared.notify:
            self._all_are_back = True
            return
        now = time.time()
        given_up = {name for name, at in self._missing_since.items() if now - at >= _DEAD_AFTER}
        found = await self._store.write(lambda connection: self._attend(connection, given_up))
        self._has_a_row = True
        if self._alert is None:  # one that is open must be closed by the key that opened it
            self._key = alert_key(_FAILING.rule, found.database_id)
        self._vacant_since, self._all_are_back = found.vacant_since, not found.missing
        now = time.time()  # the write may have waited for a long time
        self._missing_since = {name: self._missing_since.get(name, now) for name in found.missing}
        self._inherited |= found.found_dead

    def _attend(self, connection: Connection, given_up: set[str]) -> _Attendance:
        now, in_a_fleet = clock(connection), self._store.database.shared
        vacant_since = self._vacant_since if daemons.renew(connection, self._name) else now
        seen = daemons.others(connection, self._name)
        missing = [name for name in seen if now - seen[name] >= _WAIT or not in_a_fleet]
        dead = {name for name in missing if name in given_up or not in_a_fleet}
        # A replica that starts stands in for one that was already away. If it takes the row of one
        # that is only cut off, that one has no row when it returns, and takes the dead one's.
        earlier = [name for name in missing if vacant_since and seen[name] < vacant_since]
        if earlier:
            dead.add(max(earlier, key=seen.__getitem__))
            vacant_since = None
        for name in dead:
            daemons.remove(connection, name)
        awaited = [name for name in missing if name not in dead]
        return _Attendance(daemons.database_id(connection), vacant_since, awaited, bool(dead))

    async def leave(self) -> None:
        """Remove this daemon's row, unless the next daemon must close an alert in its place."""
        if self._has_a_row and not (self._alert or self._inherited or self._store.error):
            with suppress(StoreError, TimeoutError):
                removed = self._store.write(lambda c: daemons.remove(c, self._name))
                await asyncio.wait_for(removed, _LEAVING)

    async def read(self) -> Outbox:
        self._follow(time.time())
        if self._alert is None or self._alert.opened_at is None:
            return Outbox()
        topic = replace(
            topic_of(self._alert),
            key=self._key,
            inherited=self._alert.condition is _FAILING,
            reopen_every=_REOPEN_EVERY if self._store.database.shared else None,
        )
        return Outbox([topic], dict(self._deliveries))

    def _follow(self, now: float) -> None:
        alerts, conditions = {_FAILING.name: self._alert} if self._alert else {}, []
        if error := self._store.error:
            self._all_are_back, self._missing_since = False, {}
            seen = f"no run, ping or incident is recorded until it can: {error}"
            conditions.append(replace(_FAILING, seen=seen))

        def may_hold(alert: OwnAlert) -> bool:
            return alert.opened_at is not None and not self._all_are_back

        if error and self._alert and self._alert.condition is _FAILING:
            alerts, self._deliveries, self._inherited = {}, {}, True  # its close must wait again
        self._alert = {**alerts, **follow(alerts, conditions, now, may_hold)}.get(_FAILING.name)
        if self._inherited and self._all_are_back and self._alert is None:
            times = dict.fromkeys(("created_at", "since", "seen_at", "opened_at", "closed_at"), now)
            self._alert, self._inherited = OwnAlert(condition=_FAILING, **times), False

    async def refresh(self) -> None:
        """Nothing mutes it."""

    def lock(self, recipient: str) -> AbstractContextManager[bool]:
        return nullcontext(enter_result=True)

    async def mark(self, recipient: Recipient, notices: Sequence[Notice], now: float) -> None:
        self._deliveries |= {(each.topic.id, recipient.key): each.delivery(now) for each in notices}

    async def mark_failing(self, recipient: str, now: float) -> None:
        """There is nowhere to note it."""

    async def tidy(self, withheld: Marks, finished: Sequence[Topic]) -> None:
        if finished and self._alert and self._alert.closed_at:
            self._alert, self._deliveries = None, {}
