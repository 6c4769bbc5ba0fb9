"""From a slot or a trigger to a stored run, or to a counted miss."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import replace

from sqlalchemy import Connection

from watcher.config.model import Config
from watcher.core import slots
from watcher.core.probes import Probe
from watcher.core.reasons import Outcome
from watcher.core.runs import Run, Trigger
from watcher.core.schedule import stable_fraction
from watcher.core.state import Cause, Histogram, ProbeState, after_misses, after_run
from watcher.reports.snapshot import LATENESS_EDGES
from watcher.runner import Finished, Runner
from watcher.service.tasks import Tasks
from watcher.service.timetable import Timetable
from watcher.service.uptime import Uptime
from watcher.store import runs, states, triggers
from watcher.store.database import StoreError

_FIRST_RUNS_A_SECOND = 50

Change = Callable[[Connection, ProbeState], ProbeState | None]
log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(
        self, runner: Runner, config: Config, uptime: Uptime, on_run: Callable[[Run], None]
    ) -> None:
        self.config = config
        self.states: dict[str, ProbeState] = {}
        """The rows as last committed."""
        self.lateness = Histogram()
        self.timetable = Timetable(self._due)
        self._runner, self._store, self._uptime, self._on_run = runner, runner.store, uptime, on_run
        self._tasks = Tasks()
        self.busy: dict[str, bool] = {}
        """The probes that are running, and whether each began at its slot."""
        self._early: set[str] = set()

    async def adopt(self, config: Config, *, restarted: bool = False) -> None:
        """Put a config to work. Runs under way keep the one that they began with."""
        now = time.time()

        def work(connection: Connection) -> dict[str, ProbeState]:
            rows = states.every(connection)
            for name in rows.keys() | config.probes.keys():
                before = rows.get(name) or ProbeState()
                rows[name] = slots.adopt(before, config.probes.get(name), now, restarted=restarted)
                if rows[name] != before:
                    states.put(connection, name, rows[name])
            if restarted:
                triggers.clear(connection)
            return rows

        self.states = await self._store.write(work)
        self.config = config
        active = {name: probe.schedule for name, probe in config.probes.items() if not probe.paused}
        due = [
            name
            for name, schedule in active.items()
            if (restarted or self.states[name].last_slot is None)
            if slots.is_due(self.states[name], schedule, now)
        ]
        spread = max(1.0, len(due) / _FIRST_RUNS_A_SECOND)
        self._early = self._early.intersection(active).union(due)
        if not self._runner.stopping:
            self.timetable.follow(active, {n: now + stable_fraction(n) * spread for n in due})

    async def take_triggers(self) -> None:
        for run_id, name in (await self._store.read(triggers.waiting)).items():
            if name not in self.busy and not self._runner.stopping:
                self.busy[name] = False
                self._tasks.start(self._triggered(self.config, name, run_id))

    async def finish(self) -> None:
        self.timetable.stop()
        await self._tasks.finish()

    def _due(self, name: str) -> None:
        probe, now = self.config.probes.get(name), time.time()
        if probe is None or self._runner.stopping:
            return
        slot = probe.schedule.latest(now)
        on_time = name not in self._early
        self._early.discard(name)
        if on_time:
            self.lateness = self.lateness.observe(now - slot, LATENESS_EDGES)
        if name in self.busy:
            # A first, catch-up or triggered run that is under way stands for this slot.
            cause = Cause.DOWNTIME if self._store.error else Cause.OVERLAP
            self._tasks.start(self._reach(probe, slot, missed=cause if self.busy[name] else None))
            self.busy[name] = True
        else:
            self.busy[name] = on_time
            self._tasks.start(self._scheduled(self.config, probe, slot))

    async def _change(self, name: str, change: Change) -> bool:
        def work(connection: Connection) -> ProbeState | None:
            state = change(connection, states.get(connection, name))
            return state and states.put(connection, name, state)

        if state := await self._store.write(work):
            self.states[name] = state
        return state is not None

    async def _reach(
        self, probe: Probe, slot: float, *, missed: Cause | None = None, claim: bool = False
    ) -> bool:
        awake_since = self._uptime.since

        def change(_: Connection, state: ProbeState) -> ProbeState | None:
            if state.schedule != repr(probe.schedule):
                return None
            asleep = probe.schedule.next(state.last_slot or slot) < awake_since
            reached = slots.reach(
                state, probe.schedule, slot, Cause.DOWNTIME if asleep else Cause.OVERLOAD
            )
            if reached and missed:
                return after_misses(reached, missed, 1, slot)
            return reached and replace(reached, running=claim or reached.running)

        return await self._change(probe.name, change)

    async def _scheduled(self, config: Config, probe: Probe, slot: float) -> None:
        try:
            claim = self._reach(probe, slot, claim=True)
            if not probe.costly:
                self._tasks.start(claim)
            elif not await claim:  # on disk first, so that a restart cannot repeat the writes
                return
            await self._record(probe, await self._runner.run(config, probe, Trigger.SCHEDULE), slot)
        finally:
            del self.busy[probe.name]

    async def _triggered(self, config: Config, name: str, run_id: str) -> None:
        try:
            taken = await self._store.write(lambda connection: triggers.take(connection, run_id))
            if taken and (probe := config.probes.get(name)) and not probe.paused:
                finished = await self._runner.run(config, probe, Trigger.TRIGGER, run_id)
                await self._record(probe, finished, None)
        finally:
            del self.busy[name]

    async def _record(self, probe: Probe, finished: Finished, slot: float | None) -> None:
        """The run and its probe's row commit together. It waits for a store that is away."""
        run, before = finished.run, self.states[probe.name]

        def change(connection: Connection, state: ProbeState) -> ProbeState:
            if finished.overloaded and slot is not None:
                return replace(after_misses(state, Cause.OVERLOAD, 1, slot), running=False)
            return after_run(runs.add_counted(connection, finished, state), run)

        while True:
            try:
                await self._change(probe.name, change)
                break
            except StoreError:
                if self._runner.stopping:
                    log.error("%s: not stored: %s: %s", probe.name, run.outcome, run.summary)
                    return
                await asyncio.sleep(1)
        if (run.outcome, run.reason) != (before.outcome or Outcome.PASS, before.reason):
            level = logging.WARNING if run.outcome is Outcome.FAIL else logging.INFO
            verdict = f"{run.outcome} ({run.reason})" if run.reason else run.outcome
            log.log(level, "%s: %s: %s [run %s]", probe.name, verdict, run.summary, run.id)
        self._on_run(run)
