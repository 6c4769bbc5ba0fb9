"""What the reads of a revisit show: still gone, back again, still there, changed or lost."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from watcher.base.text import first_names, shown
from watcher.base.time import clock_time, spoken
from watcher.kinds.cycle.objects import messages, rules
from watcher.kinds.cycle.objects.layout import Reader
from watcher.kinds.cycle.objects.situation import Situation
from watcher.kinds.cycle.replies import Reading
from watcher.kinds.cycle.revisits.compare import differences
from watcher.kinds.cycle.settings import CycleProbe
from watcher.model.debt import FirstRead
from watcher.model.reasons import Reason

_MOST_DIFFERENCES = 3


class Found(Enum):
    AS_EXPECTED = auto()
    NO_ANSWER = auto()
    TOO_EARLY = auto()
    """A reader shows the deleted object, but it is still within its allowed staleness."""
    STILL_THERE = auto()
    """The object is on the target, though no reader had been seen to lose it."""
    OUT_OF_SIGHT = auto()
    """A kept object is missing, but the reader or its credentials have changed since."""
    FAULT = auto()


@dataclass(frozen=True)
class RevisitOutcome:
    found: Found
    reason: Reason | None = None
    message: str = ""
    is_on_the_target: bool = False
    """A deleted object is shown by the most trusted reader, and not only by a replica."""


def readers_for_deleted(situation: Situation) -> list[Reader]:
    record = situation.record
    if record.may_appear:
        return [reader for reader in situation.readers if not reader.ids]
    return [
        reader
        for reader in situation.readers
        if reader.name in record.gone_for or (reader.declared and reader.name in record.shown_by)
    ]


def deciding_answers(situation: Situation) -> list[Reading]:
    """The object was shown gone before, so even a partial list may confirm that."""
    readers = [r for r in readers_for_deleted(situation) if not _shows_an_id_alone(r, situation)]
    return rules.most_trusted_answers(readers, situation, situation.layout.readers)


def next_control(situation: Situation, asked: Collection[str]) -> Reader | None:
    """Return the reader to ask about a live object, if the deciding answer still needs that."""
    best = next(iter(deciding_answers(situation)), None)
    if best is None or best.shows or rules.has_a_control(best, situation):
        return None
    helpful = situation.readings.values() if situation.reads_the_trash(best) else [best]
    return next((r.reader for r in helpful if r.misses and r.name not in asked), None)


def _shows_an_id_alone(reader: Reader, situation: Situation) -> bool:
    """Ids are reused, and markers are quoted, so neither alone shows that our object is back."""
    reading = situation.readings.get(reader.name)
    if reading is None or not reading.shows:
        return False
    is_by_marker = "marker" in reader.step.content_names and not reader.ids
    if is_by_marker and reader.by_address:
        return False
    if situation.layout.is_by_agent and situation.record.may_appear:
        return not reading.has_marker  # an agent may have used words of its own
    return situation.is_a_quotation(reading) or not (reading.has_marker or is_by_marker)


def of_a_deleted_object(probe: CycleProbe, situation: Situation) -> RevisitOutcome:
    record = situation.record
    age = situation.now - (record.gone_at or situation.now)
    showing = [
        reading
        for reading in situation.readings.values()
        if reading.shows and not _shows_an_id_alone(reading.reader, situation)
    ]
    if any(r.name in probe.steps and age <= probe.stale_for(r.name).allow for r in showing):
        return RevisitOutcome(Found.TOO_EARLY)
    deciding = deciding_answers(situation)
    is_there = any(reading.shows for reading in deciding) or (record.may_appear and bool(showing))
    if back := [reading for reading in showing if reading.name in record.gone_for]:
        message = (
            f"{situation.layout.title} with the marker {situation.values['marker']} is back, "
            f"{spoken(age)} after it was deleted: {messages.name_of(back[0])} shows it again, "
            f"after finding it gone at {clock_time(situation.now - age)}. Look for a restored "
            "backup, or for a replica that missed the delete"
        )
        return RevisitOutcome(Found.FAULT, Reason.RESURRECTED, message, is_there)
    if is_there:
        return RevisitOutcome(Found.STILL_THERE, is_on_the_target=True)
    is_confirmed = any(rules.has_a_control(reading, situation) for reading in deciding)
    return RevisitOutcome(Found.AS_EXPECTED if is_confirmed else Found.NO_ANSWER)


def of_late_copies(copies: Sequence[Situation]) -> RevisitOutcome:
    ids = first_names([str(copy.our_id) for copy in copies])
    message = (
        f"the create of an earlier run made more than one object: a search now shows its marker "
        f"{copies[0].values['marker']} under another id, {ids}. That run did not see this, so "
        "the search lags by more than `stale.allow`, or the copy was written late"
    )
    return RevisitOutcome(Found.FAULT, Reason.DUPLICATED, message)


def reader_for_kept(situation: Situation, first_read: FirstRead | None) -> Reader | None:
    """Return the one reader that judges a kept object. A cache may evict, and a list moves on."""
    able = [
        reader
        for reader in situation.readers
        if reader.can_judge_a_kept_object and reader.name not in situation.replicas
    ]
    first = first_read.reader if first_read else None
    return min(able, key=lambda r: (r.name != first, not r.declared), default=None)


def of_a_kept_object(
    situation: Situation, reading: Reading, first_read: FirstRead, age: float
) -> RevisitOutcome:
    marker = str(situation.values["marker"])
    subject = f"the kept object with the marker {marker}, which was written {spoken(age)} ago,"
    is_same_reader = reading.name == first_read.reader
    has_control = rules.has_a_control(reading, situation)
    if (reading.shows and not reading.cached) or (reading.is_damaged and has_control):
        changes = differences(first_read.fields, reading.visit.replies, marker)
        if reading.is_damaged:
            changes = [
                f"it no longer holds the marker, and is {shown(reading.visit.replies[0].quotable)}"
            ]
        elif not changes or not is_same_reader:
            return RevisitOutcome(Found.AS_EXPECTED)
        message = (
            f"{subject} has changed: {'; '.join(changes[:_MOST_DIFFERENCES])}, according to "
            f"{messages.name_of(reading)}. Look for a migration or a job that rewrites stored data"
        )
        return RevisitOutcome(Found.FAULT, Reason.DATA_CHANGED, message)
    if not (reading.misses and reading.is_complete and has_control):
        why = "came from a cache" if reading.cached else "shows neither that it is there nor gone"
        return RevisitOutcome(Found.NO_ANSWER, message=f"{messages.gave(reading)}, which {why}")
    if not (situation.same_account and is_same_reader):
        why = "the reader or its credentials have changed since the object was written"
        return RevisitOutcome(Found.OUT_OF_SIGHT, message=f"it was not found, but {why}")
    advice = "Look for a restored backup, an expiry or a job that deletes old data"
    if reading.holds_other:
        advice += (
            ". Its id now gives an object without the marker. If that is the watcher's object with "
            "a damaged marker, delete it by hand"
        )
    message = (
        f"{subject} is gone, although the watcher never deleted it: {messages.gave(reading)}. "
        f"That reader works, because it shows this run's own object. {advice}"
    )
    return RevisitOutcome(Found.FAULT, Reason.DATA_LOST, message)
