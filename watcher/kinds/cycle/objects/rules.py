"""The rules of clean-up: may we write to an object, and is it gone? They do no I/O.

`docs/cleanup-rules.md` states the same rules in words. The third rule is in `limits.py`. A
`Reading` is what one reader has just said, and `replies.py` explains each of its facts.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby

from watcher.kinds.cycle.objects.layout import PlannedWrite, Rank, Reader
from watcher.kinds.cycle.objects.situation import Situation
from watcher.kinds.cycle.replies import Answer, Reading
from watcher.model.debt import CopyKind, Existence, WriteResult
from watcher.transports.base import Aim

PROOF_SECONDS = 10.0
"""A read that is older than this no longer proves whose an id is."""


# Rule 1: may we update or delete?


class Why(Enum):
    """Why a write is held back."""

    VALUE_UNKNOWN = auto()
    WAS_THERE_BEFORE = auto()
    MAY_BE_AN_EDIT = auto()
    UNEXPLAINED_COPY = auto()
    NO_LEASE = auto()
    OTHER_OBJECT = auto()
    NOT_SHOWN = auto()
    NEEDS_SOURCE = auto()
    ID_WAS_REUSED = auto()
    UNCHECKABLE = auto()
    FILTER_UNTESTED = auto()
    FILTER_FAILED = auto()


@dataclass(frozen=True)
class Refusal:
    why: Why
    reading: Reading | None = None
    """The read that it rests on, if any."""


def may_write(write: PlannedWrite, situation: Situation) -> Refusal | None:
    """Return why this write must not be sent, or None if it may be."""
    if was_overwritten(situation):
        return Refusal(Why.WAS_THERE_BEFORE)
    if situation.record.copy is CopyKind.UNEXPLAINED:
        return Refusal(Why.UNEXPLAINED_COPY)
    if not write.step.needs <= situation.values.keys():
        return Refusal(Why.VALUE_UNKNOWN)
    # An object that is addressed by the marker can be no one else's.
    refusal = check_id_is_ours(write, situation) if write.ids else None
    return refusal or check_aim(write, situation)


def check_aim(write: PlannedWrite, situation: Situation) -> Refusal | None:
    if write.aim is Aim.ONE_OBJECT or write.step.unverified:
        return None
    if write.aim is Aim.UNCHECKABLE:
        return Refusal(Why.UNCHECKABLE)
    test = situation.filter_tests.get(write.name)
    if test is None or is_old(test.at, situation):
        return Refusal(Why.FILTER_UNTESTED)
    reading = test.reading
    knows_its_id = situation.record.id_is_proven or situation.is_second_object
    has_another_id = knows_its_id and bool(reading.marked_ids) and not reading.shows
    if not test.selects_one_object or has_another_id or situation.is_a_quotation(reading):
        return Refusal(Why.FILTER_FAILED, reading)
    return None


def check_id_is_ours(write: PlannedWrite, situation: Situation) -> Refusal | None:
    for reading in most_trusted_on_the_id(write, situation):
        if reading.holds_other:
            return Refusal(Why.OTHER_OBJECT, reading)
        if reading.proves_id and situation.is_a_quotation(reading):
            return Refusal(Why.NOT_SHOWN, reading)

    proofs = proofs_of_the_id(write, situation)
    earlier = None if write.name == "update" else situation.record.writes.get(write.name)
    is_first_try = earlier in (None, WriteResult.REFUSED)
    # SQL looks for the marker in the write's own transaction, so it can always be repeated.
    needs_no_proof = write.step.transport.guards_writes or (write.step.unverified and is_first_try)
    if not proofs and not needs_no_proof:
        return Refusal(Why.NOT_SHOWN)
    if was_listed_before_create(situation):
        return Refusal(Why.WAS_THERE_BEFORE)
    if situation.record.may_be_an_edit:
        return Refusal(Why.MAY_BE_AN_EDIT)
    if not situation.holds_lease:
        return Refusal(Why.NO_LEASE)

    # From here on, the danger is a cache that shows our deleted object under a reused id.
    if needs_no_proof or any(proof.reader.step.source for proof in proofs):
        return None
    if earlier is WriteResult.ACCEPTED:
        return Refusal(Why.NEEDS_SOURCE, proofs[0])
    if listing := list_with_id_reused(situation):
        return Refusal(Why.OTHER_OBJECT, listing)
    return Refusal(Why.ID_WAS_REUSED) if situation.id_was_reused else None


def most_trusted_on_the_id(write: PlannedWrite, situation: Situation) -> list[Reading]:
    """Return the readings of the highest rank that says anything about whose the id is.

    While the write's own URL has not answered, no reader of a lower rank is believed. If that URL
    takes no GET at all, its answer is NOT_OFFERED, which is no error, and the lower ranks decide.
    """
    is_a_purge = write in situation.layout.removals[1:]
    for rank in Rank:
        readings = [r for r in situation.readings.values() if write.rank_of(r.reader) is rank]
        telling = [
            reading
            for reading in readings
            if reading.holds_other
            or (reading.proves_id and is_current(reading, situation))
            # A soft-deleted object is expected to have vanished from some readers.
            or (reading.misses and situation.had_shown(reading) and not is_a_purge)
        ]
        if telling:
            return telling
        if rank is Rank.OWN_URL and write.own_reader:
            own = situation.readings.get(write.own_reader)
            if own is None or own.answer is Answer.ERROR:
                return []
    return []


def proofs_of_the_id(write: PlannedWrite, situation: Situation) -> list[Reading]:
    """Return the most trusted readings that show our marker in the object with our id."""
    return [
        reading
        for reading in most_trusted_on_the_id(write, situation)
        if reading.proves_id and is_current(reading, situation)
        if not situation.is_a_quotation(reading)
        # In HTML or plain text the marker may belong to a neighbouring object. So such a reply
        # counts only after each search has had the chance to give another id.
        if reading.is_json or situation.record.id_is_proven or searches_were_asked(situation)
    ]


def searches_were_asked(situation: Situation) -> bool:
    """A search's answer counts only if it was asked in a way that bypasses caches."""
    searches = (reader for reader in situation.layout.searches if reader in situation.readers)
    readings = (situation.readings.get(search.name) for search in searches)
    return all(reading is not None and reading.bypassed_caches for reading in readings)


