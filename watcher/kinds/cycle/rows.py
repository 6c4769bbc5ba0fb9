"""The rows of a list, and the texts in them, by which our object is told from its neighbours."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from watcher.base.templates import Unusable, Values, as_text
from watcher.checks.bounds import movable
from watcher.checks.selectors import search
from watcher.model.debt import ANY_MARKER
from watcher.model.evidence import Reply

_DEEPEST = 10
"""A collection is told from others by this many of the keys above it."""
KeyPath = tuple[str, ...]


@dataclass(frozen=True)
class Listing:
    """What a list says about one id."""

    has_ids: bool = False
    """Its rows have ids at all."""
    is_a_list: bool = False
    """It has such rows, and is not itself an object with an id."""
    marked_ids: tuple[str, ...] = ()
    """The ids of the rows that hold our marker."""
    our_row: Any = None
    """The row with the id that was asked about, if it holds our marker."""
    other_fields: frozenset[str] | None = None
    """The fields of the row with that id, if it lacks our marker."""


def leaves_of(document: Any, skip_key: str | None = None) -> Iterator[tuple[KeyPath, Any]]:
    """Yield each scalar with the keys above it, leaving out nested objects that have `skip_key`."""
    pending: list[tuple[KeyPath, Any]] = [((), document)]
    while pending:
        path, node = pending.pop()
        if isinstance(node, list):
            pending += ((path, item) for item in reversed(node))
        elif not isinstance(node, dict):
            yield path, node
        elif node is document or node.get(skip_key) in (None, skip_key and document[skip_key]):
            pending += (((*path, key), item) for key, item in reversed(node.items()))


def marked_leaves(
    document: Any, words: Collection[str], skip_key: str | None = None
) -> list[tuple[KeyPath, str]]:
    texts = (pair for pair in leaves_of(document, skip_key) if isinstance(pair[1], str))
    return [(path, text) for path, text in texts if any(word in text.lower() for word in words)]


def rows_in(document: Any, id_fields: Sequence[str]) -> Iterator[tuple[KeyPath, str, Any]]:
    """Yield the outermost objects that have an id, with their collection's keys and id field."""
    pending: list[tuple[KeyPath, Any]] = [((), document)]
    while pending:
        path, holder = pending.pop()
        if isinstance(holder, dict):
            children: Iterable[tuple[str | None, Any]] = holder.items()
        else:
            children = zip(repeat(None), holder if isinstance(holder, list) else ())
        for name, node in children:
            for key in id_fields if isinstance(node, dict) else ():
                if key in node:
                    yield path, key, node
                    break
            else:
                if isinstance(node, dict | list):
                    pending.append((path if name is None else (*path[-_DEEPEST:], name), node))


@movable
def listing_in(
    replies: list[Reply],
    id_fields: Sequence[str],
    our_id: str | None,
    words: Collection[str],
    *,
    is_search: bool = False,
) -> Listing:
    """A plain list can be long, so its other rows are not searched once ours has been found."""
    rows = [(key, row) for reply in replies for _, key, row in rows_in(reply.json, id_fields)]
    our_row = other_fields = None
    for key, row in rows:
        if as_text(row[key]) == our_id:
            if marked_leaves(row, words, key):
                our_row, other_fields = row, None
                break
            other_fields = frozenset(row)
    if our_row and not is_search:
        return Listing(True, True, (str(our_id),), our_row)
    marked_ids: tuple[str, ...] = ()
    if any(reply.mentions(word) for reply in replies for word in words):
        marked_ids = tuple(as_text(row[k]) for k, row in rows if marked_leaves(row, words, k))
    if our_row:
        return Listing(True, True, tuple(dict.fromkeys(marked_ids)), our_row)
    top = replies[0].json
    is_an_object = isinstance(top, dict) and not top.keys().isdisjoint(id_fields)
    return Listing(bool(rows), bool(rows) and not is_an_object, marked_ids, None, other_fields)


@movable
def markers_by_id(replies: list[Reply], id_fields: Sequence[str]) -> dict[str, frozenset[str]]:
    """Return the id of each row, with the markers of any runs that it holds."""
    found: dict[str, frozenset[str]] = {}
    for reply in replies:
        has_markers = bool(ANY_MARKER.search(reply.text)) or reply.structured is not None
        for _, key, row in rows_in(reply.json, id_fields):
            texts = (as_text(leaf) for _, leaf in leaves_of(row, key)) if has_markers else ()
            found[as_text(row[key])] = frozenset(ANY_MARKER.findall(" ".join(texts).lower()))
    return found


@movable
def has_marked_line(reply: Reply, pattern: str, our_id: str, values: Values) -> bool:
    """Return whether a text has a line with the marker, in which the pattern finds only our id."""
    for line in reply.text.splitlines():
        found: set[str] = set()
        rest = line if str(values["marker"]) in line.lower() else ""
        with suppress(Unusable):
            while rest and (match := search(pattern, rest, values)) and match.end():
                found.add(next((group for group in match.groups() if group), match[0]))
                rest = rest[match.end() :]
        if found == {our_id}:
            return True
    return False
