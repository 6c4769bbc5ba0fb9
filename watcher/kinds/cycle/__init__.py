"""`cycle`: create, read, delete, read, and measure for how long the reads were stale."""

from collections.abc import Mapping

from watcher.core.targets import Target
from watcher.kinds.cycle.defects import defects, subjects, unobserved
from watcher.kinds.cycle.doubts import doubts
from watcher.kinds.cycle.evidence import CycleEvidence
from watcher.kinds.cycle.judge import judge
from watcher.kinds.cycle.observe import observe
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.kind import Kind, longest
from watcher.kinds.polling import waiting
from watcher.kinds.proving.controls import at_its_step


def worst_case(probe: CycleProbe, targets: Mapping[str, Target]) -> float:
    total = longest(probe, probe.listed, targets) + waiting(probe.listed)
    for phase in probe.phases:
        total += phase.pauses
        if watch := probe.watch_of(phase):
            total += watch + max(longest(probe, [probe.steps[n]], targets) for n in phase.readers)
    return total


KIND = Kind(
    CycleProbe,
    CycleEvidence,
    observe,
    judge,
    worst_case,
    defects,
    subjects,
    unobserved,
    at_its_step,
    doubts=doubts,
)
