"""What a run's revisits add to its verdict, its record, the metrics and coverage."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from pydantic import JsonValue

from watcher.base.text import brief
from watcher.base.time import spoken
from watcher.kinds.cycle.evidence import CycleEvidence, CycleMemory
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.kind import Series
from watcher.model.reasons import Reason
from watcher.model.verdict import Check, Fault, fault

_REASONS = {
    reason.value: reason
    for reason in (Reason.RESURRECTED, Reason.DUPLICATED, Reason.DATA_LOST, Reason.DATA_CHANGED)
}
_COUNTED_AS = {"passed": "passed", "unknown": "unknown"}
"""Any other result is counted as `failed`."""


def revisit_faults(evidence: CycleEvidence) -> Iterator[Fault]:
    """They come after the run's own faults, which are about the present."""
    for revisited in (*evidence.revisits, *evidence.still_open):
        if reason := _REASONS.get(revisited.result):
            found = fault(reason, revisited.message, at=math.inf)
            yield replace(found, last_good_at=revisited.since)


def failed_revisits(evidence: CycleEvidence) -> Iterator[Check]:
    """Yield a failed check for each such fault. Revisits that pass are only in the details."""
    for revisited in (*evidence.revisits, *evidence.still_open):
        if revisited.result in _REASONS:
            state = "intact" if revisited.expected == "kept" else "gone"
            expected = f"the {revisited.expected} object {revisited.marker} is still {state}"
            yield Check(revisited.result, False, expected, brief(revisited.message))


def revisit_notes(evidence: CycleEvidence) -> Iterator[str]:
    for revisited in evidence.revisits:
        marker = revisited.marker
        if revisited.result == "found":
            yield f"an earlier object, {marker}, has been found on the target, and is listed"
        elif revisited.result == "unknown" and revisited.expected == "kept":
            yield f"the kept object {marker} could not be checked: {revisited.message}"


def revisit_details(evidence: CycleEvidence) -> dict[str, JsonValue]:
    rows: list[JsonValue] = [
        {
            "marker": r.marker,
            "expected": r.expected,
            "age_seconds": r.age_seconds,
            "result": r.result,
        }
        for r in evidence.revisits
    ]
    return {"revisits": rows} if rows else {}


def remember_revisits(memory: CycleMemory, evidence: CycleEvidence) -> CycleMemory:
    counts = Counter(evidence.memory.revisits)
    counts.update(f"{r.expected} {_COUNTED_AS.get(r.result, 'failed')}" for r in evidence.revisits)
    return replace(memory, revisits=dict(counts), not_kept=evidence.not_kept)


def revisit_metrics(probe: CycleProbe, counts: Mapping[str, int]) -> Iterator[Series]:
    for expected in ("deleted", "kept") if probe.revisit.kept else ("deleted",):
        for result in ("passed", "failed", "unknown"):
            labels = {"expected": expected, "result": result}
            yield Series("revisits", counts.get(f"{expected} {result}", 0), labels)


def about_not_keeping(why: str) -> str:
    return f"no object could be kept for `revisit.kept`, because {why}"


def about_revisits(probe: CycleProbe) -> str:
    """Return what a probe's revisits can and cannot reveal, for coverage."""
    deleted, kept = (
        ", ".join(map(spoken, ages)) for ages in (probe.revisit.deleted, probe.revisit.kept)
    )
    later = f", and some again after {deleted}" if deleted else " only"
    about_deleted = f"Deleted objects are checked in the next run{later}."
    if kept:
        about_kept = f"Kept objects are checked after {kept}, which can reveal a restored backup."
    else:
        about_kept = "It would not notice a restored backup: only `revisit.kept` can reveal one."
    about_time = "A fault that only those checks can find may go unseen for as long as their age."
    return " ".join([about_deleted, about_kept, *([about_time] if deleted or kept else [])])