def may_replace_the_id(search: Reading, situation: Situation) -> bool:
    """A search may always fill in a missing id, but it only replaces one that is not proven."""
    return search.bypassed_caches and not situation.record.id_is_proven


def is_old(read_at: float, situation: Situation) -> bool:
    return abs(situation.now - read_at) > PROOF_SECONDS


def is_current(reading: Reading, situation: Situation) -> bool:
    """Return whether a reading is too recent for the id to have changed hands since."""
    if is_old(reading.at, situation):
        return False
    # An update may give the object a new id, so a reply from before it says nothing of the old id.
    may_have_moved = "update" in situation.record.writes and not reading.has_revision
    may_be_reused = situation.id_may_have_been_freed or may_have_moved
    if not (may_be_reused or is_old(situation.created_at, situation)):
        return True  # the object is so new that even a cached copy of it is recent
    if reading.cached or (reading.name in situation.replicas and situation.may_have_been_deleted):
        return False
    is_a_known_miss = reading.passed_a_cache and not may_be_reused
    return reading.bypassed_caches or reading.reader.step.source or is_a_known_miss


def adds_nothing(reading: Reading, earlier: Reading, situation: Situation) -> bool:
    """Return whether a reply is only a cached copy of a proof that is still current."""
    is_a_copy = reading.cached and reading.proves_id and not earlier.cached
    return is_a_copy and earlier.proves_id and is_current(earlier, situation)


def list_with_id_reused(situation: Situation) -> Reading | None:
    """Return a list in which our id has become someone else's.

    Its row with our id has the field that holds our marker, such as the title, but that field lacks
    the marker or merely quotes it.
    """
    if not situation.id_may_have_been_freed:
        return None
    readings = situation.readings.values()
    sent_in = {name for name, _ in situation.layout.marked_texts}
    marked_fields = {name for r in readings if r.proves_id for name in r.texts.fields} or sent_in
    for reading in readings:
        is_our_row = reading.proves_id and not reading.reader.by_address
        only_quotes = is_our_row and situation.is_a_quotation(reading)
        if only_quotes or marked_fields.intersection(reading.other_row_fields or ()):
            return reading
    return None


def shows_id_reused(reading: Reading, situation: Situation) -> bool:
    """Return whether this read, or a list, shows that our id has gone to another object."""
    is_taken = situation.id_may_have_been_freed and reading.answer is Answer.OTHER_OBJECT
    evidence = reading if is_taken else list_with_id_reused(situation)
    return evidence is not None and not evidence.cached


def was_listed_before_create(situation: Situation) -> bool:
    return any(situation.our_id in ids for ids in situation.record.ids_before.values())


def was_overwritten(situation: Situation) -> bool:
    """Return whether our create is known to have changed an object that was already there."""
    record = situation.record
    return record.taken_over or (record.id_is_proven and was_listed_before_create(situation))


# Rule 2: is it gone?


def is_gone(situation: Situation) -> bool:
    if was_overwritten(situation):
        return False  # only a person can put it right
    if situation.parent_is_gone or cannot_be_read(situation):
        return is_gone_unseen(situation)
    if not situation.same_account:
        return False  # today's credentials may just not be allowed to see it
    may_have_another_id = situation.record.may_have_moved or situation.record.possible_copies
    if may_have_another_id and not searches_show_no_other_id(situation):
        return False
    if situation.record.possible_copies and not find_is_seen_to_work(situation):
        return False
    return (
        is_deleted_and_not_found(situation)
        or is_missing_beside_a_control(situation)
        or agent_made_nothing(situation)
    )


