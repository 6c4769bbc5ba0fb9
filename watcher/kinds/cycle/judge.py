"""Judging a cycle: its writes, its windows, and whether the deletion was proven."""

import math
from dataclasses import dataclass, field, replace

from watcher.core.debts import Existence
from watcher.core.durations import bounds, spoken
from watcher.core.evidence import Role, Visit
from watcher.core.expect import Finding, examine
from watcher.core.reasons import Reason
from watcher.core.steps import Step
from watcher.core.verdict import Check, Fault, Verdict, Window, fault, furthest
from watcher.core.windows import Freshness, Read, Stale, measure
from watcher.kinds.context import accepted
from watcher.kinds.cycle.reads import (
    GONE,
    CycleEvidence,
    Seen,
    Sighting,
    made_by,
    safe_captures,
    sight,
)
from watcher.kinds.cycle.settings import WRITES, CycleProbe

STALENESS = {
    "create": "did not show the object",
    "update": "did not show the new revision",
    "delete": "still returned the object",
}


@dataclass
class _Series:
    """One reader's reads after one write."""

    after: str
    reader: str
    acknowledged: float
    stalled: float
    """The acknowledgement may have come this much sooner than the watcher saw it."""
    seen: list[tuple[Visit, Sighting]] = field(default_factory=list)

    @property
    def reads(self) -> list[Read]:
        return [each.as_read(visit, self.after, self.acknowledged) for visit, each in self.seen]


def judge(probe: CycleProbe, evidence: CycleEvidence) -> Verdict:
    visits = [visit for visit in evidence.visits if visit.role is not Role.CLEANUP]
    findings, all_series = _walk(probe, visits)
    witnesses = {s.reader for s in all_series if any(each.shows_object for _, each in s.seen)}
    windows = []
    for series in all_series:
        window, found = _judge_series(
            probe, series, series.reader in witnesses, evidence.interrupted
        )
        windows += [window] if window else []
        findings += found
    faults = [each.fault for each in findings if each.fault]
    deleted = any(v.step == "delete" and accepted(probe.steps["delete"], v) for v in visits)
    erred = any(each.seen is Seen.ERROR for s in all_series for each in _telling(probe, s))
    proven = any(window.proven for window in windows if window.after == "delete")
    # A reader that hid the new object for the whole watch is the target's fault, not the order's.
    hidden = any(w.after == "create" and w.stale_reads and w.max_seconds is None for w in windows)
    if deleted and not (proven or hidden or erred or evidence.interrupted):
        advice = "list a reader that shows the marker both before and after delete"
        faults.append(
            fault(Reason.PROBE_ERROR, f"no read proves the deletion; {advice}", at=math.inf)
        )
    if evidence.held_back:
        faults.append(fault(evidence.held_back.reason, evidence.held_back.message))
    if evidence.leftover is not None:
        message = f"{evidence.marker} may be left on the target: {evidence.leftover}"
        faults.append(fault(Reason.CLEANUP_FAILED, message, at=math.inf))
    listed = [v.step for v in visits if v.role is Role.LISTED and v.step in probe.steps]
    complete = listed == probe.sequence and not erred and not evidence.interrupted
    if not complete and not evidence.interrupted and not any(each.fails for each in faults):
        message = "some steps did not run, because a value that they need was never captured"
        faults.append(fault(Reason.PROBE_ERROR, message, at=math.inf))
    return Verdict(
        faults=tuple(dict.fromkeys(faults)),
        checks=_once_each([each.check for each in findings if each.check]),
        windows=tuple(windows),
        reached=furthest(visits, verified=complete and not any(each.fails for each in faults)),
        remark=f"all {sum(window.reads for window in windows)} reads were fresh",
        complete=complete,
    )


