"""The task that evaluates the watcher's own alerts and keeps them in the store.

The notifier sends them from there, and /metrics shows the open ones to Prometheus.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

from sqlalchemy import Connection

from watcher.model.signals import Stretch
from watcher.monitoring.own_alerts import AwakeTime, Condition, OwnAlert, follow
from watcher.monitoring.troubles import DAY
from watcher.reports.conditions import conditions, lacks_evidence
from watcher.reports.snapshot import Snapshot
from watcher.store import outbox, uptimes
from watcher.store.async_store import AsyncStore
from watcher.store.database import clock
from watcher.store.uptimes import Uptime

_PROBES_A_SECOND = 200
_LONGEST_REST = 10
_UNSURE_FOR = 30.0
"""How long a daemon that has just started, or a fleet's other replicas, get to see a condition."""
_STALLED_AFTER = 120.0
_NOTE_DEADMAN_EVERY, _DEADMAN_NOTE_LASTS = 20.0, 60.0


class OwnAlerts:
    """Opens and closes an alert for each condition, whether or not the config has a `notify`."""

    def __init__(
        self,
        store: AsyncStore,
        uptime: Uptime,
        snapshot: Callable[[], Snapshot],
        refresh: Callable[[], Awaitable[None]],
    ) -> None:
        self.open: list[OwnAlert] = []
        """The open alerts in the store, whichever replica opened them."""
        self._store, self._uptime, self._snapshot, self._refresh = store, uptime, snapshot, refresh
        self._evaluated_at = self._deadman_noted_at = -math.inf

    def is_current(self, now: float) -> bool:
        """Return whether `open` comes from a recent evaluation, with no database outage since."""
        had_an_outage = self._evaluated_at < self._store.failed_at <= now
        return abs(now - self._evaluated_at) < _STALLED_AFTER and not had_an_outage

    async def load(self) -> None:
        """Read the alerts that were open before this daemon started."""
        self._keep(await self._store.read(outbox.own))

    async def tick(self) -> None:
        if time.time() - self._uptime.since < _UNSURE_FOR:
            await self._refresh()  # Other replicas may have run probes while this one was away.
        snapshot = self._snapshot()
        if snapshot.store_ok:
            await self._evaluate(await self._with_the_fleets_deadman(snapshot))
        await asyncio.sleep(min(_LONGEST_REST, len(snapshot.config.probes) // _PROBES_A_SECOND))

    async def _evaluate(self, snapshot: Snapshot) -> None:
        now, in_a_fleet = snapshot.now, self._store.database.shared
        awake, stored = await self._store.read(lambda c: (_awake_time(c, now), outbox.own(c)))
        back_at = max(snapshot.started_at, awake.since)

        def may_hold(alert: OwnAlert) -> bool:
            if alert.is_open and lacks_evidence(alert, snapshot):
                return True
            if alert.seen_at < back_at and now - back_at < _UNSURE_FOR:
                return True
            return in_a_fleet and now - alert.seen_at < _UNSURE_FOR

        def decide() -> tuple[list[Condition], bool]:
            holding = conditions(snapshot, awake)
            return holding, bool(follow(stored, holding, now, may_hold))

        holding, has_changes = await asyncio.to_thread(decide)

        def save(connection: Connection) -> Mapping[str, OwnAlert | None]:
            latest = outbox.own(connection)  # Another replica may have written since the read.
            changes = follow(latest, holding, now, may_hold)
            outbox.put_own(connection, changes)
            return {**latest, **changes}

        self._keep(await self._store.write(save) if has_changes else stored)
        self._evaluated_at = now

    def _keep(self, alerts: Mapping[str, OwnAlert | None]) -> None:
        self.open = [alert for alert in alerts.values() if alert and alert.is_open]

    async def _with_the_fleets_deadman(self, snapshot: Snapshot) -> Snapshot:
        """Count another replica's ping as our own, since the deadman needs to hear only one."""
        now = snapshot.now
        if not self._store.database.shared or snapshot.config.shared.deadman is None:
            return snapshot
        if not snapshot.deadman_counted:
            noted_at = await self._store.read(outbox.deadman_counted_at)
            return replace(snapshot, deadman_counted=abs(now - noted_at) < _DEADMAN_NOTE_LASTS)
        if abs(now - self._deadman_noted_at) >= _NOTE_DEADMAN_EVERY:
            await self._store.write(lambda c: outbox.note_deadman_counted(c, now))
            self._deadman_noted_at = now
        return snapshot


def _awake_time(connection: Connection, now: float) -> AwakeTime:
    ahead = clock(connection) - time.time()  # The stretches are stamped by the database's clock.
    stretches = [
        Stretch(each.began_at - ahead, min(now, each.ended_at - ahead))
        for each in uptimes.stretches(connection, now + ahead - DAY, now + ahead)
        if each.began_at - ahead <= now
    ]
    if not stretches or now - stretches[-1].ended_at > uptimes.GAP:
        stretches.append(Stretch(now, now))  # The daemon has just woken, and has yet to note that.
    return AwakeTime(stretches)
