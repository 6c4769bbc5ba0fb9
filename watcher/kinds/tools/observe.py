"""Fetching a server's list of tools, and the accepted list to compare it with."""

from collections.abc import Mapping
from dataclasses import dataclass

from watcher.kinds.context import Context, Interrupted
from watcher.kinds.stores import StoreUnavailable
from watcher.kinds.tools.settings import ToolsProbe
from watcher.model.evidence import Evidence
from watcher.transports.mcp.tool_list import Tools, listed_tools
from watcher.transports.mcp.transport import MCP
from watcher.transports.settings import Target


@dataclass(frozen=True, kw_only=True)
class ToolsEvidence(Evidence):
    """The tools that the server listed, and the accepted ones."""

    seen: Tools | None = None
    """Without secrets, like the accepted list."""
    accepted: Tools | None = None
    trouble: str | None = None


async def observe(probe: ToolsProbe, context: Context) -> ToolsEvidence:
    assert probe.target
    try:
        async with context.interruptible():
            visit = await context.list_tools(probe, context.targets[probe.target])
    except Interrupted:
        return ToolsEvidence()
    if (seen := listed_tools(visit)) is None:
        return ToolsEvidence(visits=(visit,))
    seen = context.redactor.data(seen)
    try:
        accepted = await context.tool_lists.compare(probe.name, seen)
    except StoreUnavailable as error:
        return ToolsEvidence(visits=(visit,), trouble=f"the accepted list cannot be read: {error}")
    # The list may have been accepted before a value in it was known as a secret.
    return ToolsEvidence(visits=(visit,), seen=seen, accepted=context.redactor.data(accepted))


def worst_case(probe: ToolsProbe, targets: Mapping[str, Target]) -> float:
    return probe.timeout * MCP.deadlines(targets[probe.target or ""])
