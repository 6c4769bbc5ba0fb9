"""From the reads after one write to windows, and to the reason why they were old."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from watcher.base.spans import spoken_span
from watcher.base.text import clip, first_names, shown
from watcher.base.time import spoken
from watcher.checks.expect import faults_in
from watcher.checks.reported_errors import reports_an_error
from watcher.checks.statuses import describe_status
from watcher.kinds.cycle.caches import is_cached
from watcher.kinds.cycle.evidence import CycleEvidence, CycleMemory
from watcher.kinds.cycle.objects.messages import answer_in_words, slash_advice
from watcher.kinds.cycle.paid import verdicts as paid
from watcher.kinds.cycle.series import Series
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.sightings import sight
from watcher.kinds.cycle.steps import CycleStep
from watcher.kinds.cycle.windows import Freshness, is_confirmed, measure
from watcher.kinds.cycle.writes import met_nothing
from watcher.model.evidence import Purpose, Role, Visit, location_in, parse_json
from watcher.model.reasons import Reason
from watcher.model.verdict import Fault, Window, fault
from watcher.transports.meaning import Meaning

_STALENESS = {
    "create": "did not show the object",
    "update": "did not show the new revision",
    "delete": "still returned the object",
}
_WRONG_ACCESS = {
    "create": "was still refused",
    "update": "was refused",
    "delete": "still had access",
}
WIDEN = "if it lists only some objects, add `paginate` or sort the newest first"
_PARTS_TO_CHECK = {
    "url": "the URL for a mistake, and that this reader is allowed to see the object",
    "page": "the URL for a mistake, and that this reader is allowed to see the object",
    "sql": "the query, its parameters and the database",
    "redis": "the key and the database number",
    "tool": "the tool's arguments",
    "command": "the command's arguments",
}
"""What may be wrong with a reader that never shows the object, by the key of its transport."""
_LONGEST_REQUEST = 500


@dataclass(frozen=True)
class Measured:
    """One reader's window after one write."""

    series: Series
    source: bool
    telling: bool
    """False after an update, for a reader that cannot show revisions."""
    window: Window

    @classmethod
    def of(cls, series: Series, memory: CycleMemory, witnessed: bool) -> "Measured":
        stale, step = series.stale, series.step
        window = measure(series.after, series.reader, series.reads, stale, seen=witnessed)
        window = paid.window_of(series, window) if step.paid else window
        location = location_in(series.address)
        address = None if location else series.address
        window = replace(window, address=address, location=location, stale_at=series.stale_at)
        silent = memory.is_silent(series.after, series.reader)
        if window.stale_reads and window.max_seconds is not None:
            # After a silence, it may be that very read which ended the window.
            end = None if silent else round(window.max_seconds + series.stalled, 6)
            window = replace(window, max_seconds=end)
        # A reader that never caught up has the same open window whenever it was first read.
        if silent and series.reads[-1].freshness is not Freshness.STALE:
            window = replace(window, unmeasured=True)
        telling = series.after != "update" or step.shows == "revision"
        return cls(series, step.source and telling, telling, window)

    @property
    def followed(self) -> bool:
        """Some read showed the write, from a reader whose word counts."""
        fresh = any(read.freshness is Freshness.FRESH for read in self.series.reads)
        return fresh and self.telling and self.window.proven

    @property
    def ended_stale(self) -> bool:
        return self.series.reads[-1].freshness is Freshness.STALE


def how_it_is_stale(reader: CycleStep, write: str) -> str:
    """Return what a stale reader did, as in "read still returned the object"."""
    return (_WRONG_ACCESS if reader.shows == "access" else _STALENESS)[write]


def is_behind_a_cache(probe: CycleProbe, evidence: CycleEvidence, reader: str) -> bool:
    """Whether a cache explains why a reader never showed the object."""
    own = [visit for visit in evidence.visits if visit.step == reader]
    ours = [v for v in own if v.role is Role.CLEANUP and v.values.get("marker") == evidence.marker]
    past = any(sight(probe.steps[reader], visit).shows_object for visit in ours)
    return past or any(is_cached(visit) for visit in ours)


