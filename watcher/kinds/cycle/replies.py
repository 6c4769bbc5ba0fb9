"""Turns one read into the plain facts on which the clean-up rules decide. It does no I/O."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from pydantic import JsonValue

from watcher.base.templates import as_text
from watcher.checks.captures import is_json
from watcher.checks.expect import holds
from watcher.checks.reported_errors import reports_an_error
from watcher.kinds.cycle import contents
from watcher.kinds.cycle.caches import is_cached, sign_of_a_cache
from watcher.kinds.cycle.objects.layout import ObjectLayout, Reader
from watcher.kinds.cycle.quotations import MarkedTexts, marked_texts
from watcher.kinds.cycle.rows import has_marked_line, listing_in, marked_leaves
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.sightings import Seen, Sighting, answered_gone, own_words, shows_marker
from watcher.kinds.cycle.writes import safe_captures
from watcher.model.evidence import Visit
from watcher.transports.meaning import Meaning
from watcher.transports.settings import Step


class Answer(Enum):
    """What a reader said about the object."""

    SHOWN = auto()
    NOT_FOUND = auto()
    """A 404 or 410, an empty result, a list without our row, or the reader's own `absent`."""
    OTHER_OBJECT = auto()
    """The id that it asked by belongs to some other object, in the reader's usual JSON."""
    NO_MARKER = auto()
    """A page that merely lacks the marker. It may be a maintenance notice."""
    NOT_OFFERED = auto()
    """The target rejects this read, which the watcher added by itself."""
    ERROR = auto()


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The facts of one read."""

    reader: Reader
    answer: Answer
    visit: Visit
    sighting: Sighting
    """What the read means for the cycle's stale windows."""
    at: float = 0.0
    """When its reply came."""

    has_marker: bool = False
    """The marker or a revision is in the object's own fields."""
    proves_id: bool = False
    """It shows the marker in the very object that has our id."""
    holds_other: bool = False
    """It asked by our id, and got something else than our object."""
    is_damaged: bool = False
    """It asked at an address that holds our marker, and got something that lacks the marker."""
    has_revision: bool = False
    """It shows the latest update."""
    is_json: bool = False
    texts: MarkedTexts = field(default_factory=MarkedTexts)
    captured: dict[str, JsonValue] = field(default_factory=dict)

    marked_ids: tuple[str, ...] = ()
    """For a list, the ids of the rows that hold the marker."""
    other_row_fields: frozenset[str] | None = None
    """For a list, the fields of a row that has our id and lacks the marker."""
    is_complete: bool = True
    """False for a list that may have left the object out, as a first page can."""
    size: int = 0
    """For a list that is not complete, the number of its rows."""

    cached: bool = False
    """Its headers say that a cache answered."""
    passed_a_cache: bool = False
    """Its headers say that it went through a cache, whether or not that one answered."""
    bypassed_caches: bool = False
    """It was asked in a way that tells caches to go to the target."""

    @property
    def name(self) -> str:
        return self.reader.name

    @property
    def shows(self) -> bool:
        return self.answer is Answer.SHOWN

    @property
    def misses(self) -> bool:
        """Whether the reader answered, and its answer did not have the object."""
        return self.answer in (Answer.NOT_FOUND, Answer.OTHER_OBJECT, Answer.NO_MARKER)

    @property
    def is_empty_result(self) -> bool:
        """Whether it is a whole, successful list without the marker. A wrong URL gives a 404."""
        is_whole = self.answer is Answer.NOT_FOUND and self.is_complete and not self.cached
        return is_whole and self.visit.replies[0].ok and not shows_marker(self.visit)


def id_in_rows(probe: CycleProbe, layout: ObjectLayout, value: JsonValue) -> str:
    """Return an id as a list's row would have it. That of a link is the end of its path."""
    text = as_text(value)
    is_link = layout.id_name in probe.links
    return text.partition("?")[0].rstrip("/").rpartition("/")[2] if is_link else text


