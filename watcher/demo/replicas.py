"""A collection whose reads go to eight replicas in turn, and whose writes can get lost."""

import itertools
from collections.abc import Callable
from typing import Any

from watcher.demo.cache import CacheRead
from watcher.demo.faults import Faults
from watcher.demo.store import Article, ArticleStore

REPLICAS = 8


class Replicated(ArticleStore):
    """A store of eight replicas. A stale one keeps what was deleted for `lag` seconds."""

    def __init__(self, *, faults: Faults, lag: float, clock: Callable[[], float]) -> None:
        super().__init__((), faults=faults, ttl=0, clock=clock)
        self._lag, self._clock, self._turns = lag, clock, itertools.cycle(range(REPLICAS))
        self._kept: dict[int, tuple[Article, float]] = {}
        """The deleted articles that the stale replica still has, and until when."""
        faults.when_switched_off("stale-replica", self._kept.clear)

    def read(self, id: int, url: str = "") -> CacheRead[Article]:
        if next(self._turns) == 0 and id in self._kept and self._clock() < self._kept[id][1]:
            return CacheRead(self._kept[id][0])
        return CacheRead(self.find(id))

    def update(self, id: int, **changes: Any) -> Article:
        old, new = self.find(id), super().update(id, **changes)
        if "update-dropped" in self.faults:
            self._save(old)
        return new

    def delete(self, id: int) -> None:
        article, now = self.find(id), self._clock()
        if "delete-ignored" in self.faults:
            return
        super().delete(id)
        for old in [key for key, (_, until) in self._kept.items() if until <= now]:
            del self._kept[old]
        if "stale-replica" in self.faults:
            self._kept[id] = article, now + self._lag
