"""The sentences with which clean-up explains itself. They have no final full stop."""

import re
from collections.abc import Iterable

from watcher.base.templates import Values, as_text, names_in, whole_name
from watcher.base.text import clip, counted, first_names, shown
from watcher.base.time import clock_time, spoken
from watcher.checks.expect import Expect, examine, faults_in
from watcher.checks.statuses import describe_status
from watcher.kinds.cycle.objects import rules
from watcher.kinds.cycle.objects.layout import ObjectLayout, PlannedWrite
from watcher.kinds.cycle.objects.limits import AtLimit, Limit
from watcher.kinds.cycle.objects.rules import Refusal, Why
from watcher.kinds.cycle.objects.situation import Situation
from watcher.kinds.cycle.replies import Answer, Reading
from watcher.kinds.cycle.settings import CycleProbe
from watcher.model.debt import Existence, Loss, WriteResult
from watcher.model.evidence import NOT_JSON, Failure, Visit
from watcher.model.reasons import Reason
from watcher.transports.http.web import WebTransport

_OUR_PARAMETER = re.compile(r"[?&]_=[a-z2-7]{14}$")
_BY_HAND = (
    "If the object is still there, delete it by hand, or mark a reader of your primary store "
    "`source: true`"
)
_FORGET = "`watcher cleanup --forget {}`"


def describe(visit: Visit) -> str:
    """Return what a request gave, such as `status 503 with "busy"`."""
    if visit.failure:
        return visit.failure.message
    reply = visit.replies[-1]
    has_no_status = reply.ok and not visit.exchanges[-1].request.is_http
    return f"the reply {shown(reply.text)}" if has_no_status else describe_status(reply)


def answer_in_words(visit: Visit) -> str:
    """Return a model's answer for a message. JSON is not escaped a second time."""
    reply = visit.replies[-1]
    return shown(reply.quotable.strip() if reply.json is NOT_JSON else reply.json)


def name_of(reading: Reading) -> str:
    """Return a reader's name with its request, such as `read (GET https://…/articles/3)`."""
    if not reading.visit.own or not reading.visit.own[0].request.url:
        return reading.name
    line = request_line(reading.visit)
    return f"{reading.name} ({line})" if reading.reader.declared else line


def request_line(visit: Visit) -> str:
    request = visit.own[0].request
    return f"{request.method} {clip(_OUR_PARAMETER.sub('', request.url))}"


def gave(reading: Reading) -> str:
    return f"{name_of(reading)} gave {describe(reading.visit)}"


def describe_ids(values: Values, names: Iterable[str]) -> str:
    return ", ".join(f"{name} {shown(values[name])}" for name in sorted(names) if name in values)


def reason_of_error(readings: Iterable[Reading]) -> Reason | None:
    """Return the reason of the first read that failed, if any did."""
    for reading in readings:
        if reading.answer is Answer.ERROR:
            faults = faults_in([*reading.sighting.findings, *examine(Expect(), reading.visit)])
            return faults[0].as_failure().reason if faults else Reason.EXPECTATION_FAILED
    return None


def held_back(write: PlannedWrite, refusal: Refusal, situation: Situation) -> Failure:
    """Return why a write was not sent, with the reason for which the run fails."""
    why = _why_held_back(write, refusal, situation)
    readings = [refusal.reading] if refusal.reading else situation.readings.values()
    is_for_errors = refusal.why in (Why.VALUE_UNKNOWN, Why.NOT_SHOWN, Why.FILTER_FAILED)
    reason = reason_of_error(readings) if is_for_errors else None
    return Failure(reason or Reason.PROBE_ERROR, f"{write.name} was held back, because {why}")


def parent_not_ours(layout: ObjectLayout, refusal: Refusal, situation: Situation) -> Failure:
    why = _why_held_back(layout.last_removal, refusal, situation)
    return Failure(Reason.PROBE_ERROR, f"the run stopped after {layout.makers[0]}, because {why}")


