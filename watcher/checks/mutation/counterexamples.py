"""Values that are likely to fall on either side of a matcher. The matcher itself says which."""

import re
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any

from watcher.base.templates import Unusable, Values, as_text, render, render_json
from watcher.checks.matchers import Operators, is_number
from watcher.model.evidence import parse_json

WRONG = "something else"
LONGEST = 1_000_000
"""No value is made longer than this to break a `max_length`."""
_POOL = "a1 _-A!\n"
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}


def other_values(node: Any) -> Iterator[Any]:
    """Other values of the node's own type."""
    if isinstance(node, bool):
        yield not node
    elif is_number(node):
        yield from (node + 1, node - 1, -1, 0, 10**12)
    elif isinstance(node, list):
        yield from ([], [WRONG], [*node, WRONG])
    elif isinstance(node, dict):
        yield from ({}, {WRONG: WRONG})
    else:
        yield from (WRONG, "", "0", "?", " ", f"{node}!")


def edge_values(
    matcher: Operators, node: Any, values: Values, *, text: bool = False
) -> Iterator[Any]:
    """Values of the node's type, first at the edges that the operators draw.

    Another type would fail `matches: ".*"` too, and so would hide that it checks nothing.
    """
    for name, written in matcher.given():
        with suppress(Unusable):
            if name == "not_matches":
                found: list[Any] = [*_holding(node, example(render(written, values, re.escape)))]
            else:
                found = list(_at_the_edge(name, render_json(written, values), node))
            yield from map(as_text, found) if text else found
    yield from other_values(node)
    if isinstance(node, bool) and matcher.one_of:
        yield None  # `one_of: [true, false]` is about the type


def satisfying(matcher: Operators) -> Iterator[Any]:
    """Values of any type, some of which meet the matcher if anything does."""
    given = dict(matcher.given())
    yield from (given[name] for name in ("equals", "min", "max") if name in given)
    yield from given.get("one_of", ())
    pieces = [as_text(given["contains"])] if "contains" in given else []
    pieces += [example(render(given["matches"], {}))] if "matches" in given else []
    for text in (*pieces, " ".join(pieces), " ".join(reversed(pieces))):
        yield from (text, text.ljust(min(matcher.min_length, LONGEST), "x"))
    if "contains" in given:
        yield from (given["contains"], [given["contains"]])
    for name in ("min", "max"):
        if is_number(bound := parse_json(as_text(given.get(name)))):
            yield from (bound + 1, bound - 1)
    yield from (WRONG, "x", "?", 1, 0, True, False, "")


def _at_the_edge(name: str, operand: Any, node: Any) -> Iterator[Any]:
    match name:
        case "not_equals":
            yield operand
        case "not_contains":
            yield from _holding(node, operand)
        case "contains" if isinstance(node, str):
            yield node.replace(as_text(operand), "")
        case "min" | "max" if is_number(bound := parse_json(as_text(operand))):
            step = max(1, abs(bound) // 1000)
            yield bound - step if name == "min" else bound + step
        case "min_length" if operand and isinstance(node, str | list):
            yield node[: operand - 1]
        case "max_length" if operand < LONGEST:
            if isinstance(node, dict):
                yield node | {f"{WRONG} {n}": n for n in range(operand + 1 - len(node))}
            elif isinstance(node, list):
                yield node + [0] * (operand + 1 - len(node))
            else:
                yield as_text(node).ljust(operand + 1, "x")


def _holding(node: Any, part: Any) -> Iterator[Any]:
    if isinstance(node, list):
        yield [*node, part]
    elif isinstance(node, dict):
        yield node | (part if isinstance(part, dict) else {as_text(part): WRONG})
    else:
        yield from (f"{as_text(node)} {as_text(part)}", as_text(part))


def example(pattern: str) -> str:
    """A text that the pattern finds, unless it has look-arounds or syntax that `re` lacks."""
    try:
        # Private: it is why `requires-python` has an upper bound.
        return _spelt(import_module("re._parser").parse(pattern), {})
    except (re.error, RecursionError, OverflowError, Warning):
        return pattern


def _spelt(parts: Any, groups: dict[int, str]) -> str:
    text = ""
    for code, part in parts:
        match code.name:
            case "LITERAL":
                text += chr(part)
            case "NOT_LITERAL":
                text += "b" if chr(part) == "a" else "a"
            case "ANY":
                text += "a"
            case "IN":
                text += _member(part)
            case "BRANCH":
                text += _spelt(part[1][0], groups)
            case "SUBPATTERN":
                groups[part[0]] = _spelt(part[3], groups)
                text += groups[part[0]]
            case "ATOMIC_GROUP":
                text += _spelt(part, groups)
            case "GROUPREF":
                text += groups.get(part, "")
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                once = _spelt(part[2], groups)
                text += once * min(part[0], LONGEST // max(1, len(once)))
    return text


def _member(items: Any) -> str:
    def listed(character: str) -> bool:
        for code, item in items:
            if code.name == "CATEGORY":
                inside = re.match(_CATEGORIES[item.name.rpartition("_")[2]], character)
                if bool(inside) != ("NOT" in item.name):
                    return True
            elif code.name != "NEGATE":
                low, high = item if code.name == "RANGE" else (item, item)
                if low <= ord(character) <= high:
                    return True
        return False

    code, first = items[0]
    if code.name in ("LITERAL", "RANGE"):
        return chr(first if code.name == "LITERAL" else first[0])
    return next((each for each in _POOL if listed(each) != (code.name == "NEGATE")), "é")
