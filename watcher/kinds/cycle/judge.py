"""Judging a cycle: its writes, its windows, and whether the deletion was proven."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from watcher.base.time import spoken
from watcher.checks.expect import Finding, examine, faults_in
from watcher.checks.locations import by_majority
from watcher.kinds.context import accepted
from watcher.kinds.cycle.deliveries import verdicts as deliveries
from watcher.kinds.cycle.deliveries.counting import Standing
from watcher.kinds.cycle.doubts import about_a_reader, about_the_cache, never_showed, next_memory
from watcher.kinds.cycle.duplicates import about_one_object, duplication_in
from watcher.kinds.cycle.evidence import CycleEvidence, CycleMemory
from watcher.kinds.cycle.objects.messages import answer_in_words
from watcher.kinds.cycle.paid import verdicts as paid
from watcher.kinds.cycle.repeats import REPEATED_CREATE, examine_repeat, lacks_repeats
from watcher.kinds.cycle.revisits import findings as revisits
from watcher.kinds.cycle.series import Series, series_of
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.sightings import Seen, answered_gone
from watcher.kinds.cycle.staleness import Measured, after_one_write, not_measured
from watcher.kinds.cycle.steps import WRITES
from watcher.kinds.cycle.writes import result_of_create, safe_captures
from watcher.kinds.polling import Progress, examine_step, progress
from watcher.model.debt import WriteResult
from watcher.model.evidence import Role, Visit, answer_in, counted_addresses
from watcher.model.reasons import Reason
from watcher.model.verdict import Check, Fault, Verdict, Window, fault, furthest


def judge(probe: CycleProbe, evidence: CycleEvidence) -> Verdict:
    visits = [visit for visit in evidence.visits if visit.role is not Role.CLEANUP]
    all_series = series_of(probe, visits)
    if duplication := duplication_in(probe, evidence.visits):
        # From then on, a reader may have been showing any of the copies.
        all_series = [s for s in all_series if not s.write or s.write.at < duplication.write.at]
    findings = [*_of_the_writes(probe, visits)]
    findings += [each for series in all_series for each in _of_the_reads(probe, series)]
    findings += [Finding(duplication.check, duplication.fault)] if duplication else []
    watches = list(deliveries.watches_in(probe, visits))
    findings += map(deliveries.finding_of, watches)
    windows, faults = _staleness(probe, evidence, all_series)
    notes = []
    faults = [*by_majority(faults_in(findings), visits), *faults]
    if evidence.held_back:
        is_a_result = duplication or evidence.held_back.reason is Reason.BUDGET_SPENT
        at = math.inf if is_a_result else 0.0
        faults.append(fault(evidence.held_back.reason, evidence.held_back.message, at=at))
    telling = (each for s in all_series for each in s.telling)
    erred = any(each.seen is Seen.ERROR for each in telling)
    erred |= any(watch.standing is Standing.UNKNOWN for watch in watches)
    unsent = Counter(probe.sequence) - Counter(v.step for v in visits if v.role is Role.LISTED)
    unsent.update(deliveries.unwatched(probe, watches))
    unsent.update(["create"] if lacks_repeats(probe, visits) else [])
    # Where the run fails anyway, these follow from that. By themselves they are the probe's fault.
    is_lost = probe.is_by_agent and any(each.reason == Reason.WRITE_LOST for each in faults)
    is_explained = evidence.interrupted or duplication or is_lost
    gaps = [] if is_explained else [*_gaps(probe, evidence, visits, windows, unsent)]
    if any(each.fails for each in faults):
        notes += [gap for gap, told in gaps if told and gap not in (evidence.leftover or "")]
    else:
        faults += [fault(Reason.PROBE_ERROR, gap, at=math.inf) for gap, _ in gaps]
    faults += _about_what_is_left(evidence, faults, notes)
    faults += revisits.revisit_faults(evidence)
    notes += revisits.revisit_notes(evidence)
    memory = revisits.remember_revisits(next_memory(probe, evidence, all_series, windows), evidence)
    memory = replace(memory, hits=paid.count_hits(evidence.memory.hits, all_series))
    notes += paid.how_sure(memory.hits, all_series)
    whole = not (erred or evidence.interrupted)
    warnings = [*dict.fromkeys(_warnings(probe, memory, windows, whole=whole))]
    complete = not unsent and not erred and not evidence.interrupted
    checks = [finding.check for finding in findings if finding.check]
    remarks = [_remark(windows), _about_access(probe, windows), about_one_object(probe)]
    remarks += map(deliveries.remark_on, watches)
    return Verdict(
        faults=tuple(dict.fromkeys(faults)),
        checks=_once_each([*checks, *revisits.failed_revisits(evidence)]),
        windows=tuple(windows),
        reached=furthest(visits, verified=complete and not any(each.fails for each in faults)),
        remark="; ".join(filter(None, remarks)),
        complete=complete,
        details=revisits.revisit_details(evidence)
        | ({"warnings": [*warnings]} if warnings else {}),
        notes=(*notes, *(f"warning: {each}" for each in warnings)),
        memory=memory.dump(exclude_defaults=True),
    )


def _about_what_is_left(
    evidence: CycleEvidence, faults: list[Fault], notes: list[str]
) -> list[Fault]:
    """Return the faults of the clean-up, and add to `notes` what it has only to mention."""
    found, marker = [], evidence.marker
    if evidence.leftover is not None:
        why = evidence.leftover
        for told in faults:
            why = why.replace(f"{told.message}. ", "")
        message = f"{marker} may be left on the target: {why}"
        found.append(fault(Reason.CLEANUP_FAILED, message, at=math.inf))
    has_failed = any(each.fails for each in (*faults, *found))
    if evidence.unconfirmed and not evidence.interrupted and not has_failed:
        message = f"the deletion of {marker} is not confirmed: {evidence.possible}"
        found.append(fault(evidence.unconfirmed, message, at=math.inf))
    elif evidence.possible is not None:
        notes.append(f"{marker} is listed as a possible leftover: {evidence.possible}")
    if evidence.has_left_copies:
        message = (
            f"a copy may be someone else's, so `watcher cleanup` only lists it, under {marker}"
        )
        if has_failed:
            notes.append(message)
        else:
            found.append(fault(Reason.DUPLICATED, message, at=math.inf))
    return found


def _warnings(
    probe: CycleProbe, memory: CycleMemory, windows: list[Window], *, whole: bool
) -> Iterator[str]:
    """What the fresh reads do not prove. A reader that was stale has a fault that says so."""
    unmeasured = [window for window in windows if window.unmeasured]
    for reader in dict.fromkeys(window.reader for window in unmeasured):
        writes = " and ".join(dict.fromkeys(w.after for w in unmeasured if w.reader == reader))
        allow = spoken(probe.stale_for(reader).allow)
        why = f"it was left alone for {allow} after {writes}"
        yield f"{not_measured([reader])}: {why}, to test that it catches up without being polled"
    stale = {each.reader for each in windows if each.stale_reads}
    for name in never_showed(windows):
        if name in memory.unproven and name not in stale:
            yield about_a_reader(probe, name)
    if memory.not_kept:
        yield revisits.about_not_keeping(memory.not_kept)
    if memory.bypassed and windows:
        yield about_the_cache(memory.bypassed)
    for each in windows:
        sample = probe.stale_for(each.reader).sample
        if whole and not each.stale_reads and each.reads < sample:
            yield f"`watch` ended at read {each.reads} of {each.reader}: `copies` needs {sample}"


def _remark(windows: list[Window]) -> str:
    measured = [window for window in windows if not window.unmeasured]
    counted = [window for window in measured if window.proven]
    partly = len(measured) < len(windows)
    if partly and not counted:
        return "no read was stale once `allow` had passed"
    readers = ", ".join(dict.fromkeys(each.reader for each in counted))
    whose = "" if len(counted) == len(measured) else f" of {readers}"
    reads = "measured reads" if partly else "reads"
    remark = f"all {sum(each.reads for each in counted)} {reads}{whose} were fresh"
    if addresses := {each.place for each in counted if each.place}:
        remark += f", {counted_addresses(addresses)}"
    return remark


def _about_access(probe: CycleProbe, windows: list[Window]) -> str:
    revoked = (w for w in windows if w.after == "delete" and w.proven and not w.unmeasured)
    names = dict.fromkeys(w.reader for w in revoked if probe.steps[w.reader].shows == "access")
    return f"{', '.join(names)} lost access as soon as it was revoked" if names else ""


def _of_the_writes(probe: CycleProbe, visits: list[Visit]) -> Iterator[Finding]:
    """And of every other step that is no reader."""
    for visit in (each for each in visits if each.step == REPEATED_CREATE):
        yield from examine_repeat(probe.steps["create"], visit)
    for visit in (each for each in visits if each.role is Role.LISTED):
        step = probe.named_steps[visit.step]
        if visit.step in probe.steps and visit.step not in WRITES:
            continue
        if visit.step.startswith("teardown.") and visit.step.count(".") == 1:
            yield from () if answered_gone(step, visit) else examine(step.expect, visit)
            continue
        yield from examine_step(step, visit)
        if progress(step, visit) is Progress.DONE:
            yield from safe_captures(probe, step, visit).findings
        idle = visit.step == "create" and result_of_create(step, visit) is not WriteResult.ACCEPTED
        if idle and accepted(step, visit):
            message = f"create: status {answer_in(visit.exchanges[-1])} creates nothing to read"
            yield Finding(None, fault(Reason.UNEXPECTED_STATUS, message, visit))


def _of_the_reads(probe: CycleProbe, series: Series) -> Iterator[Finding]:
    name, reader, showing = series.reader, series.step, series.showing
    for sighting in series.telling:
        yield from sighting.findings
    if not series.after:
        if showing and reader.shows == "access":
            advice = "revoke that access by hand, or choose a request that needs what create grants"
            message = f"nothing was created, because {series.who} already has access; {advice}"
            yield Finding(None, fault(Reason.PROBE_ERROR, message, showing))
        elif showing:
            advice = "its `present` fits too much, or the reply echoes the marker"
            message = f"{series.who} shows the object before it is created: {advice}"
            yield Finding(None, fault(Reason.PROBE_ERROR, message, showing))
    elif reader.shows == "never":
        check = Check(f"{name}: shows", not showing, "never", "shown" if showing else "never")
        message = f"{series.who} shows the object after {series.after}, and never should"
        if showing and reader.paid:
            answer = answer_in_words(showing)
            message = f"{series.who} was answered from a document that it must never see: {answer}"
        found = fault(Reason.EXPECTATION_FAILED, message, showing) if showing else None
        yield Finding(check, found)
    elif showing and series.after != "delete" and not (name == "find" and probe.counts_copies):
        # A `find` that counts may well match several rows, of which the census chooses one.
        yield from safe_captures(probe, reader, showing, lookup=True).findings


def _staleness(
    probe: CycleProbe, evidence: CycleEvidence, all_series: list[Series]
) -> tuple[list[Window], list[Fault]]:
    witnesses = {series.reader for series in all_series if series.showing}
    misled = evidence.held_back and evidence.held_back.reason is Reason.PROBE_ERROR
    timed = [
        series
        for series in all_series
        if series.after and series.step.shows != "never"
        # A reader that was given the wrong id is not stale.
        if series.reader in witnesses or not (misled and series.step.content_names & probe.ids)
    ]
    windows, faults = [], []
    for _, group in groupby(timed, key=lambda series: id(series.write)):
        measured = [Measured.of(each, evidence.memory, each.reader in witnesses) for each in group]
        found = after_one_write(probe, evidence, measured)
        windows += found[0]
        faults += found[1]
    return windows, faults


def _gaps(
    probe: CycleProbe,
    evidence: CycleEvidence,
    visits: list[Visit],
    windows: list[Window],
    unsent: Counter[str],
) -> Iterator[tuple[str, bool]]:
    """What the run left undone or unproven, and whether that is news beside another fault."""
    known = {name for visit in visits for name in visit.values}
    for visit in [each for each in visits if each.step != REPEATED_CREATE][-1:]:
        known |= safe_captures(probe, probe.named_steps[visit.step], visit).values.keys()
    created = any(v.step == "create" and accepted(probe.steps["create"], v) for v in visits)
    if evidence.unproven:
        yield evidence.unproven, True
    elif unsent:
        waiting = {name: probe.steps[name].uses - known for name in unsent}
        lacking = ", ".join(sorted(set().union(*waiting.values())))
        skipped = ", ".join(name for name, needs in waiting.items() if needs)
        if lacking:
            yield f"{skipped} did not run, because {lacking} was never captured", created
        else:
            yield f"{', '.join(unsent)} did not run", False
    elif not any(window.proven for window in windows if window.after == "delete"):
        advice = "list a reader that shows the marker both before and after delete"
        yield f"no read proves the deletion; {advice}", False


def _once_each(checks: list[Check]) -> tuple[Check, ...]:
    """A reader's check is made at every read; its first failure, or else one pass, tells all."""
    kept: dict[str, Check] = {}
    for check in checks:
        if check.name not in kept or (kept[check.name].ok and not check.ok):
            kept[check.name] = check
    return tuple(kept.values())
