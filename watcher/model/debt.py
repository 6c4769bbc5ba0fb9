"""A debt: what a cycle may have left on a target, stored before it is created."""

from dataclasses import dataclass, field
from enum import StrEnum

from pydantic import JsonValue

from watcher.base.defaults import DEFAULT_QUEUE

LEASE_SECONDS = 20.0


class Existence(StrEnum):
    """Whether a debt's object is on the target."""

    NONE = "none"
    """Never sent, rejected, or seen to be gone."""
    MAYBE = "maybe"
    EXISTS = "exists"
    """Its create was acknowledged, or a read has shown it."""


class Deletion(StrEnum):
    """What became of the delete."""

    NOT_SENT = "not_sent"
    REFUSED = "refused"
    IN_DOUBT = "in_doubt"
    """It may have been carried out."""
    ACCEPTED = "accepted"


@dataclass(frozen=True)
class Shape:
    """The sort of reply in which a reader showed the object."""

    form: str
    """`list` or `object` for JSON, else `text`."""
    size: int
    """The items of its longest list, or the lines of a text."""
    holder: str | None = None
    """The object's key below which the marker was."""
    beside: tuple[str, ...] | None = None
    """Its other keys, if `holder` has a collection, which a server may leave out when empty."""
    label: str | None = None
    """A page's title, or an envelope's code."""


@dataclass(frozen=True, kw_only=True)
class Debt:
    """What is known of one run's objects, without any declared secret."""

    marker: str
    probe: str
    created_at: float
    address: str
    """Where `create` went, for a person who has to look."""
    recipe: dict[str, JsonValue]
    """The probe's settings and its targets', so that a renamed probe's debts are still paid."""
    values: dict[str, JsonValue] = field(default_factory=dict)
    hidden: tuple[str, ...] = ()
    """The values that look like secrets, and are kept because the clean-up cannot do without."""
    existence: Existence = Existence.NONE
    witnesses: tuple[str, ...] = ()
    """The readers that have shown the object, and can therefore prove that it is gone."""
    shapes: dict[str, Shape] = field(default_factory=dict)
    """By witness."""
    blind: tuple[str, ...] = ()
    """The readers that missed the object while it was there."""
    vouched: tuple[str, ...] = ()
    """The ids that were shown to be the object's. While it exists, they can be no other's."""
    account: str | None = None
    """A short digest of the credentials with which the object was made, or last seen."""
    deletion: Deletion = Deletion.IN_DOUBT
    deleted: str | None = None
    """The address to which that delete went."""
    taken_over: bool = False
    """The reply to its create said that the object was there before. Nothing is written to it."""
    possible: bool = False
    """Nothing is known to be left, so it counts towards no limit and pages no one."""
    teardown: tuple[str, ...] = ()
    """The teardown steps still to do."""
    torn_down: tuple[str, ...] = ()
    """Those of them whose delete was accepted, though their object is not seen to be gone."""
    unsure: tuple[str, ...] = ()
    """Captures of setup steps that may have made an object, until a value is shown to be ours."""
    queue: str = DEFAULT_QUEUE
    """Whose workers can reach the target, should the probe be removed."""
    note: str = ""
    """Why the last attempt did not settle it."""

    @property
    def settled(self) -> bool:
        return self.existence is Existence.NONE and not self.teardown
