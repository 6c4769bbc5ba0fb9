"""An MCP server's tools, as a listing gave them."""

from collections.abc import Mapping
from typing import Any

from watcher.checks.bounds import movable
from watcher.checks.schemas import schema_flaw
from watcher.model.evidence import Visit

Tools = dict[str, dict[str, Any]]
"""Each tool's definition, by name."""


@movable
def listed_tools(visit: Visit) -> Tools | None:
    """None if the listing failed."""
    if visit.failure or not all(reply.ok for reply in visit.replies):
        return None
    return {tool["name"]: tool for reply in visit.replies for tool in reply.json["tools"]}


def hidden_tools(visit: Visit) -> dict[str, str]:
    """The listed tools that a strict client would drop, each with why."""
    found = {name: why for reply in visit.replies for name, why in reply.json["refused"].items()}
    return found | {
        name: why for name, tool in (listed_tools(visit) or {}).items() if (why := _flaw(tool))
    }


def _flaw(tool: Mapping[str, Any]) -> str | None:
    schema = tool.get("inputSchema")
    if not isinstance(schema, dict):
        return "has no inputSchema"
    if schema.get("type") != "object":
        return 'has an inputSchema without "type": "object"'
    flaw = schema_flaw(schema, "2020-12", "draft-07")  # servers write both, and often say neither
    return flaw and f"has an inputSchema that is no JSON Schema: {flaw}"
