"""What a write's reply says: whether it was carried out, and which ids it gives."""

from contextlib import suppress
from dataclasses import replace

from pydantic import JsonValue

from watcher.base.templates import Unusable, Values, as_text, is_identifier
from watcher.base.text import brief, shown
from watcher.checks.bounds import movable
from watcher.checks.captures import Captured, Source
from watcher.checks.expect import Finding
from watcher.checks.login_pages import turned_away
from watcher.checks.selectors import search
from watcher.kinds.context import accepted, captures_of
from watcher.kinds.cycle.contents import is_page, reports_an_error
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.sightings import answered_gone, marker_of, shows_marker
from watcher.model.debt import Existence
from watcher.model.evidence import NOT_JSON, Purpose, Visit
from watcher.model.reasons import Reached, Reason
from watcher.model.verdict import Check, fault
from watcher.transports.meaning import Meaning
from watcher.transports.settings import Step

_MOST_MENTIONS = 20


def _said_to(step: Step, visit: Visit) -> Meaning:
    """By the reply to the write itself, and not to a read that it was redirected to."""
    sent = [each for each in visit.own if each.purpose is not Purpose.RETRIED]
    if not sent or sent[0].reached is Reached.NOT_SENT:
        return Meaning.REJECTED
    return step.meaning(sent[0].reply)


def made_by(step: Step, visit: Visit) -> Existence:
    """What a creating request left on the target."""
    said = _said_to(step, visit)
    if not said.is_error and accepted(step, visit) and not step.meaning(visit.reply).is_error:
        return Existence.EXISTS
    unhandled = said.is_rejection or said in (Meaning.NOT_FOUND, Meaning.MOVED)
    return Existence.NONE if unhandled else Existence.MAYBE


def took_over(step: Step, visit: Visit) -> bool:
    """Whether a create that should answer 201 gave 200, as a server does that updates instead."""
    if len(visit.own) != 1 or not (reply := visit.reply) or reply.status != 200:
        return False
    return step.expect.accepts(201) and not step.expect.accepts(200)


def met_nothing(step: Step, visit: Visit) -> bool:
    """Whether a write was taken, and changed nothing: no row or key matched."""
    return answered_gone(step, visit) and visit.replies[0].ok


def is_declined(step: Step, visit: Visit) -> bool:
    """Whether the reply says that nothing was done, in a way that can follow the work as well."""
    said = step.meaning(visit.reply)
    if not (reply := visit.reply) or visit.failure:
        return said is Meaning.UNAVAILABLE
    if not accepted(step, visit):
        return said in (Meaning.UNAVAILABLE, Meaning.DECLINED) or turned_away(visit)
    if reply.mentions(marker_of(visit)) or said is Meaning.CREATED:
        return False
    in_place_of_json = is_page(reply) and any(each.json_ for each in step.capture.values())
    return in_place_of_json or reports_an_error(reply)


def is_carried_out(step: Step, visit: Visit, *, speaks_json: bool) -> bool:
    """Whether a delete was accepted by the target itself, and not by a page in front of it."""
    if not accepted(step, visit):
        return False
    reply = visit.replies[-1]
    in_front = speaks_json and len(visit.own) == 1 and is_page(reply)
    return not reports_an_error(reply) and not in_front


def is_refused(step: Step, visit: Visit) -> bool:
    """Whether a write surely did nothing. "Not found" may mean that someone else did it first."""
    return _said_to(step, visit).is_rejection or (not visit.failure and turned_away(visit))


def vouched_by(step: Step, visit: Visit, values: Values) -> set[str]:
    """The captures that the reply itself ties to our object: as just created, or by the marker."""
    if Meaning.CREATED in (_said_to(step, visit), step.meaning(visit.reply)):
        return set(values)
    beside = captures_of(step, visit, owner=marker_of(visit)).values
    alone = (n for n in values if shows_marker(visit) and _is_alone(step.capture[n], visit))
    return {name for name, value in values.items() if beside.get(name) == value}.union(alone)


@movable
def _is_alone(source: Source, visit: Visit) -> bool:
    """Whether a pattern finds just one id on a page, as on that of the new object itself."""
    if not source.regex or source.header or visit.replies[-1].json is not NOT_JSON:
        return False
    text = visit.replies[-1].text
    found: set[object] = set()
    with suppress(Unusable):
        for _ in range(_MOST_MENTIONS):
            if not (match := search(source.regex, text, visit.values)):
                return len(found) == 1
            found.add(match.groups() or match[0])
            text = text[match.end() :]
    return False


def safe_captures(probe: CycleProbe, step: Step, visit: Visit, *, lookup: bool = False) -> Captured:
    """Captures, less any that would aim a later write at something else.

    A `lookup` reads objects that are not all ours, so its values must come from one that is.
    """
    captured = captures_of(step, visit, owner=marker_of(visit) if lookup else None)
    writes = [probe.steps.get("update"), probe.steps["delete"], *probe.teardown.values()]
    aims = {name for write in writes if write for name in write.content_names}
    aims &= probe.ids | probe.given | probe.steps["delete"].content_names
    result = replace(captured, values={}, findings=list(captured.findings))
    for name, value in captured.values.items():
        if name not in aims or _names_one_object(step, visit, value):
            result.values[name] = value
            continue
        message = f"{visit.step}: captured {name} is {shown(value)}, which names no one object"
        check = Check(f"{visit.step}: capture {name}", False, "an id", brief(value))
        result.findings.append(Finding(check, fault(Reason.EXPECTATION_FAILED, message, visit)))
    return result


def _names_one_object(step: Step, visit: Visit, value: JsonValue) -> bool:
    asked, marker = visit.own[0].request, marker_of(visit)
    return is_identifier(value) and not step.transport.is_a_folder(as_text(value), asked, marker)
