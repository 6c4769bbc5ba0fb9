"""Looks: the runs of a probe that listens for pings, which is not run at slots."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass

from watcher.config.loaded import Config
from watcher.monitoring.state import ProbeState
from watcher.service.launcher import Launcher
from watcher.service.recorder import Recorder
from watcher.service.tasks import Tasks
from watcher.settings.probe import Probe

TICK = 0.2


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


class LookTimer:
    """Asks the launcher for a look after each ping, and when a deadline comes."""

    def __init__(self, recorder: Recorder, launcher: Launcher) -> None:
        self._recorder, self._launcher = recorder, launcher
        self._tasks = Tasks()
        self._waits: dict[str, _Wait] = {}
        self._stopped = False

    def follow(self, probes: Iterable[Probe]) -> None:
        """Time these probes from now on, beginning with a look at each."""
        self._waits = {probe.name: _Wait(probe) for probe in probes}

    def poke(self, name: str) -> None:
        """Note that a probe has a new ping."""
        if wait := self._waits.get(name):
            wait.poked = True
            self._look_if_due(wait, time.time())

    async def tick(self) -> None:
        now = time.time()
        for wait in self._waits.values():
            self._look_if_due(wait, now)

    def stop(self) -> None:
        self._stopped = True

    async def finish(self) -> None:
        await self._tasks.finish()

    def _look_if_due(self, wait: _Wait, now: float) -> None:
        name, config = wait.probe.name, self._recorder.config
        if wait.looking or self._stopped or now < wait.not_before or name in self._launcher.busy:
            return
        if (state := self._recorder.states[name]) is not wait.seen:
            look = config.next_look(wait.probe, state, now)
            wait.seen, wait.until = state, min(look.due, now + (look.poll or math.inf))
        if wait.poked or wait.until <= now:
            wait.poked, wait.seen, wait.looking = False, None, True
            self._tasks.start(self._look(config, wait))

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