def _walk(probe: CycleProbe, visits: list[Visit]) -> tuple[list[Finding], list[_Series]]:
    """Check the writes, and sort the reads into series."""
    findings: list[Finding] = []
    all_series: list[_Series] = []
    current: dict[str, _Series] = {}
    after, acknowledged, stalled = "", 0.0, 0.0
    for visit in visits:
        part, _, name = visit.step.rpartition(".")
        if part == "teardown":
            if visit.failure or visit.replies[-1].status not in GONE:
                findings += examine(probe.teardown[name].expect, visit)
        elif part == "setup":
            findings += _written(probe, probe.setup[name], visit)
        elif name in WRITES:
            findings += _written(probe, probe.steps[name], visit)
            after, acknowledged, current = name, visit.ended, {}
            stalled = sum(each.stalled_seconds for each in visit.exchanges[-1:])
        else:
            if name not in current:
                current[name] = _Series(after, name, acknowledged, stalled)
                all_series.append(current[name])
            seen = current[name].seen
            seen.append(
                (visit, seen[-1][1] if visit.alike else sight(probe.steps[name], visit, after))
            )
    return findings, all_series


def _written(probe: CycleProbe, step: Step, visit: Visit) -> list[Finding]:
    findings = examine(step.expect, visit) + safe_captures(probe, step, visit).findings
    if (
        visit.step == "create"
        and accepted(step, visit)
        and made_by(step, visit) is not Existence.EXISTS
    ):
        message = f"create: status {visit.replies[-1].status} creates nothing to read"
        findings.append(Finding(None, fault(Reason.UNEXPECTED_STATUS, message, visit)))
    return findings


def _telling(probe: CycleProbe, series: _Series) -> list[Sighting]:
    """An error among the polls matters only where it hides time that is not allowed."""
    allow = probe.stale_for(series.reader).allow
    return [
        sighting
        for visit, sighting in series.seen
        if visit.role is Role.LISTED or visit.ended - series.acknowledged > allow
    ]


def _judge_series(
    probe: CycleProbe, series: _Series, witnessed: bool, interrupted: bool
) -> tuple[Window | None, list[Finding]]:
    stale, reader = probe.stale_for(series.reader), probe.steps[series.reader]
    findings = [finding for sighting in _telling(probe, series) for finding in sighting.findings]
    showing = next((visit for visit, each in series.seen if each.shows_object), None)
    if not series.after:
        if showing:
            advice = "its `present` fits too much, or the reply echoes the marker"
            message = f"{series.reader} shows the object before it is created: {advice}"
            findings.append(Finding(None, fault(Reason.PROBE_ERROR, message, showing)))
        return None, findings
    if reader.shows == "never":
        check = Check(
            f"{series.reader}: shows", not showing, "never", "shown" if showing else "never"
        )
        message = f"{series.reader} shows the object after {series.after}, and never should"
        found = fault(Reason.EXPECTATION_FAILED, message, showing) if showing else None
        return None, [*findings, Finding(check, found)]
    if showing and series.after != "delete":
        findings += safe_captures(probe, reader, showing, lookup=True).findings
    window = measure(series.after, series.reader, series.reads, stale, seen=witnessed)
    if window.stale_reads:
        if window.max_seconds is not None:
            window = replace(window, max_seconds=round(window.max_seconds + series.stalled, 6))
        findings.append(Finding(None, _stale_fault(series, window, stale, findings, interrupted)))
    return window, findings


def _stale_fault(
    series: _Series, window: Window, stale: Stale, findings: list[Finding], interrupted: bool
) -> Fault:
    old = [
        (visit, read)
        for (visit, _), read in zip(series.seen, series.reads, strict=True)
        if read.freshness is Freshness.STALE
    ]
    beyond = next((visit for visit, read in old if read.sent > stale.allow), None)
    hidden = interrupted or any(f.fault and f.fault.at > old[-1][0].ended for f in findings)
    span = bounds(window.min_seconds, window.max_seconds)
    message = f"{series.reader} {STALENESS[series.after]} {span} after {series.after}"
    message += f" ({spoken(stale.allow)} allowed)"
    if window.max_seconds is None and series.reads[-1].freshness is Freshness.FRESH:
        message += f", and the watch ended before {stale.confirm} fresh reads in a row"
    fails = beyond is not None or (window.max_seconds is None and not hidden)
    return fault(Reason.STALE_READ, message, beyond or old[-1][0], fails=fails)


def _once_each(checks: list[Check]) -> tuple[Check, ...]:
    """A reader's check is made at every read; its first failure, or else one pass, tells all."""
    kept: dict[str, Check] = {}
    for check in checks:
        if check.name not in kept or (kept[check.name].ok and not check.ok):
            kept[check.name] = check
    return tuple(kept.values())
