"""A cycle's settings: its steps, their order, and which of them name the object."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import ClassVar, Self

from pydantic import Field, ValidationInfo, model_validator

from watcher.base.fields import Found, Location, refuse, suggest
from watcher.kinds.cycle.access import access_mistakes, shared_credentials
from watcher.kinds.cycle.agents import agent_mistakes
from watcher.kinds.cycle.deliveries.config_checks import delivery_mistakes
from watcher.kinds.cycle.objects.config_checks import uncheckable_writes
from watcher.kinds.cycle.objects.from_config import layouts_of
from watcher.kinds.cycle.objects.layout import ObjectLayout
from watcher.kinds.cycle.paid import questions
from watcher.kinds.cycle.paid.config_checks import paid_mistakes
from watcher.kinds.cycle.repeats import repeat_mistakes
from watcher.kinds.cycle.revisits.settings import RevisitOrSwitch, RevisitSettings
from watcher.kinds.cycle.script import KNOWN_READERS, CycleScript, Phase
from watcher.kinds.cycle.steps import WRITES, captured_by
from watcher.kinds.cycle.windows import Stale
from watcher.kinds.payment import Budget, most_slots_in_a_day
from watcher.kinds.polling import polling_seconds, with_places
from watcher.model.debt import MAIN
from watcher.settings.controls import OF_A_REPLY
from watcher.settings.probe import unknown_names
from watcher.settings.step import RESERVED_NAMES
from watcher.transports.base import Verb
from watcher.transports.settings import Step, Target

FROM_A_DEBT = {"from_a_debt": True}
"""The validation context of stored steps, whose unsafe writes are held back and not refused."""
_FOR_READERS = ("present", "absent", "stale", "shows", "paginate", "source", "count")


def _where(write: Step) -> str:
    return "its URL or body" if "body" in write.request_keys else "what it sends"


class CycleProbe(CycleScript):
    """Writes an object of its own, and checks that reads follow."""

    sample_keys: ClassVar[frozenset[str]] = OF_A_REPLY

    max_leftovers: int = Field(5, ge=1)
    budget: Budget | None = Field(None, description="A limit on the requests of `paid` steps.")
    revisit: RevisitOrSwitch = Field(
        RevisitSettings(),
        description="When to read old objects again. False: only in the next run.",
    )

    @cached_property
    def costly(self) -> bool:
        return True

    @cached_property
    def layouts(self) -> dict[str, ObjectLayout]:
        """The cycle's own object and its parents, by their keys in a debt."""
        return layouts_of(self)

    @property
    def watch_seconds(self) -> float:
        polled = (phase for phase in self.phases if self.watch_of(phase))
        watching = sum(self.watch_of(phase) + self.timeout for phase in polled)
        return watching + polling_seconds(self.listed)

    @property
    def listed(self) -> list[Step]:
        """Every step as often as a run sends it, polls aside."""
        steps = [*self.setup.values(), *map(self.steps.__getitem__, self.sequence)]
        steps += self.teardown.values()
        steps += [self.steps["create"]] * (self.steps["create"].repeat - 1)
        return [*steps, *(step.done for step in steps if step.done)]

    def watch_of(self, phase: Phase) -> float:
        """The longest that the readers of a phase are polled."""
        stales = (self.stale_for(name) for name in phase.readers if not self.steps[name].paid)
        polled = [s.watch_seconds for s in stales if phase.write or s.spread]
        asked = self._paid_reads([phase])
        wanted = (step.delivered for step in self.deliveries.values())
        awaited = [w.within + w.hold for w in wanted if w and w.after == phase.write]
        paying = sum(questions.longest_seconds(*each, self.timeout) for each in asked)
        return max([*polled, *awaited], default=0.0) + paying

    def _paid_reads(self, phases: Iterable[Phase]) -> Iterator[tuple[Stale, str]]:
        """Yield each paid reader's settings with each write that it follows, or '' for `never`."""
        for phase in phases:
            for name in (name for name in phase.readers if self.steps[name].paid):
                yield self.stale_for(name), "" if self.steps[name].shows == "never" else phase.write

    @cached_property
    def usual_paid_requests(self) -> int:
        """The number of paid requests in a run in which every reader keeps up."""
        asked = (questions.usual_questions(*each) for each in self._paid_reads(self.phases))
        return self._paid_creates + sum(asked)

    @property
    def _paid_creates(self) -> int:
        return self.steps["create"].repeat if self.steps["create"].paid else 0

    def paid_requests_a_day(self, now: float) -> tuple[int, int | None]:
        asked = (questions.most_questions(*each) for each in self._paid_reads(self.phases))
        a_run = self._paid_creates + sum(asked)
        most = a_run and a_run * most_slots_in_a_day(self.schedule, now)
        return most, self.budget.requests_per_day if self.budget else None

    def window_names(self) -> list[tuple[str, str]]:
        pairs = ((each.write, name) for each in self.phases if each.write for name in each.readers)
        return [pair for pair in dict.fromkeys(pairs) if self.steps[pair[1]].shows != "never"]

    def stale_for(self, reader: str) -> Stale:
        step = self.steps[reader]
        own = step.stale.model_dump(exclude_unset=True) if step.stale else {}
        if step.paid:
            own = {"confirm": questions.USUAL_CONFIRM} | own | {"copies": 1}
        if step.source or step.is_spread or not self.is_repeatable(reader):
            own = {"copies": 1} | own
        return self.stale.model_copy(update=own) if own else self.stale

    def target_mistakes(self, targets: Mapping[str, Target | None]) -> Found:
        yield from super().target_mistakes(targets)
        yield from shared_credentials(self, targets)

    @model_validator(mode="after")
    def _is_a_safe_cycle(self, info: ValidationInfo) -> Self:
        refuse(self._order_mistakes())
        refuse(delivery_mistakes(self))
        refuse([*self._write_mistakes(), *self._reader_mistakes(), *self._name_mistakes()])
        if info.context != FROM_A_DEBT:
            own, keeps_objects = self.layouts[MAIN], bool(self.revisit.kept)
            refuse(access_mistakes(self))
            refuse(repeat_mistakes(self, own))
            refuse([*paid_mistakes(self, keeps_objects=keeps_objects), *self._budget_mistakes()])
            refuse(agent_mistakes(self, own, keeps_objects=keeps_objects))
            refuse([*uncheckable_writes(self.layouts.values()), *self._revisit_mistakes()])
        return self

    def _order_mistakes(self) -> Found:
        for name in ("create", "delete"):
            if name not in self.steps:
                yield ("steps",), f"a cycle needs a step named {name}; add it"
        if self.order is None:
            if (
                not self.steps.keys() - {*WRITES, "find", *self.deliveries}
                and not self.counts_copies
            ):
                yield ("steps",), "a cycle needs a reader; add a step such as read"
            return
        for index, entry in enumerate(self.order):
            if isinstance(entry, str) and entry not in (*self.steps, "create", "delete"):
                yield ("order", index), f"there is no step {entry!r}; {suggest(entry, self.steps)}"
        writes = [name for name in self.sequence if name in WRITES]
        if writes != ["create", *["update"] * (len(writes) - 2), "delete"]:
            yield ("order",), "the writes are out of order; list create, any updates, then delete"

    def _write_mistakes(self) -> Found:
        for name in (name for name in WRITES if name in self.steps):
            step = self.steps[name]
            for key in sorted(step.model_fields_set.intersection(_FOR_READERS)):
                yield ("steps", name, key), f"{key} is for readers; remove it from {name}"
            for why in step.transport.write_mistakes(step, name):
                yield ("steps", name), f"{name} {why}"
            if name != "create" and "marker" not in step.content_names and not self._captured(step):
                advice = f"use {{{{ marker }}}}, or a value that create captures, in {_where(step)}"
                yield ("steps", name), f"{name} could touch someone else's object; {advice}"
        if "marker" not in self.steps["create"].needs:
            advice = f"put {{{{ marker }}}} in {_where(self.steps['create'])}"
            yield ("steps", "create"), f"create must mark its object as the watcher's; {advice}"
        compared = [n for phase in self.phases if phase.write == "update" for n in phase.readers]
        if any(self.steps[name].shows == "revision" for name in compared) and (
            "revision" not in self.steps["update"].needs
        ):
            advice = "put {{ revision }} in what it writes"
            yield ("steps", "update"), f"no read could tell whether the update is there; {advice}"

    def _reader_mistakes(self) -> Found:
        for name, step in ((n, step) for n, step in self.steps.items() if n not in WRITES):
            if step.verb in (Verb.CHANGE, Verb.REMOVE):
                advice = "name it create, update or delete, or move it to setup or teardown"
                message = f"{name} is a reader, and may be repeated; {advice}"
                key = "method" if "method" in step.model_fields_set else step.transport.key
                yield ("steps", name, key), message
            elif self.order is None and not (step.is_safe or step.paid or name in KNOWN_READERS):
                advice = "if it only reads, add `read_only: true` or list it in `order`"
                yield ("steps", name), f"the default order would repeat {name}; {advice}"
            if step.count and self.ids & step.content_names:
                yield ("steps", name, "count"), "is for a list or a search; remove it"
            if step.done:
                yield ("steps", name, "done"), f"done is for writes; remove it from {name}"
            if step.source and not step.shows_the_object:
                yield ("steps", name, "source"), "a source shows the object; remove it, or `shows`"
            if step.locations and (step.source or name == "find"):
                advice = "remove `from`, and give it to another reader"
                yield (
                    ("steps", name, "from"),
                    f"{name} must not depend on a proxy; {advice}",
                )
        for place, other in self.all_steps():
            is_a_reader = place[0] == "steps" and len(place) == 2 and place[1] not in WRITES
            if other.is_spread and not is_a_reader:
                key = "from" if other.locations else "addresses"
                yield (*place, key), "is for readers, which each get a window; remove it"
        for place, other in self.all_steps():
            is_a_write = place[1] in WRITES[1:] or (place[1] != "create" and not other.is_safe)
            if "unverified" in other.model_fields_set and not is_a_write:
                yield (*place, "unverified"), "is for a write that updates or deletes; remove it"
        if "find" in self.steps and not self.steps["find"].capture:
            yield ("steps", "find"), "find looks up a lost id; add the `capture` that delete needs"

    def _budget_mistakes(self) -> Found:
        needed = self.usual_paid_requests
        if self.budget and not needed:
            yield ("budget",), "limits only the steps that have `paid: true`; add that to a reader"
        elif self.budget and self.budget.requests_per_day < needed:
            yield ("budget",), f"is too small even for one run, which sends {needed} paid requests"

    def _revisit_mistakes(self) -> Found:
        readers = self.layouts[MAIN].readers.values()
        if self.revisit.kept and not any(reader.can_judge_a_kept_object for reader in readers):
            advice = "add a reader that asks for the object by its id, or one with `source: true`"
            yield ("revisit", "kept"), f"a list cannot show that an old object is lost; {advice}"

    def _captured(self, step: Step) -> bool:
        later = self.sequence[self.sequence.index("create") :]
        return any(step.content_names & captured_by(self.steps[name]) for name in later)

    def _name_mistakes(self) -> Found:
        known = {*RESERVED_NAMES, *self.built_ins}

        def in_turn(steps: Iterator[tuple[Location, Step]]) -> Found:
            for place, step in steps:
                yield from unknown_names(place, step.names(), known)
                known.update(step.capture)

        yield from in_turn(with_places("setup", self.setup))
        if "find" in self.steps:
            yield from unknown_names(("steps", "find"), self.steps["find"].names(), known)
        checked: set[str] = set()
        for write, entries in self.phases:
            if write and write not in checked:
                yield from in_turn(with_places("steps", {write: self.steps[write]}))
            names = (name for name in entries if isinstance(name, str) and name not in checked)
            left = {name: self.steps[name] for name in names}
            checked |= {write, *left}
            # A reader waits for what another reader after the same write captures.
            while ready := [name for name, step in left.items() if step.uses <= known]:
                known.update(*(left.pop(name).capture for name in ready))
            yield from in_turn(with_places("steps", left))
        yield from in_turn(with_places("teardown", self.teardown))
