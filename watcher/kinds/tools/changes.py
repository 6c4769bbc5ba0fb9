"""How a list of tools differs from the accepted one, and which differences break a caller."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from watcher.base.text import clip, shown
from watcher.checks.schemas import ref_target
from watcher.transports.mcp.tool_list import Tools

_WORDS = {"title", "description", "examples", "$comment", "$schema", "$id", "deprecated"}
_DEFINITIONS = {"$defs", "definitions"}
_WALKED = {"properties", "required", "items", "type", "enum", "const", "anyOf", "oneOf"}
_SAME_DIRECTION = {"allOf", "additionalProperties", "patternProperties", "prefixItems"}
"""What narrows a part of these narrows the whole, unlike with `not` or `if`."""
_AT_LEAST = {"minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"}
_AT_MOST = {"maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"}
_ANY_TYPE = {"string", "number", "integer", "boolean", "null", "array", "object"}
_RISKS = {
    ("readOnlyHint", True): "write",
    ("destructiveHint", False): "destroy data",
    ("idempotentHint", True): "do more when it is called again",
    ("openWorldHint", False): "reach outside systems",
}
"""By a hint, and its value that rules the risk out."""
_DEEPEST = 20
_MOST_STEPS = 20_000
_ABSENT: Any = object()


class Effect(StrEnum):
    """What a change means to a caller, the worst first."""

    MISSING = "missing"
    BREAKING = "breaking"
    ADDED = "added"
    WORDING = "wording"


@dataclass(frozen=True)
class Change:
    tool: str
    effect: Effect
    what: str
    """Completes a sentence that begins with the tool's name."""

    def __str__(self) -> str:
        return f"{clip(self.tool, 100)} {self.what}"


def changes_between(accepted: Tools, seen: Tools) -> list[Change]:
    changes = [Change(name, Effect.MISSING, "is gone") for name in accepted if name not in seen]
    for name, new in seen.items():
        if (old := accepted.get(name)) is None:
            changes.append(Change(name, Effect.ADDED, "is new"))
            continue
        for key in ("inputSchema", "outputSchema"):
            if _comparable(old.get(key)) != _comparable(new.get(key)):
                found = _Comparison(old.get(key), new.get(key), key == "inputSchema").all()
                changes += [
                    Change(name, Effect.BREAKING if breaks else Effect.ADDED, what)
                    for breaks, what in found
                ]
        changes += [Change(name, *each) for each in _changes_of_conduct(old, new)]
        if old.get("description") != new.get("description"):
            changes.append(Change(name, Effect.WORDING, "has a new description"))
    return list(dict.fromkeys(changes))


def _changes_of_conduct(old: Any, new: Any) -> Iterator[tuple[Effect, str]]:
    """Clients decide by these whether to ask before a call, to repeat it, and how to make it."""
    before, after = _risks(old), _risks(new)
    for risk in _RISKS.values():
        if risk in after - before:
            yield Effect.BREAKING, f"now says that it may {risk}"
        elif risk in before - after:
            yield Effect.ADDED, f"no longer says that it may {risk}"
    was, now = (_typed(t, "execution", dict).get("taskSupport") or "forbidden" for t in (old, new))
    if was != now:
        effect = Effect.ADDED if now == "optional" else Effect.BREAKING
        yield effect, f"changed its taskSupport from {shown(was)} to {shown(now)}"


def _risks(tool: Any) -> set[str]:
    """A hint that is left out means the risk. Two have no meaning for a read-only tool."""
    hints = _typed(tool, "annotations", dict)
    safe = {hint for hint, harmless in _RISKS if hints.get(hint) is harmless}
    if "readOnlyHint" in safe:
        safe |= {"destructiveHint", "idempotentHint"}
    return {risk for (hint, _), risk in _RISKS.items() if hint not in safe}


Schema = dict[str, Any]
Within = tuple[tuple[int, int], ...]
"""The ids of the pairs of schemas whose comparison has led here."""
Differences = Iterator[tuple[bool, str]]
"""For each difference, whether it breaks a caller, and what it is."""


