"""A debt: the stored record of the objects that one run of a cycle may have put on a target.

These classes are only data. `kinds/cycle/objects/record.py` has the one function that changes them.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from pydantic import JsonValue

from watcher.base.defaults import DEFAULT_QUEUE

LEASE_SECONDS = 20.0
ANY_MARKER = re.compile(r"watcher[a-z2-7]{14}", re.IGNORECASE)
MAIN = "main"
"""The key of the object that `create` makes. The other keys belong to its parents."""
UNKNOWN_CREATES = 5
"""After this many creates in a row with an unknown result, a probe creates only occasionally."""
_POSSIBLE_FOR = 3600.0
"""A possible leftover that is still listed after this many seconds is reported to a person."""


class Existence(StrEnum):
    """Whether an object is on the target."""

    UNEXPECTED = "unexpected"
    """A teardown step would delete it, but no step is known to create it."""
    MAYBE = "maybe"
    """Its create may have arrived."""
    EXISTS = "exists"
    """Its create was accepted, or a read has shown it."""
    GONE = "gone"


class WriteResult(StrEnum):
    """What became of an update or a delete."""

    REFUSED = "refused"
    """It certainly changed nothing."""
    NOT_FOUND = "not_found"
    """The target said that there is no such object."""
    IN_DOUBT = "in_doubt"
    """It may or may not have been carried out."""
    ACCEPTED = "accepted"


class CopyKind(StrEnum):
    """Whose work a second object with our exact value is."""

    OURS = "ours"
    """We repeated the create, or asked an agent, so it is deleted like the original."""
    UNEXPLAINED = "unexplained"
    """No request of ours accounts for it, so it is only listed."""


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
class ObjectRecord:
    """What is known about one object: the cycle's own, or one of its parents."""

    existence: Existence
    place: dict[str, JsonValue] = field(default_factory=dict)
    """Values that hold for this object whatever the debt's become, such as its parent's id."""
    id_is_proven: bool = False
    """A read has shown the marker under this id, and no update has been sent since."""
    reused_id: str | None = None
    """A digest of its id, if a read has since shown that id on another object."""
    may_have_moved: bool = False
    """An update may have given it a new id, and no read by our id has shown that update."""
    ids_before: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each list, the ids of other people's objects that it had before our create."""
    taken_over: bool = False
    """The create changed an object that was there, as a 200 in place of a 201 suggests."""
    may_be_an_edit: bool = False
    """An agent made it, and the list that was read before the create has not shown it yet."""
    possible_copies: int = 0
    """How many more objects its create may have made, by being repeated or by asking an agent."""
    copy: CopyKind | None = None
    """Set if this record stands for a copy, or for an object that cannot be told from one."""
    own_texts: tuple[str, ...] = ()
    """Digests of the texts with the marker that the object showed during its own run."""
    shown_by: dict[str, Shape] = field(default_factory=dict)
    """The readers that have shown the object, each with the sort of reply that it gave."""
    gone_for: tuple[str, ...] = ()
    """The readers that showed the object and later did not find it."""
    writes: dict[str, WriteResult] = field(default_factory=dict)
    """The result of each update or delete that was sent, by the name of its step."""
    possible: bool = True
    """True unless the object is known to be on the target."""
    only_by_hand: bool = False
    """No reader can look for the object, so only a person can settle it."""
    stops_creates: bool = False
    """The object was there before our create, and another create would overwrite it again."""
    may_appear: bool = False
    """It counts as gone without ever having been seen, so its create might still take effect."""
    gone_at: float | None = None
    came_back: str | None = None
    """The description of its return after it was deleted, until it is seen to be gone again."""
    note: str = ""
    """Why the last attempt did not remove it."""


class RevisitSeries(StrEnum):
    """Why a debt that needs no clean-up is still stored."""

    DELETED = "deleted"
    KEPT = "kept"
    DELETED_AFTER_KEEPING = "deleted_after_keeping"
    NEVER_SEEN = "never_seen"


@dataclass(frozen=True)
class Revisit:
    """When a debt's objects are to be read again."""

    series: RevisitSeries
    age: float
    """The age that this check is for, in seconds. The check by the next run has the age 0."""
    due_at: float
    tries: int = 0
    """How many times this check has been tried without an answer."""


@dataclass(frozen=True)
class FirstRead:
    """What a kept object's first read showed of the values that we wrote."""

    reader: str
    fields: dict[str, JsonValue]


@dataclass(frozen=True, kw_only=True)
class Debt:
    """The objects of one run, which share a marker. Declared secrets are never stored in it."""

    marker: str
    probe: str
    created_at: float
    address: str
    """Where `create` went, for a person who has to look."""
    recipe: dict[str, JsonValue]
    """The probe's steps and targets, so that an edit of the config cannot lose the objects."""
    values: dict[str, JsonValue] = field(default_factory=dict)
    hidden: tuple[str, ...] = ()
    """The names of values that look like secrets, and are kept because the clean-up needs them."""
    account: str | None = None
    """A short digest of the credentials with which the objects were made, or last seen."""
    objects: dict[str, ObjectRecord] = field(default_factory=dict)
    chores: dict[str, WriteResult | None] = field(default_factory=dict)
    """The teardown writes that name no object, such as a logout, with their results so far."""
    problem: str = ""
    """What went wrong in the last attempt, apart from any one object."""
    revisit: Revisit | None = None
    first_read: FirstRead | None = None
    """Only a debt that is or was kept has one."""
    queue: str = DEFAULT_QUEUE
    """The queue whose workers can reach the target, in case the probe is removed."""

    @property
    def open_objects(self) -> dict[str, ObjectRecord]:
        objects = self.objects.items()
        return {key: record for key, record in objects if record.existence is not Existence.GONE}

    @property
    def settled(self) -> bool:
        """Whether nothing is left to clean up."""
        return not self.open_objects and not self.chores

    @property
    def kept(self) -> bool:
        return self.revisit is not None and self.revisit.series is RevisitSeries.KEPT

    @property
    def possible(self) -> bool:
        """Whether something may be left on the target, but nothing is known to be."""
        records = self.open_objects.values()
        return bool(records) and all(record.possible for record in records)

    @property
    def note(self) -> str:
        """Why the debt is not settled, for a person."""
        notes = [self.problem, *(record.note for record in self.open_objects.values())]
        return ". ".join(filter(None, notes))


def needing_a_person(leftovers: Iterable[Debt], now: float) -> list[Debt]:
    """Return the debts that count in `watcher_leftovers`, and so alert.

    A few recent possible leftovers do not count, because the next healthy run settles them.
    """
    by_probe: dict[str, list[Debt]] = {}
    for debt in leftovers:
        by_probe.setdefault(debt.probe, []).append(debt)
    return [
        debt
        for debts in by_probe.values()
        for debt in debts
        if not debt.possible
        or len(debts) >= UNKNOWN_CREATES
        or now - debt.created_at > _POSSIBLE_FOR
        or any(record.only_by_hand for record in debt.open_objects.values())
    ]


@dataclass(frozen=True)
class Loss:
    """A kept object that was lost or changed. Runs fail until an object of this age passes."""

    reason: str
    age: float
    marker: str
    created_at: float
    message: str

    def record(self) -> dict[str, JsonValue]:
        """The public JSON form."""
        return {"reason": self.reason, "marker": self.marker, "message": self.message}


class Agenda(NamedTuple):
    """Everything that a probe's earlier runs have left for the next one."""

    leftovers: list[Debt]
    revisits: dict[str, Revisit]
    """By marker."""
    losses: list[Loss]
