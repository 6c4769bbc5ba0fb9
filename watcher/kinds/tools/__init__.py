"""`tools`: list an MCP server's tools, and say which is gone or has changed, and how."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from pydantic import Field, model_validator

from watcher.base.fields import Location, Mistakes, OneOrMore, Verbatim
from watcher.base.text import counted
from watcher.checks.expect import Expect, examine
from watcher.checks.mutation.defect import Defect, with_reply, without_reply
from watcher.checks.mutation.json_edits import as_body
from watcher.kinds.context import Context, Interrupted
from watcher.kinds.kind import Kind
from watcher.kinds.stores import StoreUnavailable
from watcher.kinds.tools.changes import Change, Effect, between
from watcher.model.evidence import Evidence, Reply
from watcher.model.reasons import Reason
from watcher.model.verdict import Check, Verdict, fault, furthest
from watcher.settings.probe import Probe
from watcher.transports.mcp.tool_list import Tools, hidden_tools, listed_tools
from watcher.transports.mcp.transport import MCP
from watcher.transports.settings import Target

_MOST_CHANGES = 200
_REASONS = {
    Effect.MISSING: Reason.TOOL_MISSING,
    Effect.BREAKING: Reason.TOOL_CHANGED,
    Effect.ADDED: Reason.TOOL_CHANGED,
}


class ToolsProbe(Probe):
    """The tools of an MCP target."""

    kind: Literal["tools"]
    require: OneOrMore[Verbatim] = Field(default_factory=list, description="Besides the accepted.")

    @model_validator(mode="before")
    @classmethod
    def _has_no_samples(cls, data: Any) -> Any:
        if isinstance(data, dict) and "controls" in data:
            advice = "remove them; `watcher selftest` hides and changes its tools for you"
            raise Mistakes([(("controls",), f"a list of tools is judged by no sample; {advice}")])
        return data

    def target_names(self) -> set[str]:
        return {self.target} if self.target else set()

    def target_mistakes(
        self, targets: Mapping[str, Target | None]
    ) -> Iterator[tuple[Location, str]]:
        yield from super().target_mistakes(targets)
        target = targets.get(self.target or "")
        if not self.target or (target and not target.mcp):
            yield ("target",), "there is no server to ask; name a target that has `mcp`"


@dataclass(frozen=True, kw_only=True)
class ToolsEvidence(Evidence):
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
        return ToolsEvidence(
            visits=(visit,), seen=seen, accepted=await context.tool_lists.compare(probe.name, seen)
        )
    except StoreUnavailable as error:
        return ToolsEvidence(visits=(visit,), trouble=f"the accepted list cannot be read: {error}")


def judge(probe: ToolsProbe, evidence: ToolsEvidence) -> Verdict:
    reached = furthest(evidence.visits, verified=False)
    if evidence.seen is None or evidence.accepted is None:
        faults = [
            each.fault
            for visit in evidence.visits
            for each in examine(Expect(), visit)
            if each.fault
        ]
        faults += [fault(Reason.PROBE_ERROR, evidence.trouble)] if evidence.trouble else []
        return Verdict(faults=tuple(faults), reached=reached, complete=False)
    seen, dropped = evidence.seen, hidden_tools(evidence.visits[0])
    changes = [
        Change(name, Effect.MISSING, f"is hidden from strict clients: it {why}")
        for name, why in dropped.items()
    ]
    changes += [
        Change(name, Effect.MISSING, "is required, and not listed")
        for name in probe.require
        if name not in seen and name not in evidence.accepted
    ]
    changes += [each for each in between(evidence.accepted, seen) if each.tool not in dropped]
    changes = sorted(changes, key=lambda each: list(Effect).index(each.effect))[:_MOST_CHANGES]
    faults = [
        fault(_REASONS[each.effect], str(each), fails=each.effect is not Effect.ADDED)
        for each in changes
        if each.effect in _REASONS
    ]
    usable = seen.keys() - dropped.keys()
    return Verdict(
        faults=tuple(faults),
        checks=tuple(
            Check(f"require {name}", name in usable, True, name in usable) for name in probe.require
        ),
        reached=furthest(evidence.visits, verified=not any(each.fails for each in faults)),
        remark=f"{counted(len(seen), 'tool')}, as accepted",
        notes=tuple(str(each) for each in changes if each.effect is Effect.WORDING)[:3],
        details={
            "tools": len(seen),
            "changes": [
                {"tool": each.tool, "effect": each.effect.value, "what": each.what}
                for each in changes
            ],
        },
    )


def defects(probe: ToolsProbe, evidence: ToolsEvidence) -> Iterator[Defect[ToolsEvidence]]:
    seen, visit = evidence.seen or {}, evidence.visits[0]
    yield Defect("no reply", ToolsEvidence(visits=(without_reply(visit),)), basic=True)
    if not (name := next((each for each in evidence.accepted or {} if each in seen), None)):
        yield Defect("no tool is accepted, so none can be missed", None, basic=True)
        return
    having = partial(_having, evidence)
    for required in probe.require:
        yield Defect(f"{required} is gone", having(required, None), f"require {required}")
    if name not in probe.require:
        yield Defect(f"{name} is gone", having(name, None), basic=True)
    schema = seen[name]["inputSchema"]
    untyped = {key: value for key, value in schema.items() if key != "type"}
    yield Defect(f"{name} is hidden from strict clients", having(name, untyped), basic=True)
    stricter = schema | {
        "properties": schema.get("properties", {}) | {"new_argument": {"type": "string"}},
        "required": [*schema.get("required", []), "new_argument"],
    }
    yield Defect(f"{name} requires a new argument", having(name, stricter), basic=True)


def _having(evidence: ToolsEvidence, name: str, schema: object) -> ToolsEvidence:
    """With another schema for one tool, or without that tool."""
    seen = dict(evidence.seen or {})
    if (tool := seen.pop(name, None)) and schema is not None:
        seen[name] = tool | {"inputSchema": schema}
    # The other tools are known to be sound, and checking a schema is slow.
    listing = as_body({"tools": [seen[name]] if name in seen else [], "refused": {}})
    visit = with_reply(evidence.visits[0], Reply(body=listing))
    return replace(evidence, visits=(visit,), seen=seen)


def worst_case(probe: ToolsProbe, targets: Mapping[str, Target]) -> float:
    return probe.timeout * MCP.deadlines(targets[probe.target or ""])


KIND = Kind(
    settings=ToolsProbe,
    evidence=ToolsEvidence,
    observe=observe,
    judge=judge,
    worst_case=worst_case,
    slow_to_judge=True,
    defects=defects,
)
