"""`heartbeat`: listen for a job that should have run, and name each slot that it missed."""

from collections.abc import Iterator
from datetime import datetime

from watcher.kinds.heartbeat.defects import defects, made_up, subjects, unobserved
from watcher.kinds.heartbeat.doubts import doubts
from watcher.kinds.heartbeat.judge import judge
from watcher.kinds.heartbeat.memory import HeartbeatEvidence, next_look
from watcher.kinds.heartbeat.observe import observe
from watcher.kinds.heartbeat.settings import HeartbeatProbe
from watcher.kinds.kind import Kind, Place
from watcher.model.drift import Measure
from watcher.model.reasons import Cause, Outcome
from watcher.model.run import Run
from watcher.model.traits import Record
from watcher.settings.controls import as_reply

_A_PING = 0.1
"""Seconds that the sending of one may add to a job, or take from it."""


def _unmet_slots(record: Record) -> Iterator[tuple[Cause, int, list[float]]]:
    for cause, field in ((Cause.JOB, "missed"), (Cause.UNOBSERVED, "unobserved")):
        if listed := record.get(f"{field}_slots"):
            yield cause, record[field], [datetime.fromisoformat(at).timestamp() for at in listed]


def _measures(run: Run) -> Iterator[Measure]:
    details: Record = run.details
    for signal in details.get("signals", ())[-1:] if run.outcome is not Outcome.FAIL else ():
        if signal.get("seconds") is not None:
            for falls in (False, True):
                yield Measure("job duration", signal["seconds"], least=_A_PING, falls=falls)


def _place(probe: HeartbeatProbe, _: object) -> Place:
    signal = f"write {probe.file}" if probe.file else "ping the watcher"
    return Place("Job", f"{probe.name} should {signal}. Its schedule is {probe.spoken_schedule}.")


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
    doubts=doubts,
    next_look=next_look,
    own_seconds=None,
    measures=_measures,
    signals=lambda evidence: (*evidence.heard.pings, *evidence.written),
    unmet_slots=_unmet_slots,
    place=_place,
)
