"""The objects of a cycle as its config describes them: what makes, reads and removes each one.

The cycle's own object and its parents get the same description, so that one set of rules serves
them all. `objects/from_config.py` builds it.
"""

import re
from dataclasses import dataclass
from enum import IntEnum, auto

from watcher.checks.captures import Source
from watcher.kinds.cycle.steps import CycleStep, TeardownStep
from watcher.transports.base import Aim

_SELECTS_SEVERAL = re.compile(r"[*?]|\.\.")
"""A JSONPath with a wildcard, a filter or a descent."""


class Rank(IntEnum):
    """How far a reader is trusted when readers disagree. The first is trusted most."""

    SOURCE = auto()
    OWN_URL = auto()
    """It reads the very address that the write goes to."""
    BY_ADDRESS = auto()
    """It asks for the one object, by its id or its marker."""
    LIST = auto()
    """A list or a search."""


@dataclass(frozen=True)
class Reader:
    """A step that can be asked about an object as often as needed."""

    name: str
    step: CycleStep
    target: str | None
    ids: frozenset[str]
    """The object's ids that it asks by."""
    by_address: bool
    """It asks for the one object, and not for a list or a search."""
    by_other_id: bool = False
    """It asks for the one object by an id that no write uses, as they go by the marker."""
    declared: bool = True
    """False for a read that the watcher adds by itself, which the target may not offer."""

    @property
    def can_judge_a_kept_object(self) -> bool:
        """A list moves on, so it cannot show that an old object is lost."""
        return self.step.source or self.by_address or self.by_other_id

    @property
    def is_search(self) -> bool:
        """Whether it looks for the marker, and so would meet the object under any id."""
        is_named_find = self.name.rpartition(".")[2] == "find"
        return not self.ids and (is_named_find or "marker" in self.step.content_names)


@dataclass(frozen=True)
class PlannedWrite:
    """An update or a delete, and how it selects its object."""

    name: str
    step: CycleStep | TeardownStep
    ids: frozenset[str]
    """The captured ids that it selects by. With none, it selects by the marker."""
    aim: Aim
    own_reader: str | None
    """The name of the reader that asks the write's own URL, if there is one."""

    def rank_of(self, reader: Reader) -> Rank:
        if reader.step.source:
            return Rank.SOURCE
        if reader.name == self.own_reader:
            return Rank.OWN_URL
        return Rank.BY_ADDRESS if reader.by_address else Rank.LIST


@dataclass(frozen=True, kw_only=True)
class ObjectLayout:
    """The steps that concern one object."""

    key: str
    """Its key in a debt. It does not change when a teardown step is renamed."""
    title: str
    """What messages call it."""
    makers: tuple[str, ...]
    """The steps that create it. Nothing is known to create an object that has none."""
    is_marked: bool
    """Whether its create sends the marker, without which no read can recognise it."""
    ids: frozenset[str]
    id_name: str | None
    """The one of `ids` that tells it from its neighbours in a list."""
    id_fields: tuple[str, ...]
    """The names that the field with this id may have in a list's row."""
    id_pattern: str | None
    """The regular expression that captured this id, if one did."""
    marked_texts: tuple[tuple[str, str], ...]
    """The field and the template of each text in which we send the marker or a revision."""
    readers: dict[str, Reader]
    """By name, the most trusted first."""
    collection: Reader | None
    """A read of the folder above it, which can reveal that its id has been reused."""
    update: PlannedWrite | None
    actions: dict[str, PlannedWrite]
    """The steps of `order` that are sent once by the object's id and may change it, by name."""
    removals: tuple[PlannedWrite, ...]
    """The writes that remove it, in order, such as a soft delete and then a purge."""
    is_by_agent: bool = False
    """Its create asks an agent, which may make several objects, or edit one that exists."""
    is_in_own_parent: bool = False
    """It can only be an object inside a parent that the same run has made."""
    complete_list: str | None = None
    """The reader that reads every page of its collection before the create."""

    @property
    def may_be_an_edit(self) -> bool:
        """Whether only its complete list can show that the object is a new one."""
        return self.is_by_agent and not self.is_in_own_parent

    def source_of_every_id(self, reader: Reader) -> Source | None:
        """Return the capture by which a search gives the id of each match, if it has one."""
        captures = reader.step.capture
        name = self.id_name or (next(iter(captures), "") if reader.name == "find" else "")
        source = None if reader.ids else captures.get(name)
        return source if source and _SELECTS_SEVERAL.search(source.json_ or "") else None

    @property
    def last_removal(self) -> PlannedWrite:
        return self.removals[-1]

    @property
    def searches(self) -> list[Reader]:
        """The readers that can supply a missing id."""
        return [
            reader
            for reader in self.readers.values()
            if not reader.ids and self.ids & reader.step.capture.keys()
        ]
