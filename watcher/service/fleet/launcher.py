"""The launcher of a fleet, which enqueues jobs for workers. Every replica tries; one succeeds."""

import asyncio
import logging
import math
import time
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from watcher.config.loaded import Config
from watcher.model.reasons import Reason
from watcher.model.run import Trigger
from watcher.monitoring import slots
from watcher.monitoring.slots import Action, OpenRun
from watcher.monitoring.state import ProbeState, after_run
from watcher.service.dispatch import AFTER_TROUBLE, look_again_in
from watcher.service.recorder import Recorder
from watcher.service.tasks import Tasks
from watcher.settings.probe import Probe
from watcher.store import claims, queue, runs, states, triggers
from watcher.store.async_store import AsyncStore
from watcher.store.claims import Claim
from watcher.store.database import StoreError, clock
from watcher.store.runs import Batch
from watcher.store.uptimes import PULSE, Uptime

_SOON = 0.25

log = logging.getLogger(__name__)


def _new_claim(config: Config, probe: Probe, **fields: Any) -> Claim:
    fingerprint = config.fingerprint(probe)
    return Claim(probe=probe.name, queue=probe.queue, fingerprint=fingerprint, **fields)


class QueueLauncher:
    """A `Launcher` whose open runs are claims in the database, each with a job in the queue."""

    def __init__(self, store: AsyncStore, recorder: Recorder, uptime: Uptime) -> None:
        self.busy: set[str] = set()
        """Empty: only the database knows."""
        self._store, self._recorder, self._uptime = store, recorder, uptime
        self._suspects: set[object] = set()
        """What the last `queue.tidy` returned."""
        self._followed: Config | None = None
        self._owed: dict[str, tuple[float, bool]] = {}
        """The latest slot of each probe that the store was away for, and its `on_time`."""
        self._overdue: dict[str, float] = {}
        """For a probe that listens and is past its deadline: how long it last waited to look."""

    def slot(self, config: Config, probe: Probe, slot: float, *, on_time: bool) -> None:
        new, asked_at = _new_claim(config, probe, slot=slot, off_schedule=not on_time), time.time()
        awake_since = math.inf if self._owed.pop(probe.name, None) else self._uptime.since

        def change(batch: Batch, state: ProbeState) -> ProbeState | None:
            now = time.time()
            if now - asked_at > PULSE and probe.schedule.next(slot) <= now:
                return None  # the store held it up until the next slot, which will count it
            if not slots.is_new(state, probe.schedule, slot):  # another replica was first
                return None
            connection = batch.connection
            earlier = claims.of(connection, probe.name)
            if earlier and (ended := _close_if_silent(connection, state, earlier)):
                state, earlier = ended, None
            open_run = _as_open_run(earlier) if earlier else None
            action, state = slots.decide(state, probe.schedule, slot, awake_since, open_run)
            if action is Action.RUN:
                if earlier:
                    claims.close(connection, earlier)
                queue.enqueue(connection, new)
            elif action is Action.HAND_OVER and earlier:
                _readdress(connection, earlier, config)
                claims.stand_for(connection, earlier, slot)
            return state

        def owe_if_lost(done: asyncio.Future[Any]) -> None:
            if not done.cancelled() and isinstance(done.exception(), StoreError):
                self._owed[probe.name] = slot, on_time

        self._recorder.change_later(probe.name, change, 0.0).add_done_callback(owe_if_lost)

    def trigger(self, config: Config, name: str, run_id: str) -> None:
        def change(batch: Batch, state: ProbeState) -> ProbeState | None:
            connection, probe = batch.connection, config.probes.get(name)
            if state.schedule is None:  # paused or removed since
                triggers.take(connection, run_id)
            elif not probe or probe.paused or claims.of(connection, name):
                return None  # it is for later, or for a replica that has loaded the probe
            elif triggers.take(connection, run_id):
                asked = {"run_id": run_id, "trigger": Trigger.TRIGGER, "off_schedule": True}
                queue.enqueue(connection, _new_claim(config, probe, **asked))
                return slots.after_lost_run(state)  # or this run would pass for that one
            return None

        self._recorder.change_later(name, change, 0.0)

    async def asked_run(self, name: str) -> str | None:
        claim = await self._store.read(lambda c: claims.of(c, name))
        return claim.run_id if claim and claim.trigger is Trigger.TRIGGER else None

    async def look(self, config: Config, probe: Probe) -> float | None:
        new = _new_claim(config, probe)

        def will_be_seen(connection: Connection) -> bool:
            """Whether a look is yet to begin. One that has begun may not see the latest ping."""
            earlier = claims.of(connection, probe.name)
            if earlier is None:
                queue.enqueue(connection, new)
            else:
                _readdress(connection, earlier, config)
            return not (earlier and earlier.worker)

        if not await self._store.write(will_be_seen):
            return _SOON
        now = time.time()
        if config.next_look(probe, self._recorder.states[probe.name], now).due > now:
            self._overdue.pop(probe.name, None)
            return None
        # The row stays overdue until a worker has looked, and there may be none.
        self._overdue[probe.name] = min(2 * self._overdue.get(probe.name, 0.5), AFTER_TROUBLE)
        return self._overdue[probe.name]

    async def start(self, tasks: Tasks) -> None:
        await self._store.write(queue.install)
        tasks.repeat(0.5, self._catch_up)
        tasks.repeat(1, self._follow_config)
        tasks.repeat(1, self._close_lapsed)
        tasks.repeat(3, self._tidy)

    async def _catch_up(self) -> None:
        if self._store.error:
            return
        config = self._recorder.config
        for name, (slot, on_time) in list(self._owed.items()):
            if probe := config.probes.get(name):
                self.slot(config, probe, slot, on_time=on_time)

    async def _follow_config(self) -> None:
        config = self._recorder.config

        def work(connection: Connection) -> None:
            for claim in claims.waiting(connection):
                _readdress(connection, claim, config)

        if config is not self._followed:
            await self._store.write(work)
            self._followed = config

    async def _close_lapsed(self) -> None:
        config = self._recorder.config
        for claim in await self._store.read(claims.lapsed):

            def change(batch: Batch, state: ProbeState, seen: Claim = claim) -> ProbeState | None:
                connection, probe = batch.connection, config.probes.get(seen.probe)
                current = claims.of(connection, seen.probe)
                ended = _close_if_silent(connection, state, current) if current else None
                if ended and probe and (wait := look_again_in(probe, None)) is not None:
                    queue.enqueue(connection, _new_claim(config, probe), wait=wait)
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


