"""Every kind of probe, by name."""

from typing import Any

from watcher.kinds import cycle, flow, generation, heartbeat, http
from watcher.kinds.kind import Kind

KINDS: dict[str, Kind[Any, Any]] = {
    "http": http.KIND,
    "flow": flow.KIND,
    "cycle": cycle.KIND,
    "generation": generation.KIND,
    "heartbeat": heartbeat.KIND,
}
