"""Broken copies of a cycle, and what a stored one cannot say about new settings."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from watcher.base.time import spoken
from watcher.checks.mutation.defect import (
    Defect,
    Subject,
    each_page,
    shifted,
    with_reply,
    with_visit,
)
from watcher.checks.mutation.from_expect import request_defects
from watcher.kinds.context import accepted
from watcher.kinds.cycle.deliveries.defects import delivery_defects
from watcher.kinds.cycle.deliveries.verdicts import unwatched, watches_in
from watcher.kinds.cycle.duplicates import with_a_copy
from watcher.kinds.cycle.evidence import CycleEvidence
from watcher.kinds.cycle.excerpts import Excerpts
from watcher.kinds.cycle.judge import judge
from watcher.kinds.cycle.repeats import lacks_repeats
from watcher.kinds.cycle.revisits.defects import revisit_defects
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.sightings import Seen, answered_gone, sight
from watcher.kinds.cycle.staleness import how_it_is_stale
from watcher.kinds.cycle.steps import WRITES
from watcher.kinds.polling import Progress, Write, done_of, expectations, progress
from watcher.model.evidence import Reply, Role, Visit, location_in
from watcher.settings.fingerprint import changed_since_run

_Read = tuple[Visit | None, Visit]
"""The write that it follows, and the read."""


def subjects(probe: CycleProbe, evidence: CycleEvidence) -> Iterator[Subject[CycleEvidence]]:
    """Of each step, the first visit that its `expect` was held against."""
    listed = defaultdict(list)
    for visit in evidence.visits:
        if visit.role is Role.LISTED and visit.replies and not visit.failure:
            listed[visit.step].append(visit)
    for name, step in probe.named_steps.items():
        visits = listed[name]
        if probe.is_reader(name):
            sightings = [(sight(probe.steps[name], visit), visit) for visit in visits]
            showing = [visit for each, visit in sightings if each.shows_object]
            visits = showing or [visit for each, visit in sightings if each.findings]
        elif name.startswith("teardown."):
            visits = [visit for visit in visits if not answered_gone(step, visit)]
        for visit in visits[:1]:
            for expect in expectations(step):
                yield Subject(expect, visit, partial(with_visit, evidence, visit))


def defects(probe: CycleProbe, evidence: CycleEvidence) -> Iterator[Defect[CycleEvidence]]:
    excerpts = Excerpts(probe, evidence)
    for after, reader in probe.window_names():
        part, seen = excerpts.around(reader)
        yield replace(_stale(part, seen, list(_reads(part, seen)), after, reader), probe=part)
    shown = _showing(probe, list(_reads(probe, evidence)), Seen.PRESENT, None)
    for name in (name for name in dict.fromkeys(probe.sequence) if probe.is_reader(name)):
        part, seen = excerpts.around(name)
        own = [(write, v) for write, v in _reads(part, seen) if write and v.step == name]
        if own and probe.steps[name].shows == "never":
            assert shown, "a cycle passes only if a reader has seen the object"
            yield _leak(part, seen, own[0][1], shown)
        if own and own[-1][0] and own[-1][0].step == "delete":
            visit = own[-1][1]
            erring, seen = with_reply(visit, probe.steps[name].transport.error), _alone(seen, visit)
            what = f"{name}: an unrelated error after delete"
            yield Defect(what, with_visit(seen, visit, erring), probe=part)
    left = replace(evidence, leftover="its delete was refused")
    yield Defect("the object is left behind", left, basic=True)
    yield from filter(None, [with_a_copy(probe, evidence)])
    yield from delivery_defects(probe, evidence)
    yield from revisit_defects(probe, evidence)
    steps, tried = probe.named_steps, set()
    for subject in subjects(probe, evidence):
        tried.add(name := subject.visit.step)
        if name not in excerpts.erring:
            part, seen = excerpts.around(name)
        else:
            part, seen = probe, evidence
        put = partial(with_visit, _alone(seen, subject.visit), subject.visit)
        subject = replace(subject, put=put, probe=part)
        # For a reader, `absent` may rightly take an error to mean that the object is gone.
        basic = not (probe.is_reader(name) and probe.steps[name].absent)
        yield from request_defects(subject, steps[name].transport.error, basic=basic)
    for name in (name for name, step in steps.items() if step.expect.stated and name not in tried):
        yield Defect(f"{name}: its `expect` had no reply to check in this run", None)


def _alone(evidence: CycleEvidence, visit: Visit) -> CycleEvidence:
    """Leave out a step's other locations, which would outvote an error at this one."""
    if not location_in(visit.address):
        return evidence
    kept = (v for v in evidence.visits if v.step != visit.step or v.address == visit.address)
    return replace(evidence, visits=tuple(kept))


def _reads(probe: CycleProbe, evidence: CycleEvidence) -> Iterator[_Read]:
    write = None
    for visit in (each for each in evidence.visits if each.role is not Role.CLEANUP):
        if visit.step in WRITES:
            write = visit
        elif probe.is_reader(visit.step):
            yield write, visit


def _showing(probe: CycleProbe, reads: list[_Read], seen: Seen, reader: str | None) -> Visit | None:
    visits = (v for _, v in reads if reader in (None, v.step) and not v.alike)
    return next((v for v in visits if sight(probe.steps[v.step], v).seen is seen), None)


def _heard(visit: Visit, other: Visit) -> Visit:
    """The read, with the replies of another."""
    moved = shifted(other, visit.began - other.began)
    return replace(visit, exchanges=moved.exchanges, failure=None, alike=False)