def reading_of(
    probe: CycleProbe, layout: ObjectLayout, reader: Reader, visit: Visit, sighting: Sighting
) -> Reading:
    reading = Reading(
        reader=reader,
        answer=Answer.ERROR,
        visit=visit,
        sighting=sighting,
        cached=is_cached(visit),
        passed_a_cache=sign_of_a_cache(visit) is not None,
    )
    if visit.failure or not visit.replies:
        return reading
    reading = replace(reading, is_json=is_json(visit.replies[0]))
    # A request that holds the marker may get it echoed. Its reader then needs its own `present`.
    may_be_an_echo = "marker" in reader.step.content_names and not sighting.shows_object
    if shows_marker(visit) and not may_be_an_echo:
        return _with_the_marker(probe, layout, reading)
    reading = _without_the_marker(reading)
    if layout.id_name not in visit.values or not (reading.is_json and visit.replies[0].ok):
        return reading
    our_id = id_in_rows(probe, layout, visit.values[str(layout.id_name)])
    listing = listing_in(visit.replies, layout.id_fields, our_id, own_words(visit))
    if reading.answer is Answer.OTHER_OBJECT and listing.is_a_list and not listing.other_fields:
        return _as_a_list(replace(reading, answer=Answer.NOT_FOUND, holds_other=False))
    return replace(reading, other_row_fields=listing.other_fields)


def _with_the_marker(probe: CycleProbe, layout: ObjectLayout, reading: Reading) -> Reading:
    reader, visit, words = reading.reader, reading.visit, own_words(reading.visit)
    reply, echoed = visit.replies[0], "marker" in reader.step.content_names
    captured = safe_captures(probe, reader.step, visit, lookup=True).values
    value = visit.values.get(layout.id_name or "")
    our_id = None if value is None else id_in_rows(probe, layout, value)
    row = None

    if reader.ids and not contents.lists_others(reply, words, echoed=echoed):
        asked_for = {as_text(visit.values[name]) for name in reader.ids}
        is_a_neighbours = contents.names_another(reply, asked_for, words)
        if is_a_neighbours or contents.is_only_in_a_sidebar(reply, words):
            answer = Answer.OTHER_OBJECT if reading.is_json else Answer.NO_MARKER
            return replace(reading, answer=answer, holds_other=True)
        proves_id = True
    elif our_id is None:
        proves_id = False
        if not reader.by_address:
            listing = listing_in(visit.replies, layout.id_fields, None, words)
            reading = replace(reading, marked_ids=listing.marked_ids)
    else:
        listing = listing_in(
            visit.replies, layout.id_fields, our_id, words, is_search=reader.is_search
        )
        reading = replace(reading, marked_ids=listing.marked_ids, captured=captured)
        row = listing.our_row
        proves_id = row is not None or as_text(captured.get(layout.id_name or "")) == as_text(value)
        if not reading.is_json and layout.id_pattern:
            proves_id |= has_marked_line(reply, layout.id_pattern, our_id, visit.values)
        if listing.has_ids and not proves_id:
            return _under_another_id(layout, reading, listing.other_fields)

    revision = str(visit.values["revision"])
    in_any_row = any(page.mentions(revision) for page in visit.replies)
    has_revision = bool(marked_leaves(row, [revision])) if row else in_any_row
    return replace(
        reading,
        answer=_answer_despite_the_marker(layout, reading),
        has_marker=True,
        proves_id=proves_id,
        has_revision=has_revision,
        texts=marked_texts(visit.replies, row, layout.marked_texts, layout.id_fields, visit.values),
        captured=captured,
    )


def _under_another_id(
    layout: ObjectLayout, reading: Reading, other_fields: frozenset[str] | None
) -> Reading:
    """Describe a list that has the marker, but not in the row with our id."""
    visit = reading.visit
    return replace(
        _as_a_list(replace(reading, answer=Answer.NOT_FOUND)),
        holds_other=bool(reading.reader.ids) and other_fields is not None,
        other_row_fields=other_fields,
        texts=marked_texts(
            visit.replies, None, layout.marked_texts, layout.id_fields, visit.values
        ),
    )


