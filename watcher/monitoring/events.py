"""Events: what happened, when, and who did it. They are only ever added to."""

from dataclasses import dataclass
from typing import Literal

from watcher.monitoring.people import Actor


@dataclass(frozen=True, kw_only=True)
class BaseEvent:
    at: float
    by: Actor | None = None
    """It is None if the watcher itself did it."""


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


Event = Action
