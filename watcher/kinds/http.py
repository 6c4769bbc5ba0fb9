"""`http`: one request, written inline."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import model_validator

from watcher.core.evidence import Evidence
from watcher.core.probes import Probe, unknown_names
from watcher.core.settings import Location, refuse
from watcher.core.steps import RESERVED_NAMES, Step
from watcher.kinds import sequence
from watcher.kinds.kind import Kind, longest


class HttpProbe(Probe, Step):
    """One request."""

    kind: Literal["http"]

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        refuse(unknown_names((), self.names(), RESERVED_NAMES))
        return self

    def all_steps(self) -> Iterator[tuple[Location, Step]]:
        yield (), self


KIND: Kind[HttpProbe, Evidence] = Kind(
    settings=HttpProbe,
    evidence=Evidence,
    observe=lambda probe, context: sequence.observe(probe, {"": probe}, context),
    judge=lambda probe, evidence: sequence.judge({"": probe}, evidence),
    worst_case=lambda probe, targets: longest(probe, [probe], targets),
)
