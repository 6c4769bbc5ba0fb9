"""The limit on how fast pings may come."""

from collections import Counter

from watcher.model.signals import Event

BURST = 100
A_SECOND = 5


class Limiter:
    """A token bucket for each probe and event, so that a flood of logs cannot hide a failure."""

    def __init__(self) -> None:
        self.refused: Counter[str] = Counter()
        self._full_at: dict[tuple[str, Event], float] = {}

    def admits(self, probe: str, event: Event, now: float) -> bool:
        full_at = max(self._full_at.get((probe, event), now), now) + 1 / A_SECOND
        if full_at - now > BURST / A_SECOND + 1e-6:
            self.refused[probe] += 1
            return False
        self._full_at[probe, event] = full_at
        return True
