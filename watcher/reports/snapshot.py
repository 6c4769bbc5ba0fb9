"""The daemon's present state, frozen, for a scrape or a page to read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from watcher.config.loaded import Config
from watcher.monitoring.incidents import Incident
from watcher.monitoring.marks import Mark
from watcher.monitoring.muting import Muting
from watcher.monitoring.own_alerts import OwnAlert
from watcher.monitoring.promises import Proof
from watcher.monitoring.state import Histogram, ProbeState
from watcher.reports.coverage import Coverage, coverage
from watcher.reports.routes import Routes
from watcher.settings.probe import Probe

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
    muting: Muting
    detection: Mapping[str, Histogram]
    notifications_pending: int
    notifications_refused: int
    """Of those pending, the ones whose destination has just failed."""
    notification_failures: int
    failing_recipients: Sequence[str]
    """Each one's service, and why."""
    deadman_trouble: str | None
    deadman_counted: bool = False
    """Whether the deadman counted the last ping. Before the first, there is no trouble either."""
    own_alerts: Sequence[OwnAlert] = ()
    """The open alerts that are about anything other than an incident."""
    own_alerts_current: bool = False
    """Whether those have been evaluated lately. If not, an empty list is no good news."""
    scraped_at: float
    failing_keys: frozenset[str] = frozenset()
    """The keys of the recipients whose latest delivery failed, at any replica."""
    pings_refused: Mapping[str, int]
    proofs: Mapping[str, Proof]
    review_deadline: float | None
    marks: Sequence[Mark] = ()
    """The latest few, newest first."""
    kept: Mapping[str, int] = field(default_factory=dict)
    """By probe, the number of objects that are kept on its target."""
    database_id: str = ""
    """By this the alert rules know a watcher that has moved to another address."""

    @property
    def muted(self) -> Mapping[str, str]:
        return self.muting.reasons

    def state(self, probe: Probe) -> ProbeState:
        return self.states.get(probe.name) or ProbeState()

    def deadline(self, probe: Probe) -> float | None:
        return self.config.deadline(probe, self.state(probe), self.now)

    @cached_property
    def routes(self) -> Routes:
        return Routes(self.config, self.now, self.scraped_at, self.failing_keys, assumed=False)

    @cached_property
    def coverage(self) -> list[Coverage]:
        return coverage(self.config, self.muting, self.proofs, self.routes)
