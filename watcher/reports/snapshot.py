"""The daemon's present state, frozen, for a scrape or a page to read."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from watcher.config.model import Config
from watcher.core.incidents import Incident
from watcher.core.probes import Probe
from watcher.core.slots import verdict_deadline
from watcher.core.state import Histogram, ProbeState

OVERDUE_MARGIN = 30.0
LATENESS_EDGES = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 30.0)


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    now: float
    config: Config
    states: Mapping[str, ProbeState]
    leftovers: Mapping[str, int]
    started_at: float
    reload_ok: bool
    reloaded_at: float
    store_ok: bool
    lateness: Histogram
    stalled_seconds: float
    in_flight: int
    incidents: Sequence[Incident]
    """The open ones that probes found."""
    muted: Mapping[str, str]
    detection: Mapping[str, Histogram]
    notifications_pending: int
    notification_failures: int
    pings_refused: Mapping[str, int]

    def state(self, probe: Probe) -> ProbeState:
        return self.states.get(probe.name) or ProbeState()

    def deadline(self, probe: Probe) -> float | None:
        longest = self.config.worst_case(probe) + OVERDUE_MARGIN
        if probe.listens and not probe.paused:
            due = self.config.next_look(probe, self.state(probe), self.now).due
            return due + longest if due < math.inf else None
        return verdict_deadline(self.state(probe), probe.schedule, longest)