def _why_held_back(write: PlannedWrite, refusal: Refusal, situation: Situation) -> str:
    ids, reading = describe_ids(situation.values, write.ids), refusal.reading
    match refusal.why:
        case Why.VALUE_UNKNOWN:
            missing = ", ".join(sorted(write.step.needs - situation.values.keys()))
            unknown = f"it needs {missing}, which is not known"
            if situation.layout.searches:
                return f"{unknown}, and no search found exactly one"
            return f"{unknown}, and there is no `find` step to look it up"
        case Why.WAS_THERE_BEFORE:
            return _upsert(situation)
        case Why.UNEXPLAINED_COPY if situation.is_second_object:
            return f"the object with {ids} may be someone else's copy. If not, delete it by hand"
        case Why.UNEXPLAINED_COPY:
            return (
                f"several objects hold the marker{_ids_with_the_marker(situation)}, and the "
                "watcher cannot tell which is its own. Look at each of them"
            )
        case Why.MAY_BE_AN_EDIT:
            return (
                f"the list that was read before create does not show {ids}, so the agent may have "
                "edited an older object that this list leaves out. Look at the object, and have "
                "the list read everything that the agent can write to"
            )
        case Why.NO_LEASE:
            return "the watcher could not reach its own database to renew its claim on the object"
        case Why.OTHER_OBJECT if reading:
            page = "" if reading.is_json else " or to an error page"
            return f"{ids} leads to another object{page}: {gave(reading)}"
        case Why.NEEDS_SOURCE:
            return (
                f"it has succeeded once already, and the id may have been reused since. {_BY_HAND}"
            )
        case Why.ID_WAS_REUSED:
            return (
                f"an earlier read showed {ids} on another object, so the read that still shows the "
                f"watcher's object may come from a cache. {_BY_HAND}"
            )
        case Why.UNCHECKABLE:
            return (
                "its filter cannot be tested. Address the object by its id, or add "
                "`unverified: true` to the step"
            )
        case Why.FILTER_UNTESTED:
            return "the watcher stood still after it had tested the filter. It will try again"
        case Why.FILTER_FAILED if reading:
            return _filter_failed(reading)
    unproven = f"no read shows that {ids} is the watcher's own object. {_how_to_show(situation)}"
    has_vanished = situation.may_be_in_the_trash and write in situation.layout.removals[1:]
    if has_vanished and all(reading.misses for reading in situation.readings.values()):
        advice = "add a read to `teardown` that shows it in the trash, or add `unverified: true`"
        return f"{unproven}. To send this step after the delete, {advice}"
    return unproven


def _ids_with_the_marker(situation: Situation) -> str:
    ids = max((reading.marked_ids for reading in situation.readings.values()), key=len, default=())
    return f" (ids {first_names(ids)})" if ids else ""


def in_other_words(situation: Situation) -> Failure | None:
    """Describe an object that holds the marker, but not in a text that the agent was asked for."""
    search = situation.readings.get("find")
    if search is None or not search.shows or rules.was_overwritten(situation):
        return None
    message = (
        f"the agent made no object with the very text that it was asked for. {name_of(search)} "
        f"shows the marker only in other words{_ids_with_the_marker(situation)}. That may be "
        "someone else's object, so it is not deleted. Look at it, and tell the agent to copy a "
        'title like "canary {{ marker }}" exactly'
    )
    return Failure(Reason.WRITE_LOST, message)


def _upsert(situation: Situation) -> str:
    maker = situation.layout.makers[0]
    advice = (
        f"The server may have changed an object that was there (an upsert), instead of making a "
        f"new one. If so, restore that object, and put the marker in every field of {maker} that "
        "must be unique"
    )
    if situation.layout.is_by_agent and situation.record.ids_before:
        return (
            f"the agent put the marker in an object that was there before {maker} was sent, "
            "instead of making a new one. Restore that object by hand"
        )
    if not situation.record.ids_before:
        return f"{maker} answered 200 where 201 was expected. {advice}"
    return (
        f"a list had this object's id on another object before {maker} was sent. {advice}. If the "
        "server only reused the id of a deleted object, delete the watcher's object by hand, and "
        f"give the cycle an `order` that reads no list before {maker}"
    )