def find_is_seen_to_work(situation: Situation) -> bool:
    """Only `find` can rule out copies, and a mistyped one answers 404 whatever there is."""
    if (search := situation.readings.get("find")) is None:
        return not situation.layout.ids or "find" not in situation.layout.readers
    has_succeeded = any(reply.ok for reply in search.visit.replies)
    return has_succeeded or situation.had_shown(search) or situation.controls.get("find", False)


def agent_made_nothing(situation: Situation) -> bool:
    """Return whether an agent has answered, and to the end of the run each search lacks its object.

    An agent that does nothing gives no control. Later runs still search for the object.
    """
    record = situation.record
    was_watched = not (situation.is_sweep or situation.was_interrupted)
    is_unseen = record.existence is Existence.EXISTS and not record.shown_by
    if not (situation.layout.is_by_agent and was_watched and is_unseen):
        return False
    readings = [situation.readings.get(r.name) for r in situation.readers if not r.ids]
    return bool(readings) and all(
        reading and reading.is_empty_result and reading.bypassed_caches for reading in readings
    )


def searches_show_no_other_id(situation: Situation) -> bool:
    """Return whether each search has answered, and none has our marker under another id."""
    searches = [r for r in situation.readers if r.is_search and situation.layout.ids]
    readings = [situation.readings.get(search.name) for search in searches]
    have_answered = all(reading and (reading.shows or reading.misses) for reading in readings)
    return have_answered and not under_another_id(situation)


def is_deleted_and_not_found(situation: Situation) -> bool:
    """The normal end: the delete was accepted, and a reader that had shown it does not find it."""
    if situation.delete_result is not WriteResult.ACCEPTED:
        return False
    witnesses = [r for r in situation.readers if r.name in situation.record.shown_by]
    if _all_say_not_found(
        most_trusted_answers(witnesses, situation, situation.shown_in_this_attempt)
    ):
        return True
    # Unless a purge follows, the user's own readers define "deleted", even for a soft delete.
    declared = [reader for reader in witnesses if reader.declared]
    has_no_purge = len(situation.layout.removals) == 1
    return has_no_purge and _all_say_not_found(most_trusted_answers(declared, situation))


def _all_say_not_found(answers: list[Reading]) -> bool:
    not_found = (Answer.NOT_FOUND, Answer.OTHER_OBJECT)
    return bool(answers) and all(reading.answer in not_found for reading in answers)


def is_missing_beside_a_control(situation: Situation) -> bool:
    """Any other end: the best reader lacks the object, and is seen to work at the same moment."""
    readings = situation.readings
    if situation.create_may_be_on_its_way and not situation.record.shown_by:
        return False
    if any(r.name not in readings for r in situation.readers) or under_another_id(situation):
        return False
    is_shown = any(still_shows(reading, situation) for reading in readings.values())
    if is_shown and not situation.may_have_been_deleted:
        return False  # we have not deleted it, so there is no reason to think that reader stale
    is_deleted = situation.delete_result in (WriteResult.ACCEPTED, WriteResult.NOT_FOUND)
    if not is_deleted and any(reading.is_damaged for reading in readings.values()):
        return False
    able = [reader for reader in situation.readers if could_see_it(reader, situation)]
    answers = most_trusted_answers(able, situation)
    return bool(answers) and all(a.misses and has_a_control(a, situation) for a in answers)


def could_see_it(reader: Reader, situation: Situation) -> bool:
    """Return whether this reader would show the object if it were still there."""
    asks_by_an_unproven_id = bool(reader.ids) and not situation.record.id_is_proven
    is_a_list = not (reader.by_address or reader.step.source)
    leaves_it_out_as_trash = is_a_list and situation.may_be_in_the_trash
    missed_the_live_object = situation.controls.get(reader.name) is False
    sees_no_such_object = missed_the_live_object and reader.name not in situation.record.shown_by
    return not (asks_by_an_unproven_id or leaves_it_out_as_trash or sees_no_such_object)


def has_a_control(reading: Reading, situation: Situation) -> bool:
    """Return whether the reader is seen to show live objects. Another's under our id is one."""
    if situation.reads_the_trash(reading):
        # No live object is in the trash, so the other readers have to show that the target works.
        others = [r for r in situation.readings.values() if not situation.reads_the_trash(r)]
        is_live = any(still_shows(other, situation) for other in others)
        return not is_live and any(o.misses and has_a_control(o, situation) for o in others)
    shows_a_live_object = reading.answer is Answer.OTHER_OBJECT and situation.had_shown(reading)
    is_controlled = shows_a_live_object or situation.controls.get(reading.name, False)
    return is_controlled and reading.bypassed_caches and not reading.cached


