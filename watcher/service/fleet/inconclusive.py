"""The run that is stored for a job that its worker refused, or never finished."""

import time

from watcher.model.reasons import Outcome, Reached, Reason
from watcher.model.run import RecordedFault, Run
from watcher.store.claims import Claim


def inconclusive_run(claim: Claim, kind: str, reason: Reason, message: str) -> Run:
    """A failed run that says nothing about the target, and so opens no incident."""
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
        details=claim.run_details,
    )
