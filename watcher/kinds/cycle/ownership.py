"""Whether a write may go out: what it is aimed at must be shown to be the watcher's own."""

from collections.abc import Iterable
from dataclasses import dataclass

from watcher.base.templates import as_text, names_in
from watcher.checks.captures import is_json
from watcher.checks.expect import Expect, examine, faults_in
from watcher.kinds.context import unique
from watcher.kinds.cycle.caches import revalidating
from watcher.kinds.cycle.contents import (
    holds_an_object,
    is_page,
    lists_others,
    lists_otherwise,
    reports_an_error,
)
from watcher.kinds.cycle.readers import ReaderAnswer, describe, own_url, own_url_of, same_url
from watcher.kinds.cycle.settings import CycleStep
from watcher.kinds.cycle.sightings import Seen, answered_gone, own_words, shows_marker
from watcher.kinds.cycle.tracker import Tracker, describe_values
from watcher.model.debt import Deletion
from watcher.model.evidence import Failure, Role, Visit
from watcher.model.reasons import Reason
from watcher.transports.meaning import Meaning
from watcher.transports.settings import Step


@dataclass(frozen=True)
class Objection:
    """Why a write is held back."""

    message: str
    reason: Reason | None = None
    """None where nothing is seen to be wrong, and nothing shows that the id is ours either."""

    @property
    def failure(self) -> Failure | None:
        return Failure(self.reason, self.message) if self.reason else None


def unmarked(tracker: Tracker, ids: Iterable[str]) -> frozenset[str]:
    """The ids that the server chose. One that holds the marker can be no one else's."""
    marker = tracker.debt.marker
    return frozenset(n for n in ids if marker not in as_text(tracker.values[n]).lower())


async def objection(tracker: Tracker, name: str) -> Objection | None:
    """To an `update` or a `delete`. A sweep has just asked the readers; a run may have to."""
    step, ids = tracker.probe.steps[name], unmarked(tracker, tracker.probe.ids_of(name))
    if ids and tracker.debt.taken_over:
        seen = "create answered 200 and not 201, so it may have changed an object that was there"
        return Objection(f"{name} is held back: {seen}; look at that object", Reason.PROBE_ERROR)
    if ids and (found := await _to_the_id(tracker, name, ids)):
        return found
    return await to_the_filter(tracker, name, step, tracker.probe.ids_of(name))


async def _to_the_id(tracker: Tracker, name: str, ids: frozenset[str]) -> Objection | None:
    if not tracker.occasion.late:
        await _ask_if_needed(tracker, ids)
    by_id = [each for each in tracker.answers.values() if each.reader.ids & ids]
    answers, which = _decisive(tracker, name, by_id), describe_values(tracker.values, ids)
    if other := await _contradiction(tracker, answers, ids):
        tracker.vouched -= ids
        tracker.update(vouched=tuple(each for each in tracker.debt.vouched if each not in ids))
        return Objection(f"{name} is held back: {which} leads to {other}", Reason.PROBE_ERROR)
    live = [e for e in tracker.answers.values() if not tracker.may_be_outdated(e)]
    proofs = [each for each in live if each.proves_id and each in answers]
    # An id cannot change hands while the object that was shown to have it exists.
    if ids <= {*tracker.debt.vouched}:
        lives_on = (each for each in live if each.shows and not each.reader.ids)
        proofs += [each for each in lives_on if each.reader.step.source or not by_id]
    if tracker.debt.deletion is Deletion.ACCEPTED:
        if any(each.reader.step.source for each in proofs):
            return None
        why = "any other may show a stale copy, whose id is someone else's by now"
        rule = "its delete was accepted, and only a `source` reader can allow another"
        return Objection(f"{rule}: {why}")
    if proofs or ids <= tracker.vouched:
        return None
    message = f"{name} is held back: nothing shows that {which} is the watcher's own object"
    erred = (each.sighting for each in answers if each.sighting.seen is Seen.ERROR)
    if errors := faults_in(finding for each in erred for finding in each.findings):
        return Objection(f"{message} ({errors[0].message})", errors[0].as_failure().reason)
    declared = any(each.declared and each.ids & ids for each in tracker.readers.values())
    advice = "" if declared else "; add a reader that asks by it, or a `find`"
    return Objection(message + advice)


