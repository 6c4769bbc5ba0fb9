"""`cycle`: create, read, delete, read, and measure for how long the reads were stale."""

from collections.abc import Mapping

from watcher.kinds.cycle.defects import defects, subjects, unobserved
from watcher.kinds.cycle.doubts import doubts
from watcher.kinds.cycle.evidence import CycleEvidence
from watcher.kinds.cycle.judge import judge
from watcher.kinds.cycle.observe import observe
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.kind import Kind, longest_seconds
from watcher.kinds.polling import polling_seconds
from watcher.settings.controls import at_its_step
from watcher.transports.settings import Target


def worst_case(probe: CycleProbe, targets: Mapping[str, Target]) -> float:
    total = longest_seconds(probe, probe.listed, targets) + polling_seconds(probe.listed)
    for phase in probe.phases:
        total += phase.pauses
        if watch := probe.watch_of(phase):
            total += watch + max(
                longest_seconds(probe, [probe.steps[n]], targets) for n in phase.readers
            )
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
