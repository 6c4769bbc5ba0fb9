"""Retrying leftovers between runs, also those of probes that are paused or gone."""

import logging
import time
from collections import Counter
from collections.abc import Callable

from watcher.config.model import Config
from watcher.core.debts import Debt
from watcher.runner import Runner
from watcher.service.tasks import Tasks

_FIRST_WAIT = 10.0
_LONGEST_WAIT = 900.0

log = logging.getLogger(__name__)


class Sweeper:
    def __init__(self, runner: Runner, ours: Callable[[Config, Debt], bool]) -> None:
        self.leftovers: Counter[str] = Counter()
        """By probe."""
        self.tasks = Tasks()
        self._runner, self._ours = runner, ours
        self._next: dict[str, tuple[float, float]] = {}
        """By marker: when to try again, and the wait after that."""

    async def look(self, config: Config) -> None:
        debts, now = await self._runner.ledger.leftovers(), time.monotonic()
        self.leftovers = Counter(debt.probe for debt in debts)
        self._next = {d.marker: self._next.get(d.marker, (now, _FIRST_WAIT)) for d in debts}
        for debt in debts:
            due, wait = self._next[debt.marker]
            if due <= now and not self._runner.stopping and self._ours(config, debt):
                self._next[debt.marker] = (now + wait, min(2 * wait, _LONGEST_WAIT))
                self.tasks.start(self._sweep(config, debt))

    async def _sweep(self, config: Config, debt: Debt) -> None:
        swept = await self._runner.sweep(config, debt)
        if swept and swept.settled:
            log.info("%s: leftover %s is gone", debt.probe, debt.marker)
        elif swept:
            log.warning("%s: %s may be left on the target: %s", debt.probe, debt.marker, swept.note)
