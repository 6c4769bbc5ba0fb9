"""A `tools` probe's verdict: each difference from the accepted list, put into words."""

from pydantic import JsonValue

from watcher.base.text import counted
from watcher.checks.expect import Expect, examine
from watcher.kinds.tools.changes import Change, Effect, changes_between
from watcher.kinds.tools.observe import ToolsEvidence
from watcher.kinds.tools.settings import ToolsProbe
from watcher.model.reasons import Reason
from watcher.model.verdict import Check, Verdict, fault, furthest
from watcher.transports.mcp.tool_list import hidden_tools

_MOST_CHANGES = 200
_REASONS = {
    Effect.MISSING: Reason.TOOL_MISSING,
    Effect.BREAKING: Reason.TOOL_CHANGED,
    Effect.ADDED: Reason.TOOL_CHANGED,
}


def judge(probe: ToolsProbe, evidence: ToolsEvidence) -> Verdict:
    if evidence.seen is None or evidence.accepted is None:
        findings = [each for visit in evidence.visits for each in examine(Expect(), visit)]
        faults = [each.fault for each in findings if each.fault]
        faults += [fault(Reason.PROBE_ERROR, evidence.trouble)] if evidence.trouble else []
        reached = furthest(evidence.visits, verified=False)
        return Verdict(faults=tuple(faults), reached=reached, complete=False)
    seen, required, dropped = evidence.seen, probe.require, hidden_tools(evidence.visits[0])
    changes = [
        Change(name, Effect.MISSING, f"is hidden from strict clients: it {why}")
        for name, why in dropped.items()
    ]
    changes += [
        Change(name, Effect.MISSING, "is required, and not listed")
        for name in required
        if name not in seen and name not in evidence.accepted
    ]
    changes += [c for c in changes_between(evidence.accepted, seen) if c.tool not in dropped]
    changes = sorted(changes, key=lambda each: list(Effect).index(each.effect))[:_MOST_CHANGES]
    faults = [
        fault(_REASONS[each.effect], str(each), fails=each.effect is not Effect.ADDED)
        for each in changes
        if each.effect in _REASONS
    ]
    usable = seen.keys() - dropped.keys()
    checks = [Check(f"require {name}", name in usable, True, name in usable) for name in required]
    return Verdict(
        faults=tuple(faults),
        checks=tuple(checks),
        reached=furthest(evidence.visits, verified=not any(each.fails for each in faults)),
        remark=f"{counted(len(seen), 'tool')}, as accepted",
        notes=tuple(str(each) for each in changes if each.effect is Effect.WORDING)[:3],
        details={"tools": len(seen), "changes": [*map(_record, changes)]},
    )


def _record(change: Change) -> JsonValue:
    return {"tool": change.tool, "effect": change.effect.value, "what": change.what}
