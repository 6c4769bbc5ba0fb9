"""The rows of a list that hold our marker, and which of them are only parts of others."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from watcher.base.templates import Values, as_text, is_identifier
from watcher.checks.bounds import movable
from watcher.checks.captures import Source
from watcher.checks.selectors import select
from watcher.kinds.cycle.quotations import plain
from watcher.kinds.cycle.rows import KeyPath, leaves_of, marked_leaves, rows_in
from watcher.model.evidence import Reply

_SORT_FIELDS = (("type",), ("kind",), ("object",), ("__typename",))
Texts = frozenset[tuple[KeyPath, str]]


@dataclass(frozen=True)
class Row:
    """One object in a list that holds the marker."""

    id: str
    collection: KeyPath
    texts: Texts
    """Each text with the marker, and the field that it is in."""
    fields: dict[KeyPath, str]
    """Every value, as text."""
    captures: dict[str, JsonValue]
    """The ids that the reader captures from this row."""

    @property
    def sort(self) -> object:
        """What rows of one collection have in common. A search may mix several in one list."""
        return self.collection, *map(self.fields.get, _SORT_FIELDS)


def without_parts(rows: list[Row], of: list[Row] | None = None) -> list[Row]:
    """Leave out the rows that name one of these as their parent, as a chunk or a subtask does."""
    wholes = {whole.id: whole for whole in (rows if of is None else of)}

    def is_a_part(row: Row) -> bool:
        named = ((path, wholes[v]) for path, v in row.fields.items() if v in wholes and v != row.id)
        return any(_names_a_parent(path, whole) for path, whole in named)

    return [row for row in rows if not is_a_part(row)]


def _names_a_parent(path: KeyPath, whole: Row) -> bool:
    """A field like `previous_id` does not, since the whole has another object's id in it too."""
    name = " ".join(path).lower()
    return "parent" in name or (
        name.endswith("id") and whole.fields.get(path, "null") in ("null", whole.id)
    )


def _contents(row: Any, id_key: str | None, marker: str) -> tuple[Texts, dict[KeyPath, str]]:
    texts = frozenset((path, plain(text)) for path, text in marked_leaves(row, [marker], id_key))
    fields = {path: as_text(leaf) for path, leaf in leaves_of(row)} if texts else {}
    return texts, fields


@movable
def listed_rows(
    reply: Reply, id_fields: Sequence[str], own_id: str | None, marker: str
) -> list[Row]:
    """A list can be long, so the search ends once each mention of the marker is accounted for."""
    unexplained = (reply.structured or reply.body).lower().count(marker.encode())
    rows = rows_in(reply.json, id_fields)
    found = []
    for collection, key, row in sorted(rows, key=lambda r: as_text(r[2][r[1]]) != own_id):
        if unexplained <= 0:
            break
        texts, fields = _contents(row, key, marker)
        unexplained -= sum(text.count(marker) for _, text in texts)
        if texts and is_identifier(row[key]):
            found.append(Row(as_text(row[key]), collection, texts, fields, {}))
    return found


@movable
def captured_rows(
    reply: Reply, id_source: Source, sources: dict[str, Source], values: Values
) -> list[tuple[JsonValue, tuple[KeyPath, Texts, dict[KeyPath, str], dict[str, JsonValue]]]]:
    """Return the id and the contents of each row with the marker that a search captures from."""
    captured: dict[tuple[str | int, ...], dict[str, JsonValue]] = defaultdict(dict)
    for name, source in sources.items():
        for location, value in select(source.json_, reply.json, values) if source.json_ else ():
            captured[_row_around(location)][name] = value
    found = []
    for location, value in select(str(id_source.json_), reply.json, values):
        place, row = _row_around(location), reply.json
        for key in place:
            row = row[key]
        id_key = str(location[-1]) if len(location) == len(place) + 1 else None
        texts, fields = _contents(row, id_key, str(values["marker"]))
        if texts and is_identifier(value):
            collection = tuple(key for key in place[:-1] if isinstance(key, str))
            found.append((value, (collection, texts, fields, captured[place])))
    return found


def _row_around(location: Collection[str | int]) -> tuple[str | int, ...]:
    """Return the place of the list item that a value is in, or else that of its parent."""
    keys = tuple(location)
    items = [depth for depth, key in enumerate(keys, 1) if isinstance(key, int)]
    return keys[: items[-1]] if items else keys[:-1]
