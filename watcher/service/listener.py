"""The probes that wait for a job: each is looked at after a ping, and when a deadline comes."""

import math
import time
from dataclasses import dataclass, replace

from watcher.config.model import Config
from watcher.core.probes import Probe
from watcher.core.runs import Trigger
from watcher.core.state import ProbeState
from watcher.runner import Runner
from watcher.service.recorder import Recorder
from watcher.service.tasks import Tasks

TICK = 0.2
_AFTER_TROUBLE = 15.0


@dataclass
class _Wait:
    probe: Probe
    seen: ProbeState | None = None
    """The row from which `until` was worked out."""
    until: float = 0.0
    not_before: float = 0.0
    poked: bool = True


class Listener:
    def __init__(self, runner: Runner, recorder: Recorder) -> None:
        self.tasks = Tasks()
        self._runner, self._recorder = runner, recorder
        self._waits: dict[str, _Wait] = {}

    def follow_config(self) -> None:
        probes = self._recorder.config.probes.values()
        self._waits = {p.name: _Wait(p) for p in probes if p.listens and not p.paused}

    def poke(self, name: str) -> None:
        if wait := self._waits.get(name):
            wait.poked = True
            self._look_if_due(wait, time.time())

    async def tick(self) -> None:
        now = time.time()
        for wait in self._waits.values():
            self._look_if_due(wait, now)

    def _look_if_due(self, wait: _Wait, now: float) -> None:
        name, config = wait.probe.name, self._recorder.config
        if name in self._recorder.busy or self._runner.stopping or now < wait.not_before:
            return
        if (state := self._recorder.states[name]) is not wait.seen:
            look = config.next_look(wait.probe, state, now)
            wait.seen, wait.until = state, min(look.due, now + (look.poll or math.inf))
        if wait.poked or wait.until <= now:
            wait.poked, wait.seen = False, None
            self._recorder.busy.add(name)
            self.tasks.start(self._look(config, wait, state))

    async def _look(self, config: Config, wait: _Wait, state: ProbeState) -> None:
        name, more = wait.probe.name, True
        try:
            finished = await self._runner.run(config, wait.probe, Trigger.SCHEDULE, state=state)
            if not finished.quiet:
                await self._recorder.record(wait.probe, finished)
            elif finished.memory != state.memory:
                await self._recorder.change(
                    name, lambda _, row: replace(row, memory=finished.memory)
                )
            if finished.memory is None:  # it judged nothing, so all is still to be looked at
                wait.not_before = time.time() + _AFTER_TROUBLE
            more = finished.more or finished.memory is None
        finally:
            wait.poked |= more
            self._recorder.busy.discard(name)
        if name in self._waits:
            self._look_if_due(self._waits[name], time.time())