def _answer_despite_the_marker(layout: ObjectLayout, reading: Reading) -> Answer:
    """A reader's `absent` or `present` may say that an object with the marker is deleted."""
    if reading.sighting.seen is not Seen.ABSENT:
        return Answer.SHOWN
    # A soft-deleted object is still there for as long as a later step is meant to purge it.
    purge = layout.last_removal.step
    is_purged = purge.absent is not None and holds(purge.absent, reading.visit)
    return Answer.SHOWN if len(layout.removals) > 1 and not is_purged else Answer.NOT_FOUND


def _without_the_marker(reading: Reading) -> Reading:
    reader, visit, step = reading.reader, reading.visit, reading.reader.step
    reply = visit.replies[0]
    says_not_found = answered_gone(step, visit) or (step.absent and holds(step.absent, visit))
    if says_not_found and not reading.sighting.shows_object:
        return replace(reading, answer=Answer.NOT_FOUND)
    said = step.meaning(reply)
    if not reader.declared and said.is_rejection and said is not Meaning.THROTTLED:
        return replace(reading, answer=Answer.NOT_OFFERED)

    if not reading.is_json and reply.body.strip() and any(s.json_ for s in step.capture.values()):
        return reading  # a search that captures from JSON has been answered by something else

    is_a_count = bool(step.present) and contents.is_a_count(reply)
    holds_other = bool(reader.ids) and reply.ok and contents.holds_an_object(reply)
    is_damaged = _is_damaged(reader, visit)
    reading = replace(reading, holds_other=holds_other and not is_a_count, is_damaged=is_damaged)
    if reading.sighting.seen is Seen.ERROR:
        return reading
    if reading.holds_other and reading.is_json:
        return replace(reading, answer=Answer.OTHER_OBJECT)
    if reading.sighting.shows_object and not reading.holds_other:
        return replace(reading, answer=Answer.SHOWN)  # by its own `present`, such as a count

    is_text = not reading.is_json and bool(reply.body.strip())
    may_be_a_notice = is_text and (step.transport.may_get_notices or contents.is_page(reply))
    is_unclear = may_be_a_notice and not step.expect.reads_body
    reading = replace(reading, answer=Answer.NO_MARKER if is_unclear else Answer.NOT_FOUND)
    return reading if reader.by_address else _as_a_list(reading)


def _is_damaged(reader: Reader, visit: Visit) -> bool:
    """Return whether a reply without the marker still shows something at the marker's address."""
    reply = visit.replies[0]
    if reader.ids or not reader.by_address or reader.step.present or not reply.ok:
        return False
    is_an_empty_file = visit.exchanges[-1].request.is_http and not reply.body.strip()
    return is_an_empty_file or (contents.holds_an_object(reply) and not contents.is_page(reply))


def _as_a_list(reading: Reading) -> Reading:
    """Add whether a reply without the object would have had room for it."""
    reader, reply = reading.reader, reading.visit.replies[0]
    if reader.step.paginate:
        return reading
    size = contents.size_of(reply)
    is_complete = not contents.may_hide(reply) if reader.is_search else size == 0
    return replace(reading, is_complete=is_complete, size=size)


def shows_one_marked_object(layout: ObjectLayout, visit: Visit, *, echoed: bool) -> bool:
    """Return whether the read of a write's filter has an object with our marker, and no other."""
    if visit.failure or not shows_marker(visit):
        return False
    words = own_words(visit)
    listing = listing_in(visit.replies, layout.id_fields, None, words)
    has_several = listing.is_a_list and len(listing.marked_ids) > 1
    return not (has_several or contents.lists_others(visit.replies[-1], words, echoed=echoed))


def hides_our_object(step: Step, decoy: Visit, words: Collection[str]) -> bool:
    """Return whether a filter with another value was answered, and without our object."""
    if decoy.failure:
        return False
    reply = decoy.replies[-1]
    if reply.ok:
        return not any(map(reply.mentions, words)) and not reports_an_error(reply)
    return step.meaning(reply) in (Meaning.NOT_FOUND, Meaning.REJECTED)


def is_down(reading: Reading) -> bool:
    """Return whether a read got no reply, or one that says that the server cannot work now."""
    reply = reading.visit.reply
    return reply is None or reply.status in (502, 503, 504)
