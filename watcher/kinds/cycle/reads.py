"""What a cycle's replies mean. Observing and judging both ask here, so they cannot disagree."""

from dataclasses import dataclass, replace
from enum import Enum
from urllib.parse import urljoin, urlsplit

from watcher.core.captures import Captured
from watcher.core.debts import Existence
from watcher.core.evidence import Evidence, Failure, Purpose, Visit
from watcher.core.expect import Expect, Finding, examine, holds
from watcher.core.reasons import Reached, Reason
from watcher.core.steps import Step
from watcher.core.templates import as_text, is_identifier
from watcher.core.verdict import Check, brief, fault, shown
from watcher.core.windows import Freshness, Read
from watcher.kinds.context import accepted, captures_of
from watcher.kinds.cycle.settings import CycleProbe, CycleStep

GONE = (404, 410)


@dataclass(frozen=True, kw_only=True)
class CycleEvidence(Evidence):
    marker: str
    held_back: Failure | None = None
    """Why nothing was created."""
    leftover: str | None = None
    """Why this run's debt is not settled."""


class Seen(Enum):
    PRESENT = "present"
    OUTDATED = "outdated"
    """The object, without the latest revision."""
    ABSENT = "absent"
    ERROR = "error"


@dataclass(frozen=True)
class Sighting:
    seen: Seen
    findings: tuple[Finding, ...] = ()

    @property
    def shows_object(self) -> bool:
        return self.seen in (Seen.PRESENT, Seen.OUTDATED)

    def as_read(self, visit: Visit, after: str, acknowledged: float) -> Read:
        wanted = Seen.ABSENT if after == "delete" else Seen.PRESENT
        freshness = Freshness.FRESH if self.seen is wanted else Freshness.STALE
        freshness = Freshness.ERROR if self.seen is Seen.ERROR else freshness
        return Read(visit.began - acknowledged, visit.ended - acknowledged, freshness)


def shows_marker(visit: Visit) -> bool:
    return any(reply.ok and reply.mentions(str(visit.values["marker"])) for reply in visit.replies)


def sight(reader: CycleStep, visit: Visit, after: str = "") -> Sighting:
    """Whether a read shows the object. An error is neither stale nor fresh."""
    if visit.failure:
        return Sighting(Seen.ERROR, tuple(examine(reader.expect, visit)))
    if reader.absent and holds(reader.absent, visit):
        return Sighting(Seen.ABSENT)
    present = reader.present is not None and holds(reader.present, visit)
    if not present and [reply.status in GONE for reply in visit.replies] == [True]:
        return Sighting(Seen.ABSENT)
    if not present and not all(reply.ok for reply in visit.replies):
        return Sighting(Seen.ERROR, tuple(examine(Expect(), visit)))
    findings = tuple(examine(reader.expect, visit, any_status=True))
    if any(each.fault for each in findings):
        return Sighting(Seen.ERROR, findings)
    if reader.present is None:
        present = shows_marker(visit)
    elif reader.absent and not present and shows_marker(visit):
        message = f"{visit.step}: the reply holds the marker, but fits neither present nor absent"
        neither = Finding(None, fault(Reason.EXPECTATION_FAILED, message, visit))
        return Sighting(Seen.ERROR, (*findings, neither))
    if not present:
        return Sighting(Seen.ABSENT, findings)
    current = any(reply.mentions(str(visit.values["revision"])) for reply in visit.replies)
    outdated = after == "update" and reader.shows == "revision" and not current
    return Sighting(Seen.OUTDATED if outdated else Seen.PRESENT, findings)


def made_by(step: Step, visit: Visit) -> Existence:
    """What a creating request left on the target."""
    sent = [each for each in visit.own if each.purpose is not Purpose.RETRIED]
    if not sent or sent[0].reached is Reached.NOT_SENT:
        return Existence.NONE
    status = sent[0].reply.status if sent[0].reply else None
    if status and status < 400 and accepted(step, visit) and visit.replies[-1].status < 400:
        return Existence.EXISTS
    if sent[0].reply and sent[0].reply.is_error and not sent[0].failure:
        return Existence.NONE
    # These say that the request was not handled. Other server errors may follow a commit.
    rejected = status and (status in (301, 307, 308, 501, 503) or 400 <= status < 500)
    return Existence.NONE if rejected and status != 408 else Existence.MAYBE


def removed_by(step: Step, visit: Visit) -> bool:
    """A delete that was redirected, or clicked on a page, may have ended at a login."""
    direct = step.page is None and all(e.purpose is not Purpose.REDIRECT for e in visit.own)
    return accepted(step, visit) and direct


def safe_captures(probe: CycleProbe, step: Step, visit: Visit, *, lookup: bool = False) -> Captured:
    """Captures, less any that would aim a later write at something else.

    A `lookup` reads objects that are not all ours, so its values must come from one that is.
    """
    captured = captures_of(step, visit, owner=str(visit.values["marker"]) if lookup else None)
    writes = [probe.steps.get("update"), probe.steps["delete"], *probe.teardown.values()]
    aims = {name for write in writes if write for name in write.addresses}
    aims &= probe.ids.union(*(each.capture for each in probe.setup.values()))
    result = replace(captured, values={}, findings=list(captured.findings))
    for name, value in captured.values.items():
        if name not in aims or (is_identifier(value) and not _is_collection(as_text(value), visit)):
            result.values[name] = value
            continue
        message = f"{visit.step}: captured {name} is {shown(value)}, which names no one object"
        check = Check(f"{visit.step}: capture {name}", False, "an id", brief(value))
        result.findings.append(Finding(check, fault(Reason.EXPECTATION_FAILED, message, visit)))
    return result


def _is_collection(value: str, visit: Visit) -> bool:
    """Whether a captured link leads to where the object was posted, or above."""
    if "/" not in value:
        return False
    asked = visit.own[0].request.url
    try:
        link = urlsplit(urljoin(asked, value))
    except ValueError:
        return True
    if link.query or str(visit.values["marker"]) in link.path:
        return False
    path = link.path.rstrip("/") + "/"
    return visit.own[0].request.method == "POST" and (urlsplit(asked).path + "/").startswith(path)
