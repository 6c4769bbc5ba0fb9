"""Calls of tools as a model's output: a list of `{name, arguments}`."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, TypeGuard

from watcher.base.text import clip, shown
from watcher.checks.schemas import schema_violation
from watcher.kinds.llm.answer import Answer, Ending
from watcher.kinds.llm.json_repair import AppliedRepair, Repair, Repaired, repair
from watcher.model.evidence import Failure
from watcher.model.reasons import Reason

Schemas = dict[str, dict[str, Any]]
"""Of each tool's arguments, by its name."""


def with_calls_as_output(answer: Answer, offered: Schemas | None) -> Answer:
    """The answer with its calls in place of any words beside them."""
    if not answer.calls:
        return answer
    calls = [{"name": each.name, "arguments": each.arguments} for each in answer.calls]
    try:
        text = json.dumps(calls, ensure_ascii=False).encode(errors="replace").decode()
    except RecursionError:
        return replace(answer, ending=Ending.INVALID, detail="its arguments are nested too deeply")
    return replace(answer, text=text, offered=offered)


def is_a_list_of_calls(value: object) -> TypeGuard[list[dict[str, Any]]]:
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(each, dict) and isinstance(each.get("name"), str) for each in value)


def flaw_in(calls: list[dict[str, Any]], offered: Schemas | None) -> Failure | None:
    """Why the first bad call could not be made. Raises Unusable for a schema that is none."""
    for name in (each["name"] for each in calls):
        if offered is not None and name not in offered:
            message = f"it called {shown(name)}, and was offered {clip(', '.join(offered))}"
            return Failure(Reason.UNKNOWN_TOOL_CALLED, message)
    for call in calls:
        name, arguments = call["name"], call.get("arguments")
        if not isinstance(arguments, dict):
            message = f"the arguments of {clip(name)} are no JSON object: {shown(arguments)}"
            return Failure(Reason.INVALID_OUTPUT, message)
        if why := offered and schema_violation(offered[name], arguments):
            message = f"the arguments of {clip(name)} break its schema: {why}"
            return Failure(Reason.INVALID_OUTPUT, message)
    return None


def repair_arguments(
    calls: list[dict[str, Any]], offered: Mapping[str, Any], allowed: Collection[Repair]
) -> Repaired:
    """Each call's arguments, mended by its tool's schema."""
    mended, repairs = [], list[AppliedRepair]()
    for number, call in enumerate(calls):
        given = call.get("arguments")
        text = given if isinstance(given, str) else json.dumps(given)
        found = repair(text, offered.get(call["name"]), allowed)
        mended.append(call | {"arguments": found.value} if found.repairs else call)
        repairs += [replace(r, path=f"$[{number}].arguments{r.path[1:]}") for r in found.repairs]
    return Repaired(mended, tuple(repairs))