async def _ask_if_needed(tracker: Tracker, ids: frozenset[str]) -> None:
    """A healthy cycle's listed reads are enough."""

    def by_id() -> list[ReaderAnswer]:
        return [each for each in tracker.answers.values() if each.reader.ids & ids]

    if not tracker.looked and not by_id():
        await tracker.look(by_id=True)
    second_opinion = "find" in tracker.readers and not ids <= tracker.vouched
    proven = any(each.proves_id for each in by_id()) and not second_opinion
    asked = tracker.looked and all(each.visit.role is Role.CLEANUP for each in by_id())
    if not asked and (not proven or any(each.foreign for each in by_id())):
        await tracker.look()


async def _contradiction(
    tracker: Tracker, answers: list[ReaderAnswer], ids: frozenset[str]
) -> str | None:
    """What shows the id to be another object's, if anything does."""
    if other := next((each for each in answers if each.foreign), None):
        return other.other_object
    lists = [each for each in tracker.answers.values() if not each.reader.direct]
    if not (proofs := [each for each in answers if each.proves_id]):
        listing = next((each for each in lists if each.lists_another_as(ids)), None)
        return f"another object in {listing.name}" if listing else None
    again = tracker.debt.deletion is Deletion.IN_DOUBT and tracker.occasion.late
    if not again or any(each.reader.step.source for each in proofs):
        return None
    # That delete may have worked, and the proof come from a cache that gives no sign of itself.
    visits: list[Visit | None] = [each.visit for each in lists]
    visits = visits or [await tracker.read_collection(proofs[0].reader)]
    ours, values = proofs[0].visit.replies[0], {as_text(tracker.values[name]) for name in ids}
    for visit in filter(None, visits):
        if any(lists_otherwise(each, ours, values, tracker.debt.marker) for each in visit.replies):
            return f"another object in {visit.step}"
    return None


def _decisive(tracker: Tracker, name: str, answers: list[ReaderAnswer]) -> list[ReaderAnswer]:
    """The source knows best, and next to it a read of the very URL that is to be written."""
    write = tracker.probe.steps[name]
    telling = [each for each in answers if each.proves_id or each.foreign]
    sources = [each for each in telling if each.reader.step.source]
    own = [each for each in telling if same_url(tracker.probe, write, each.reader.step)]
    return sources or own or answers


async def to_the_filter(
    tracker: Tracker, name: str, write: Step, ids: Iterable[str]
) -> Objection | None:
    """A server that ignores a write's query would apply it to the whole collection."""
    own, aims = own_url(write), {"marker", *ids}
    if own is None or aims.intersection(names_in(write.path)) or not aims & write.url_names:
        return None
    label, own, marker = own_url_of(name, write), revalidating(own), tracker.debt.marker
    visit = await tracker.visit(label, own)
    if answered_gone(
        own, visit
    ):  # there is no such GET, nothing matches, or a proxy says so to all
        if not await tracker.sees_target_work(write.target or tracker.probe.target):
            seen = f"a GET of its URL gave {describe(visit)}, and the target is not seen to work"
            return Objection(f"{name} is held back: {seen}")
        visit = await tracker.visit(label, own)
    if answered_gone(own, visit) or (
        not visit.failure and own.meaning(visit.reply) is Meaning.UNSUPPORTED
    ):
        return None
    message = f"{name} is held back: a GET of its URL gave {describe(visit)}"
    if errors := faults_in(examine(Expect(), visit)):
        return Objection(message, errors[0].as_failure().reason)
    reply = visit.replies[-1]
    erred = reports_an_error(reply) or (is_page(reply) and tracker.speaks_json)
    if erred and not shows_marker(visit):
        return Objection(message, Reason.EXPECTATION_FAILED)
    if await _shows_others(tracker, label, own, visit, marker):
        seen = f"a GET of its URL shows objects without the marker ({describe(visit)})"
        message = f"{name} is held back: {seen}, so the server may ignore its query"
        return Objection(f"{message}; address the object by its path", Reason.PROBE_ERROR)
    return None


async def _shows_others(
    tracker: Tracker, label: str, own: CycleStep, visit: Visit, marker: str
) -> bool:
    reply, echoed = visit.replies[-1], "marker" in own.url_names
    if not shows_marker(visit):
        return holds_an_object(reply)
    if is_json(reply) and lists_others(reply, own_words(visit), echoed=echoed):
        return True
    if not echoed:
        return False
    # Objects cannot always be told apart. But a filter that works hides ours from another marker.
    control = await tracker.visit(label, own, marker=unique("watcher"))
    return not answered_gone(own, control) and (
        bool(control.failure) or not control.replies[-1].ok or control.replies[-1].mentions(marker)
    )
