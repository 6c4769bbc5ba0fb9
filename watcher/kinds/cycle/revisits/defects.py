"""Defects for the self-test: the replies of a passing run, as if a revisit had got them."""

from collections.abc import Iterator
from dataclasses import replace

from watcher.checks.mutation.defect import Defect, each_page
from watcher.kinds.cycle.evidence import CycleEvidence, Revisited
from watcher.kinds.cycle.objects.layout import Reader
from watcher.kinds.cycle.objects.situation import Situation
from watcher.kinds.cycle.replies import Reading, reading_of
from watcher.kinds.cycle.revisits import outcomes
from watcher.kinds.cycle.revisits.compare import sent_by, written_fields
from watcher.kinds.cycle.revisits.outcomes import RevisitOutcome
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.sightings import shape_in, sight
from watcher.model.debt import MAIN, Existence, FirstRead, ObjectRecord
from watcher.model.evidence import Reply, Visit

_A_WEEK = 7 * 86400.0


def revisit_defects(probe: CycleProbe, evidence: CycleEvidence) -> Iterator[Defect[CycleEvidence]]:
    layout = probe.layouts[MAIN]
    shown, missed = _first_and_last_readings(probe, evidence)
    record = ObjectRecord(
        existence=Existence.GONE,
        id_is_proven=True,
        own_texts=tuple(digest for reading in shown.values() for digest in reading.texts.digests),
        shown_by={name: shape_in(reading.visit) for name, reading in shown.items()},
        gone_for=tuple(missed),
        gone_at=1.0,
    )
    values = next((dict(reading.visit.values) for reading in shown.values()), {})
    later = Situation(
        layout=layout,
        record=record,
        values=values,
        our_id=None,
        now=1.0 + _A_WEEK,
        readings=shown,
        controls=dict.fromkeys(shown, True),
        is_sweep=True,
    )

    def defect(
        name: str, expected: str, outcome: RevisitOutcome, *, basic: bool
    ) -> Defect[CycleEvidence]:
        result = outcome.reason.value if outcome.reason else "passed"
        revisited = Revisited(
            marker=evidence.marker, expected=expected, since=1.0, age_seconds=_A_WEEK, result=result
        )
        return Defect(name, replace(evidence, revisits=(revisited,)), basic=basic)

    if shown:
        back = outcomes.of_a_deleted_object(probe, later)
        yield defect("a deleted object comes back later", "deleted", back, basic=False)
    if not probe.revisit.kept:
        return
    reader = outcomes.reader_for_kept(later, None)
    if reader is None or reader.name not in shown:
        problem = (
            "no reader could check a kept object, because none that asks for the one object showed "
            "the object in this run. List such a reader in `order`, before `delete`"
        )
        yield Defect(problem, None, basic=True)
        return
    first, create = shown[reader.name], probe.steps["create"]
    sent = sent_by(create, first.visit.values)
    fields = written_fields(first.visit.replies, sent, evidence.marker)
    first_read = FirstRead(reader.name, fields)
    if gone := missed.get(reader.name):
        gone = replace(gone, cached=False, bypassed_caches=True)  # as a revisit would ask
        lost = outcomes.of_a_kept_object(later, gone, first_read, _A_WEEK)
        yield defect("a kept object is lost", "kept", lost, basic=True)
    damaged = _read(probe, reader, each_page(first.visit, lambda r: _damaged(r, evidence.marker)))
    changed = outcomes.of_a_kept_object(later, replace(damaged, cached=False), first_read, _A_WEEK)
    yield defect("what was written to a kept object changes", "kept", changed, basic=False)


def _first_and_last_readings(
    probe: CycleProbe, evidence: CycleEvidence
) -> tuple[dict[str, Reading], dict[str, Reading]]:
    """Return each reader's first read that showed the object, and its last that then missed it."""
    readers = probe.layouts[MAIN].readers
    shown: dict[str, Reading] = {}
    missed: dict[str, Reading] = {}
    is_deleted = False
    for visit in evidence.visits:
        is_deleted |= visit.step == "delete"
        if visit.step not in readers or visit.alike or (visit.step in shown and not is_deleted):
            continue
        reading = _read(probe, readers[visit.step], visit)
        if reading.shows and not is_deleted:
            shown[visit.step] = replace(reading, cached=False)
        elif reading.misses and visit.step in shown:
            missed[visit.step] = reading
    return shown, missed


def _read(probe: CycleProbe, reader: Reader, visit: Visit) -> Reading:
    return reading_of(probe, probe.layouts[MAIN], reader, visit, sight(reader.step, visit))


def _damaged(reply: Reply, marker: str) -> Reply:
    """Return the reply with a question mark before each marker, as a wrong encoding leaves them."""
    word = marker.encode()
    structured = reply.structured and reply.structured.replace(word, b"?" + word)
    return replace(reply, body=reply.body.replace(word, b"?" + word), structured=structured)
