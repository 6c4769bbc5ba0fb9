"""`cycle`: create, read, delete, read, and measure for how long the reads were stale."""

from collections.abc import Iterator, Mapping

from watcher.kinds.cycle.defects import defects, subjects, unobserved
from watcher.kinds.cycle.doubts import doubts
from watcher.kinds.cycle.evidence import CycleEvidence
from watcher.kinds.cycle.judge import judge
from watcher.kinds.cycle.observe import observe
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.sweep import sweep
from watcher.kinds.kind import Kind, Series, longest_seconds
from watcher.kinds.polling import polling_seconds
from watcher.model.traits import Trait
from watcher.monitoring.state import ProbeState, ReaderTotals
from watcher.settings.controls import at_its_step
from watcher.transports.settings import Target


def worst_case(probe: CycleProbe, targets: Mapping[str, Target]) -> float:
    total = longest_seconds(probe, probe.listed, targets) + polling_seconds(probe.listed)
    for phase in probe.phases:
        total += phase.pauses
        if watch := probe.watch_of(phase):
            reads = (longest_seconds(probe, [probe.steps[n]], targets) for n in phase.readers)
            total += watch + max(reads)
    return total


def metrics(probe: CycleProbe, state: ProbeState) -> Iterator[Series]:
    for after, reader in probe.window_names():
        totals = state.readers.get(after, {}).get(reader, ReaderTotals())
        labels = {"after": after, "reader": reader}
        yield Series("reads", totals.reads, labels)
        yield Series("stale_reads", totals.stale_reads, labels)
        yield Series("stale_window_seconds", totals.windows, labels)


KIND = Kind(
    settings=CycleProbe,
    evidence=CycleEvidence,
    observe=observe,
    judge=judge,
    worst_case=worst_case,
    sweep=sweep,
    defects=defects,
    subjects=subjects,
    unobserved=unobserved,
    judge_sample=at_its_step,
    doubts=doubts,
    metrics=metrics,
    allowed_staleness=lambda p, name: p.stale_for(name).allow if name in p.steps else None,
    pass_traits=Trait.MEASURED,
)
