"""The record of a job that says nothing about its target."""

import time

from pydantic import JsonValue

from watcher.model.reasons import Outcome, Reached, Reason
from watcher.model.run import RecordedFault, Run
from watcher.store.claims import Claim


def place_of(claim: Claim) -> dict[str, JsonValue]:
    return {"worker": claim.worker, "queue": claim.queue}


def unjudged(claim: Claim, kind: str, reason: Reason, message: str) -> Run:
    return Run(
        id=claim.run_id,
        probe=claim.probe,
        kind=kind,
        trigger=claim.trigger,
        started_at=claim.started_at or time.time(),
        duration_seconds=0.0,
        outcome=Outcome.FAIL,
        reason=reason.value,
        layer=reason.layer,
        reached=Reached.NOT_SENT if reason is Reason.PROBE_ERROR else Reached.SENT,
        summary=message,
        complete=False,
        conclusive=False,
        faults=(RecordedFault(reason.value, reason.layer, message),),
        details=place_of(claim),
    )
