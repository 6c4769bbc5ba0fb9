"""`heartbeat`: listen for a job that should have run, and name each slot that it missed."""

from watcher.kinds.heartbeat.judge import judge
from watcher.kinds.heartbeat.memory import HeartbeatEvidence, next_look
from watcher.kinds.heartbeat.observe import observe
from watcher.kinds.heartbeat.settings import HeartbeatProbe
from watcher.kinds.kind import Kind

KIND: Kind[HeartbeatProbe, HeartbeatEvidence] = Kind(
    settings=HeartbeatProbe,
    evidence=HeartbeatEvidence,
    observe=observe,
    judge=judge,
    worst_case=lambda probe, _: probe.timeout,
    next_look=next_look,
    slow_to_judge=True,  # an audit can span a million slots
)
