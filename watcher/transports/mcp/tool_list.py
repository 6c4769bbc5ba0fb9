"""An MCP server's tools, as a listing gave them."""

from collections.abc import Mapping
from typing import Any

from watcher.base.text import clip
from watcher.model.evidence import Visit

Tools = dict[str, dict[str, Any]]
"""Each tool's definition, by name."""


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
    from jsonschema import Draft7Validator, Draft202012Validator, FormatChecker, SchemaError

    schema = tool.get("inputSchema")
    if not isinstance(schema, dict):
        return "has no inputSchema"
    if schema.get("type") != "object":
        return 'has an inputSchema without "type": "object"'
    errors = []
    # Servers write both, and often say neither.
    for draft in (Draft202012Validator, Draft7Validator):
        try:
            draft.check_schema(schema, format_checker=FormatChecker(formats=()))
        except SchemaError as error:
            errors.append(f"at {error.json_path}, {clip(error.message)}")
        except RecursionError:
            errors.append("it is nested too deeply")
        else:
            return None
    return f"has an inputSchema that is no JSON Schema: {errors[0]}"
