"""Coverage: for each promise, whether its probes would notice a fault, and how fast."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import Connection

from watcher.base.spans import at_most
from watcher.base.time import spoken
from watcher.config.loaded import Config
from watcher.kinds.kind import Doubts
from watcher.kinds.table import KINDS
from watcher.model.reasons import Layer, Outcome
from watcher.monitoring.detection_time import DOWN_FOR, Term, alert_term, total
from watcher.monitoring.muting import Muting
from watcher.monitoring.promises import Promise, Proof, Tolerance
from watcher.monitoring.state import ProbeState
from watcher.monitoring.troubles import DAY
from watcher.reports.formatting import times
from watcher.reports.remedies import listed, speed_up
from watcher.reports.routes import NoRoute, Route, Routes
from watcher.settings.probe import Probe
from watcher.store import outbox, scrapes, silences
from watcher.store import selftests as stored_proofs
from watcher.store import states as stored_states


class CoverageState(StrEnum):
    """How well a promise is watched, the worst first."""

    NO_DETECTOR = "no_detector"
    MUTED = "muted"
    BLIND = "blind"
    TOO_SLOW = "too_slow"
    UNPROVEN = "unproven"
    COVERED = "covered"


RANK = {state: rank for rank, state in enumerate(CoverageState)}


class Detector(NamedTuple):
    """One of a promise's probes, and how well it would notice a fault."""

    probe: str
    state: CoverageState
    why: str
    remedy: str | None
    """What to change. That for `too_slow` takes work, and is left to `Coverage`."""
    terms: tuple[Term, ...] = ()
    """There are none if it is muted or blind, because no page would come."""
    intermittent_seconds: float | None = None
    """The time to a page for a fault in 1 run of 20, with 95% confidence."""
    muted_for_now: str | None = None
    """By a maintenance window or a parent. The state does not depend on it."""
    warning: str | None = None
    """What its runs may be missing."""
    silenced_until: float | None = None
    """If nothing but a silence keeps it from paging."""
    smallest_changes: Mapping[str, float] | None = None
    """By series, the smallest ratio that would be noticed now. None if drift is switched off."""
    revisits: str | None = None
    """For a cycle, what its later checks can and cannot reveal."""
    route: Route | None = None
    """How its alert would reach a person."""

    @property
    def drift(self) -> str:
        if not (smallest := self.smallest_changes):
            return "switched off" if smallest is None else "no series has a usual value yet"
        return "it would notice " + ", ".join(f"{times(r)} the {s}" for s, r in smallest.items())

    @property
    def seconds(self) -> float | None:
        return total(self.terms) if self.terms else None


@dataclass(frozen=True)
class Coverage:
    promise: Promise
    state: CoverageState
    why: str
    detectors: tuple[Detector, ...]
    config: Config = field(repr=False, compare=False)
    route_assumed: bool = False
    """No daemon is running, so the detectors' routes follow from the config alone."""

    @property
    def remedy(self) -> str | None:
        """Say everything that has to be changed, for all the probes that fall short."""
        worst_first = sorted(self.detectors, key=lambda each: RANK[each.state])
        steps = list(dict.fromkeys(each.remedy for each in worst_first if each.remedy))
        probes, within = self.config.probes_of(self.promise), self.promise.detect_within
        faster = speed_up(self.config, probes, within) if within else None
        return "; also ".join(filter(None, [faster, listed(steps, "; also ")])) or None

    @property
    def worst_case_seconds(self) -> float | None:
        return _longest([each.seconds for each in self.detectors])

    @property
    def intermittent_seconds(self) -> float | None:
        return _longest([each.intermittent_seconds for each in self.detectors])

    @property
    def silenced_until(self) -> float | None:
        return _longest(
            [d.silenced_until for d in self.detectors if d.state is CoverageState.MUTED]
        )

    @property
    def warning(self) -> str | None:
        muted = [each for each in self.detectors if each.muted_for_now]
        warned = [each for each in self.detectors if each.warning]
        parts = [f"{_first_of(muted)} pages no one: {muted[0].muted_for_now}"] if muted else []
        parts += [f"{_first_of(warned)}: {warned[0].warning}"] if warned else []
        return "; ".join(parts) or None

    @property
    def falls_short(self) -> bool:
        return self.promise.tolerance is Tolerance.NEVER and self.state is not CoverageState.COVERED

    def record(self) -> dict[str, Any]:
        """The public JSON form."""
        return {
            "promise": self.promise.name,
            "text": self.promise.text,
            "tolerance": self.promise.tolerance,
            "objective": self.promise.objective,
            "state": self.state,
            "why": self.why,
            "remedy": self.remedy,
            "warning": self.warning,
            "detect_within_seconds": self.promise.detect_within,
            "worst_case_seconds": self.worst_case_seconds,
            "intermittent_seconds": self.intermittent_seconds,
            "route_assumed": self.route_assumed,
            "probes": [
                {
                    "probe": each.probe,
                    "state": each.state,
                    "why": each.why,
                    "route": each.route,
                    "worst_case_seconds": each.seconds,
                    "intermittent_seconds": each.intermittent_seconds,
                    "smallest_changes": each.smallest_changes,
                    "revisits": each.revisits,
                    "terms": [asdict(term) for term in each.terms],
                }
                for each in self.detectors
            ],
        }


