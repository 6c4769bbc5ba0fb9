"""`command`: run a fixed checker, and believe it only while its controls come out right."""

from watcher.kinds.command.defects import defects, subjects, unobserved
from watcher.kinds.command.evidence import CommandEvidence
from watcher.kinds.command.judge import judge
from watcher.kinds.command.observe import observe
from watcher.kinds.command.settings import CommandProbe
from watcher.kinds.kind import Kind, Place

KIND: Kind[CommandProbe, CommandEvidence] = Kind(
    settings=CommandProbe,
    evidence=CommandEvidence,
    observe=observe,
    judge=judge,
    worst_case=lambda probe, _: probe.timeout * (1 + len(probe.controls.all())),
    degrades_itself=True,
    place=lambda probe, _: Place("Command", " ".join(probe.command)),
    defects=defects,
    subjects=subjects,
    unobserved=unobserved,
    controls_run=lambda evidence: [
        (visit.step, execution.good)
        for execution, visit in zip(evidence.executions, evidence.visits, strict=True)
        if execution.good is not None
    ],
)
