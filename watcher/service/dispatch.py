"""When each probe is due. A launcher then sees to its run, here or on a worker."""

import time
from collections.abc import Collection
from typing import Protocol

from watcher.config.loaded import Config
from watcher.monitoring import slots
from watcher.monitoring.state import Histogram
from watcher.reports.snapshot import LATENESS_EDGES
from watcher.service.recorder import Recorder
from watcher.service.tasks import Tasks
from watcher.service.timetable import Timetable
from watcher.settings.probe import Probe
from watcher.settings.schedule import stable_fraction

_FIRST_RUNS_A_SECOND = 50
AFTER_TROUBLE = 15.0
"""How long to wait before looking again at a probe whose look came to nothing."""


class Launcher(Protocol):
    """Each slot that it is given runs once or is counted as missed. No probe overlaps itself."""

    @property
    def busy(self) -> Collection[str]:
        """The probes that are known to be running."""

    async def start(self, tasks: Tasks) -> None:
        """`tasks` are cancelled after `finish`."""

    def slot(self, config: Config, probe: Probe, slot: float, *, on_time: bool) -> None:
        """`on_time` is false for a first or catch-up run, which may stand for the next slot too."""

    def trigger(self, config: Config, name: str, run_id: str) -> None: ...

    async def look(self, config: Config, probe: Probe) -> float | None:
        """For a probe that listens. Returns the seconds after which to look again in any case."""

    async def finish(self) -> None: ...


class Dispatcher:
    def __init__(self, recorder: Recorder, launcher: Launcher) -> None:
        self.lateness = Histogram()
        self.timetable = Timetable(self._due)
        self._recorder, self._launcher = recorder, launcher
        self._early: set[str] = set()
        """The probes whose first or catch-up run is to come."""
        self._stopped = False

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
        if not self._stopped:
            self.timetable.follow(active, {n: now + stable_fraction(n) * spread for n in due})

    def stop(self) -> None:
        self._stopped = True
        self.timetable.stop()

    def _due(self, name: str) -> None:
        config, now = self._recorder.config, time.time()
        probe = config.probes.get(name)
        if probe is None or probe.paused or probe.listens or self._stopped:
            return
        slot = probe.schedule.latest(now)
        on_time = name not in self._early
        self._early.discard(name)
        if on_time:
            self.lateness = self.lateness.observe(now - slot, LATENESS_EDGES)
        self._launcher.slot(config, probe, slot, on_time=on_time)