def _filter_failed(reading: Reading) -> str:
    if reading.answer is Answer.ERROR:
        return f"its filter could not be tested: {gave(reading)}"
    if reading.shows or reading.visit.replies[-1].ok:
        return (
            "a read of the same URL does not show the watcher's object alone, so the server may "
            f"ignore the filter: {gave(reading)}. Address the object by its path"
        )
    return (
        f"its filter could not be tested: {gave(reading)}. Address the object by its path, or add "
        "`unverified: true` to the step"
    )


def _how_to_show(situation: Situation) -> str:
    readings = situation.readings.values()
    for reading in readings:
        if reading.answer is Answer.ERROR:
            return _sentence(gave(reading))
        if reading.proves_id and situation.is_a_quotation(reading):
            return _sentence(
                f"{name_of(reading)} shows the marker in a text that the watcher did not write, so "
                "someone has edited the object or quoted it"
            )
        if reading.proves_id and reading.cached:
            return _sentence(f"{name_of(reading)} shows it only from a cache")
        if reading.proves_id and reading.name in situation.replicas:
            return f"Only {reading.name} shows it. If that is never out of date, mark it `source`"
    if listing := next((r for r in readings if r.other_row_fields and not r.marked_ids), None):
        return _sentence(f"{name_of(listing)} has that id on another object")
    if by_id := next((r for r in readings if r.reader.ids and r.reader.declared), None):
        return _sentence(gave(by_id))
    return "Add a reader that asks by that id, or a `find`, or else add `unverified: true`"


def _sentence(text: str) -> str:
    """A step's name keeps its letter case at the start of a sentence."""
    return text if text[0].isupper() else f"The step {text}"


def write_result(write: PlannedWrite, result: WriteResult, visit: Visit) -> str:
    if result is WriteResult.ACCEPTED:
        return f"{write.name} was accepted"
    return f"{write.name} gave {describe(visit)}"


def why_still_listed(situation: Situation) -> str:
    """Return what the readers said about an object that is not shown to be gone."""
    title, readings = situation.layout.title, list(situation.readings.values())
    showing = [reading for reading in readings if reading.shows]
    if copy := rules.under_another_id(situation):
        ids = ", ".join([one for one in copy.marked_ids if one != situation.our_id][:3])
        return _sentence(
            f"{name_of(copy)} shows the marker under the id {ids}. Look at that object"
        )
    if live := [reading for reading in showing if rules.still_shows(reading, situation)]:
        still_shown = _sentence(f"{name_of(live[0])} still shows {title}")
        may_be_soft = situation.delete_result is WriteResult.ACCEPTED and live[0].reader.step.source
        if may_be_soft and not live[0].reader.step.absent:
            advice = "If the server only marks objects as deleted, describe that in its `absent`"
            return f"{still_shown}. {advice}"
        return still_shown
    if cached := [reading for reading in showing if reading.cached]:
        return _sentence(f"{name_of(cached[0])} still shows {title}, from a cache")
    if not situation.same_account:
        return "It was made with other credentials, and today's may not be allowed to see it"
    if errors := [reading for reading in readings if reading.answer is Answer.ERROR]:
        return _sentence(gave(errors[0]))
    if not can_look_for(situation):
        return f"No step can look for {title}. Search the target for the marker by hand"
    if damaged := [reading for reading in readings if reading.is_damaged]:
        return _sentence(f"{gave(damaged[0])}, so something is still at the address of {title}")
    missing = [r for r in readings if r.misses and (situation.had_shown(r) or not r.reader.ids)]
    if not missing:
        return f"No read has shown {title}, so none can show that it is gone"
    reading = next((r for r in missing if r.is_complete), missing[0])
    if reading.answer is Answer.NO_MARKER:
        return _sentence(
            f"{name_of(reading)} gave a page without the marker, which could also be a maintenance "
            "notice. Describe the real page in that step's `absent` or `expect`"
        )
    if not reading.is_complete:
        return _sentence(
            f"{name_of(reading)} does not list {title}, but it may show only one page. "
            "Add `paginate` to it. If it has no pages, add `paginate: {next: $.next}`, because a "
            "reply that names no next page then counts as the whole list"
        )
    may_be_late = situation.record.existence is Existence.MAYBE
    doubt = "its create may still take effect" if may_be_late else "a proxy could answer that too"
    return _sentence(
        f"{name_of(reading)} does not find {title}, but {doubt}. The next healthy run will check"
    )