def _readdress(connection: Connection, claim: Claim, config: Config) -> None:
    """Give a waiting job its probe's present settings: no one may work its old queue."""
    probe = config.probes.get(claim.probe)
    if probe and not claim.worker and (settings := config.fingerprint(probe)) != claim.fingerprint:
        claims.close(connection, claim)
        queue.enqueue(connection, replace(claim, queue=probe.queue, fingerprint=settings))


def _as_open_run(claim: Claim) -> OpenRun:
    return OpenRun(
        off_schedule=claim.off_schedule,
        waiting=claim.worker is None,
        triggered=claim.trigger is Trigger.TRIGGER,
        slot=claim.slot,
    )


def _close_if_silent(connection: Connection, state: ProbeState, claim: Claim) -> ProbeState | None:
    """Close a run for good if its worker has gone silent, and return the row after that."""
    if claim.lease_until is None or claim.lease_until >= clock(connection):
        return None
    why = f"its worker, {claim.worker}, went silent; the run is not repeated"
    run = claim.inconclusive_run(state.kind or "", Reason.INTERRUPTED, why)
    log.warning("%s: %s [run %s]", claim.probe, why, run.id)
    claims.close(connection, claim)
    runs.add(connection, run)
    return slots.after_result(after_run(state, run), conclusive=False)
