"""A cycle's steps, the order in which a run sends them, and the names that they share."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import Annotated, Literal, NamedTuple
from uuid import uuid4

from pydantic import BeforeValidator, Field

from watcher.base.fields import Location, PositiveDuration, Settings
from watcher.base.templates import interned, names_in
from watcher.base.urls import server_of
from watcher.kinds.context import unique
from watcher.kinds.cycle.revisits.settings import AWKWARD
from watcher.kinds.cycle.steps import WRITES, CycleStep, SetupStep, TeardownStep, captured_by
from watcher.kinds.cycle.windows import Stale
from watcher.kinds.polling import with_places
from watcher.settings.controls import Sampled
from watcher.settings.probe import step_name
from watcher.settings.step import RESERVED_NAMES
from watcher.transports.settings import Step

KNOWN_READERS = ("read", "list", "find")
_NEW_IN_EACH_RUN: dict[str, Callable[[], str]] = {
    "uuid": lambda: str(uuid4()),
    "topic": lambda: unique("topic"),
}
StepName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class Wait(Settings):
    """A pause in the order, in which nothing is sent."""

    wait: PositiveDuration


class Phase(NamedTuple):
    """A write, and what follows it until the next. Before the first, the write is ''."""

    write: str
    entries: list[str | Wait]

    @property
    def readers(self) -> list[str]:
        return [entry for entry in self.entries if isinstance(entry, str)]

    @property
    def pauses(self) -> float:
        return sum(entry.wait for entry in self.entries if isinstance(entry, Wait))


def _entry(value: object) -> object:
    if isinstance(value, dict):
        return Wait.model_validate(value)
    if not isinstance(value, str | Wait):
        raise ValueError(f"{value!r} is not a step's name; write a pause like {{wait: 30s}}")
    return value


def ids_in(write: Step, not_ids: Collection[str]) -> frozenset[str]:
    """Return the captures that select a write's object: from its path, query, or else body."""
    for names in (frozenset(names_in(write.path)), write.url_names, write.content_names):
        ids = names.difference(not_ids, RESERVED_NAMES)
        if ids or "marker" in names:
            return ids
    return frozenset()


class CycleScript(Sampled):
    """The part of a cycle's settings that says what is sent, and in which order."""

    kind: Literal["cycle"]
    steps: dict[StepName, CycleStep]
    order: list[Annotated[str | Wait, BeforeValidator(_entry)]] | None = Field(
        None, max_length=1000
    )
    stale: Stale = Stale()
    setup: dict[StepName, SetupStep] = Field(default_factory=dict)
    teardown: dict[StepName, TeardownStep] = Field(default_factory=dict)

    def all_steps(self) -> Iterator[tuple[Location, Step]]:
        for part in ("setup", "steps", "teardown"):
            yield from with_places(part, getattr(self, part))

    @cached_property
    def named_steps(self) -> dict[str, Step]:
        """Every step, by the name that its visits have."""
        return {step_name(place): step for place, step in self.all_steps()}

    @cached_property
    def given(self) -> frozenset[str]:
        """The names that have a value before `create` is sent."""
        steps = (step for _, step in with_places("setup", self.setup))
        return frozenset(RESERVED_NAMES).union(self.built_ins, *(step.capture for step in steps))

    @cached_property
    def built_ins(self) -> frozenset[str]:
        """The optional built-in names that the steps use. A capture of that name replaces one."""
        steps = [step for _, step in self.all_steps()]
        used = {name for step in steps for name in step.uses}
        captured = {name for step in steps for name in step.capture}
        return interned(frozenset({"awkward", *_NEW_IN_EACH_RUN} & used - captured))

    @cached_property
    def constants(self) -> dict[str, str]:
        """The built-in values that are the same in every run, and so need not be stored."""
        return {"awkward": AWKWARD} if "awkward" in self.built_ins else {}

    def new_values(self) -> dict[str, str]:
        """Return the other built-in values, for one run."""
        return {name: make() for name, make in _NEW_IN_EACH_RUN.items() if name in self.built_ins}

    @cached_property
    def is_by_agent(self) -> bool:
        """Whether create only asks someone else to make the object."""
        create, delete = self.steps["create"], self.steps["delete"]
        if create.agent is not None:
            return create.agent
        gives_no_id = bool(self.ids) and self.ids.isdisjoint(captured_by(create))
        return gives_no_id and self._system_of(create) != self._system_of(delete)

    def _system_of(self, step: Step) -> object:
        return step.target or self.target, server_of(step.path)

    @cached_property
    def deliveries(self) -> dict[str, CycleStep]:
        """The readers that count messages. They are in no order, as each follows its own write."""
        return {name: step for name, step in self.steps.items() if step.delivered}

    def is_reader(self, name: str) -> bool:
        """Return whether the visits of this name look for the object."""
        return name in self.steps and name not in WRITES and name not in self.deliveries

    @cached_property
    def counts_copies(self) -> bool:
        """Whether create may well make several objects, so that `find` has to count them."""
        return self.steps["create"].repeat > 1 or self.is_by_agent

    @cached_property
    def script(self) -> list[str | Wait]:
        """`order`, or else one that warms each reader before each write and reads it after."""
        if self.order is not None:
            return self.order
        left_out = {*WRITES, *self.deliveries, *([] if self.counts_copies else ["find"])}
        readers = [name for name in self.steps if name not in left_out]
        readers.sort(key=lambda name: self.steps[name].transport.is_filled_by_reads)
        early = [name for name in readers if self.steps[name].uses <= self.given]

        def twice(names: list[str]) -> list[str]:
            """Many caches keep a reply only from its second read on."""
            first = sorted(names, key=lambda name: not self.steps[name].source)
            return [name for name in first for _ in range(1 if name in paid else 2)]

        paid = {name for name in readers if self.steps[name].paid}
        never = {name for name in readers if self.steps[name].shows == "never"}
        warm = twice([name for name in early if name not in paid | never])
        update = ["update", *twice(readers)] if "update" in self.steps else []
        last = sorted(readers, key=lambda name: (not self.steps[name].source, name not in early))
        return [*warm, "create", *twice(readers), *update, "delete", *last]

    @cached_property
    def sequence(self) -> list[str]:
        """The steps of the script, without its pauses."""
        return [entry for entry in self.script if isinstance(entry, str)]

    @cached_property
    def phases(self) -> list[Phase]:
        phases = [Phase("", [])]
        for entry in self.script:
            if isinstance(entry, str) and entry in WRITES:
                phases.append(Phase(entry, []))
            else:
                phases[-1].entries.append(entry)
        return phases

    @cached_property
    def ids(self) -> frozenset[str]:
        """The captures by which `update` and `delete` name the object."""
        return frozenset().union(*(self.ids_of(name) for name in WRITES[1:] if name in self.steps))

    def ids_of(self, write: str) -> frozenset[str]:
        return ids_in(self.steps[write], self.given)

    def is_repeatable(self, reader: str) -> bool:
        """A POST that `order` lists once may be an action, such as publishing the object."""
        listed_again = self.sequence.count(reader) > 1
        step = self.steps[reader]
        return step.is_safe or step.paid or reader in KNOWN_READERS or listed_again
