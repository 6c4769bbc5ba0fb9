"""The dispatcher: it knows when each probe is due, and has a launcher see to its run."""

import math
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from watcher.config.loaded import Config
from watcher.monitoring import slots
from watcher.monitoring.state import Histogram, ProbeState
from watcher.reports.snapshot import LATENESS_EDGES
from watcher.runner import Finished, Runner
from watcher.service.recorder import Recorder
from watcher.service.tasks import Tasks
from watcher.service.timetable import Timetable
from watcher.settings.probe import Probe
from watcher.settings.schedule import Schedule, stable_fraction

TICK = 0.2
_FIRST_RUNS_A_SECOND = 50
AFTER_TROUBLE = 15.0
"""How long to wait before looking again at a probe whose look came to nothing."""


class Launcher(Protocol):
    """Turns slots, triggers and looks into runs, of which a probe has one at a time."""

    @property
    def busy(self) -> Collection[str]:
        """The probes that are known to be running."""

    async def start(self, tasks: Tasks) -> None:
        """Begin any background work in `tasks`, which are cancelled after `finish`."""

    def slot(self, config: Config, probe: Probe, slot: float, *, on_time: bool) -> None:
        """Run a slot or count it as missed, as `slots.decide` says.

        `on_time` is false for a first or catch-up run, which may stand for the next slot too.
        """

    def trigger(self, config: Config, name: str, run_id: str) -> None:
        """Start a run that someone asked for. The request stays while the probe is busy."""

    async def asked_run(self, name: str) -> str | None:
        """The id of the probe's open run, if someone asked for it."""

    async def look(self, config: Config, probe: Probe) -> float | None:
        """Judge a probe's pings. Returns the seconds after which to look again in any case."""

    async def finish(self) -> None:
        """Wait until what it has begun is stored."""


def look_again_in(probe: Probe, finished: Finished | None) -> float | None:
    """The seconds after a run until its probe needs a look, if the run left pings unjudged.

    `finished` is None for a run whose worker went silent.
    """
    if not probe.listens:
        return None
    if finished is None or finished.more:
        return 0.0
    return AFTER_TROUBLE if finished.memory is None else None


def settle_hand_over(state: ProbeState, finished: Finished, slot: float | None) -> ProbeState:
    """The row after a run, for any slot that was handed over to it. `slot` is the run's own."""
    dropped = finished.overloaded and slot is not None
    return slots.after_result(state, conclusive=finished.run.conclusive, dropped=dropped)


@dataclass
class _Wait:
    """One probe's wait for its next look."""

    probe: Probe
    seen: ProbeState | None = None
    """The row from which `until` was worked out."""
    until: float = 0.0
    not_before: float = 0.0
    poked: bool = True
    looking: bool = False


class Dispatcher:
    """Tells the launcher of each slot, and of each look.

    A probe that listens for pings is not run at slots. Its runs are looks: one after each ping,
    and one when a deadline comes.
    """

    def __init__(self, runner: Runner, recorder: Recorder, launcher: Launcher) -> None:
        self.lateness = Histogram()
        self.timetable, self.tasks = Timetable(self._due), Tasks()
        self._runner, self._recorder, self._launcher = runner, recorder, launcher
        self._scheduled: dict[str, Schedule] = {}
        self._early: set[str] = set()
        """The probes whose first or catch-up run is to come."""
        self._waits: dict[str, _Wait] = {}

    def follow_config(self, *, restarted: bool) -> None:
        """Plan for the recorder's config. Runs under way keep the one that they began with."""
        now, rows = time.time(), self._recorder.states
        active = [probe for probe in self._recorder.config.probes.values() if not probe.paused]
        self._scheduled = {probe.name: probe.schedule for probe in active if not probe.listens}
        self._waits = {probe.name: _Wait(probe) for probe in active if probe.listens}
        due = [
            name
            for name, schedule in self._scheduled.items()
            if restarted or rows[name].last_slot is None
            if slots.is_due(rows[name], schedule, now)
        ]
        spread = max(1.0, len(due) / _FIRST_RUNS_A_SECOND)
        self._early = self._early.intersection(self._scheduled).union(due)
        if not self._runner.stopping:
            early = {name: now + stable_fraction(name) * spread for name in due}
            self.timetable.follow(self._scheduled, early)

    def _due(self, name: str) -> None:
        if name not in self._scheduled or self._runner.stopping:
            return
        config, now = self._recorder.config, time.time()
        probe = config.probes[name]
        slot = probe.schedule.latest(now)
        on_time = name not in self._early
        self._early.discard(name)
        if on_time:
            self.lateness = self.lateness.observe(now - slot, LATENESS_EDGES)
        self._launcher.slot(config, probe, slot, on_time=on_time)

    def poke(self, name: str) -> None:
        """Note that a probe has a new ping."""
        if wait := self._waits.get(name):
            wait.poked = True
            self._look_if_due(wait, time.time())

    async def tick(self) -> None:
        """Begin the looks whose deadline has come."""
        now = time.time()
        for wait in self._waits.values():
            self._look_if_due(wait, now)

    def _look_if_due(self, wait: _Wait, now: float) -> None:
        name, config = wait.probe.name, self._recorder.config
        busy = wait.looking or name in self._launcher.busy
        if busy or self._runner.stopping or now < wait.not_before:
            return
        if (state := self._recorder.states[name]) is not wait.seen:
            look = config.next_look(wait.probe, state, now)
            wait.seen, wait.until = state, min(look.due, now + (look.poll or math.inf))
        if wait.poked or wait.until <= now:
            wait.poked, wait.seen, wait.looking = False, None, True
            self.tasks.start(self._look(config, wait))

    async def _look(self, config: Config, wait: _Wait) -> None:
        again: float | None = TICK
        try:
            again = await self._launcher.look(config, wait.probe)
        finally:
            wait.looking = False
            if again is not None:
                wait.poked, wait.not_before = True, time.time() + again
        if wait.probe.name in self._waits:
            self._look_if_due(self._waits[wait.probe.name], time.time())