class _Comparison:
    """Compares two schemas. A caller breaks when arguments get narrower, or results wider."""

    def __init__(self, old: Any, new: Any, of_arguments: bool) -> None:
        self._old, self._new, self._of_arguments = old, new, of_arguments
        self._noun = "argument" if of_arguments else "result field"
        self._steps = 0

    def all(self) -> Differences:
        return self._compare(self._old, self._new, "", ())

    def _compare(self, old: Any, new: Any, path: str, within: Within) -> Differences:
        pair = id(_target(old, self._old)), id(_target(new, self._new))
        if pair in within:  # a schema that holds itself
            return
        old, new, within = _resolved(old, self._old), _resolved(new, self._new), (*within, pair)
        self._steps += 1
        if len(within) > _DEEPEST or self._steps > _MOST_STEPS:
            if old != new:
                yield True, "changed a schema that is too large to compare"
        elif _branches(old) or _branches(new):
            yield from self._alternatives(old, new, path, within)
        else:
            yield from self._sets("type", _types(old), _types(new), path)
            yield from self._sets("values", _values(old), _values(new), path)
            yield from self._keywords(old, new, path, within)
            yield from self._properties(old, new, path, within)
            if "items" in old or "items" in new:
                yield from self._compare(old.get("items"), new.get("items"), f"{path}[]", within)

    def _where(self, path: str) -> str:
        return f"the {self._noun} {clip(path, 100)}" if path else f"its {self._noun}s"

    def _breaks(self, *, narrower: bool) -> bool:
        return narrower == self._of_arguments

    def _sets(
        self, what: str, old: set[str] | None, new: set[str] | None, path: str
    ) -> Differences:
        """None stands for any value."""
        if old != new:
            narrower = new is not None and (old is None or bool(old - new))
            wider = old is not None and (new is None or bool(new - old))
            before, after = ("any" if s is None else clip(", ".join(sorted(s))) for s in (old, new))
            breaks = narrower if self._of_arguments else wider
            yield breaks, f"changed the {what} of {self._where(path)} from {before} to {after}"

    def _keywords(self, old: Schema, new: Schema, path: str, within: Within) -> Differences:
        for key in sorted((old.keys() | new.keys()) - _WORDS - _WALKED - _DEFINITIONS):
            if key.startswith("x-"):
                continue
            before, after = _keyword(old, key), _keyword(new, key)
            if _comparable(before) == _comparable(after):
                # A keyword may read the same while the definition that it refers to has changed.
                for link in _references(before):
                    for breaks, what in self._compare(link, link, path, within):
                        yield breaks or key not in _SAME_DIRECTION, what
                continue
            are_numbers = isinstance(before, int | float) and isinstance(after, int | float)
            if key == "default":
                breaks = True
            elif after is _ABSENT:
                breaks = self._breaks(narrower=False)
            elif key in _AT_LEAST | _AT_MOST and are_numbers:
                breaks = self._breaks(narrower=(after > before) == (key in _AT_LEAST))
            else:
                breaks = before is not _ABSENT or self._breaks(narrower=True)
            was, now = ("none" if each is _ABSENT else shown(each) for each in (before, after))
            yield breaks, f"changed the {clip(key, 50)} of {self._where(path)} from {was} to {now}"

    def _properties(self, old: Schema, new: Schema, path: str, within: Within) -> Differences:
        before, after = (_typed(each, "properties", dict) for each in (old, new))
        needed_before, needed = (set(map(str, _typed(s, "required", list))) for s in (old, new))
        for name in dict.fromkeys([*before, *after, *sorted(needed_before | needed)]):
            below = f"{path}.{name}" if path else name
            where = f"the {self._noun} {clip(below, 100)}"
            if name in before and name not in after:
                yield True, f"lost {where}"
            elif name in needed - needed_before:
                yield self._breaks(narrower=True), f"now requires {where}"
            elif name in needed_before - needed:
                yield self._breaks(narrower=False), f"no longer requires {where}"
            elif name in after and name not in before:
                yield False, f"gained {where}"
            if name in before and name in after:
                yield from self._compare(before[name], after[name], below, within)

    def _alternatives(self, old: Schema, new: Schema, path: str, within: Within) -> Differences:
        """Each form that a caller could rely on must still have its like."""
        was, now = ({k: v for k, v in each.items() if k == "default"} for each in (old, new))
        yield from self._keywords(was, now, path, within)
        if _comparable(_outside_forms(old)) != _comparable(_outside_forms(new)):
            yield True, f"changed what holds for every form of {self._where(path)}"
        before, after = _forms(old), _forms(new)
        relied_on, others = (before, after) if self._of_arguments else (after, before)
        for form in relied_on:
            pairs = [(form, each) if self._of_arguments else (each, form) for each in others]
            results = [list(self._compare(*pair, path, within)) for pair in pairs]
            yield from min(results, key=lambda found: (sum(b for b, _ in found), len(found)))
        if len(relied_on) < len(others):
            yield False, f"changed the forms that {self._where(path)} may have"


