"""`flow`: named steps in order, each able to use what earlier ones captured."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from watcher.base.fields import Location, refuse
from watcher.checks.mutation.narrowing import with_fields
from watcher.kinds import sequence
from watcher.kinds.polling import done_of, polling_seconds, with_places
from watcher.settings.controls import OF_A_REPLY, Sampled
from watcher.settings.probe import Name, unknown_names
from watcher.settings.step import RESERVED_NAMES
from watcher.transports.settings import Step


class FlowProbe(Sampled):
    """Several requests, in order."""

    sample_keys: ClassVar[frozenset[str]] = OF_A_REPLY

    kind: Literal["flow"]
    steps: dict[Name, sequence.FlowStep] = Field(min_length=1)

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        known: set[str] = set(RESERVED_NAMES)
        mistakes: list[tuple[Location, str]] = []
        for place, step in self.all_steps():
            mistakes += unknown_names(place, step.names(), known)
            known |= step.capture.keys()
        for name in (name for name, step in self.steps.items() if step.done):
            if done_of(name) in self.steps:
                mistakes += [(("steps", done_of(name)), f"names the `done` of {name}; rename it")]
        refuse(mistakes)
        return self

    def all_steps(self) -> Iterator[tuple[Location, Step]]:
        yield from with_places("steps", self.steps)

    @property
    def watch_seconds(self) -> float:
        return polling_seconds(step for _, step in self.all_steps())


def _with_only(probe: FlowProbe, name: str, step: Step) -> FlowProbe:
    return with_fields(probe, {"steps": {name: step}})


KIND = sequence.kind(FlowProbe, lambda probe: probe.steps, _with_only)
