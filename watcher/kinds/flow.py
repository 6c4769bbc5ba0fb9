"""`flow`: named steps in order, each able to use what earlier ones captured."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import Field, model_validator

from watcher.core.evidence import Evidence
from watcher.core.probes import Name, Probe, unknown_names
from watcher.core.settings import Location, refuse
from watcher.core.steps import RESERVED_NAMES, Step
from watcher.kinds import sequence
from watcher.kinds.kind import Kind, longest


class FlowProbe(Probe):
    """Several requests, in order."""

    kind: Literal["flow"]
    steps: dict[Name, sequence.FlowStep] = Field(min_length=1)

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        known: set[str] = set(RESERVED_NAMES)
        mistakes: list[tuple[Location, str]] = []
        for place, step in self.all_steps():
            mistakes += unknown_names(place, step.names(), known)
            known |= step.capture.keys()
        refuse(mistakes)
        return self

    def all_steps(self) -> Iterator[tuple[Location, Step]]:
        for name, step in self.steps.items():
            yield ("steps", name), step


KIND: Kind[FlowProbe, Evidence] = Kind(
    settings=FlowProbe,
    evidence=Evidence,
    observe=lambda probe, context: sequence.observe(probe, probe.steps, context),
    judge=lambda probe, evidence: sequence.judge(probe.steps, evidence),
    worst_case=lambda probe, targets: longest(probe, probe.steps.values(), targets),
)
