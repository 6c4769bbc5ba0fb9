"""Coverage: for each promise, whether its probes would notice a fault, and how fast."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import Connection

from watcher.base.time import spoken
from watcher.config.loaded import Config
from watcher.kinds.kind import Doubts
from watcher.kinds.table import KINDS
from watcher.model.reasons import Layer
from watcher.monitoring.detection_time import DOWN_FOR, Term, alert_term, total
from watcher.monitoring.muting import muted
from watcher.monitoring.promises import Promise, Proof, Tolerance
from watcher.monitoring.state import ProbeState
from watcher.reports.formatting import at_most
from watcher.settings.probe import Probe, Severity
from watcher.store import selftests as stored_proofs
from watcher.store import silences
from watcher.store import states as stored_states


class CoverageState(StrEnum):
    """How well a promise is watched, the worst first."""

    NO_DETECTOR = "no_detector"
    TOO_SLOW = "too_slow"
    BLIND = "blind"
    UNPROVEN = "unproven"
    COVERED = "covered"


RANK = {state: rank for rank, state in enumerate(CoverageState)}


class Detector(NamedTuple):
    """One of a promise's probes, and how well it would notice a fault."""

    probe: str
    terms: tuple[Term, ...]
    state: CoverageState
    why: str
    unheard: str | None
    """Why a fault that it notices would page no one. The state does not depend on it."""
    warning: str | None = None
    """What its runs may be missing."""

    @property
    def seconds(self) -> float:
        return total(self.terms)


@dataclass(frozen=True)
class Coverage:
    promise: Promise
    state: CoverageState
    why: str
    detectors: tuple[Detector, ...]

    @property
    def worst_case_seconds(self) -> float | None:
        return max((each.seconds for each in self.detectors), default=None)

    @property
    def warning(self) -> str | None:
        unheard = [each for each in self.detectors if each.unheard]
        warned = [each for each in self.detectors if each.warning]
        parts = [f"{_first_of(unheard)} pages no one: {unheard[0].unheard}"] if unheard else []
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
            "warning": self.warning,
            "detect_within_seconds": self.promise.detect_within,
            "worst_case_seconds": self.worst_case_seconds,
            "probes": [
                {
                    "probe": each.probe,
                    "state": each.state,
                    "why": each.why,
                    "worst_case_seconds": each.seconds,
                    "terms": [asdict(term) for term in each.terms],
                }
                for each in self.detectors
            ],
        }


def coverage(
    config: Config,
    states: Mapping[str, ProbeState],
    proofs: Mapping[str, Proof],
    now: float,
    *,
    mutes: Mapping[str, str] | None = None,
    served: bool = False,
) -> list[Coverage]:
    """Each promise's coverage: that of its weakest probe, which alone may see some fault.

    `served` says that the rows are those of a running daemon, whose config may be another.
    """
    found = []
    for promise in config.shared.promises:
        detectors = tuple(
            Detector(
                probe.name,
                config.bound(probe),
                *_state(promise, probe, config, states.get(probe.name), proofs, now, served),
                _unheard(probe, mutes or {}),
                _doubts(probe, states.get(probe.name)).warning,
            )
            for probe in config.probes_of(promise)
        )
        if weakest := min(detectors, key=lambda each: RANK[each.state], default=None):
            alike = [each for each in detectors if each.state is weakest.state]
            why = f"{_first_of(alike)}: {weakest.why}"
            found.append(Coverage(promise, weakest.state, why, detectors))
        else:
            why = "no probe would notice; add one under the promise's `probes`"
            found.append(Coverage(promise, CoverageState.NO_DETECTOR, why, ()))
    return found


def _first_of(detectors: Sequence[Detector]) -> str:
    others = len(detectors) - 1
    return f"{detectors[0].probe} (and {others:,} more)" if others else detectors[0].probe


def stored_coverage(
    connection: Connection, config: Config, now: float, *, served: bool
) -> list[Coverage]:
    states, active = stored_states.every(connection), silences.active(connection, now)
    mutes = muted(config.probes, states, active, config.shared.maintenance, now)
    proofs = stored_proofs.every(connection)
    return coverage(config, states, proofs, now, mutes=mutes, served=served)


def dead_watcher(config: Config) -> tuple[Term, ...]:
    down = Term("down_for", DOWN_FOR, "WatcherDown waits, so that a restart pages no one")
    return down, alert_term(config.shared.alert_path)


def _doubts(probe: Probe, row: ProbeState | None) -> Doubts:
    doubts = KINDS[probe.kind].doubts
    return doubts(probe, row.memory_of(probe.kind) if row else None) if doubts else Doubts()


def _unheard(probe: Probe, mutes: Mapping[str, str]) -> str | None:
    if probe.severity is Severity.INFO:
        return "the shipped routes drop its severity, info"
    return None if probe.paused else mutes.get(probe.name)


def _state(
    promise: Promise,
    probe: Probe,
    config: Config,
    row: ProbeState | None,
    proofs: Mapping[str, Proof],
    now: float,
    served: bool,
) -> tuple[CoverageState, str]:
    if (within := promise.detect_within) and (seconds := total(config.bound(probe))) > within:
        why = f"a page could take {at_most(seconds)} ({spoken(within)} promised)"
        return CoverageState.TOO_SLOW, why
    if probe.paused:
        return CoverageState.BLIND, "it is paused"
    if served and (row is None or row.schedule != probe.schedule.key):
        return CoverageState.BLIND, "the daemon does not run it on this schedule; reload the config"
    if row and (deadline := config.deadline(probe, row, now)) and deadline < now:
        return CoverageState.BLIND, f"its verdict is overdue by {spoken(now - deadline)}"
    if row and (trouble := row.health.troubles.get(Layer.PROBE)) and not trouble.good_runs:
        return CoverageState.BLIND, f"the probe itself is failing: {row.summary}"
    if doubt := _doubts(probe, row).unproven:
        return CoverageState.UNPROVEN, doubt
    proof = proofs.get(probe.name)
    if not config.is_current(proof):
        why = "no self-test has passed for these settings; run `watcher selftest`"
        return CoverageState.UNPROVEN, why
    if not proof.ok:
        return CoverageState.UNPROVEN, f"its self-test failed: {proof.summary}"
    return CoverageState.COVERED, f"its self-test passed: {proof.summary}"