def under_another_id(situation: Situation) -> Reading | None:
    """Return a list that shows our exact text under another id, as after a change of ids."""
    for reading in situation.readings.values():
        # A server that moves an object may go on listing the old one, marked as deleted.
        other_ids = set(reading.marked_ids).difference(situation.ids_of_copies)
        is_beside_ours = situation.record.may_have_moved and len(other_ids) > 1
        has_other_id = is_beside_ours or (bool(other_ids) and not reading.shows)
        if has_other_id and not situation.is_a_quotation(reading):
            return reading
    return None


def most_trusted_answers(
    readers: Iterable[Reader], situation: Situation, just_shown_by: Collection[str] = ()
) -> list[Reading]:
    """Return what the best of these readers say, or nothing while one of them has not answered."""

    def trust(reader: Reader) -> tuple[bool, Rank]:
        return reader.name in situation.replicas, situation.layout.last_removal.rank_of(reader)

    def tells(reading: Reading) -> bool:
        if reading.shows:
            return still_shows(reading, situation)
        shape = situation.record.shown_by.get(reading.name)
        # A list that is shorter than when it showed the object has not pushed it to a later page.
        has_room = shape is not None and reading.size < shape.size
        # Nor has one that showed it moments ago, just before our delete.
        would_show_it = reading.is_complete or has_room or reading.name in just_shown_by
        return reading.misses and would_show_it

    for _, group in groupby(sorted(readers, key=trust), key=trust):
        readings = [situation.readings.get(reader.name) for reader in group]
        if any(reading is None or reading.answer is Answer.ERROR for reading in readings):
            return []
        if answers := [reading for reading in readings if reading and tells(reading)]:
            return answers
    return []


def still_shows(reading: Reading, situation: Situation) -> bool:
    """Return whether it shows the object itself, and not a cached copy or a listed quotation."""
    is_quoted = not reading.reader.by_address and situation.is_a_quotation(reading)
    return reading.shows and not reading.cached and not is_quoted


def cannot_be_read(situation: Situation) -> bool:
    """Return whether no read has shown the object, and none is expected to."""
    record, readers = situation.record, situation.layout.readers.values()
    has_no_reader = not any(reader.declared for reader in readers)
    return not record.shown_by and (has_no_reader or record.existence is Existence.UNEXPECTED)


def is_gone_unseen(situation: Situation) -> bool:
    """Judge an object that went with its parent, or that no read could ever show."""
    readings = [situation.readings.get(reader.name) for reader in situation.readers]
    if any(reading is None or reading.shows for reading in readings):
        return False
    if situation.parent_is_gone:
        return True
    if any(reading and reading.answer is Answer.ERROR for reading in readings):
        return False
    delete, result = situation.layout.last_removal, situation.delete_result
    if situation.record.existence is Existence.UNEXPECTED:
        # No step is known to create it, so it may never have existed. One attempt is enough.
        nothing_to_delete = result is None and may_write(delete, situation) is not None
        return nothing_to_delete or result in (WriteResult.ACCEPTED, WriteResult.NOT_FOUND)
    was_gone_already = result is WriteResult.NOT_FOUND and delete.step.unverified
    return result is WriteResult.ACCEPTED or was_gone_already


def is_only_possible(situation: Situation, *, just_deleted: bool) -> bool:
    """For an object that stays listed, return True for POSSIBLE and False for LEFT.

    This decides only which limit it counts towards, and how soon a person is told.
    `just_deleted` says that readers have not yet had time to follow an accepted delete.
    """
    record, readings = situation.record, situation.readings.values()
    shown = [reading for reading in readings if still_shows(reading, situation)]
    missing = [reading for reading in readings if reading.misses]
    if was_overwritten(situation):
        return False
    if shown:
        source_shows_it = any(reading.reader.step.source for reading in shown)
        is_reused = situation.id_was_reused or list_with_id_reused(situation)
        is_denied = any(map(situation.had_shown, missing)) or is_reused
        may_be_stale = situation.may_have_been_deleted and is_denied and not source_shows_it
        return just_deleted or bool(may_be_stale)
    is_undeleted = situation.delete_result in (None, WriteResult.REFUSED)
    if is_undeleted and record.shown_by and not situation.is_sweep:
        return False  # this very run has seen it
    is_missed = situation.same_account and any(
        situation.had_shown(reading) or reading.reader.is_search or reading.reader.step.source
        for reading in missing
    )
    is_only_cached = situation.may_have_been_deleted and any(r.shows for r in readings)
    return is_missed or is_only_cached or record.possible
