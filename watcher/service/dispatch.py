"""From a slot or a trigger to a run, or to a counted miss."""

import time
from dataclasses import replace

from sqlalchemy import Connection

from watcher.config.model import Config
from watcher.core import slots
from watcher.core.probes import Probe
from watcher.core.reasons import Cause
from watcher.core.runs import Trigger
from watcher.core.schedule import stable_fraction
from watcher.core.state import Histogram, ProbeState, after_misses
from watcher.reports.snapshot import LATENESS_EDGES
from watcher.runner import Runner
from watcher.service.recorder import Recorder
from watcher.service.tasks import Tasks
from watcher.service.timetable import Timetable
from watcher.service.uptime import Uptime
from watcher.store import triggers

_FIRST_RUNS_A_SECOND = 50


class Dispatcher:
    def __init__(self, runner: Runner, recorder: Recorder, uptime: Uptime) -> None:
        self.lateness = Histogram()
        self.timetable = Timetable(self._due)
        self._runner, self._store = runner, runner.store
        self._recorder, self._uptime = recorder, uptime
        self._tasks = Tasks()
        self._early: set[str] = set()
        """The probes whose first or catch-up run is to come."""
        self._off_schedule: set[str] = set()
        """Those whose run under way did not begin at a slot, and can stand for the next one."""

    def follow_config(self, *, restarted: bool) -> None:
        """Runs under way keep the config that they began with."""
        now, rows = time.time(), self._recorder.states
        active = {
            name: probe.schedule
            for name, probe in self._recorder.config.probes.items()
            if not probe.paused and not probe.listens
        }
        due = [
            name
            for name, schedule in active.items()
            if restarted or rows[name].last_slot is None
            if slots.is_due(rows[name], schedule, now)
        ]
        spread = max(1.0, len(due) / _FIRST_RUNS_A_SECOND)
        self._early = self._early.intersection(active).union(due)
        if not self._runner.stopping:
            self.timetable.follow(active, {n: now + stable_fraction(n) * spread for n in due})

    async def take_triggers(self) -> None:
        for run_id, name in (await self._store.read(triggers.waiting)).items():
            if name not in self._recorder.busy and not self._runner.stopping:
                self._begin(name, on_time=False)
                self._tasks.start(self._triggered(self._recorder.config, name, run_id))

    async def finish(self) -> None:
        self.timetable.stop()
        await self._tasks.finish()

    def _begin(self, name: str, *, on_time: bool) -> None:
        self._recorder.busy.add(name)
        (self._off_schedule.discard if on_time else self._off_schedule.add)(name)

    def _due(self, name: str) -> None:
        config, now = self._recorder.config, time.time()
        if name not in config.probes or self._runner.stopping:
            return
        probe = config.probes[name]
        slot = probe.schedule.latest(now)
        on_time = name not in self._early
        self._early.discard(name)
        if on_time:
            self.lateness = self.lateness.observe(now - slot, LATENESS_EDGES)
        if name not in self._recorder.busy:
            self._begin(name, on_time=on_time)
            self._tasks.start(self._scheduled(config, probe, slot))
        elif name in self._off_schedule:
            self._off_schedule.discard(name)
            self._tasks.start(self._reach(probe, slot))
        else:
            cause = Cause.DOWNTIME if self._store.error else Cause.OVERLAP
            self._tasks.start(self._reach(probe, slot, missed=cause))

    async def _reach(
        self, probe: Probe, slot: float, *, missed: Cause | None = None, claim: bool = False
    ) -> bool:
        awake_since = self._uptime.since

        def change(_: Connection, state: ProbeState) -> ProbeState | None:
            if state.schedule != repr(probe.schedule):
                return None
            asleep = probe.schedule.next(state.last_slot or slot) < awake_since
            gap = Cause.DOWNTIME if asleep else Cause.OVERLOAD
            reached = slots.reach(state, probe.schedule, slot, gap)
            if reached and missed:
                return after_misses(reached, missed, 1, slot)
            return reached and replace(reached, running=claim or reached.running)

        return await self._recorder.change(probe.name, change)

    async def _scheduled(self, config: Config, probe: Probe, slot: float) -> None:
        try:
            claim = self._reach(probe, slot, claim=True)
            if not probe.costly:
                self._tasks.start(claim)
            elif not await claim:  # on disk first, so that a restart cannot repeat the writes
                return
            await self._run(config, probe, Trigger.SCHEDULE, slot=slot)
        finally:
            self._recorder.busy.discard(probe.name)

    async def _triggered(self, config: Config, name: str, run_id: str) -> None:
        try:
            taken = await self._store.write(lambda connection: triggers.take(connection, run_id))
            if taken and (probe := config.probes.get(name)) and not probe.paused:
                await self._run(config, probe, Trigger.TRIGGER, run_id=run_id)
        finally:
            self._recorder.busy.discard(name)

    async def _run(
        self,
        config: Config,
        probe: Probe,
        trigger: Trigger,
        *,
        slot: float | None = None,
        run_id: str | None = None,
    ) -> None:
        state = self._recorder.states[probe.name]
        finished = await self._runner.run(config, probe, trigger, run_id, state)
        await self._recorder.record(probe, finished, slot)
