"""From the reads after one write to windows, and to the reason why they were old."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from watcher.base.spans import spoken_span
from watcher.base.text import first_names, shown
from watcher.base.time import spoken
from watcher.checks.expect import faults_in
from watcher.kinds.cycle.caches import is_cached
from watcher.kinds.cycle.cleanup import slash_advice
from watcher.kinds.cycle.contents import reports_an_error
from watcher.kinds.cycle.evidence import CycleEvidence, CycleMemory
from watcher.kinds.cycle.series import Series
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.sightings import sight
from watcher.kinds.cycle.windows import Freshness, is_confirmed, measure
from watcher.model.evidence import Role
from watcher.model.reasons import Reason
from watcher.model.verdict import Fault, Window, fault
from watcher.transports.meaning import Meaning

STALENESS = {
    "create": "did not show the object",
    "update": "did not show the new revision",
    "delete": "still returned the object",
}
WIDEN = "if it lists only some objects, add `paginate` or sort the newest first"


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
        window = replace(window, address=series.address, stale_at=series.stale_at)
        if window.stale_reads and window.max_seconds is not None:
            # After a silence, it may be that very read which ended the window.
            silent = memory.is_silent(series.after, series.reader)
            end = None if silent else round(window.max_seconds + series.stalled, 6)
            window = replace(window, max_seconds=end)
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
        message = f"{write.step} was not carried out: its reply is {shown(write.reply.text)}"
        return [], [fault(Reason.EXPECTATION_FAILED, message, write)]
    if blind := next(filter(_cannot_show_it, measured), None):
        advice = "have it return the marker, or describe its reply in `present`"
        message = f"{blind.series.who} finds something without the marker; {advice}"
        return [], [fault(Reason.PROBE_ERROR, message, blind.series.seen[0][0])]
    lost = next((each for each in measured if each.source and each.ended_stale), None)
    if lost and not evidence.interrupted:
        # What the other readers show is then the truth, and no staleness of theirs.
        after, visit = lost.series.after, lost.series.seen[0][0]
        seen = f"{lost.series.who}, the source, {STALENESS[after]}"
        message = f"{after} was acknowledged, but {seen} {_span(lost.window)} later"
        if after == "create" and not lost.followed and any(each.followed for each in measured):
            message += ", though another reader did: check the id and the address"
        return [], [fault(Reason.WRITE_LOST, message, visit)]
    old = [each for each in measured if each.window.stale_reads]
    faults = [_stale_fault(probe, evidence, each) for each in old]
    faults.sort(key=lambda each: (not each.fails, each.at))
    if faults:  # on the one that an incident would quote
        told = [faults[0].message, *_among_addresses(measured), _cause(measured, old)]
        faults[0] = replace(faults[0], message="; ".join(filter(None, told)))
    return [each.window for each in measured], faults


def _among_addresses(measured: list[Measured]) -> Iterator[str]:
    spread = (each.window for each in measured if each.window.address)
    for reader, group in groupby(spread, key=lambda each: each.reader):
        windows = list(group)
        if old := [str(each.address) for each in windows if each.stale_reads]:
            share = f"{len(old)} of {len(windows)} addresses"
            yield f"{reader} was stale at {share}: {first_names(old)}"


def _cause(measured: list[Measured], old: list[Measured]) -> str | None:
    after, sources = old[0].series.after, [each for each in measured if each.source]
    if fresh := [each for each in sources if each.followed and not each.window.stale_reads]:
        readers = list(dict.fromkeys(each.series.reader for each in old))
        behind = ", ".join(readers) + (" lags" if len(readers) == 1 else " lag")
        return f"{fresh[0].series.reader}, the source, had the {after} at once: {behind} behind it"
    if any(each.followed for each in sources):
        return f"the source itself was late: if {after} finishes after its reply, give it a `done`"
    if not sources and not any(each.followed for each in measured):
        both = "either the write was lost, or a cache or replica is stale"
        return f"no read showed the {after}: {both} (a reader with `source: true` tells which)"
    return None


def _span(window: Window) -> str:
    return spoken_span(window.min_seconds, window.max_seconds)


def _stale_fault(probe: CycleProbe, evidence: CycleEvidence, measured: Measured) -> Fault:
    series, stale, window = measured.series, measured.series.stale, measured.window
    reads = series.reads
    timed = zip(series.seen, reads, strict=True)
    old = [(visit, read.sent) for (visit, _), read in timed if read.freshness is Freshness.STALE]
    beyond = next((visit for visit, sent in old if sent > stale.allow), None)
    errors = faults_in(f for each in series.telling for f in each.findings)
    hidden = evidence.interrupted or any(each.at > old[-1][0].ended for each in errors)
    message = f"{series.who} {STALENESS[series.after]} {_span(window)} after {series.after}"
    message += f" ({spoken(stale.allow)} allowed)"
    if window.reversals:
        share = f"{window.stale_reads} of {window.reads} reads"
        message += f", in {share}, as one copy of several would"
    if evidence.memory.is_silent(series.after, series.reader):
        message += ", when left alone until then: the cache may renew its copy only once it is read"
    elif window.max_seconds is None and reads[-1].freshness is Freshness.FRESH:
        message += ", and the watch ended before enough reads in a row were fresh"
    if not window.proven:
        message += _why_never_shown(probe, evidence, measured)
    elif series.after == "update" and not measured.followed:
        message += ": if it does not return the changed field, give it `shows: marker`"
    unended = window.max_seconds is None and not is_confirmed(reads, stale)
    fails = beyond is not None or (unended and not hidden)
    return fault(Reason.STALE_READ, message, beyond or old[-1][0], fails=fails)


def _cannot_show_it(measured: Measured) -> bool:
    """It finds a row or a key that must be the object's, and its reply lacks the marker."""
    series, step = measured.series, measured.series.step
    if series.after != "create" or measured.followed or step.present or not measured.ended_stale:
        return False
    ours = measured.source or "marker" in step.content_names
    found = step.meaning(series.seen[-1][0].reply) is Meaning.DONE
    return ours and found and step.transport.has_no_proxy


def _why_never_shown(probe: CycleProbe, evidence: CycleEvidence, measured: Measured) -> str:
    name = measured.series.reader
    if is_behind_a_cache(probe, evidence, name):
        return f": {name} never showed the object, and is served by a cache"
    transport = probe.steps[name].transport
    if transport.is_filled_by_reads and transport is not probe.steps["create"].transport:
        return f": {name} never showed the object; check its key, and that some reader fills it"
    if probe.steps[name].content_names & probe.ids:
        advice = slash_advice(probe, measured.series.seen[0][0].values)
        return f": {name} never showed the object, and {advice}" if advice else ""
    if "marker" in probe.steps[name].content_names:
        return ""
    return f": {name} never showed the object; {WIDEN}"
