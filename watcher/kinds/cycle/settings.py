"""A cycle's settings, and the rules that keep it from touching what it did not create."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from watcher.core.expect import Expect
from watcher.core.probes import unknown_names
from watcher.core.settings import Location, refuse, suggest
from watcher.core.steps import RESERVED_NAMES, Step
from watcher.core.windows import Stale
from watcher.kinds.proving.controls import OF_A_REPLY, Sampled

WRITES = ("create", "update", "delete")
_DEFAULT_ORDER = ("create", "read", "read", "delete", "list", "read")
_FOR_READERS = ("present", "absent", "stale", "shows", "paginate")

StepName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Found = Iterator[tuple[Location, str]]


class CycleStep(Step):
    present: Expect | None = Field(None, description="A reply that shows the object.")
    absent: Expect | None = Field(None, description="A reply that shows it to be gone.")
    stale: Stale | None = None
    shows: Literal["revision", "marker", "never"] = "revision"

    def names(self) -> set[str]:
        return super().names().union(*(e.names() for e in (self.present, self.absent) if e))


class CycleProbe(Sampled):
    """Writes an object of its own, and checks that reads follow."""

    sample_keys: ClassVar[frozenset[str]] = OF_A_REPLY

    kind: Literal["cycle"]
    steps: dict[StepName, CycleStep]
    order: list[str] | None = Field(None, max_length=1000)
    stale: Stale = Stale()
    setup: dict[StepName, Step] = Field(default_factory=dict)
    teardown: dict[StepName, Step] = Field(default_factory=dict)
    max_leftovers: int = Field(5, ge=1)

    def all_steps(self) -> Iterator[tuple[Location, Step]]:
        for part in ("setup", "steps", "teardown"):
            for name, step in getattr(self, part).items():
                yield (part, name), step

    @cached_property
    def costly(self) -> bool:
        return True

    @cached_property
    def sequence(self) -> list[str]:
        if self.order is not None:
            return self.order
        return [name for name in _DEFAULT_ORDER if name != "list" or name in self.steps]

    @cached_property
    def phases(self) -> list[tuple[str, list[str]]]:
        """Each write with the readers that follow it. The first, before any write, is named ''."""
        phases: list[tuple[str, list[str]]] = [("", [])]
        for name in self.sequence:
            if name in WRITES:
                phases.append((name, []))
            else:
                phases[-1][1].append(name)
        return phases

    @cached_property
    def ids(self) -> frozenset[str]:
        """The captures by which `delete` names the object."""
        parents = {name for step in self.setup.values() for name in step.capture}
        return self.steps["delete"].addresses - parents - set(RESERVED_NAMES)

    @property
    def watch_seconds(self) -> float:
        polled = (readers for write, readers in self.phases if write in WRITES and readers)
        return sum(
            max(self.stale_for(name).watch_seconds for name in readers) + self.timeout
            for readers in polled
        )

    def window_names(self) -> list[tuple[str, str]]:
        pairs = ((write, name) for write, names in self.phases if write for name in names)
        return [pair for pair in dict.fromkeys(pairs) if self.steps[pair[1]].shows != "never"]

    def stale_for(self, reader: str) -> Stale:
        own = self.steps[reader].stale
        return (
            self.stale.model_copy(update=own.model_dump(exclude_unset=True)) if own else self.stale
        )

    @model_validator(mode="after")
    def _is_a_safe_cycle(self) -> Self:
        refuse(self._order_mistakes())
        refuse([*self._step_mistakes(), *self._name_mistakes()])
        return self

    def _order_mistakes(self) -> Found:
        for name in ("create", "delete"):
            if name not in self.steps:
                yield ("steps",), f"a cycle needs a step named {name}; add it"
        if self.order is None:
            if "read" not in self.steps:
                yield ("steps",), "the default order needs a step named read; add it, or `order`"
            for name in self.steps:
                if name not in (*_DEFAULT_ORDER, "find"):
                    yield ("steps", name), f"the default order never runs {name}; add `order`"
            return
        for index, name in enumerate(self.order):
            if name not in self.steps and name not in ("create", "delete"):
                yield ("order", index), f"there is no step {name!r}; {suggest(name, self.steps)}"
        writes = [name for name in self.order if name in WRITES]
        if writes != ["create", *["update"] * (len(writes) - 2), "delete"]:
            yield ("order",), "the writes are out of order; list create, any updates, then delete"

    def _step_mistakes(self) -> Found:
        for name in (name for name in WRITES if name in self.steps):
            step = self.steps[name]
            for key in sorted(step.model_fields_set.intersection(_FOR_READERS)):
                yield ("steps", name, key), f"{key} is for readers; remove it from {name}"
            if step.url is not None and "method" not in step.model_fields_set:
                yield ("steps", name), f"{name} would be sent as a GET; add its `method`"
            if name != "create" and "marker" not in step.addresses and not self._captured(step):
                advice = "use {{ marker }}, or a value that create captures, in its URL or body"
                yield ("steps", name), f"{name} could touch someone else's object; {advice}"
        if "marker" not in self.steps["create"].needs:
            advice = "put {{ marker }} in its URL or body"
            yield ("steps", "create"), f"create must mark its object as the watcher's; {advice}"
        compared = [n for write, names in self.phases if write == "update" for n in names]
        if any(self.steps[name].shows == "revision" for name in compared) and (
            "revision" not in self.steps["update"].needs
        ):
            advice = "put {{ revision }} in its body"
            yield ("steps", "update"), f"no read could tell whether the update is there; {advice}"
        for name, step in self.steps.items():
            if name not in WRITES and step.method in ("PUT", "PATCH", "DELETE"):
                advice = "name it create, update or delete, or move it to setup or teardown"
                yield (
                    ("steps", name, "method"),
                    f"{name} is a reader, and may be repeated; {advice}",
                )
        if "find" in self.steps and not self.steps["find"].capture:
            yield ("steps", "find"), "find looks up a lost id; add the `capture` that delete needs"

    def _captured(self, step: Step) -> bool:
        later = self.sequence[self.sequence.index("create") :]
        return any(step.addresses & self.steps[name].capture.keys() for name in later)

    def _name_mistakes(self) -> Found:
        known = set(RESERVED_NAMES)
        ordered: list[tuple[Location, Step]] = [(("setup", n), s) for n, s in self.setup.items()]
        if "find" in self.steps:
            parents = known.union(*(step.capture for step in self.setup.values()))
            yield from unknown_names(("steps", "find"), self.steps["find"].names(), parents)
        ordered += [(("steps", name), self.steps[name]) for name in dict.fromkeys(self.sequence)]
        ordered += [(("teardown", name), step) for name, step in self.teardown.items()]
        for place, step in ordered:
            yield from unknown_names(place, step.names(), known)
            known |= step.capture.keys()
