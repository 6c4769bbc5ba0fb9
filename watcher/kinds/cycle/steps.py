"""The steps of a cycle, and the keys that they have beyond those of any request."""

from typing import Any, Literal

from pydantic import Field, model_validator

from watcher.checks.expect import Expect
from watcher.kinds.cycle.deliveries.settings import Delivered
from watcher.kinds.cycle.windows import Stale
from watcher.kinds.polling import Write
from watcher.transports.table import TRANSPORTS

WRITES = ("create", "update", "delete")
_UNVERIFIED = "Send this write even though the watcher cannot check what it will touch."


class CycleStep(Write):
    present: Expect | None = Field(None, description="A reply that shows the object.")
    absent: Expect | None = Field(None, description="A reply that shows it to be gone.")
    stale: Stale | None = None
    shows: Literal["revision", "marker", "access", "never"] = "revision"
    source: bool = Field(False, description="It reads the system of record.")
    unverified: bool = Field(False, description=_UNVERIFIED)
    count: int | None = Field(
        None, ge=1, le=1000, description="How many objects one create may add to this list."
    )
    repeat: int = Field(1, ge=1, le=10, description="Send create so often, as a retry would.")
    together: bool = Field(False, description="Send the repeats of create at the same moment.")
    paid: bool = Field(False, description="Each request costs money, and counts against `budget`.")
    delivered: Delivered | None = Field(None, description="Count the messages that a write causes.")
    agent: bool | None = Field(
        None,
        description="Whether create asks an agent. Default: if it captures no id, and goes to "
        "another target than delete.",
    )

    @model_validator(mode="before")
    @classmethod
    def _reads_its_inbox(cls, data: Any) -> Any:
        is_a_delivery = isinstance(data, dict) and data.get("delivered") is not None
        has_no_request = is_a_delivery and all(data.get(each.key) is None for each in TRANSPORTS)
        return data | {"inbox": True} if has_no_request else data

    @property
    def shows_the_object(self) -> bool:
        """Whether its reply is meant to hold the object."""
        return self.shows in ("revision", "marker")

    @property
    def helps_the_clean_up(self) -> bool:
        """Removing an object must not depend on a proxy, or cost money."""
        return self.shows_the_object and not (self.locations or self.paid or self.delivered)

    def names(self) -> set[str]:
        return super().names().union(*(e.names() for e in (self.present, self.absent) if e))


class SetupStep(Write):
    login: bool | None = Field(
        None, description="A sweep sends it again. Default: if it looks like a login."
    )


class TeardownStep(Write):
    absent: Expect | None = Field(None, description="What a read gives once the object is gone.")
    unverified: bool = Field(False, description=_UNVERIFIED)

    def names(self) -> set[str]:
        return super().names().union(self.absent.names() if self.absent else ())


def captured_by(step: Write) -> set[str]:
    """Return the names that a step captures, itself or in its `done`."""
    return {*step.capture, *(step.done.capture if step.done else ())}