def after_one_write(
    probe: CycleProbe, evidence: CycleEvidence, measured: list[Measured]
) -> tuple[list[Window], list[Fault]]:
    write = measured[0].series.write
    unseen = any(each.ended_stale for each in measured) and not any(e.followed for e in measured)
    if unseen and write and write.reply and reports_an_error(write.reply):
        message = f"{write.step} was not carried out: its reply is {shown(write.reply.quotable)}"
        return [], [fault(Reason.EXPECTATION_FAILED, message, write)]
    # A trigger or a script may do the work and count nothing, so the readers have the last word.
    if unseen and write and met_nothing(probe.steps[write.step], write):
        message = (
            f"{write.step} changed nothing: it counted no row or key, and no read shows a change"
        )
        return [], [fault(Reason.EXPECTATION_FAILED, message, write)]
    if blind := next(filter(_cannot_show_it, measured), None):
        advice = "have it return the marker, or describe its reply in `present`"
        found = f"finds something without the marker in {_request_of(blind.series)}"
        message = f"{blind.series.who} {found}; {advice}"
        return [], [fault(Reason.PROBE_ERROR, message, blind.series.seen[0][0])]
    if unseen and write and write.step == "create" and probe.is_by_agent:
        return [], [] if evidence.interrupted else [_agent_made_nothing(write, measured)]
    lost = next((each for each in measured if each.source and each.ended_stale), None)
    if lost and not evidence.interrupted:
        # What the other readers show is then the truth, and no staleness of theirs.
        message = _lost_write(probe, lost, measured)
        return [], [fault(Reason.WRITE_LOST, message, lost.series.seen[0][0])]
    old = [each for each in measured if each.window.stale_reads]
    faults = [_stale_fault(probe, evidence, each) for each in old]
    faults.sort(key=lambda each: (not each.fails, each.at))
    if faults:  # on the one that an incident would quote
        lagging = [each for each in old if _is_known_to_lag(probe, evidence, each)]
        told = [faults[0].message, *_among_addresses(measured), _cause(measured, lagging)]
        faults[0] = replace(faults[0], message="; ".join(filter(None, told)))
    return [each.window for each in measured], faults


def _agent_made_nothing(create: Visit, measured: list[Measured]) -> Fault:
    stale = [each for each in measured if each.ended_stale]
    search = next((each for each in stale if each.series.reader == "find"), stale[0])
    message = (
        f"the agent answered {answer_in_words(create)}, but made nothing that "
        f"{search.series.who} can see: {_last_answer(search)}. Check the agent's tool calls"
    )
    return fault(Reason.WRITE_LOST, message, search.series.seen[0][0])


def _lost_write(probe: CycleProbe, lost: Measured, measured: list[Measured]) -> str:
    series = lost.series
    lead = f"{series.after} was acknowledged, but {series.who}, the source,"
    others = series.after == "create" and not lost.followed and any(m.followed for m in measured)
    though = ", though another reader did" if others else ""
    if lost.window.proven:
        return f"{lead} {_STALENESS[series.after]} {_span(lost.window)} later{though}"
    advice = _what_to_check(probe, series)
    return f"{lead} never showed the object{though}: {_last_answer(lost)}; {advice}"


def _is_known_to_lag(probe: CycleProbe, evidence: CycleEvidence, stale: Measured) -> bool:
    """A reader that never showed the object may only be asking for the wrong thing."""
    return stale.window.proven or is_behind_a_cache(probe, evidence, stale.series.reader)


def _among_addresses(measured: list[Measured]) -> Iterator[str]:
    spread = (each.window for each in measured if each.window.place)
    for reader, group in groupby(spread, key=lambda each: each.reader):
        windows = list(group)
        if old := [str(each.location or each.address) for each in windows if each.stale_reads]:
            share = f"{len(old)} of {len(windows)}"
            where = f"from {share} locations" if windows[0].location else f"at {share} addresses"
            yield f"{reader} was stale {where}: {first_names(old)}"