def _stale(
    probe: CycleProbe, evidence: CycleEvidence, reads: list[_Read], after: str, reader: str
) -> Defect[CycleEvidence]:
    """A reader that catches up, but only just later than it may."""
    step, stale = probe.steps[reader], probe.stale_for(reader)
    write = next(w for w, v in reads if w and w.step == after and v.step == reader)
    own = [visit for w, visit in reads if w is write and visit.step == reader]
    own = [visit for visit in own if visit.address == own[0].address]
    whole = [visit for visit in reversed(own) if not visit.alike]
    is_a_sample = step.paid and after == "create" and not sight(step, whole[0]).shows_object
    fresh = whole[1] if is_a_sample else whole[0]
    present = _showing(probe, reads, Seen.PRESENT, reader)
    if after == "create" or (after == "update" and step.shows == "access"):
        usual = step.transport.not_found if step.shows_the_object else None
        made_up = with_reply(fresh, usual) if usual else None
        old = _showing(probe, reads, Seen.ABSENT, reader) or made_up
        if old is None:
            return Defect(f"{reader} never lacked the object, so a late one cannot be tried", None)
    elif present is None:
        return Defect(f"{reader} never showed the object, so it proves no {after}", None)
    elif after == "delete":
        old = present
    else:
        old = each_page(fresh, partial(_without, str(fresh.values["revision"]).encode()))
    late = stale.allow + stale.poll
    done = (v for v in evidence.visits if v.step == done_of(after) and write.at < v.at < fresh.at)
    zero = [write, *done][-1].ended
    # A paid reader may leave the marker out by chance, so it takes several such answers to fail.
    olds = [_heard(fresh, old)] * (stale.confirm if step.paid and after != "delete" else 1)
    polls = [
        replace(shifted(read, zero + late + n * stale.poll - read.began), role=Role.POLL)
        for n, read in enumerate([*olds, *[fresh] * stale.confirm])
    ]
    visits: list[Visit] = []
    ids = set(map(id, own))
    for visit in evidence.visits:
        if id(visit) not in ids:
            visits.append(visit)
        elif visit.role is Role.LISTED:
            visits.append(_heard(visit, old))
        visits += polls if visit is own[-1] else []
    basic = after != "update" or step.shows == "revision"
    name = f"{reader} {how_it_is_stale(step, after)} {spoken(late)} after {after}"
    return Defect(name, replace(evidence, visits=tuple(visits)), basic=basic)


def _without(revision: bytes, reply: Reply) -> Reply:
    structured = reply.structured and reply.structured.replace(revision, b"older")
    body = reply.body.replace(revision, b"older")
    return replace(reply, body=body, structured=structured, stream=None)


def _leak(
    probe: CycleProbe, evidence: CycleEvidence, visit: Visit, shown: Visit
) -> Defect[CycleEvidence]:
    leaked = with_visit(evidence, visit, _heard(visit, shown))
    # Another reader's reply need not fit this one's own description of the object.
    aim = None if probe.steps[visit.step].present else f"{visit.step}: shows"
    return Defect(f"{visit.step} shows the object", leaked, aim, probe=probe)


def unobserved(probe: CycleProbe, evidence: CycleEvidence, changed: Collection[str]) -> str | None:
    if evidence.order != tuple(map(str, probe.script)):  # the default order may be another, too
        changed = {*changed, "order"}
    if not {"steps", "order", "stale", "setup", "teardown"}.intersection(changed):
        return None
    if "steps" in changed and any(visit.alike for visit in evidence.visits):
        return "the steps have changed, and the large replies of its polls were not kept"
    visited = {visit.step for visit in evidence.visits}
    if new := [name for name in probe.setup if f"setup.{name}" not in visited]:
        return f"the step setup.{new[0]} was not run"
    for visit in (each for each in evidence.visits if each.role is Role.LISTED):
        step = probe.named_steps.get(visit.step)
        if step is None:
            return f"the step {visit.step} has been removed since the run"
        if progress(step, visit) is Progress.PENDING and {"steps", "setup"}.intersection(changed):
            return f"{visit.step} was not polled as today's `until` asks"
        if (
            isinstance(step, Write)
            and step.done
            and accepted(step, visit)
            and done_of(visit.step) not in visited
        ):
            return f"the step {done_of(visit.step)} was not run"
    judged = [visit for visit in evidence.visits if visit.role is not Role.CLEANUP]
    if "steps" in changed and (names := unwatched(probe, list(watches_in(probe, judged)))):
        return f"{names[0]} was not read for as long as today's `delivered` asks"
    if "steps" in changed and lacks_repeats(probe, judged):
        return "create was not sent as often as today's `repeat` asks"
    verdict = judge(probe, evidence)
    first = {visit.step: visit.address for visit in reversed(evidence.visits)}
    once = (v for v in evidence.visits if v.role is Role.LISTED and v.address == first[v.step])
    listed = [visit.step for visit in once if visit.step in probe.steps]
    ran = evidence.order or tuple(listed)
    if ran != tuple(map(str, probe.script)) or len(listed) != len(probe.sequence):
        stopped = any(each.fails and each.visit for each in verdict.faults)
        if "order" in changed or not stopped or not set(listed) <= set(probe.sequence):
            return f"the run made {', '.join(listed) or 'no step'}, which is not today's order"
    elif any(f"teardown.{name}" not in visited for name in probe.teardown if name != "find"):
        return changed_since_run(changed, "teardown")
    for window in verdict.windows:
        stale = probe.stale_for(window.reader)
        if window.stale_reads and window.max_seconds is None and window.min_seconds <= stale.allow:
            return f"{window.reader} was not polled for as long as today's `stale` asks"
        if "stale" in changed and not window.stale_reads and window.reads < stale.sample:
            return f"{window.reader} was not read as often as today's `copies` asks"
    return None
