"""Runs made up for the store and for reports."""

from watcher.model.reasons import LAYER_OF, Outcome
from watcher.model.run import RecordedFault, Run, Trigger, new_id


def made_run(at, *reasons, probe="p", **fields):
    """It fails for the reasons given, or passes."""
    faults = tuple(RecordedFault(reason, LAYER_OF[reason], f"saw {reason}") for reason in reasons)
    usual = {
        "id": new_id(at),
        "probe": probe,
        "kind": "http",
        "trigger": Trigger.SCHEDULE,
        "started_at": at,
        "duration_seconds": 1.0,
        "outcome": Outcome.FAIL if faults else Outcome.PASS,
        "reason": faults[0].reason if faults else None,
        "layer": faults[0].layer if faults else None,
        "faults": faults,
    }
    return Run(**usual | fields)