def _cause(measured: list[Measured], lagging: list[Measured]) -> str | None:
    after, sources = measured[0].series.after, [each for each in measured if each.source]
    followed = [each for each in sources if each.followed]
    if fresh := [m for m in followed if not (m.window.stale_reads or m.window.unmeasured)]:
        prompt = f"{fresh[0].series.reader}, the source, had the {after} at once"
        if not (readers := list(dict.fromkeys(each.series.reader for each in lagging))):
            return f"{prompt}, so the write was not lost"
        behind = ", ".join(readers) + (" lags" if len(readers) == 1 else " lag")
        # A replica that was left alone may be the reason why a cache in front of it was stale.
        unknown = [m.series.reader for m in measured if m.window.unmeasured]
        others = [name for name in dict.fromkeys(unknown) if name not in readers]
        return f"{prompt}: {behind} behind it" + (f" ({not_measured(others)})" if others else "")
    if any(each.window.stale_reads for each in followed):
        return f"the source itself was late: if {after} finishes after its reply, give it a `done`"
    if not sources and not any(each.followed for each in measured):
        lead = f"no read showed the {after}:" if lagging else "if the request is right,"
        both = "either the write was lost, or a cache or replica is stale"
        return f"{lead} {both} (a reader with `source: true` tells which)"
    return None


def not_measured(readers: Sequence[str]) -> str:
    return f"{', '.join(readers)} {'was' if len(readers) == 1 else 'were'} not measured in this run"


def _span(window: Window) -> str:
    return spoken_span(window.min_seconds, window.max_seconds)


def _stale_fault(probe: CycleProbe, evidence: CycleEvidence, measured: Measured) -> Fault:
    series, stale, window = measured.series, measured.series.stale, measured.window
    if series.step.paid:
        return paid.stale_fault(series, window)
    reads = series.reads
    timed = zip(series.seen, reads, strict=True)
    old = [(visit, read.sent) for (visit, _), read in timed if read.freshness is Freshness.STALE]
    beyond = next((visit for visit, sent in old if sent > stale.allow), None)
    errors = faults_in(f for each in series.telling for f in each.findings)
    hidden = evidence.interrupted or any(each.at > old[-1][0].ended for each in errors)
    reason = Reason.STALE_READ
    if series.step.shows == "access" and series.after == "delete":
        reason, message = Reason.ACCESS_NOT_REVOKED, _how_access_lasted(measured)
    elif window.proven:
        message = _how_it_lagged(measured)
    elif series.step.shows == "access":
        advice = "check that it sends its credentials in the way that the API expects"
        message = f"{series.who} never had access: {_last_answer(measured)}; {advice}"
    else:
        cached = is_behind_a_cache(probe, evidence, series.reader)
        advice = "it is served by a cache" if cached else _what_to_check(probe, series)
        seen = f"{_last_answer(measured)} ({spoken(stale.allow)} allowed)"
        message = f"{series.who} never showed the object: {seen}; {advice}"
    unended = window.max_seconds is None and not is_confirmed(reads, stale)
    fails = beyond is not None or (unended and not hidden)
    return fault(reason, message, beyond or old[-1][0], fails=fails)


def _how_access_lasted(measured: Measured) -> str:
    series, window = measured.series, measured.window
    message = f"{series.who} still had access {_span(window)} after it was revoked"
    message += f" ({spoken(series.stale.allow)} allowed): {_request_of(series)} succeeded"
    if window.reversals:
        share = f"{window.stale_reads} of {window.reads} requests"
        message += f" in {share}, so probably one server of several has not been told"
    elif measured.ended_stale:
        message += ". It was never refused, so check too that this request needs that access"
    return message