def can_look_for(situation: Situation) -> bool:
    """Return whether any reader could ever show the object, or show that it is gone."""
    return any(situation.record.id_is_proven or not reader.ids for reader in situation.readers)


def slash_advice(probe: CycleProbe, values: Values) -> str:
    """Return advice for an id like `shelves/a/notes/7`, which is sent with its slashes encoded."""
    delete = probe.steps["delete"]
    path = delete.path if isinstance(delete.transport, WebTransport) else ""
    for name in sorted(probe.ids.intersection(names_in(path)) - probe.links):
        plain = not whole_name(path) and f"{name}|path" not in path.replace(" ", "")
        if plain and "/" in as_text(values.get(name, "")):
            advice = f"if it is a path, write {{{{ {name} | path }}}}"
            return f"the / in {name} is sent as %2F, so {advice}"
    return ""


def no_complete_list(layout: ObjectLayout) -> Failure:
    message = (
        f"the agent was not asked, because {layout.complete_list} did not give a whole list in "
        "JSON that came from no cache. Without one, the watcher could not tell a new object from "
        "one that the agent has edited"
    )
    return Failure(Reason.PROBE_ERROR, message)


def at_limit(reached: AtLimit) -> str:
    latest, objects = reached.debts[-1], counted(len(reached.debts), "earlier object")
    about_latest = f"The latest is {latest.marker}: {latest.note}"
    if reached.limit is Limit.OVERWROTE:
        return (
            f"nothing was created, because the run with the marker {latest.marker} may have "
            f"overwritten an existing object: {latest.note}. "
            f"Then run {_FORGET.format(latest.marker)}"
        )
    if reached.limit is Limit.LEFTOVERS:
        return (
            f"nothing was created, because {objects} could not be removed, which is the limit of "
            f"`max_leftovers`. `watcher cleanup` lists them. {about_latest}"
        )
    resume = f"Check the target for them, and then run {_FORGET.format('possible')} to resume"
    if reached.limit is Limit.WAITING:
        resume = f"The next create will be tried after {clock_time(reached.until)}. {resume} sooner"
    return (
        f"nothing was created, because {objects} may be on the target, and the watcher cannot "
        f"tell. `watcher cleanup` lists them. {resume}"
    )


def target_still_down(reached: AtLimit, reading: Reading) -> Failure:
    message = (
        f"{gave(reading)}. Nothing is created until the target answers again, because the last "
        f"{len(reached.debts)} creates may each have left an object. `watcher cleanup` lists them"
    )
    return Failure(reason_of_error([reading]) or Reason.SERVER_ERROR, message)


def moved_to_another_system(marker: str) -> str:
    return (
        "The probe now writes to a different address, and the watcher only cleans up where it "
        "created. If the data has moved, as after a failover, delete the object there by hand and "
        f"run {_FORGET.format(marker)}"
    )


def earlier_loss(probe: str, loss: Loss) -> str:
    return (
        f"an earlier run found that {loss.message}. Runs fail until an object that is "
        f"{spoken(loss.age)} old is found intact, or until you run `watcher accept {probe}`"
    )