def _keyword(schema: Schema, key: str) -> Any:
    value = schema.get(key, _ABSENT)
    return _ABSENT if key == "additionalProperties" and (value is True or value == {}) else value


def _typed(schema: Schema, key: str, shape: type) -> Any:
    return schema[key] if isinstance(schema.get(key), shape) else shape()


def _branches(schema: Schema) -> list[Any]:
    return _typed(schema, "anyOf", list) or _typed(schema, "oneOf", list)  # type: ignore[no-any-return]


def _forms(schema: Schema) -> list[Schema]:
    """Each alternative with what all have in common, and one for each of a list of types."""
    common = {k: v for k, v in schema.items() if k not in ("anyOf", "oneOf", "default")}
    of_each_type = [{"type": each} for each in _typed(schema, "type", list)]
    branches = _branches(schema) or of_each_type or [{}]
    return [_joined(common, each) if isinstance(each, dict) else common for each in branches]


def _outside_forms(schema: Schema) -> Schema:
    """What the forms do not show: keywords that a branch has too, and a second list of branches."""
    keys = {key for each in _branches(schema) if isinstance(each, dict) for key in each}
    keys = keys - _WORDS - {"properties", "required", "default", "anyOf", "oneOf"}
    keys |= {"oneOf"} if _typed(schema, "anyOf", list) else set()
    return {key: schema[key] for key in keys & schema.keys()}


def _joined(common: Schema, branch: Schema) -> Schema:
    """A branch adds to the common properties and requirements, and does not replace them."""
    shared, own = (_typed(each, "properties", dict) for each in (common, branch))
    properties = shared | own
    for name in shared.keys() & own.keys():
        if isinstance(shared[name], dict) and isinstance(own[name], dict):
            properties[name] = shared[name] | own[name]
    required = _typed(common, "required", list) + _typed(branch, "required", list)
    both = {"properties": properties, "required": required}
    return common | branch | {key: both[key] for key in both if key in common and key in branch}


def _references(value: Any) -> Iterator[Schema]:
    waiting = [value]
    while waiting:
        each = waiting.pop()
        if isinstance(each, dict):
            if isinstance(each.get("$ref"), str):
                yield {"$ref": each["$ref"]}
            waiting += each.values()
        elif isinstance(each, list):
            waiting += each


def _target(schema: Any, root: Any) -> Any:
    target = ref_target(schema, root)
    return target if isinstance(target, dict) else schema


def _resolved(schema: Any, root: Any) -> Schema:
    if not isinstance(schema, dict):
        return {} if schema in (None, True) else {"schema": schema}
    target = _target(schema, root)
    beside = {k: v for k, v in schema.items() if k != "$ref"}
    return schema if target is schema else {**target, **beside}


def _types(schema: Schema) -> set[str] | None:
    named = schema.get("type")
    types = set(map(str, named if isinstance(named, list) else [named])) if named else _ANY_TYPE
    return None if types == _ANY_TYPE else types | ({"integer"} if "number" in types else set())


def _values(schema: Schema) -> set[str] | None:
    if "const" in schema:
        return {_full_json(schema["const"])}
    return set(map(_full_json, schema["enum"])) if isinstance(schema.get("enum"), list) else None


def _full_json(value: Any) -> str:
    """Long values may differ only beyond the part that is shown."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _comparable(value: Any) -> str | None:
    """A form in which `true` is not 1."""
    return None if value is _ABSENT else json.dumps(value, sort_keys=True)
