"""What a reply holds besides the marker: its shape, an error, or other people's objects."""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from watcher.base.templates import as_text
from watcher.checks.bounds import movable
from watcher.checks.reported_errors import reports_an_error
from watcher.model.debt import Shape
from watcher.model.evidence import NOT_JSON, Reply

_IDS = frozenset({"id", "_id", "uuid"})
_NUMBERS = frozenset({"number", "index", "iid"})
_NAMING = _IDS | {"slug", "name", "title"}
_CODES = ("code", "status", "errcode")
_TITLE = re.compile(rb"<title>([^<]{0,200})<", re.IGNORECASE)
_SMALLEST_PAGE = 10
_PAGE = re.compile(rb"<(!doctype html|html|body|h1)\b", re.IGNORECASE)
_LINKS_AND_SIDEBARS = re.compile(rb"<(a|aside|nav)[\s>].*?</\1\s*>", re.DOTALL)
_MOST_KEYS = 20
_CONTAINERS = (list, dict)


def nodes_of(document: Any) -> Iterator[Any]:
    pending = [document]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, dict):
            pending += node.values()
        elif isinstance(node, list):
            pending += node


def _holds(document: Any, marker: str) -> bool:
    texts = (t for node in nodes_of(document) for t in (node if isinstance(node, dict) else [node]))
    return any(marker in text.lower() for text in texts if isinstance(text, str))


def _form(reply: Reply) -> str:
    if isinstance(reply.json, dict):
        return "object"
    return "list" if isinstance(reply.json, list) else "text"


@movable
def is_page(reply: Reply) -> bool:
    return reply.json is NOT_JSON and bool(_PAGE.search(reply.body))


@movable
def is_only_in_a_sidebar(reply: Reply, words: Collection[str]) -> bool:
    """Return whether an HTML page has our words only in its links, `<aside>` and `<nav>`."""
    rest = _LINKS_AND_SIDEBARS.sub(b"", reply.body.lower()) if is_page(reply) else None
    return rest is not None and not any(word.encode() in rest for word in words)


def without_sidebars(reply: Reply, words: Collection[str]) -> bytes:
    """Return the body in lower case, less any links and sidebars that only repeat our words."""
    body = reply.body.lower()
    is_whole = not is_page(reply) or is_only_in_a_sidebar(reply, words)
    return body if is_whole else _LINKS_AND_SIDEBARS.sub(b"", body)


@movable
def size_of(reply: Reply) -> int:
    if reply.json is NOT_JSON:
        return len(reply.body.splitlines())
    longest, pending = 0, [reply.json]
    for node in pending:  # which grows by the lists and objects inside each node
        if isinstance(node, list):
            longest = max(longest, len(node))
        if isinstance(node, _CONTAINERS):
            children = node.values() if isinstance(node, dict) else node
            pending += [child for child in children if isinstance(child, _CONTAINERS)]
    return longest


@movable
def label_of(reply: Reply) -> str | None:
    """What a reply calls itself: a page's title, or the code of an envelope."""
    if isinstance(document := reply.json, dict):
        return next((as_text(document[key])[:80] for key in _CODES if key in document), None)
    title = _TITLE.search(reply.body)
    return title[1].decode(errors="replace") if title else None


@movable
def shape_of(replies: list[Reply], marker: str) -> Shape:
    reply = next((each for each in replies if each.mentions(marker)), replies[0])
    size = size_of(reply)
    if not isinstance(document := reply.json, dict):
        return Shape(_form(reply), size, label=label_of(reply))
    holders = [key for key, value in document.items() if _holds({key: value}, marker)]
    nested = [key for key in holders if isinstance(document[key], dict | list)]
    if not nested or document.keys() & _IDS:
        return Shape("object", size, next(iter(holders), None))
    beside = tuple(sorted(document.keys() - {nested[0]})[:_MOST_KEYS])
    return Shape("object", size, nested[0], beside, label_of(reply))


@movable
def is_another_sort(reply: Reply, shape: Shape | None) -> bool:
    """Return whether a 2xx without the marker is unlike the reply that showed the object.

    Such a reply is an error or a notice, and not the reader's way to say "not found". `shape` is
    None for a reader that has not shown the object.
    """
    document = reply.json
    if reports_an_error(reply):
        return True
    is_empty = not (reply.body.strip() if document is NOT_JSON else document)
    if shape is None or is_empty:
        return False
    if _form(reply) != shape.form:
        return True
    if shape.holder is None:
        return False
    if shape.label and label_of(reply) not in (None, shape.label):
        return True
    if shape.holder in document:
        return False
    if shape.beside is None:
        return True
    is_objects_by_key = all(isinstance(value, dict) for value in document.values())
    return not (is_objects_by_key or document.keys() <= set(shape.beside))


