"""Copies of a JSON document with a node changed, removed or planted."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import jsonpath_rfc9535 as jsonpath
from jsonpath_rfc9535.selectors import IndexSelector, NameSelector

from watcher.base.templates import Values, render
from watcher.checks.matchers import is_number
from watcher.checks.mutation.counterexamples import WRONG, example
from watcher.model.evidence import NOT_JSON, parse_json

Place = tuple[str | int, ...]
GONE: Any = object()
_Key = str | int | tuple[str]
"""A name, an index, or the text of a wildcard, a slice or a filter."""

_KEYS = r"@((?:\['[^'\\]*'\])*)"
_LITERAL = r"'(?:[^'\\]|\\.)*'|-?[\d.]+(?:e[-+]?\d+)?|true|false|null"
_TEST = re.compile(rf"(!|(?:match|search)\()?{_KEYS}(?:(?: ([=!<>]=?)|,) ({_LITERAL}))?")
_MOST_PADDING = 1000


def with_node(document: Any, place: Place, value: Any) -> Any:
    """A copy with the node replaced, or removed if the value is GONE. The rest is shared."""
    if not place:
        return value
    key, copy = place[0], document.copy()
    if len(place) == 1 and value is GONE:
        del copy[key]
    else:
        copy[key] = with_node(document[key], place[1:], value)
    return copy


def without_nodes(document: Any, places: list[Place]) -> Any:
    """A copy without these nodes, in one pass; GONE if the root is among them."""
    if not places or () in places:
        return GONE if places else document
    below: dict[str | int, list[Place]] = defaultdict(list)
    for place in places:
        below[place[0]].append(place[1:])
    copy = document.copy()
    for key, rest in below.items():
        copy[key] = without_nodes(document[key], rest)
    if isinstance(copy, dict):
        return {key: node for key, node in copy.items() if node is not GONE}
    return [node for node in copy if node is not GONE]


def nodes(document: Any, limit: int) -> list[tuple[Place, Any]]:
    """Places and nodes, the shallowest first. A few items stand for a list."""
    found: list[tuple[Place, Any]] = [((), document)]
    for place, node in found:
        if isinstance(node, dict | list):
            children = node.items() if isinstance(node, dict) else enumerate(node[:2])
            room = max(0, limit - len(found))
            found += [((*place, key), child) for key, child in islice(children, room)]
    return found


def shortened(node: Any, depth: int = 20) -> Any:
    """A copy with only a few items of each list."""
    if depth and isinstance(node, list):
        return [shortened(each, depth - 1) for each in node[:3]]
    if depth and isinstance(node, dict):
        return {key: shortened(each, depth - 1) for key, each in node.items()}
    return node


def path_of(place: Place) -> str:
    return "$" + "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in place)


def with_planted_node(document: Any, path: str, value: Any, values: Values) -> Any:
    """A copy with one more node that the path selects. Only a filter's plain tests are read."""
    try:
        segments = jsonpath.compile(render(path, values)).segments
    except jsonpath.JSONPathError:
        return document
    return _planted(document, [_key(each.selectors[0]) for each in segments], value)


def _key(selector: object) -> _Key:
    if isinstance(selector, NameSelector):
        return selector.name
    return selector.index if isinstance(selector, IndexSelector) else (str(selector),)


def _planted(node: Any, selectors: list[_Key], value: Any) -> Any:
    if not selectors:
        return value
    key, rest = selectors[0], selectors[1:]
    if isinstance(key, str):
        parent = node if isinstance(node, dict) else {}
        return parent | {key: _planted(parent.get(key), rest, value)}
    if isinstance(key, int):
        items = list(node) if isinstance(node, list) else []
        if abs(key) < _MOST_PADDING:
            items += [None] * (max(key + 1, -key) - len(items))
            items[key] = _planted(items[key], rest, value)
        return items
    item = _planted(None, rest, value)
    for keys, wanted in _tests(key[0]):
        if not (rest and keys == rest):
            item = _planted(item, keys, wanted)
    if isinstance(node, dict):
        return node | {WRONG: item}
    return [*node, item] if isinstance(node, list) else [item]


def _tests(selector: str) -> Iterator[tuple[list[_Key], Any]]:
    """For each test of a filter, a value that passes it."""
    for before, keys, sign, literal in _TEST.findall(selector):
        wanted = parse_json(literal) if literal else True
        if literal.startswith("'"):
            wanted = parse_json('"' + literal[1:-1].replace("\\'", "'").replace('"', '\\"') + '"')
        if before == "!" or wanted is NOT_JSON:
            continue
        if before:
            wanted = example(str(wanted))
        elif sign in ("<", ">", "!=") and is_number(wanted):
            wanted += -1 if sign == "<" else 1
        elif sign == "!=":
            wanted = not wanted if isinstance(wanted, bool) else WRONG
        elif sign in ("<", ">"):
            wanted = "" if sign == "<" else f"{wanted}z"
        yield re.findall(r"\['([^']*)'\]", keys), wanted


def as_body(document: Any) -> bytes:
    return json.dumps(document, ensure_ascii=False).encode(errors="replace")
