"""`log`: read the new rows of a log or an export, and report those that should not be there."""

from watcher.kinds.kind import Kind, Place
from watcher.kinds.log.defects import defects, judge_sample, made_up, unobserved
from watcher.kinds.log.evidence import LogEvidence
from watcher.kinds.log.judge import judge
from watcher.kinds.log.observe import observe, worst_case
from watcher.kinds.log.settings import LogProbe

KIND: Kind[LogProbe, LogEvidence] = Kind(
    settings=LogProbe,
    evidence=LogEvidence,
    observe=observe,
    judge=judge,
    worst_case=worst_case,
    defects=defects,
    unobserved=unobserved,
    judge_sample=judge_sample,
    made_up=made_up,
    own_seconds=None,
    misses_jobs=True,
    place=lambda probe, _: Place("Log file", probe.file),
)
