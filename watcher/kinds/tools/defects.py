"""Broken copies of a list of tools: one is gone, hidden, or harder to call."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from watcher.checks.mutation.defect import Defect, with_reply, without_reply
from watcher.checks.mutation.json_edits import as_body
from watcher.checks.mutation.narrowing import with_fields
from watcher.kinds.tools.observe import ToolsEvidence
from watcher.kinds.tools.settings import ToolsProbe
from watcher.model.evidence import Reply


def defects(probe: ToolsProbe, evidence: ToolsEvidence) -> Iterator[Defect[ToolsEvidence]]:
    seen, visit = evidence.seen or {}, evidence.visits[0]
    yield Defect("no reply", ToolsEvidence(visits=(without_reply(visit),)), basic=True)
    if not (name := next((each for each in evidence.accepted or {} if each in seen), None)):
        yield Defect("no tool is accepted, so none can be missed", None, basic=True)
        return
    having = partial(_with_schema, evidence)
    for required in probe.require:
        gone = _with_schema(_with_only(evidence, required), required, None)
        alone = with_fields(probe, {"require": [required]})
        yield Defect(f"{required} is gone", gone, f"require {required}", probe=alone)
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


def _with_only(evidence: ToolsEvidence, name: str) -> ToolsEvidence:
    seen, accepted = (
        {name: tools[name]} if tools and name in tools else {}
        for tools in (evidence.seen, evidence.accepted)
    )
    return replace(evidence, seen=seen, accepted=accepted)


def _with_schema(evidence: ToolsEvidence, name: str, schema: object) -> ToolsEvidence:
    """The evidence with another schema for one tool, or without that tool."""
    seen = dict(evidence.seen or {})
    if (tool := seen.pop(name, None)) and schema is not None:
        seen[name] = tool | {"inputSchema": schema}
    # The other tools are known to be sound, and checking a schema is slow.
    listing = as_body({"tools": [seen[name]] if name in seen else [], "refused": {}})
    visit = with_reply(evidence.visits[0], Reply(body=listing))
    return replace(evidence, visits=(visit,), seen=seen)
