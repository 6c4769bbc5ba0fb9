"""Incidents, and the rule by which a probe's runs open and resolve them."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from watcher.base.time import timestamp
from watcher.model.reasons import Layer, Reason
from watcher.model.run import RecordedFault, Run

DETECTION_EDGES = (
    *(10.0, 30.0, 60.0, 300.0, 900.0, 3600.0),
    *(hours * 3600.0 for hours in (4, 24, 3 * 24, 7 * 24, 14 * 24, 30 * 24, 90 * 24)),
)


class Finder(StrEnum):
    PROBE = "probe"
    PERSON = "person"


class Resolver(StrEnum):
    PROBE = "probe"
    PERSON = "person"
    CONFIG = "config"
    """Its probe was removed."""


@dataclass(frozen=True)
class Note:
    at: float
    text: str


@dataclass(frozen=True, kw_only=True)
class Incident:
    """A fault in one layer, from when a probe or a person found it until it is resolved."""

    id: int = 0
    probe: str | None = None
    kind: str | None = None
    severity: str | None = None
    reason: str | None = None
    layer: Layer
    summary: str
    found_by: Finder = Finder.PROBE
    run_id: str | None = None
    """The run that opened it, whose evidence is kept."""
    last_good_at: float | None = None
    first_bad_at: float
    exact: bool = False
    """The fault is known to have begun at `first_bad_at`."""
    detected_at: float
    notified_at: float | None = None
    acknowledged_at: float | None = None
    resolved_at: float | None = None
    resolved_by: Resolver | None = None
    cause_layer: Layer | None = None
    ticket: str | None = None
    promise: str | None = None
    notes: tuple[Note, ...] = ()

    @property
    def detection_min_seconds(self) -> float:
        return round(max(0.0, self.detected_at - self.first_bad_at), 3)

    @property
    def detection_max_seconds(self) -> float | None:
        if self.exact:
            return self.detection_min_seconds
        if self.last_good_at is None:
            return None
        return max(self.detection_min_seconds, round(self.detected_at - self.last_good_at, 3))

    def record(self) -> dict[str, Any]:
        """The public JSON form."""
        times = ("last_good", "first_bad", "detected", "notified", "acknowledged", "resolved")
        moments = {f"{name}_at": getattr(self, f"{name}_at") for name in times}
        return {
            "id": self.id,
            "probe": self.probe,
            "severity": self.severity,
            "reason": self.reason,
            "layer": self.layer,
            "summary": self.summary,
            "found_by": self.found_by,
            "run": self.run_id,
            **{name: None if at is None else timestamp(at) for name, at in moments.items()},
            "resolved_by": self.resolved_by,
            "detection_min_seconds": self.detection_min_seconds,
            "detection_max_seconds": self.detection_max_seconds,
            "cause_layer": self.cause_layer,
            "ticket": self.ticket,
            "promise": self.promise,
            "notes": [{"at": timestamp(note.at), "text": note.text} for note in self.notes],
        }


@dataclass(frozen=True)
class Trouble:
    """One layer's fault, from its first bad run until it is over."""

    last_good_at: float | None
    first_bad_at: float
    exact: bool
    first_run_id: str
    alerted: bool = False
    """It has an open incident."""
    good_runs: int = 0
    sticky: bool = False
    """It is about something that happened, and waits for a person to acknowledge it."""


@dataclass(frozen=True, slots=True)
class Health:
    """What a probe's runs so far mean for its incidents."""

    troubles: dict[Layer, Trouble] = field(default_factory=dict)
    last_good_at: dict[Layer, float | None] = field(default_factory=dict)
    """For layers that have not been found clean since `last_complete_at`."""
    last_complete_at: float | None = None
    unalerted_runs: int = 0
    """Runs in a row with a fault that has no incident, whichever its layer."""


@dataclass(frozen=True)
class Transition:
    """What one run changes: the new health, and the incidents to open and to resolve."""

    health: Health
    opened: tuple[RecordedFault, ...] = ()
    resolved: tuple[Layer, ...] = ()


def advance(health: Health, run: Run, alert_after: int, resolve_after: int) -> Transition:
    if not run.conclusive:
        return Transition(health)
    bad: dict[Layer, RecordedFault] = {}
    for fault in run.faults:
        # The run that a shutdown cut short may have seen a fault, but the shutdown is none.
        if fault.fails and not (fault.reason == Reason.INTERRUPTED and fault.onset is None):
            bad.setdefault(fault.layer, fault)
    # An error page says nothing of whether the real reply would have met its expectations.
    unproven = {*bad, *([Layer.CONTRACT] if run.unchecked else [])}
    sticky = {fault.layer for fault in run.faults if fault.fails and fault.sticky}
    troubles, resolved = dict(health.troubles), []
    for layer, trouble in health.troubles.items():
        if layer in bad:
            is_sticky = trouble.sticky or layer in sticky
            troubles[layer] = replace(trouble, good_runs=0, sticky=is_sticky)
        elif run.complete and layer not in unproven:
            if not trouble.alerted:
                del troubles[layer]
            elif trouble.good_runs + 1 >= resolve_after and not trouble.sticky:
                del troubles[layer]
                resolved.append(layer)
            else:
                troubles[layer] = replace(trouble, good_runs=trouble.good_runs + 1)
    for layer, fault in bad.items():
        onset = run.started_at if fault.onset is None else fault.onset
        good, exact = _last_good(health, layer), fault.onset is not None
        troubles.setdefault(layer, Trouble(good, onset, exact, run.id, sticky=layer in sticky))
    # Counting across layers keeps a target that fails in turns from never alerting at all.
    unalerted = [layer for layer in bad if not troubles[layer].alerted]
    in_a_row = health.unalerted_runs + 1 if unalerted else 0
    # What has happened once may never be seen a second time.
    opened = [layer for layer in unalerted if in_a_row >= alert_after or layer in sticky]
    troubles |= {layer: replace(troubles[layer], alerted=True) for layer in opened}
    health = replace(health, troubles=troubles, unalerted_runs=0 if opened else in_a_row)
    if run.complete:
        last_good = {layer: _last_good(health, layer) for layer in unproven}
        health = replace(health, last_good_at=last_good, last_complete_at=run.started_at)
    return Transition(health, tuple(bad[layer] for layer in opened), tuple(resolved))


def _last_good(health: Health, layer: Layer) -> float | None:
    return health.last_good_at.get(layer, health.last_complete_at)


def dismiss(health: Health, layer: Layer) -> Health:
    """The health after a person resolved a layer. If its fault goes on, its start is unknown."""
    troubles = {other: each for other, each in health.troubles.items() if other is not layer}
    return replace(health, troubles=troubles, last_good_at=health.last_good_at | {layer: None})
