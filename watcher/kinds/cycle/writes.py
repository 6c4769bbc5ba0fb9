"""What a write's reply says: whether it was carried out, and which ids it gives."""

from collections.abc import Iterable
from dataclasses import replace

from pydantic import JsonValue

from watcher.base.templates import as_text, is_identifier, names_in
from watcher.base.text import brief, shown
from watcher.checks.captures import Captured, capture
from watcher.checks.expect import Finding
from watcher.checks.login_pages import turned_away
from watcher.checks.reported_errors import reports_an_error
from watcher.kinds.context import accepted, captures_of
from watcher.kinds.cycle.contents import is_page
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.sightings import answered_gone, marker_of, own_words
from watcher.model.debt import MAIN, WriteResult
from watcher.model.evidence import Purpose, Visit
from watcher.model.reasons import Reached, Reason
from watcher.model.verdict import Check, fault
from watcher.transports.meaning import Meaning
from watcher.transports.settings import Step


def _said_to(step: Step, visit: Visit) -> Meaning:
    """By the reply to the write itself, and not to a read that it was redirected to."""
    sent = [each for each in visit.own if each.purpose is not Purpose.RETRIED]
    if not sent or sent[0].reached is Reached.NOT_SENT:
        return Meaning.REJECTED
    return step.meaning(sent[0].reply)


def result_of_create(step: Step, visit: Visit) -> WriteResult:
    """Return what became of a create. A count of 0 does not show that nothing was made."""
    said = _said_to(step, visit)
    if met_nothing(step, visit):
        return WriteResult.ACCEPTED
    if said.is_rejection or said in (Meaning.NOT_FOUND, Meaning.MOVED):
        is_followed = said is Meaning.MOVED and is_accepted(step, visit)
        return WriteResult.ACCEPTED if is_followed else WriteResult.REFUSED
    is_done = not said.is_error and is_accepted(step, visit) and not _is_a_notice(step, visit)
    return WriteResult.ACCEPTED if is_done else WriteResult.IN_DOUBT


def is_accepted(step: Step, visit: Visit) -> bool:
    return accepted(step, visit) and not step.meaning(visit.reply).is_error


def _is_a_notice(create: Step, visit: Visit) -> bool:
    """Return whether a 2xx is an error in JSON, or a page where JSON was expected."""
    reply = visit.replies[-1]
    if reply.mentions(marker_of(visit)) or create.meaning(reply) is Meaning.CREATED:
        return False
    expects_json = any(source.json_ for source in create.capture.values())
    return (expects_json and is_page(reply)) or reports_an_error(reply)


def result_of_change(step: Step, visit: Visit, *, speaks_json: bool) -> WriteResult:
    """Return what became of an update or a delete.

    `speaks_json` says that the object was shown in JSON, so that a page is not the target's reply.
    """
    if accepted(step, visit):
        reply = visit.replies[-1]
        is_a_notice = speaks_json and len(visit.own) == 1 and is_page(reply)
        if is_a_notice or reports_an_error(reply):
            return WriteResult.IN_DOUBT
        return WriteResult.ACCEPTED
    if _said_to(step, visit).is_rejection or (not visit.failure and turned_away(visit)):
        return WriteResult.REFUSED
    return WriteResult.NOT_FOUND if answered_gone(step, visit) else WriteResult.IN_DOUBT


def took_over(step: Step, visit: Visit) -> bool:
    """Whether a create that should answer 201 gave 200, as a server does that updates instead."""
    if len(visit.own) != 1 or not (reply := visit.reply) or reply.status != 200:
        return False
    if "marker" in names_in(step.path.rstrip("/").rpartition("/")[2]):
        return False  # nothing can have been at an address that ends in a new marker
    return step.expect.accepts(201) and not step.expect.accepts(200)


def met_nothing(step: Step, visit: Visit) -> bool:
    """Whether a write was taken, and changed nothing: no row or key matched."""
    return answered_gone(step, visit) and visit.replies[0].ok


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


def ids_in_reply(probe: CycleProbe, update: Visit) -> dict[str, JsonValue]:
    """Return the ids that an update's reply may give our object, read as `create` reads its own.

    One beside the marker is preferred. None of them is used before a read has proven it.
    """
    create = probe.steps["create"]
    sources = {n: s for n, s in create.capture.items() if n in probe.ids and s.json_}
    for word in (*own_words(update), None) if sources else ():
        captured = capture(sources, update, owner=word).values
        if ids := {name: value for name, value in captured.items() if is_identifier(value)}:
            return ids
    return {}


def ids_given_by(probe: CycleProbe, creates: Iterable[Visit]) -> dict[str, dict[str, JsonValue]]:
    """Return the ids that the replies to a repeated create give, by the text of the main one."""
    create, id_name = probe.steps["create"], probe.layouts[MAIN].id_name
    given = {}
    for visit in (visit for visit in creates if is_accepted(create, visit)):
        captured = safe_captures(probe, create, visit).values
        if id_name in captured:
            ids = {name: value for name, value in captured.items() if name in probe.ids}
            given[as_text(captured[str(id_name)])] = ids
    return given
