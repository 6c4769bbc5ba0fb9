"""From a slot, a trigger or a ping to a job for the workers. Every replica tries; one succeeds."""

import asyncio
import logging
import math
import time
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from watcher.config.loaded import Config
from watcher.model.reasons import Cause, Reason
from watcher.model.run import Trigger, new_id
from watcher.monitoring import slots
from watcher.monitoring.state import ProbeState, after_misses, after_run
from watcher.service.dispatch import AFTER_TROUBLE
from watcher.service.fleet.unjudged import unjudged
from watcher.service.recorder import Recorder
from watcher.service.tasks import Tasks
from watcher.service.uptime import PULSE, Uptime
from watcher.settings.probe import Probe
from watcher.store import claims, queue, runs, states, triggers
from watcher.store.async_store import AsyncStore
from watcher.store.claims import Claim
from watcher.store.database import StoreError, clock
from watcher.store.runs import Batch

_SOON = 0.25

log = logging.getLogger(__name__)


def _claim(config: Config, probe: Probe, **fields: Any) -> Claim:
    usual: dict[str, Any] = {"run_id": new_id(time.time()), "trigger": Trigger.SCHEDULE} | fields
    return Claim(
        probe=probe.name, queue=probe.queue, fingerprint=config.fingerprint(probe), **usual
    )


