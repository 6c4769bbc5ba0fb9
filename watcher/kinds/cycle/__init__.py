"""`cycle`: create, read, delete, read, and measure for how long the reads were stale."""

from collections.abc import Mapping

from watcher.core.targets import Target
from watcher.kinds.cycle.defects import defects, subjects, unobserved
from watcher.kinds.cycle.judge import judge
from watcher.kinds.cycle.observe import observe
from watcher.kinds.cycle.reads import CycleEvidence
from watcher.kinds.cycle.settings import WRITES, CycleProbe
from watcher.kinds.kind import Kind, longest
from watcher.kinds.proving.controls import at_its_step


def worst_case(probe: CycleProbe, targets: Mapping[str, Target]) -> float:
    listed = [probe.steps[name] for name in probe.sequence]
    total = longest(probe, [*probe.setup.values(), *listed, *probe.teardown.values()], targets)
    for write, readers in probe.phases:
        if write in WRITES and readers:
            last_poll = max(longest(probe, [probe.steps[name]], targets) for name in readers)
            total += max(probe.stale_for(name).watch_seconds for name in readers) + last_poll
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
)
