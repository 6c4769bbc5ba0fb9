"""Counts the objects that hold our exact value, to tell whether one create made several.

It does no I/O. Observing and judging both count here, so they cannot disagree.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from watcher.base.templates import Unusable, Values
from watcher.checks.captures import Source
from watcher.kinds.cycle.marked_rows import Row, Texts, captured_rows, listed_rows, without_parts
from watcher.kinds.cycle.objects.from_config import tidy_path
from watcher.kinds.cycle.objects.layout import Reader
from watcher.kinds.cycle.quotations import is_as_asked, plain, sent_texts
from watcher.kinds.cycle.replies import id_in_rows, reading_of
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.sightings import marker_of, shows_marker, sight
from watcher.model.debt import MAIN
from watcher.model.evidence import Visit


@dataclass(frozen=True)
class Duplicate:
    """A reader has shown more objects with our value than its `count` allows."""

    reader: Reader
    visit: Visit
    ids: tuple[str, ...]
    rows: tuple[Row, ...]
    """The rows with those ids. That of our own object is missing if only a read by id showed it."""


class Census:
    """Takes the reads of one run in order, and notices when they show more than one object."""

    def __init__(
        self, probe: CycleProbe, proven_id: str | None = None, *, is_later: bool = False
    ) -> None:
        """`is_later` says that the object's own run is over, so that people may have quoted it."""
        self._probe, self._layout, self._is_later = probe, probe.layouts[MAIN], is_later
        self.with_our_text: list[Row] = []
        """The rows of the latest list that have the very text that we sent or asked for."""
        self._proven = {proven_id} if proven_id else set()
        self._reads_by_id: dict[str, tuple[Reader, Visit]] = {}
        """For each id, the latest read by it that held the marker."""
        self._rows: dict[str, dict[str, Row]] = defaultdict(dict)
        """By reader and then by id, the rows with the marker that it has shown."""
        self._own_ids: set[str] = set()
        self._was_updated = False

    def note_update(self) -> None:
        """An update may change the id, or leave old versions in a list, so counting starts anew.

        From then on it goes on only for a create that may well have made copies.
        """
        self._was_updated = True
        self._rows.clear()
        self._proven.clear()
        self._reads_by_id.clear()

    def count(self, reader: Reader, visit: Visit) -> Duplicate | None:
        self.with_our_text = []
        if visit.failure or not reader.declared or not shows_marker(visit):
            return None
        own_id = self._id_in(visit.values)
        self._own_ids.update(filter(None, [own_id]))
        if reader.by_address or reader.by_other_id:
            if reader.ids and own_id:
                self._reads_by_id[own_id] = reader, visit
            return None
        source = self._layout.source_of_every_id(reader)
        if self._was_updated and not (source and self._probe.counts_copies):
            return None
        found = list(self._rows_of(reader, source, visit))
        if any(row.id != own_id for row in found) and not sight(reader.step, visit).shows_object:
            return None  # its `absent` or `present` says that these rows are no live objects
        self._rows[reader.name] |= {row.id: row for row in found}
        return self._duplicate(reader, visit, own_id) if found else None

    def _duplicate(self, reader: Reader, visit: Visit, own_id: str | None) -> Duplicate | None:
        shown = self._rows[reader.name]
        if shown.keys() == {own_id}:
            return None
        lists_ids = self._layout.source_of_every_id(reader) is not None
        if own_id not in shown and not (lists_ids or self._lists_the_collection(reader)):
            return None  # its rows may be parts of one object, such as the chunks of a document
        former_ids = self._own_ids - {own_id} if self._was_updated else set()
        parent_ids, unnamed_parents = self._parents_like_ours(reader, visit.values)
        rows = [row for row in shown.values() if row.id not in former_ids | parent_ids - {own_id}]
        sent = sent_texts(self._layout.marked_texts, visit.values)
        if self._layout.is_by_agent and lists_ids:
            # An agent must write one thing, so a second object counts whatever its text is.
            asked_for = [r for r in rows if any(is_as_asked(text, sent) for _, text in r.texts)]
            rows = without_parts(rows, of=asked_for)
            self.with_our_text = without_parts(asked_for)
            rows = self.with_our_text if self._is_later else rows
        else:
            rows = self.with_our_text = self._with_our_value(rows, shown.get(own_id or ""), sent)
        ids = {row.id for row in rows}
        if own_id and lists_ids and rows and own_id not in ids and self._is_proven(own_id):
            ids.add(own_id)
        if len(ids) <= (reader.step.count or 1) + unnamed_parents:
            return None
        return Duplicate(reader, visit, tuple(sorted(ids, key=_in_natural_order)), tuple(rows))

    def _id_in(self, values: Values) -> str | None:
        value = values.get(self._layout.id_name or "")
        return None if value is None else id_in_rows(self._probe, self._layout, value)

    def _is_proven(self, own_id: str) -> bool:
        """A create's reply may give the id of a job, so only a read can show that it is ours."""
        if own_id not in self._proven and own_id in self._reads_by_id:
            reader, visit = self._reads_by_id[own_id]
            reading = reading_of(
                self._probe, self._layout, reader, visit, sight(reader.step, visit)
            )
            self._proven.update([own_id] if reading.proves_id and reading.is_json else [])
        return own_id in self._proven

    def _lists_the_collection(self, reader: Reader) -> bool:
        """Whether the user says that its rows are objects, or it reads where `create` posts."""
        create = self._probe.steps["create"]
        is_same_target = reader.target == (create.target or self._probe.target)
        is_same_path = tidy_path(reader.step) == tidy_path(create) != ""
        return reader.step.count is not None or (is_same_target and is_same_path)

    def _parents_like_ours(self, reader: Reader, values: Values) -> tuple[set[str], int]:
        """Return the ids of the parents that have our very text, and how many have no known id."""
        ours = {(field, plain(text)) for field, text in self._layout.marked_texts}
        ids, unnamed = set(), 0
        for key, parent in self._probe.layouts.items():
            texts = {(field, plain(text)) for field, text in parent.marked_texts}
            is_read_inside = bool(parent.ids & reader.step.content_names)
            if key == MAIN or is_read_inside or ours.isdisjoint(texts):
                continue
            if parent.id_name in values:
                ids.add(id_in_rows(self._probe, parent, values[str(parent.id_name)]))
            else:
                unnamed += 1
        return ids, unnamed

    def _with_our_value(self, rows: list[Row], own: Row | None, sent: Collection[str]) -> list[Row]:
        """Return the largest group of rows with our exact value in one field of one collection."""

        def as_sent(row: Row) -> Texts:
            return frozenset(pair for pair in row.texts if pair[1] in sent)

        # Once the run is over, our id may have gone to an object that only quotes our text.
        is_reused = self._is_later and own and not as_sent(own) and any(map(as_sent, rows))
        if own and not is_reused:
            # If the server has rewritten what we sent, a copy has been rewritten in the same way.
            value = as_sent(own) or own.texts
            alike = (row for row in rows if row.sort == own.sort and value & row.texts)
            return without_parts(list(alike), of=[own])
        sent_fields = {field for field, _ in self._layout.marked_texts}
        groups = defaultdict(list)
        for row in rows:
            has_sent_field = any(map(sent_fields.intersection, row.fields))
            for path, text in as_sent(row):
                if not has_sent_field or sent_fields.intersection(path):
                    groups[row.sort, path, text].append(row)
        return without_parts(max(groups.values(), key=len, default=[]))

    def _rows_of(self, reader: Reader, source: Source | None, visit: Visit) -> Iterator[Row]:
        marker, layout = marker_of(visit), self._layout
        for reply in (reply for reply in visit.replies if reply.mentions(marker)):
            if source is None:
                yield from listed_rows(reply, layout.id_fields, self._id_in(visit.values), marker)
                continue
            captures = reader.step.capture
            sources = {name: captures[name] for name in layout.ids & captures.keys()}
            with suppress(Unusable):  # the capture itself fails in the same way
                for value, row in captured_rows(reply, source, sources, visit.values):
                    yield Row(id_in_rows(self._probe, layout, value), *row)


def _in_natural_order(text: str) -> tuple[int, str]:
    return len(text), text
