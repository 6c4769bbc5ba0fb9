"""How a list of tools differs from the accepted one, and which differences break a caller."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from watcher.base.text import clip, shown
from watcher.checks.selectors import ref_target
from watcher.transports.mcp.tool_list import Tools

_WORDS = {"title", "description", "examples", "$comment", "$schema", "$id", "deprecated"}
_WALKED = {
    "properties",
    "required",
    "items",
    "type",
    "enum",
    "anyOf",
    "oneOf",
    "$defs",
    "definitions",
}
_SAME_DIRECTION = {"allOf", "additionalProperties", "patternProperties", "prefixItems"}
"""What narrows a part of these narrows the whole, unlike with `not` or `if`."""
_AT_LEAST = {"minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"}
_AT_MOST = {"maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"}
_ANY_TYPE = {"string", "number", "integer", "boolean", "null", "array", "object"}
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
    """One difference in one tool."""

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
        if old.get("description") != new.get("description"):
            changes.append(Change(name, Effect.WORDING, "has a new description"))
    return list(dict.fromkeys(changes))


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

    def _compare(
        self, old: Any, new: Any, path: str, within: tuple[tuple[int, int], ...]
    ) -> Differences:
        pair = id(_target(old, self._old)), id(_target(new, self._new))
        if pair in within:  # a schema that holds itself
            return
        old, new, within = _resolved(old, self._old), _resolved(new, self._new), (*within, pair)
        where = f"the {self._noun} {clip(path, 100)}" if path else f"its {self._noun}s"
        self._steps += 1
        if len(within) > _DEEPEST or self._steps > _MOST_STEPS:
            if old != new:
                yield True, "changed a schema that is too large to compare"
        elif _branches(old) or _branches(new):
            yield from self._alternatives(old, new, path, where, within)
        else:
            yield from self._sets("type", _types(old), _types(new), where)
            yield from self._sets("values", _values(old), _values(new), where)
            yield from self._keywords(old, new, path, where, within)
            yield from self._properties(old, new, path, within)
            if "items" in old or "items" in new:
                yield from self._compare(old.get("items"), new.get("items"), f"{path}[]", within)

    def _breaks(self, *, narrower: bool) -> bool:
        return narrower == self._of_arguments

    def _sets(
        self, what: str, old: set[str] | None, new: set[str] | None, where: str
    ) -> Differences:
        """None stands for any value."""
        if old != new:
            narrower = new is not None and (old is None or bool(old - new))
            wider = old is not None and (new is None or bool(new - old))
            before, after = ("any" if s is None else clip(", ".join(sorted(s))) for s in (old, new))
            yield (
                narrower if self._of_arguments else wider,
                f"changed the {what} of {where} from {before} to {after}",
            )

    def _behind_reference(
        self, key: str, link: dict[str, str], path: str, within: Any
    ) -> Differences:
        """A keyword may read the same while the definition that it refers to has changed."""
        for breaks, what in self._compare(link, link, path, within):
            yield breaks or key not in _SAME_DIRECTION, what

    def _keywords(
        self, old: dict[str, Any], new: dict[str, Any], path: str, where: str, within: Any
    ) -> Differences:
        for key in sorted((old.keys() | new.keys()) - _WORDS - _WALKED - {"const"}):
            before, after = old.get(key, _ABSENT), new.get(key, _ABSENT)
            if key == "additionalProperties":
                before, after = (
                    _ABSENT if each is True or each == {} else each for each in (before, after)
                )
            if key.startswith("x-"):
                continue
            if _comparable(before) == _comparable(after):
                for reference in _references(before):
                    yield from self._behind_reference(key, {"$ref": reference}, path, within)
                continue
            if key == "default":
                breaks = True
            elif after is _ABSENT:
                breaks = self._breaks(narrower=False)
            elif key in _AT_LEAST | _AT_MOST and all(
                isinstance(n, int | float) for n in (before, after)
            ):
                breaks = self._breaks(narrower=(after > before) == (key in _AT_LEAST))
            else:
                breaks = before is not _ABSENT or self._breaks(narrower=True)
            was, now = ("none" if each is _ABSENT else shown(each) for each in (before, after))
            yield breaks, f"changed the {clip(key, 50)} of {where} from {was} to {now}"

    def _properties(
        self, old: dict[str, Any], new: dict[str, Any], path: str, within: Any
    ) -> Differences:
        before, after = (_typed(each, "properties", dict) for each in (old, new))
        needed_before, needed = (
            {str(name) for name in _typed(each, "required", list)} for each in (old, new)
        )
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

    def _alternatives(
        self, old: dict[str, Any], new: dict[str, Any], path: str, where: str, within: Any
    ) -> Differences:
        """Each form that a caller could rely on must still have its like."""
        was, now = ({k: v for k, v in each.items() if k == "default"} for each in (old, new))
        yield from self._keywords(was, now, path, where, within)
        if _comparable(_outside_forms(old)) != _comparable(_outside_forms(new)):
            yield True, f"changed what holds for every form of {where}"
        before, after = _forms(old), _forms(new)
        relied_on = before if self._of_arguments else after
        for form in relied_on:
            pairs = (
                [(form, each) for each in after]
                if self._of_arguments
                else [(each, form) for each in before]
            )
            results = [list(self._compare(*pair, path, within)) for pair in pairs]
            yield from min(
                results, key=lambda found: (sum(breaks for breaks, _ in found), len(found))
            )
        if len(before) != len(after) and len(relied_on) == min(len(before), len(after)):
            yield False, f"changed the forms that {where} may have"


def _typed(schema: dict[str, Any], key: str, shape: type) -> Any:
    return schema[key] if isinstance(schema.get(key), shape) else shape()


def _branches(schema: dict[str, Any]) -> list[Any]:
    return _typed(schema, "anyOf", list) or _typed(schema, "oneOf", list)  # type: ignore[no-any-return]


def _forms(schema: dict[str, Any]) -> list[dict[str, Any]]:
    """Each alternative with what all have in common, and one for each of a list of types."""
    common = {
        key: value for key, value in schema.items() if key not in ("anyOf", "oneOf", "default")
    }
    branches = (
        _branches(schema) or [{"type": each} for each in _typed(schema, "type", list)] or [{}]
    )
    return [_joined(common, each) if isinstance(each, dict) else common for each in branches]


def _outside_forms(schema: dict[str, Any]) -> dict[str, Any]:
    """What the forms do not show: keywords that a branch has too, and a second list of branches."""
    keys = {key for each in _branches(schema) if isinstance(each, dict) for key in each}
    keys = keys - _WORDS - {"properties", "required", "default", "anyOf", "oneOf"}
    keys |= {"oneOf"} if _typed(schema, "anyOf", list) else set()
    return {key: schema[key] for key in keys & schema.keys()}


def _joined(common: dict[str, Any], branch: dict[str, Any]) -> dict[str, Any]:
    """A branch adds to the common properties and requirements, and does not replace them."""
    shared, own = (_typed(each, "properties", dict) for each in (common, branch))
    properties = shared | own
    for name in shared.keys() & own.keys():
        if isinstance(shared[name], dict) and isinstance(own[name], dict):
            properties[name] = shared[name] | own[name]
    required = _typed(common, "required", list) + _typed(branch, "required", list)
    both = {"properties": properties, "required": required}
    return common | branch | {key: both[key] for key in both if key in common and key in branch}


def _references(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        each = waiting.pop()
        if isinstance(each, dict):
            if isinstance(each.get("$ref"), str):
                yield each["$ref"]
            waiting += each.values()
        elif isinstance(each, list):
            waiting += each


def _target(schema: Any, root: Any) -> Any:
    target = ref_target(schema, root)
    return target if isinstance(target, dict) else schema


def _resolved(schema: Any, root: Any) -> dict[str, Any]:
    if not isinstance(schema, dict):
        return {} if schema in (None, True) else {"schema": schema}
    target = _target(schema, root)
    return (
        schema
        if target is schema
        else {**target, **{k: v for k, v in schema.items() if k != "$ref"}}
    )


def _types(schema: dict[str, Any]) -> set[str] | None:
    named = schema.get("type")
    types = set(map(str, named if isinstance(named, list) else [named])) if named else _ANY_TYPE
    return None if types == _ANY_TYPE else types | ({"integer"} if "number" in types else set())


def _values(schema: dict[str, Any]) -> set[str] | None:
    if "const" in schema:
        return {_full_json(schema["const"])}
    return set(map(_full_json, schema["enum"])) if isinstance(schema.get("enum"), list) else None


def _full_json(value: Any) -> str:
    """Long values may differ only beyond the part that is shown."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _comparable(value: Any) -> str | None:
    """A form in which `true` is not 1."""
    return None if value is _ABSENT else json.dumps(value, sort_keys=True)
