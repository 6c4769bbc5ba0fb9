"""Promises against probes: would a fault be noticed, and how fast?"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection

from watcher.config.model import Config
from watcher.core.bounds import DOWN_FOR, Term, alert_term, total
from watcher.core.durations import spoken
from watcher.core.probes import Probe
from watcher.core.promises import Promise, Proof, Tolerance
from watcher.core.reasons import Layer
from watcher.core.state import ProbeState
from watcher.store import proofs as stored_proofs
from watcher.store import states as stored_states


class State(StrEnum):
    """The first that applies."""

    NO_DETECTOR = "no_detector"
    TOO_SLOW = "too_slow"
    BLIND = "blind"
    UNPROVEN = "unproven"
    COVERED = "covered"


_RANK = {state: rank for rank, state in enumerate(State)}


@dataclass(frozen=True)
class Detector:
    probe: str
    terms: tuple[Term, ...]
    state: State
    why: str

    @property
    def seconds(self) -> float:
        return total(self.terms)


@dataclass(frozen=True)
class Coverage:
    promise: Promise
    state: State
    why: str
    detectors: tuple[Detector, ...]

    @property
    def worst_case_seconds(self) -> float | None:
        return max((each.seconds for each in self.detectors), default=None)

    @property
    def falls_short(self) -> bool:
        return self.promise.tolerance is Tolerance.NEVER and self.state is not State.COVERED

    def record(self) -> dict[str, Any]:
        """The public JSON form."""
        return {
            "promise": self.promise.name,
            "text": self.promise.text,
            "tolerance": self.promise.tolerance,
            "objective": self.promise.objective,
            "state": self.state,
            "why": self.why,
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
    config: Config, states: Mapping[str, ProbeState], proofs: Mapping[str, Proof], now: float
) -> list[Coverage]:
    """A promise is as weak as its weakest probe: each may be the only one to see some fault."""
    found = []
    for promise in config.shared.promises:
        detectors = tuple(
            Detector(
                probe.name,
                config.bound(probe),
                *_state(promise, probe, config, states.get(probe.name), proofs, now),
            )
            for probe in config.probes_of(promise)
        )
        if weakest := min(detectors, key=lambda each: _RANK[each.state], default=None):
            alike = sum(each.state is weakest.state for each in detectors) - 1
            why = f"{weakest.probe}{f' (and {alike} more)' * bool(alike)}: {weakest.why}"
            found.append(Coverage(promise, weakest.state, why, detectors))
        else:
            why = "no probe would notice; add one under the promise's `probes`"
            found.append(Coverage(promise, State.NO_DETECTOR, why, ()))
    return found


def stored_coverage(connection: Connection, config: Config, now: float) -> list[Coverage]:
    return coverage(config, stored_states.every(connection), stored_proofs.every(connection), now)


def dead_watcher(config: Config) -> tuple[Term, ...]:
    down = Term("down_for", DOWN_FOR, "WatcherDown waits, so that a restart pages no one")
    return down, alert_term(config.shared.alert_path)


def _state(
    promise: Promise,
    probe: Probe,
    config: Config,
    row: ProbeState | None,
    proofs: Mapping[str, Proof],
    now: float,
) -> tuple[State, str]:
    if (within := promise.detect_within) and (seconds := total(config.bound(probe))) > within:
        return State.TOO_SLOW, f"a page could take {spoken(seconds)} ({spoken(within)} promised)"
    if probe.paused:
        return State.BLIND, "it is paused"
    if row and (deadline := config.deadline(probe, row, now)) and deadline < now:
        return State.BLIND, f"its verdict is overdue by {spoken(now - deadline)}"
    if row and (trouble := row.health.troubles.get(Layer.PROBE)) and not trouble.good_runs:
        return State.BLIND, f"the probe itself is failing: {row.summary}"
    proof = proofs.get(probe.name)
    if proof is None or proof.fingerprint != config.fingerprint(probe):
        return State.UNPROVEN, "no self-test has passed for these settings; run `watcher selftest`"
    if not proof.ok:
        return State.UNPROVEN, f"its self-test failed: {proof.summary}"
    return State.COVERED, "its self-test passed"