def _longest(times: Sequence[float | None]) -> float | None:
    """None stands for never."""
    return None if None in times else max(filter(None, times), default=None)


def coverage(
    config: Config,
    muting: Muting,
    proofs: Mapping[str, Proof],
    routes: Routes,
    *,
    served: bool = False,
) -> list[Coverage]:
    """Each promise's coverage: that of its weakest probe, which alone may see some fault.

    `served` says that the rows are those of a running daemon, whose config may be another.
    """
    found = []
    for promise in config.shared.promises:
        detectors = tuple(
            _muted(probe, muting, routes)
            or _detector(promise, probe, muting, routes, proofs.get(probe.name), served=served)
            for probe in config.probes_of(promise)
        )
        if weakest := min(detectors, key=lambda each: RANK[each.state], default=None):
            alike = [each for each in detectors if each.state is weakest.state]
            why = f"{_first_of(alike)}: {weakest.why}"
            found.append(Coverage(promise, weakest.state, why, detectors, config, routes.assumed))
        else:
            why = "no probe would notice; add one under the promise's `probes`"
            found.append(
                Coverage(promise, CoverageState.NO_DETECTOR, why, (), config, routes.assumed)
            )
    return found


def _first_of(detectors: Sequence[Detector]) -> str:
    others = len(detectors) - 1
    return f"{detectors[0].probe} (and {others:,} more)" if others else detectors[0].probe


def stored_coverage(
    connection: Connection, config: Config, now: float, *, served: bool
) -> list[Coverage]:
    states, silenced = stored_states.every(connection), silences.with_predecessors(connection, now)
    muting = Muting(
        config.probes, states, silenced, config.shared.maintenance, now, config.deadline
    )
    proofs = stored_proofs.every(connection)
    routes = stored_routes(connection, config, now, served=served)
    return coverage(config, muting, proofs, routes, served=served)


def stored_routes(connection: Connection, config: Config, now: float, *, served: bool) -> Routes:
    failing = outbox.failing(connection)
    return Routes(config, now, scrapes.latest(connection), failing, assumed=not served)


def dead_watcher(config: Config) -> tuple[Term, ...]:
    down = Term("down_for", DOWN_FOR, "WatcherDown waits, so that a restart pages no one")
    return down, alert_term(config.shared.alert_path)


def _doubts(probe: Probe, row: ProbeState | None) -> Doubts:
    doubts = KINDS[probe.kind].doubts
    return doubts(probe, row.memory_of(probe.kind) if row else None) if doubts else Doubts()


def _muted(probe: Probe, muting: Muting, routes: Routes) -> Detector | None:
    """The probe as a detector, if a fault that it noticed would reach no one."""
    config, until = routes.config, None
    if probe.paused:
        return None
    if isinstance(route := routes.of(probe), NoRoute):
        why, remedy = route
    elif config.always_in_maintenance(probe):
        why = "all of its slots are in `maintenance`"
        remedy = f"shorten that window's `for`, or take {probe.name} out of its `probes`"
    elif silence := muting.silence_of(probe.name):
        why, until = muting.reasons[probe.name], silence.ends_at
        remedy = f"end the silence with `watcher silence --end {silence.id}`"
    else:
        return None
    smallest = smallest_changes(probe, muting.states.get(probe.name))
    return Detector(
        probe.name,
        CoverageState.MUTED,
        why,
        remedy,
        silenced_until=until,
        smallest_changes=smallest,
    )


