"""What a reader's reply shows. Observing and judging both ask here, so they cannot disagree."""

from dataclasses import dataclass
from enum import Enum

from watcher.base.templates import Values
from watcher.base.text import shown
from watcher.checks.expect import Expect, Finding, at_a_login, examine, faults_in, undecided
from watcher.checks.login_pages import login_page
from watcher.checks.reported_errors import reports_an_error
from watcher.kinds.cycle.access import is_turned_away, led_elsewhere
from watcher.kinds.cycle.contents import is_another_sort, shape_of
from watcher.kinds.cycle.paid.answers import reveals, why_it_is_no_answer
from watcher.kinds.cycle.steps import CycleStep
from watcher.kinds.cycle.windows import Freshness, Read
from watcher.model.debt import Shape
from watcher.model.evidence import Visit, stream_failure
from watcher.model.reasons import Reason
from watcher.model.verdict import fault, fault_of
from watcher.transports.meaning import Meaning
from watcher.transports.settings import Step

EARLIER_REVISION = "earlier revision"
"""The key, among a run's values, of the revision before the latest. No template can name it."""


class Seen(Enum):
    PRESENT = "present"
    OUTDATED = "outdated"
    """The object, without the latest revision."""
    ABSENT = "absent"
    ERROR = "error"


@dataclass(frozen=True)
class Sighting:
    """What one read showed, with the checks that were made of it."""

    seen: Seen
    findings: tuple[Finding, ...] = ()

    @property
    def shows_object(self) -> bool:
        return self.seen in (Seen.PRESENT, Seen.OUTDATED)

    def as_read(self, visit: Visit, after: str, acknowledged: float) -> Read:
        wanted = Seen.ABSENT if after in ("", "delete") else Seen.PRESENT
        freshness = Freshness.FRESH if self.seen is wanted else Freshness.STALE
        freshness = Freshness.ERROR if self.seen is Seen.ERROR else freshness
        return Read(visit.began - acknowledged, visit.ended - acknowledged, freshness)


def marker_of(visit: Visit) -> str:
    return str(visit.values["marker"])


def words_of(values: Values) -> tuple[str, ...]:
    """Return the marker and the recent revisions, since an update may replace the marker."""
    names = ("marker", "revision", EARLIER_REVISION)
    return tuple(str(values[name]) for name in names if name in values)


def own_words(visit: Visit) -> tuple[str, ...]:
    return words_of(visit.values)


def shows_marker(visit: Visit) -> bool:
    return any(reply.ok and any(map(reply.mentions, own_words(visit))) for reply in visit.replies)


def shape_in(visit: Visit) -> Shape:
    return shape_of(visit.replies, marker_of(visit))


def answered_gone(step: Step, visit: Visit) -> bool:
    """Whether its only reply is a plain "not found". A proxy could give that to anything."""
    return not visit.failure and [*map(step.meaning, visit.replies)] == [Meaning.NOT_FOUND]


def sight(
    reader: CycleStep, visit: Visit, shape: Shape | None = None, write: Visit | None = None
) -> Sighting:
    """Whether a read shows the object. An error is neither stale nor fresh.

    `shape` is that of the reply in which this reader showed it, and `write` the latest write.
    """
    if visit.failure:
        return Sighting(Seen.ERROR, tuple(examine(reader.expect, visit)))
    if reader.paid and _gives_the_secret_away(reader, visit, write):
        return Sighting(Seen.PRESENT)
    as_absent = examine(reader.absent, visit) if reader.absent else []
    if reader.absent and not faults_in(as_absent):
        return Sighting(Seen.ABSENT)
    as_present = examine(reader.present, visit) if reader.present else []
    for unknown in filter(undecided, (as_absent, as_present)):
        return Sighting(Seen.ERROR, tuple(each for each in unknown if each.fault))
    present = reader.present is not None and not faults_in(as_present)
    if reader.shows == "access":
        return _access(reader, visit, fits_present=present)
    if not present and answered_gone(reader, visit) and not reader.paid:
        return Sighting(Seen.ABSENT)
    if not present and not all(reply.ok for reply in visit.replies):
        return Sighting(Seen.ERROR, tuple(examine(Expect(), visit)))
    if login_page(visit) and not (present or reader.expect.reads_body):
        turned_away = Sighting(Seen.ERROR, (at_a_login(visit),))
        return Sighting(Seen.ABSENT) if reader.shows == "never" else turned_away
    findings = tuple(examine(reader.expect, visit, any_status=True))
    if any(each.fault for each in findings):
        return Sighting(Seen.ERROR, findings)
    if reader.present is None:
        present = shows_marker(visit)
    elif reader.absent and not present and shows_marker(visit):
        return _unclear(visit, findings, "holds the marker, but fits neither present nor absent")
    current = any(reply.mentions(str(visit.values["revision"])) for reply in visit.replies)
    updated = write is not None and write.step == "update"
    outdated = updated and reader.shows == "revision" and not current
    # A stream whose text is not known can show the object, but cannot show that it lacks anything.
    if (outdated or not present) and (failure := stream_failure(visit.replies)):
        unread = Finding(None, fault_of(failure, visit.label, visit))
        return Sighting(Seen.ERROR, (*findings, unread))
    if not present:
        return _absence(reader, visit, findings, shape)
    return Sighting(Seen.OUTDATED if outdated else Seen.PRESENT, findings)