class QueueLauncher:
    def __init__(self, store: AsyncStore, recorder: Recorder, uptime: Uptime) -> None:
        self.busy: set[str] = set()
        """Empty: only the database knows."""
        self._store, self._recorder, self._uptime = store, recorder, uptime
        self._suspects: set[object] = set()
        self._followed: Config | None = None
        self._owed: dict[str, tuple[float, bool]] = {}
        """The latest slot of each probe that the store was away for, and its `on_time`."""
        self._overdue: dict[str, float] = {}
        """For a probe that listens and is past its deadline: how long it last waited to look."""

    def slot(self, config: Config, probe: Probe, slot: float, *, on_time: bool) -> None:
        new, asked_at = _claim(config, probe, slot=slot, off_schedule=not on_time), time.time()
        awake_since = math.inf if self._owed.pop(probe.name, None) else self._uptime.since

        def change(batch: Batch, before: ProbeState) -> ProbeState | None:
            now = time.time()
            if now - asked_at > PULSE and probe.schedule.next(slot) <= now:
                return None  # the store held it up until the next slot, which will count it
            if (state := slots.reach(before, probe.schedule, slot, awake_since)) is None:
                return None
            connection = batch.connection
            earlier = claims.of(connection, probe.name)
            if earlier and (ended := _interrupted(batch, state, earlier)):
                state = ended
            elif earlier and earlier.off_schedule:
                claims.stand_for(connection, earlier, slot)
                return state
            elif earlier and earlier.worker:
                return after_misses(state, Cause.OVERLAP, 1, slot)
            elif earlier and earlier.trigger is Trigger.TRIGGER:  # someone waits for this very run
                _bring_up_to_date(connection, earlier, config)
                claims.stand_for(connection, earlier, slot)
                return after_misses(state, Cause.OVERLOAD, 1, earlier.slot or slot)
            elif earlier:
                claims.close(connection, earlier)
                state = after_misses(state, Cause.OVERLOAD, 1, earlier.slot or slot)
            elif before.running and before.last_slot:  # in a history from a daemon that was killed
                state = after_misses(state, Cause.DOWNTIME, 1, before.last_slot)
            queue.enqueue(connection, new)
            return replace(state, running=True)

        def owe_if_lost(done: asyncio.Future[Any]) -> None:
            if not done.cancelled() and isinstance(done.exception(), StoreError):
                self._owed[probe.name] = slot, on_time

        self._recorder.change_later(probe.name, change, 0.0).add_done_callback(owe_if_lost)

    def trigger(self, config: Config, name: str, run_id: str) -> None:
        def change(batch: Batch, state: ProbeState) -> None:
            connection, probe = batch.connection, config.probes.get(name)
            if state.schedule is None:  # paused or removed since
                triggers.take(connection, run_id)
            elif not probe or probe.paused or claims.of(connection, name):
                return  # it is for later, or for a replica that has loaded the probe
            elif triggers.take(connection, run_id):
                asked = {"run_id": run_id, "trigger": Trigger.TRIGGER, "off_schedule": True}
                queue.enqueue(connection, _claim(config, probe, **asked))

        self._recorder.change_later(name, change, 0.0)

    async def look(self, config: Config, probe: Probe) -> float | None:
        new = _claim(config, probe)

        def will_be_seen(connection: Connection) -> bool:
            """A look that has begun may have passed the latest ping by."""
            earlier = claims.of(connection, probe.name)
            if earlier is None:
                queue.enqueue(connection, new)
            else:
                _bring_up_to_date(connection, earlier, config)
            return not (earlier and earlier.worker)

        if not await self._store.write(will_be_seen):
            return _SOON
        now = time.time()
        if config.next_look(probe, self._recorder.states[probe.name], now).due > now:
            self._overdue.pop(probe.name, None)
            return None
        # The row stays overdue until a worker has looked, and there may be none.
        wait = self._overdue[probe.name] = min(
            2 * self._overdue.get(probe.name, 0.5), AFTER_TROUBLE
        )
        return wait

    async def start(self, tasks: Tasks) -> None:
        await self._store.write(queue.install)
        tasks.repeat(0.5, self._catch_up)
        tasks.repeat(1, self._readdress)
        tasks.repeat(1, self._reap)
        tasks.repeat(3, self._tidy)

    async def _catch_up(self) -> None:
        config = self._recorder.config
        for name, (slot, on_time) in [] if self._store.error else list(self._owed.items()):
            if probe := config.probes.get(name):
                self.slot(config, probe, slot, on_time=on_time)

    async def _readdress(self) -> None:
        config = self._recorder.config

        def work(connection: Connection) -> None:
            for claim in claims.waiting(connection):
                _bring_up_to_date(connection, claim, config)

        if config is not self._followed:
            await self._store.write(work)
            self._followed = config

    async def _reap(self) -> None:
        config = self._recorder.config
        for claim in await self._store.read(claims.lapsed):

            def change(batch: Batch, state: ProbeState, seen: Claim = claim) -> ProbeState | None:
                current = claims.of(batch.connection, seen.probe)
                ended = _interrupted(batch, state, current) if current else None
                if ended and (probe := config.probes.get(seen.probe)) and probe.listens:
                    queue.enqueue(batch.connection, _claim(config, probe))  # its pings are unread
                return ended

            self._recorder.change_later(claim.probe, change, 0.0)

    async def _tidy(self) -> None:
        suspects = self._suspects
        idle = {name for name, row in self._recorder.states.items() if row.schedule is None}

        def work(connection: Connection) -> set[object]:
            for claim in claims.waiting(connection) if idle else ():
                # Another replica may have resumed it since.
                if claim.probe in idle and states.get(connection, claim.probe).schedule is None:
                    claims.close(connection, claim)
            return queue.tidy(connection, suspects)

        self._suspects = await self._store.write(work)

    async def finish(self) -> None:
        self._owed.clear()
        await self._store.write(lambda _: None)


def _bring_up_to_date(connection: Connection, claim: Claim, config: Config) -> None:
    """A job from before a reload may be waiting in a queue that no one will ever work."""
    probe = config.probes.get(claim.probe)
    if probe and not claim.worker and (settings := config.fingerprint(probe)) != claim.fingerprint:
        claims.close(connection, claim)
        queue.enqueue(connection, replace(claim, queue=probe.queue, fingerprint=settings))


def _interrupted(batch: Batch, state: ProbeState, claim: Claim) -> ProbeState | None:
    """Close a run whose worker has gone silent. It is never run again."""
    if claim.lease_until is None or claim.lease_until >= clock(batch.connection):
        return None
    why = f"its worker, {claim.worker}, went silent; the run is not repeated"
    run = unjudged(claim, state.kind or "", Reason.INTERRUPTED, why)
    log.warning("%s: %s [run %s]", claim.probe, why, run.id)
    claims.close(batch.connection, claim)
    runs.add(batch.connection, run)
    return after_run(state, run)
