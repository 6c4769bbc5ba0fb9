"""Events: what happened, when, and who did it. They are only ever added to.

They are stored as JSON, so a new field needs a default.
"""

from dataclasses import dataclass
from typing import Literal

from watcher.model.reasons import Layer
from watcher.monitoring.changes import Change
from watcher.monitoring.incidents import Alert, Incident, Resolver
from watcher.monitoring.people import Actor


@dataclass(frozen=True, kw_only=True)
class BaseEvent:
    at: float
    by: Actor | None = None
    """It is None if the watcher itself did it."""


@dataclass(frozen=True, kw_only=True)
class Opened(BaseEvent):
    """A probe found a fault, or a person recorded one. It is every incident's first event."""

    kind: Literal["opened"] = "opened"
    incident: Incident


@dataclass(frozen=True, kw_only=True)
class Alerted(BaseEvent):
    """An alert was raised. This reopens an incident that was resolved."""

    kind: Literal["alerted"] = "alerted"
    alert: Alert
    is_known: bool = False
    """It is the return of a fault that the incident had before, so an acknowledgement holds."""


@dataclass(frozen=True, kw_only=True)
class AlertClosed(BaseEvent):
    """The reason of a later alert has gone, while the incident goes on."""

    kind: Literal["alert_closed"] = "alert_closed"
    alert_number: int


@dataclass(frozen=True, kw_only=True)
class Delivered(BaseEvent):
    """A service accepted an alert for the first time."""

    kind: Literal["delivered"] = "delivered"
    alert_number: int
    to: str


@dataclass(frozen=True, kw_only=True)
class Acknowledged(BaseEvent):
    kind: Literal["acknowledged"] = "acknowledged"


@dataclass(frozen=True, kw_only=True)
class Noted(BaseEvent):
    kind: Literal["noted"] = "noted"
    text: str | None = None
    cause_layer: Layer | None = None
    ticket: str | None = None


@dataclass(frozen=True, kw_only=True)
class Silenced(BaseEvent):
    """A silence that covers the incident began, was extended, or was ended early."""

    kind: Literal["silenced"] = "silenced"
    silence_id: int
    until: float
    """If a person ended the silence, this is the time of the event."""
    reason: str


@dataclass(frozen=True, kw_only=True)
class Returned(BaseEvent):
    """The fault of an open incident came back after good runs, and so began a new episode."""

    kind: Literal["episode"] = "episode"
    number: int
    run_id: str | None = None
    summary: str = ""
    """What that run saw."""
    changes: tuple[Change, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Marked(BaseEvent):
    """Someone set a mark near the start of the incident or of an alert, after that was stored."""

    kind: Literal["marked"] = "marked"
    mark: Change


@dataclass(frozen=True, kw_only=True)
class Reclassified(BaseEvent):
    """A change to the config's `classify` rules gave the fault another reason or layer."""

    kind: Literal["reclassified"] = "reclassified"
    layer: Layer
    reasons: dict[str, str]
    """The new reasons by the old ones."""


@dataclass(frozen=True, kw_only=True)
class Resolved(BaseEvent):
    kind: Literal["resolved"] = "resolved"
    resolver: Resolver
    run_id: str | None = None


@dataclass(frozen=True)
class Correction:
    """One value that a person corrected. `field` is its name in `CorrectionEntry`."""

    field: str
    before: float | str | None
    after: float | str | None


@dataclass(frozen=True, kw_only=True)
class Corrected(BaseEvent):
    """A person corrected what a person had entered, or withdrew a recorded fault."""

    kind: Literal["corrected"] = "corrected"
    corrections: tuple[Correction, ...] = ()
    withdrawn: bool = False
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Action(BaseEvent):
    """Something that a person did which belongs to no single incident, such as a silence."""

    kind: Literal["action"] = "action"
    name: str
    """A code for what was done, such as `silence` or `trigger`."""
    text: str
    """A whole sentence that says what was done, without its subject: `Silenced home until …`."""
    probe: str | None = None
    """The name of the probe that it concerned, or a glob."""
    run_id: str | None = None
    """The run that it asked for."""
    sending: str | None = None
    """Tells the form that asked for that run from any other, so that it can be sent twice."""


LaterEvent = (
    Alerted
    | AlertClosed
    | Delivered
    | Acknowledged
    | Noted
    | Silenced
    | Returned
    | Marked
    | Reclassified
    | Resolved
    | Corrected
)
IncidentEvent = Opened | LaterEvent
Event = IncidentEvent | Action