def _how_it_lagged(measured: Measured) -> str:
    series, window = measured.series, measured.window
    what = how_it_is_stale(series.step, series.after)
    message = f"{series.who} {what} {_span(window)} after {series.after}"
    message += f" ({spoken(series.stale.allow)} allowed)"
    if window.reversals:
        share = f"{window.stale_reads} of {window.reads} reads"
        message += f", in {share}, as one copy of several would"
    if window.unmeasured:
        message += ": either its lag has grown, or it is a cache that is renewed only by a read"
    elif window.max_seconds is None and series.reads[-1].freshness is Freshness.FRESH:
        message += ", and the watch ended before enough reads in a row were fresh"
    if series.after == "update" and series.step.shows_the_object and not measured.followed:
        message += ": if it does not return the changed field, give it `shows: marker`"
    return message


def _cannot_show_it(measured: Measured) -> bool:
    """It finds a row or a key that must be the object's, and its reply lacks the marker."""
    series, step = measured.series, measured.series.step
    if series.after != "create" or measured.followed or step.present or not measured.ended_stale:
        return False
    ours = measured.source or "marker" in step.content_names
    found = step.meaning(series.seen[-1][0].reply) is Meaning.DONE
    return ours and found and step.transport.has_no_proxy


def _last_answer(measured: Measured) -> str:
    """Say what a reader that never showed the object sent, and what it got back."""
    series = measured.series
    when = f"{spoken(measured.window.min_seconds)} after {series.after}"
    return f"{_request_of(series)} still returned {_answer_of(series)}, {when}"


def _last_stale_visit(series: Series) -> Visit:
    """Return the last stale read whose reply was kept whole, if there is one."""
    timed = zip(series.seen, series.reads, strict=True)
    stale = [visit for (visit, _), read in timed if read.freshness is Freshness.STALE]
    return next((visit for visit in reversed(stale) if not visit.alike), stale[-1])


def _request_of(series: Series) -> str:
    """Describe a reader's request as it was sent, with its real values."""
    exchanges = _last_stale_visit(series).own
    request = exchanges[0].request
    method, place, body = request.method, clip(request.url, _LONGEST_REQUEST), request.body
    match series.step.transport.key, parse_json(body):
        case "sql", {"sql": str(sql), **rest}:
            params = f" with {shown(rest['params'])}" if rest else ""
            query = clip(json.dumps(sql.strip(), ensure_ascii=False), _LONGEST_REQUEST)
            return f"the query {query}{params} on {place}"
        case "redis", list(words):
            return f"`{clip(' '.join(words), _LONGEST_REQUEST)}` on {place}"
        case "tool", arguments:
            return f"the tool {place} with {shown(arguments)}"
        case "command", _:
            return f"`{place}`"
    if any(each.purpose is Purpose.REDIRECT for each in exchanges):
        final = next(each.request.url for each in exchanges if each.purpose is Purpose.ANSWER)
        place += f" (redirected to {clip(final, _LONGEST_REQUEST)})"
    return f"{method} {place}"


def _answer_of(series: Series) -> str:
    visit = _last_stale_visit(series)
    reply = visit.replies[-1]
    if reply.is_error:
        return describe_status(reply)
    if visit.own[0].request.is_http or not reply.ok:
        return f"status {reply.status}" + (" without the object" if reply.ok else "")
    if series.step.meaning(reply) is Meaning.NOT_FOUND:
        return "no rows" if series.step.transport.key == "sql" else "nothing"
    return f"{shown(reply.text.strip())} without the object"


def _what_to_check(probe: CycleProbe, series: Series) -> str:
    step, transport = series.step, series.step.transport
    if transport.is_filled_by_reads and transport is not probe.steps["create"].transport:
        return "check its key, and that some reader fills it"
    by_id = step.content_names & probe.ids
    if by_id and (advice := slash_advice(probe, series.seen[0][0].values)):
        return advice
    advice = f"check {_PARTS_TO_CHECK.get(transport.key, 'the request')}"
    if step.present or step.absent:
        advice += f", and what `{'present' if step.present else 'absent'}` describes"
    return advice if by_id or "marker" in step.content_names else f"{advice}; {WIDEN}"
