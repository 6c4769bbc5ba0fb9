"""`heartbeat`: listen for a job that should have run, and name each slot that it missed."""

from collections.abc import Iterator
from datetime import datetime

from watcher.kinds.heartbeat.defects import defects, made_up, subjects, unobserved
from watcher.kinds.heartbeat.judge import judge
from watcher.kinds.heartbeat.memory import HeartbeatEvidence, next_look
from watcher.kinds.heartbeat.observe import observe
from watcher.kinds.heartbeat.settings import HeartbeatProbe
from watcher.kinds.kind import Kind
from watcher.model.reasons import Cause
from watcher.model.traits import Record
from watcher.settings.controls import as_reply


def _unmet_slots(record: Record) -> Iterator[tuple[Cause, int, list[float]]]:
    for cause, field in ((Cause.JOB, "missed"), (Cause.UNOBSERVED, "unobserved")):
        if listed := record.get(f"{field}_slots"):
            yield cause, record[field], [datetime.fromisoformat(at).timestamp() for at in listed]


KIND: Kind[HeartbeatProbe, HeartbeatEvidence] = Kind(
    settings=HeartbeatProbe,
    evidence=HeartbeatEvidence,
    observe=observe,
    judge=judge,
    worst_case=lambda probe, _: probe.timeout,
    defects=defects,
    subjects=subjects,
    unobserved=unobserved,
    judge_sample=lambda probe, sample: as_reply(probe.expect, sample),
    made_up=made_up,
    next_look=next_look,
    signals=lambda evidence: (*evidence.heard.pings, *evidence.written),
    unmet_slots=_unmet_slots,
)
