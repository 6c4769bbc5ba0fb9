"""Retries leftovers between runs, and deletes kept objects that no probe wants any longer."""

import logging
import time
from collections import Counter
from collections.abc import Callable

from sqlalchemy import Connection

from watcher.base.defaults import AT_ONCE
from watcher.config.loaded import Config
from watcher.model.debt import Debt, needing_a_person
from watcher.runner import Runner
from watcher.service.tasks import Tasks
from watcher.store import debts as stored_debts

_FIRST_WAIT = 10.0
_LONGEST_WAIT = 900.0
_READ_A_SECOND = 500

log = logging.getLogger(__name__)


class Sweeper:
    """Tries to settle each leftover debt for which `ours` is true, at ever longer intervals."""

    def __init__(self, runner: Runner, ours: Callable[[Config, Debt], bool]) -> None:
        self.leftovers: Counter[str] = Counter()
        """By probe, the leftovers that need a person."""
        self.kept: dict[str, int] = {}
        self.tasks = Tasks()
        self._runner, self._ours = runner, ours
        self._next: dict[str, tuple[float, float]] = {}
        """By marker: when to try again, and the wait after that."""
        self._busy: Counter[str] = Counter()
        """Sweeps under way, by probe."""
        self._not_before = 0.0

    async def tick(self, config: Config) -> None:
        if time.monotonic() < self._not_before:
            return

        def read(connection: Connection) -> tuple[list[Debt], dict[str, int], list[Debt]]:
            kept = stored_debts.kept_by_probe(connection)
            unwanted = (name for name in kept if not config.keeps_objects(name))
            released = [debt for name in unwanted for debt in stored_debts.kept(connection, name)]
            return stored_debts.leftovers(connection), kept, released

        leftovers, self.kept, released = await self._runner.store.read(read)
        debts, now = [*leftovers, *released], time.monotonic()
        # With thousands of probes, there can be too many to read every second.
        self._not_before = now + (len(debts) + len(self.kept)) / _READ_A_SECOND
        self.leftovers = Counter(debt.probe for debt in needing_a_person(leftovers, time.time()))
        self._next = {d.marker: self._next.get(d.marker, (now, _FIRST_WAIT)) for d in debts}
        for debt in sorted(debts, key=lambda each: (each.possible, self._next[each.marker])):
            due, wait = self._next[debt.marker]
            free = self._busy[debt.probe] < AT_ONCE and not self._runner.stopping
            if due <= now and free and self._ours(config, debt):
                self._busy[debt.probe] += 1
                self._next[debt.marker] = (now + wait, min(2 * wait, _LONGEST_WAIT))
                self.tasks.start(self._sweep(config, debt))

    async def _sweep(self, config: Config, debt: Debt) -> None:
        try:
            swept = await self._runner.sweep(config, debt)
        finally:
            self._busy[debt.probe] -= 1
        if swept and swept.settled:
            log.info("%s: leftover %s is gone", debt.probe, debt.marker)
        elif swept and not swept.possible:
            log.warning("%s: %s may be left on the target: %s", debt.probe, debt.marker, swept.note)
