"""`cycle`: create, read, delete, read, and measure for how long the reads were stale."""

from collections.abc import Iterator, Mapping, Sequence

from watcher.kinds.cycle.defects import defects, subjects, unobserved
from watcher.kinds.cycle.doubts import doubts
from watcher.kinds.cycle.evidence import CycleEvidence, CycleMemory
from watcher.kinds.cycle.judge import judge
from watcher.kinds.cycle.objects.sweep import keeps_objects, sweep
from watcher.kinds.cycle.observe import observe
from watcher.kinds.cycle.revisits.findings import revisit_metrics
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.kind import Kind, Series, longest_seconds
from watcher.kinds.polling import polling_seconds
from watcher.model.drift import Measure, Unit
from watcher.model.evidence import Role, Visit
from watcher.model.reasons import Outcome
from watcher.model.run import Run, longest_windows, was_stale
from watcher.model.traits import Trait
from watcher.monitoring.drift.measures import NOTICEABLE
from watcher.monitoring.state import ProbeState, ReaderTotals
from watcher.settings.controls import at_its_step
from watcher.transports.settings import Target


def worst_case(probe: CycleProbe, targets: Mapping[str, Target]) -> float:
    total = longest_seconds(probe, probe.listed, targets) + polling_seconds(probe.listed)
    for phase in probe.phases:
        total += phase.pauses
        if watch := probe.watch_of(phase):
            names = (*phase.readers, *probe.deliveries)
            reads = (longest_seconds(probe, [probe.steps[name]], targets) for name in names)
            total += watch + max(reads)
    total += longest_seconds(probe, probe.deliveries.values(), targets)
    if probe.revisit.kept:  # now and then a run makes one more object, and waits until it is shown
        making = [*probe.setup.values(), probe.steps["create"], probe.steps["delete"]]
        total += longest_seconds(probe, making, targets) + probe.stale.watch_seconds
    return total


def metrics(probe: CycleProbe, state: ProbeState) -> Iterator[Series]:
    for after, reader in probe.window_names():
        totals = state.readers.get(after, {}).get(reader, ReaderTotals())
        labels = {"after": after, "reader": reader}
        yield Series("reads", totals.reads, labels)
        yield Series("stale_reads", totals.stale_reads, labels)
        yield Series("stale_window_seconds", totals.windows, labels)
    memory = CycleMemory.load(state.memory_of(probe.kind)) or CycleMemory()
    yield from revisit_metrics(probe, memory.revisits)


def own_seconds(visits: Sequence[Visit]) -> float:
    """Without pauses, polls and clean-up. What was read side by side counts once."""
    total, until = 0.0, 0.0
    for began, ended in sorted((v.began, v.ended) for v in visits if v.role is Role.LISTED):
        total, until = total + max(0.0, ended - max(began, until)), max(until, ended)
    return total


def measures(run: Run) -> Iterator[Measure]:
    """A run that is stale beyond what is allowed has an incident of its own."""
    if run.outcome is Outcome.FAIL or not run.windows:
        return
    if (stale := was_stale(run)) is not None:
        yield Measure("share of stale runs", stale, Unit.SHARE)
    for window in longest_windows(run):
        if window.stale_reads and (high := window.max_seconds) is not None:
            # One poll more or less is no change.
            least = NOTICEABLE + 1.25 * (high - window.min_seconds)
            name = f"window of {window.reader} after {window.after}"
            yield Measure(name, (window.min_seconds + high) / 2, least=least)


KIND = Kind(
    settings=CycleProbe,
    evidence=CycleEvidence,
    observe=observe,
    judge=judge,
    worst_case=worst_case,
    sweep=sweep,
    keeps_objects=keeps_objects,
    defects=defects,
    subjects=subjects,
    unobserved=unobserved,
    judge_sample=at_its_step,
    own_seconds=own_seconds,
    measures=measures,
    doubts=doubts,
    remembers_manual_runs=True,
    metrics=metrics,
    paid_requests_a_day=CycleProbe.paid_requests_a_day,
    allowed_staleness=lambda p, name: p.stale_for(name).allow if name in p.steps else None,
    pass_traits=Trait.MEASURED,
)
