"""The limit on how fast pings and webhooks may come."""

from collections import Counter
from typing import Generic, TypeVar

from watcher.model.signals import Event

K = TypeVar("K")

BURST = 100
A_SECOND = 5


class TokenBuckets(Generic[K]):
    """For each key, it admits a burst at once, and then so many a second."""

    def __init__(self, burst: int, a_second: float) -> None:
        self._burst, self._a_second = burst, a_second
        self._full_at: dict[K, float] = {}

    def admits(self, key: K, now: float) -> bool:
        full_at = max(self._full_at.get(key, now), now) + 1 / self._a_second
        if full_at - now > self._burst / self._a_second + 1e-6:
            return False
        self._full_at[key] = full_at
        return True


class Limiter:
    """A token bucket for each probe and event, so that a flood of logs cannot hide a failure."""

    def __init__(self) -> None:
        self.refused: Counter[str] = Counter()
        self._buckets = TokenBuckets[tuple[str, Event]](BURST, A_SECOND)

    def admits(self, probe: str, event: Event, now: float) -> bool:
        is_admitted = self._buckets.admits((probe, event), now)
        if not is_admitted:
            self.refused[probe] += 1
        return is_admitted