def _detector(
    promise: Promise,
    probe: Probe,
    muting: Muting,
    routes: Routes,
    proof: Proof | None,
    *,
    served: bool,
) -> Detector:
    config, row = routes.config, muting.states.get(probe.name)
    state, why, remedy = _state(promise, probe, config, row, proof, muting.now, served)
    doubts, route = _doubts(probe, row), routes.of(probe)
    would_page = state is not CoverageState.BLIND
    return Detector(
        probe.name,
        state,
        why,
        remedy,
        config.bound(probe) if would_page else (),
        config.intermittent_bound(probe) if would_page else None,
        None if probe.paused else muting.reasons.get(probe.name),
        "; ".join(filter(None, [routes.warning(probe), doubts.warning])) or None,
        smallest_changes=smallest_changes(probe, row),
        revisits=doubts.revisits,
        route=route if isinstance(route, Route) else None,
    )


def smallest_changes(probe: Probe, row: ProbeState | None) -> dict[str, float] | None:
    trends = row.trends if row else {}
    return (
        {name: t.smallest for name, t in trends.items() if t.smallest} if probe.drifting else None
    )


def _only_degraded(probe: Probe, row: ProbeState) -> bool:
    """Whether its own script has never passed, or not for a day, and only ever warns."""
    stuck = not row.runs.get(Outcome.PASS) or row.degraded_seconds >= DAY
    return KINDS[probe.kind].degrades_itself and row.outcome is Outcome.DEGRADED and stuck


def _state(
    promise: Promise,
    probe: Probe,
    config: Config,
    row: ProbeState | None,
    proof: Proof | None,
    now: float,
    served: bool,
) -> tuple[CoverageState, str, str | None]:
    """The state, why, and what to change."""
    name, blind, unproven = probe.name, CoverageState.BLIND, CoverageState.UNPROVEN
    if probe.paused:
        return blind, "it is paused", f"set `paused: false` on {name}"
    if served and (row is None or row.schedule != probe.schedule.key):
        return blind, "the daemon does not run it on this schedule; reload the config", None
    if row and (deadline := config.deadline(probe, row, now)) and deadline < now:
        remedy = f"check that the daemon runs, and in a fleet a worker for `queue: {probe.queue}`"
        return blind, f"its verdict is overdue by {spoken(now - deadline)}", remedy
    if row and (trouble := row.health.troubles.get(Layer.PROBE)) and not trouble.good_runs:
        remedy = f"correct its settings, and try them with `watcher run {name}`"
        return blind, f"the probe itself is failing: {row.summary}", remedy
    if (within := promise.detect_within) and (seconds := total(config.bound(probe))) > within:
        why = f"a page could take {at_most(seconds)} ({spoken(within)} promised)"
        return CoverageState.TOO_SLOW, why, None
    if doubt := _doubts(probe, row).unproven:
        return unproven, doubt, None
    if row and _only_degraded(probe, row):
        why = f"its script only warns, which pages no one: {row.summary}"
        return unproven, why, "have the script pass when all is well, and fail when it is not"
    if not config.is_current(proof):
        has_a_pass = row is not None and row.pass_kept_for == config.fingerprint(probe)
        if not (has_a_pass or KINDS[probe.kind].made_up):
            why = "no self-test has passed for these settings, and one needs a passing run"
            steps = f"get a pass with `watcher run {name}`, and then run `watcher selftest {name}`"
            return unproven, why, steps
        why = "no self-test has passed for these settings; run `watcher selftest`"
        return unproven, why, None
    if not proof.ok:
        remedy = f"tighten the checks that `watcher selftest {name}` lists"
        return unproven, f"its self-test failed: {proof.summary}", remedy
    return CoverageState.COVERED, f"its self-test passed: {proof.summary}", None
