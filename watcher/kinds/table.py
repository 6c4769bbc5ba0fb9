"""Every kind of probe, by name."""

from typing import Any

from watcher.kinds import chat_page, command, cycle, flow, generation, heartbeat, http, log, tools
from watcher.kinds.kind import Kind

KINDS: dict[str, Kind[Any, Any]] = {
    "http": http.KIND,
    "flow": flow.KIND,
    "cycle": cycle.KIND,
    "generation": generation.KIND,
    "chat_page": chat_page.KIND,
    "heartbeat": heartbeat.KIND,
    "command": command.KIND,
    "tools": tools.KIND,
    "log": log.KIND,
}
KIND_WITH_DEBTS = cycle.KIND
"""A stored debt names no kind, since only this one leaves any."""
