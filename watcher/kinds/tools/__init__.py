"""`tools`: list an MCP server's tools, and say which is gone or has changed, and how."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from watcher.core.debts import LedgerError
from watcher.core.evidence import Evidence
from watcher.core.expect import Expect, examine
from watcher.core.probes import Probe
from watcher.core.reasons import Reason
from watcher.core.settings import Location, OneOrMore, Verbatim
from watcher.core.targets import Target
from watcher.core.tools import Tools, hidden, listed
from watcher.core.verdict import Check, Verdict, fault, furthest
from watcher.kinds.context import Context, Interrupted
from watcher.kinds.kind import Kind, attempts_at
from watcher.kinds.tools.changes import Change, Effect, between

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
    if (seen := listed(visit)) is None:
        return ToolsEvidence(visits=(visit,))
    seen = context.redactor.data(seen)
    try:
        return ToolsEvidence(
            visits=(visit,), seen=seen, accepted=await context.catalogue.compare(probe.name, seen)
        )
    except LedgerError as error:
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
    seen, dropped = evidence.seen, hidden(evidence.visits[0])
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
        remark=f"{len(seen)} tool{'s' * (len(seen) != 1)}, as accepted",
        notes=tuple(str(each) for each in changes if each.effect is Effect.WORDING)[:3],
        details={
            "tools": len(seen),
            "changes": [
                {"tool": each.tool, "effect": each.effect.value, "what": each.what}
                for each in changes
            ],
        },
    )


def worst_case(probe: ToolsProbe, targets: Mapping[str, Target]) -> float:
    return probe.timeout * attempts_at(targets[probe.target or ""])


KIND = Kind(ToolsProbe, ToolsEvidence, observe, judge, worst_case, slow_to_judge=True)
