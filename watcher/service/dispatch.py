"""The dispatcher: it knows when each probe is due, and has a launcher see to its run."""

import time

from watcher.monitoring import slots
from watcher.monitoring.state import Histogram
from watcher.reports.snapshot import LATENESS_EDGES
from watcher.runner import Finished
from watcher.service.launcher import Launcher
from watcher.service.looks import LookTimer
from watcher.service.recorder import Recorder
from watcher.service.timetable import Timetable
from watcher.settings.probe import Probe
from watcher.settings.schedule import Schedule, stable_fraction

_FIRST_RUNS_A_SECOND = 50
AFTER_TROUBLE = 15.0
"""How long to wait before looking again at a probe whose look came to nothing."""


def look_again_in(probe: Probe, finished: Finished | None) -> float | None:
    """The seconds after a run until its probe needs a look, if the run left pings unjudged.

    `finished` is None for a run whose worker went silent.
    """
    if not probe.listens:
        return None
    if finished is None or finished.more:
        return 0.0
    return AFTER_TROUBLE if finished.memory is None else None


class Dispatcher:
    """Tells the launcher of each slot, or of each look for a probe that listens for pings."""

    def __init__(self, recorder: Recorder, launcher: Launcher) -> None:
        self.lateness = Histogram()
        self.timetable, self.looks = Timetable(self._due), LookTimer(recorder, launcher)
        self._recorder, self._launcher = recorder, launcher
        self._scheduled: dict[str, Schedule] = {}
        self._early: set[str] = set()
        """The probes whose first or catch-up run is to come."""
        self._stopped = False

    def follow_config(self, *, restarted: bool) -> None:
        """Plan for the recorder's config. Runs under way keep the one that they began with."""
        now, rows = time.time(), self._recorder.states
        active = [probe for probe in self._recorder.config.probes.values() if not probe.paused]
        self._scheduled = {probe.name: probe.schedule for probe in active if not probe.listens}
        self.looks.follow(probe for probe in active if probe.name not in self._scheduled)
        due = [
            name
            for name, schedule in self._scheduled.items()
            if restarted or rows[name].last_slot is None
            if slots.is_due(rows[name], schedule, now)
        ]
        spread = max(1.0, len(due) / _FIRST_RUNS_A_SECOND)
        self._early = self._early.intersection(self._scheduled).union(due)
        if not self._stopped:
            early = {name: now + stable_fraction(name) * spread for name in due}
            self.timetable.follow(self._scheduled, early)

    def stop(self) -> None:
        self._stopped = True
        self.timetable.stop()
        self.looks.stop()

    def _due(self, name: str) -> None:
        if name not in self._scheduled or self._stopped:
            return
        config, now = self._recorder.config, time.time()
        probe = config.probes[name]
        slot = probe.schedule.latest(now)
        on_time = name not in self._early
        self._early.discard(name)
        if on_time:
            self.lateness = self.lateness.observe(now - slot, LATENESS_EDGES)
        self._launcher.slot(config, probe, slot, on_time=on_time)
