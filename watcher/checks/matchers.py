"""Matchers: what a value should be, and whether the values seen are."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from watcher.base.fields import Location, Settings, refuse
from watcher.base.templates import Values, as_text, render_json, whole_name
from watcher.base.text import shown
from watcher.checks.selectors import Pattern, search
from watcher.model.evidence import NOT_JSON, parse_json

ABOUT_NODES = ("exists", "count", "allow_empty")


def _bound(value: object) -> object:
    if isinstance(value, str) and whole_name(value):
        return value
    number = _as_number(value)
    if number is None or abs(number) == math.inf:
        raise ValueError("must be a number; write it like 10 or 0.5")
    return number


def _operators(value: object) -> object:
    """A plain value means `equals`."""
    return value if isinstance(value, dict | Operators) else {"equals": value}


def _as_written(value: object) -> object:
    """Against text, `1.10` means those characters, which the number 1.1 would lose."""
    if isinstance(value, dict):
        return {k: v if k in ("min", "max") else _as_written(v) for k, v in value.items()}
    if isinstance(value, list):
        return list(map(_as_written, value))
    return str(value) if isinstance(value, float) and str(value) != repr(float(value)) else value


Bound = Annotated[Any, BeforeValidator(_bound, json_schema_input_type=float | str)]
Count = Annotated[int, Field(ge=0)]


class Operators(Settings):
    """Every operator that is given must hold. To compare with an object, use `equals`."""

    equals: JsonValue = None
    not_equals: JsonValue = None
    contains: JsonValue = None
    not_contains: JsonValue = None
    matches: Pattern = ""
    not_matches: Pattern = ""
    one_of: list[JsonValue] = Field(default_factory=list, min_length=1)
    min: Bound = None
    max: Bound = None
    min_length: Count = 0
    max_length: Count = 0
    exists: bool = True
    count: Count = 0
    allow_empty: bool = False

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not self.model_fields_set - {"allow_empty"}:
            raise ValueError("this matcher checks nothing; add an operator, such as `exists: true`")
        refuse(self._mistakes())
        return self

    def _mistakes(self) -> Iterator[tuple[Location, str]]:
        given = dict(self.given())
        for name in ("contains", "not_contains", "matches", "not_matches"):
            if given.get(name) == "":
                yield (name,), "is empty, which any text holds; give it a value"
        if not self.exists or given.get("count") == 0:
            for name in sorted(given.keys() - set(ABOUT_NODES)):
                yield (name,), "checks nothing when no value may exist; remove one of the two"
        for low, high in (("min", "max"), ("min_length", "max_length")):
            least, most = _as_number(given.get(low)), _as_number(given.get(high))
            if least is not None and most is not None and least > most:
                yield (low,), f"is above {high}, so nothing can match; swap them"

    def given(self) -> Iterator[tuple[str, Any]]:
        for name in sorted(self.model_fields_set, key=_IN_ORDER.index):
            yield name, getattr(self, name)


_IN_ORDER = list(Operators.model_fields)
_Written = Operators | str | float | bool | list[Any] | None
Matcher = Annotated[Operators, BeforeValidator(_operators, json_schema_input_type=_Written)]
TextMatcher = Annotated[Matcher, BeforeValidator(_as_written)]


@dataclass(frozen=True)
class Match:
    ok: bool
    expected: JsonValue
    observed: JsonValue
    complaint: str = ""
    """Completes a sentence that begins with the thing's name."""


def match(matcher: Operators, nodes: Sequence[Any], values: Values, *, text: bool = False) -> Match:
    """Whether every node satisfies every operator. With `text`, nodes have no JSON type."""
    wanted = {name: render_json(operand, values) for name, operand in matcher.given()}
    expected = wanted["equals"] if list(wanted) == ["equals"] else wanted
    observed = nodes[0] if len(nodes) == 1 else list(nodes) or None
    if "count" in wanted and len(nodes) != matcher.count:
        return Match(False, expected, len(nodes), f"has {len(nodes)} (expected {matcher.count})")
    if not matcher.exists and nodes:
        return Match(False, expected, observed, f"is {shown(observed)} (expected none)")
    may_be_empty = not matcher.exists or "count" in wanted or matcher.allow_empty
    if not nodes and (not may_be_empty or wanted.get("exists")):
        return Match(False, expected, None, f"is missing (expected {_described(wanted)})")
    for node in nodes:
        for name, operand in wanted.items():
            if name in ("matches", "not_matches"):
                found = isinstance(node, str) and search(getattr(matcher, name), node, values)
                holds = isinstance(node, str) and bool(found) == (name == "matches")
            else:
                holds = name in ABOUT_NODES or _holds(name, operand, node, text)
            if not holds:
                complaint = f"is {shown(node)} (expected {_described({name: operand})})"
                return Match(False, expected, node, complaint)
    return Match(True, expected, observed)


def _holds(name: str, operand: Any, node: Any, text: bool) -> bool:
    match name:
        case "equals" | "not_equals":
            return _same(node, operand, text) == (name == "equals")
        case "one_of":
            return any(_same(node, choice, text) for choice in operand)
        case "contains" | "not_contains":
            return _contains(node, operand) == (name == "contains")
        case "min" | "max":
            number = parse_json(node) if text else node
            if not is_number(number) or (bound := _as_number(operand)) is None:
                return False
            return bool(number >= bound if name == "min" else number <= bound)
        case _:
            if not isinstance(node, str | list | dict):
                return False
            return bool(len(node) >= operand if name == "min_length" else len(node) <= operand)


def _contains(node: Any, operand: Any) -> bool | None:
    """None for a node that can hold nothing, which satisfies neither operator."""
    if isinstance(node, str):
        return as_text(operand) in node
    if isinstance(node, list):
        if isinstance(operand, dict):
            return any(isinstance(item, dict) and _contains(item, operand) for item in node)
        return any(_same(item, operand) for item in node)
    if isinstance(node, dict):
        if isinstance(operand, dict):
            return all(_same(node.get(key, NOT_JSON), item) for key, item in operand.items())
        return as_text(operand) in node
    return None


def _same(node: Any, operand: Any, text: bool = False) -> bool:
    """JSON equality, in which `true` is not 1."""
    if text and not isinstance(operand, str):
        return _same(parse_json(node), operand)
    if isinstance(node, list) and isinstance(operand, list):
        return len(node) == len(operand) and all(map(_same, node, operand))
    if isinstance(node, dict) and isinstance(operand, dict):
        return node.keys() == operand.keys() and all(_same(node[k], operand[k]) for k in node)
    return isinstance(node, bool) == isinstance(operand, bool) and bool(node == operand)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _as_number(value: Any) -> float | None:
    """A variable, or a capture from a header, holds a number as text."""
    number = parse_json(value) if isinstance(value, str) else value
    return number if is_number(number) else None


def _described(wanted: dict[str, Any]) -> str:
    if list(wanted) == ["equals"]:
        return shown(wanted["equals"])
    return ", ".join(f"{name}: {shown(operand)}" for name, operand in wanted.items())