@movable
def holds_an_object(reply: Reply) -> bool:
    """Whether it describes anything, unlike `{"data": null}` or an envelope with an empty list."""
    if not isinstance(reply.json, dict | list):
        return reply.json is not None and bool(reply.body.strip())
    named = isinstance(reply.json, dict) and any(map(reply.json.get, _IDS))
    return (named or not reports_an_error(reply)) and any(map(_is_an_object, nodes_of(reply.json)))


@movable
def is_a_count(reply: Reply) -> bool:
    """Whether it is one number with no id, as from `count(*)`, which says nothing of whose."""
    nodes = list(islice(nodes_of(reply.json), 4))
    named = any(isinstance(node, dict) and node.keys() & _IDS for node in nodes)
    leaves = [node for node in nodes if not isinstance(node, dict | list)]
    return len(nodes) < 4 and not named and len(leaves) == 1 and isinstance(leaves[0], int)


def _is_an_object(node: Any) -> bool:
    if not isinstance(node, dict):
        return isinstance(node, list) and bool(node)
    if any(value and key.lower() in _NAMING for key, value in node.items()):
        return True
    flat = all(isinstance(value, str | int | float) for value in node.values())
    return flat and any(value and isinstance(value, str) for value in node.values())


@movable
def lists_others(reply: Reply, words: Collection[str], *, echoed: bool) -> bool:
    """Whether JSON with our words has objects beside ours. `echoed`: the request held them too."""
    pending = [reply.json]
    while pending:
        node = pending.pop()
        if not isinstance(node, dict | list):
            continue
        children = list(node.values() if isinstance(node, dict) else node)
        marked = [any(_holds(child, word) for word in words) for child in children]
        if isinstance(node, list):
            if not all(marked):
                return True
            continue
        ours = [child for child, mark in zip(children, marked, strict=True) if mark]
        named = any(map(node.get, _IDS)) and bool(ours)
        if named or (not echoed and any(isinstance(child, str) for child in ours)):
            continue  # it is our object, and its lists are its own
        forms = [child.keys() for child in ours if isinstance(child, dict)]
        rest = [child for child, mark in zip(children, marked, strict=True) if not mark]
        if any(isinstance(child, dict) and child.keys() in forms for child in rest):
            return True  # objects by key
        pending += [child for child in ours if not isinstance(child, str)]
        pending += rest if not any(isinstance(child, dict | list) for child in ours) else []
    return False


def _items(reply: Reply) -> Iterator[Any]:
    return (item for items in outermost_lists(reply.json) for item in items)


def outermost_lists(document: Any) -> Iterator[list[Any]]:
    pending = [document]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            pending += node.values()
        elif isinstance(node, list):
            yield node


def _has_id(node: Any, ids: Collection[str]) -> bool:
    return isinstance(node, dict) and any(as_text(node[key]) in ids for key in _IDS & node.keys())


@movable
def names_another(reply: Reply, ids: Collection[str], words: Collection[str]) -> bool:
    """Whether the object with one of these ids has none of the words but in a neighbour."""

    def own_fields(node: dict[str, Any]) -> list[Any]:
        def is_object(value: Any) -> bool:
            return isinstance(value, dict) and bool(value.keys() & node.keys() & _IDS)

        values = (v for each in node.values() for v in (each if isinstance(each, list) else [each]))
        return [value for value in values if not is_object(value)]

    objects = [
        node for node in nodes_of(reply.json) if isinstance(node, dict) and node.keys() & _IDS
    ]
    named = [node for node in objects if _has_id(node, ids)]
    own = [own_fields(node) for node in named]
    # An object may be asked for by its number, while its author happens to have that as an id.
    numbered = (node for node in objects[:1] if not any(_items(reply)) or node is reply.json)
    own += [
        own_fields(n) for n in numbered if any(as_text(n[k]) in ids for k in _NUMBERS & n.keys())
    ]
    neighbours = [node for node in objects if not _has_id(node, ids)]
    beside = any(_holds(neighbours, word) for word in words)
    return bool(named) and beside and not any(_holds(own, word) for word in words)


@movable
def may_hide(reply: Reply) -> bool:
    """Whether a search's hits could include ours unseen: a full page of them, or bare ids."""
    items = list(_items(reply))
    bare = (not isinstance(item, dict) or item.keys() <= _IDS for item in items)
    return len(items) >= _SMALLEST_PAGE or (bool(items) and all(bare))
