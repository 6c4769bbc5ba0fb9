"""The launcher of a single process, which runs every probe itself."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from watcher.config.loaded import Config
from watcher.model.reasons import Cause, Outcome
from watcher.model.run import Trigger
from watcher.monitoring import slots
from watcher.monitoring.slots import Action, OpenRun
from watcher.monitoring.state import ProbeState
from watcher.runner import Finished, Runner
from watcher.service.dispatch import look_again_in, settle_hand_over
from watcher.service.recorder import Change, Recorder, record_quiet_look, record_run
from watcher.service.tasks import Tasks
from watcher.settings.probe import Probe
from watcher.store import triggers
from watcher.store.runs import Batch
from watcher.store.uptimes import Uptime
from watcher.transports.failures import STALL_SHARE

LINGER = 1.0
"""How long a pass that is no news may wait for others to share its commit."""


@dataclass(slots=True)
class _Busy:
    """A run that is under way in this process."""

    since: float
    stalled_before: float
    off_schedule: bool
    asked_run: str | None = None
    settle: Callable[[ProbeState], ProbeState] | None = None
    """Once it has ended and is being stored: what its result means for a slot handed over."""
    claim: Change | None = None
    """The change that takes its slot, if the run began without waiting for that to commit."""

    def claimed(self, batch: Batch, state: ProbeState) -> ProbeState:
        """The row with the slot taken, even if a store that was away has dropped that change."""
        return (self.claim and self.claim(batch, state)) or state


class LocalLauncher:
    """A `Launcher` whose open runs are tasks of this process."""

    def __init__(self, runner: Runner, recorder: Recorder, uptime: Uptime) -> None:
        self.busy: dict[str, _Busy] = {}
        self._runner, self._store = runner, runner.store
        self._recorder, self._uptime = recorder, uptime
        self._tasks = Tasks()

    async def start(self, tasks: Tasks) -> None:
        """It has no work of its own between runs."""

    def slot(self, config: Config, probe: Probe, slot: float, *, on_time: bool) -> None:
        name = probe.name
        if name not in self.busy:
            self._begin(name, on_time=on_time)
            self._tasks.start(self._scheduled(config, probe, slot))
            return
        busy = self.busy[name]
        open_run = OpenRun(off_schedule=busy.off_schedule, cause=self._why_still(busy))
        busy.off_schedule = False
        account, settle = self._accounting(probe, slot, open_run), busy.settle

        def change(batch: Batch, state: ProbeState) -> ProbeState | None:
            after = account(batch, busy.claimed(batch, state))
            return settle(after) if after and settle else after  # the result may be in already

        self._recorder.change_later(name, change, LINGER)

    def trigger(self, config: Config, name: str, run_id: str) -> None:
        if name not in self.busy:
            self._begin(name, on_time=False)
            self.busy[name].asked_run = run_id
            if name in self._recorder.states:  # or this run would pass for one that was lost
                self._recorder.change_later(name, lambda _, row: slots.after_lost_run(row), LINGER)
            self._tasks.start(self._triggered(config, name, run_id))

    async def asked_run(self, name: str) -> str | None:
        return self.busy[name].asked_run if name in self.busy else None

    async def look(self, config: Config, probe: Probe) -> float | None:
        name = probe.name
        if name in self.busy:
            return 0.0
        state = self._recorder.states[name]
        self._begin(name, on_time=True)
        try:
            finished = await self._runner.run(config, probe, Trigger.SCHEDULE, state=state)
            if not finished.quiet:
                await self._record(probe, finished, state)
            elif record_quiet_look(state, finished):  # most change nothing, and need no commit
                await self._recorder.change(name, lambda _, row: record_quiet_look(row, finished))
        finally:
            del self.busy[name]
        return look_again_in(probe, finished)

    async def finish(self) -> None:
        self._store.flush()
        await self._tasks.finish()

    def _begin(self, name: str, *, on_time: bool) -> None:
        self.busy[name] = _Busy(time.monotonic(), self._runner.network.stalls.seconds, not on_time)

    def _why_still(self, busy: _Busy) -> Cause:
        """Why a run is still going at the next slot. It is an overlap only if slow by itself."""
        if self._store.error:
            return Cause.DOWNTIME
        stalled = self._runner.network.stalls.seconds - busy.stalled_before
        ours = busy.settle or stalled >= STALL_SHARE * (time.monotonic() - busy.since)
        return Cause.OVERLOAD if ours else Cause.OVERLAP

    def _accounting(self, probe: Probe, slot: float, open_run: OpenRun | None) -> Change:
        """The change that enters a slot in its probe's row."""
        awake_since = self._uptime.since

        def change(_: Batch, state: ProbeState) -> ProbeState | None:
            if open_run is None and slot > time.time() + 1:  # the clock was set back
                return None
            action, state = slots.decide(state, probe.schedule, slot, awake_since, open_run)
            return None if action is Action.NOTHING else state

        return change

    async def _scheduled(self, config: Config, probe: Probe, slot: float) -> None:
        claim = self._accounting(probe, slot, None)
        try:
            if probe.costly:  # on disk first, so that a restart cannot repeat the writes
                if not await self._recorder.change(probe.name, claim):
                    return
            else:
                self.busy[probe.name].claim = claim
                self._recorder.change_later(probe.name, claim, LINGER)
            state = self._recorder.states[probe.name]
            finished = await self._runner.run(config, probe, Trigger.SCHEDULE, None, state)
            await self._record(probe, finished, state, slot)
        finally:
            del self.busy[probe.name]

    async def _triggered(self, config: Config, name: str, run_id: str) -> None:
        try:
            taken = await self._store.write(lambda connection: triggers.take(connection, run_id))
            if taken and (probe := config.probes.get(name)) and not probe.paused:
                state = self._recorder.states[name]
                finished = await self._runner.run(config, probe, Trigger.TRIGGER, run_id, state)
                await self._record(probe, finished, state)
        finally:
            del self.busy[name]

    async def _record(
        self, probe: Probe, finished: Finished, before: ProbeState, slot: float | None = None
    ) -> None:
        busy = self.busy[probe.name]
        busy.settle = settle = partial(settle_hand_over, finished=finished, slot=slot)
        linger = 0.0
        no_news = finished.run.outcome is before.outcome is Outcome.PASS
        urgent = probe.costly or before.health.troubles or self._runner.stopping
        if slot and no_news and not urgent:
            linger = min(LINGER, (probe.schedule.next(slot) - time.time()) / 2 - 0.1)

        def change(batch: Batch, state: ProbeState) -> ProbeState:
            return settle(record_run(batch, busy.claimed(batch, state), probe, finished, slot))

        await self._recorder.record(finished.run, change, before, linger=linger)