def _gives_the_secret_away(reader: CycleStep, visit: Visit, write: Visit | None) -> bool:
    """Where a paid reader must not know the marker, any trace of it counts, whatever the status."""
    must_not_know = reader.shows == "never" or (write is not None and write.step == "delete")
    is_a_secret = must_not_know and "marker" not in reader.content_names
    return is_a_secret and any(reveals(reply, marker_of(visit)) for reply in visit.replies)


def _access(reader: CycleStep, visit: Visit, *, fits_present: bool) -> Sighting:
    """A success shows access, and a refusal shows that there is none. The body need not match."""
    if not fits_present:
        if is_turned_away(reader, visit):
            return Sighting(Seen.ABSENT)
        if why := _why_access_is_unclear(reader, visit):
            return _unclear(visit, (), why)
        if not visit.replies[0].ok:
            return Sighting(Seen.ERROR, tuple(examine(Expect(), visit)))
    findings = tuple(examine(reader.expect, visit, any_status=True))
    if any(each.fault for each in findings):
        return Sighting(Seen.ERROR, findings)
    return Sighting(Seen.ABSENT if reader.present and not fits_present else Seen.PRESENT, findings)


def _why_access_is_unclear(reader: CycleStep, visit: Visit) -> str | None:
    """Describe a reply that may be either access or a refusal, or else return None."""
    reply, advice = visit.replies[0], "if that means no access, describe it in `absent`"
    if not reply.ok:
        return f"has status {reply.status}; {advice}" if answered_gone(reader, visit) else None
    if reports_an_error(reply):
        return f"reports an error: {shown(reply.quotable)}; {advice}"
    if reader.present:
        return None
    if answered_gone(reader, visit):
        return f"is empty; {advice}"
    if url := led_elsewhere(visit):
        advice = "describe a reply that shows access in `present`"
        return f"came from {shown(url)} after a redirect, and may be a sign-in page; {advice}"
    return None


def _absence(
    reader: CycleStep, visit: Visit, findings: tuple[Finding, ...], shape: Shape | None
) -> Sighting:
    """A 2xx without the object may be a maintenance page, or an error in the body."""
    answer = visit.replies[0]
    if reader.paid and (why := why_it_is_no_answer(answer)):
        return _unclear(visit, findings, f"{why}, so it proves nothing: {shown(answer.quotable)}")
    if reader.shows == "never" or reader.expect.reads_body or reader.transport.has_no_proxy:
        return Sighting(Seen.ABSENT, findings)
    reply = visit.replies[0]
    if is_another_sort(reply, shape):
        seen = f"is not of the sort that shows the object: {shown(reply.quotable)}"
        return _unclear(visit, findings, f"{seen} (if it means not found, describe it in `absent`)")
    return Sighting(Seen.ABSENT, findings)


def _unclear(visit: Visit, findings: tuple[Finding, ...], why: str) -> Sighting:
    found = fault(Reason.EXPECTATION_FAILED, f"{visit.label}the reply {why}", visit)
    return Sighting(Seen.ERROR, (*findings, Finding(None, found)))
