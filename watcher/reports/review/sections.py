"""The sections on what was watched: promises, incidents, runs, windows and unnamed failures."""

from functools import partial

from watcher.base.text import clip, counted, first_names
from watcher.base.time import spoken
from watcher.monitoring.incidents import Incident, Resolver
from watcher.monitoring.messages import how_resolved
from watcher.monitoring.promises import Tolerance
from watcher.reports.coverage import CoverageState
from watcher.reports.formatting import (
    NO_DATA,
    minute,
    objective,
    percent,
    percent_against,
    span,
    unseen,
)
from watcher.reports.review.figures import Review
from watcher.reports.review.headlines import count_or_no_data
from watcher.reports.review.incidents import is_open, layer_of
from watcher.reports.review.outline import Cell, FailureExample, Section, table
from watcher.reports.review.probe_figures import LlmCounts, ProbeFigures, ReaderWindows, Staleness
from watcher.reports.review.promises import PromiseFigures, PromiseResult, PromiseStanding

_MOST_PROMISES = 40
_MOST_OPEN = 100
_MOST_READERS = 40
_MOST_SAMPLES = 8
_RESULT_TONES = {
    PromiseResult.BROKEN: "bad",
    PromiseResult.MISSED: "bad",
    PromiseResult.NO_DATA: "warn",
    PromiseResult.NOT_KNOWN: "warn",
    PromiseResult.KEPT: "good",
    PromiseResult.MET: "good",
}
_WITHOUT_OBJECTIVE = {Tolerance.NEVER: "never broken", Tolerance.TOLERATED: "none set"}
_COVERAGE_TONES = {CoverageState.COVERED: "good", CoverageState.UNPROVEN: "warn"}


def probe_cell(name: str, aside: str = "") -> Cell:
    return Cell(name, aside, path=f"/probes/{name}")


def promises(review: Review) -> Section:
    lead = "The config makes no promises. List under `promises` what must never be wrong."
    if review.promises:
        bare = [each.name for each in review.promises if each.coverage is CoverageState.NO_DETECTOR]
        lead = f"No detector: {first_names(bare)}." if bare else "Every promise has a detector."
    heads = ("Promise", "Objective", "This period", "Previous", "Would we notice now?")
    tables = table("", heads, review.promises, _promise_row, _MOST_PROMISES)
    return Section("promises", "Promises", lead, tables)


def _promise_row(promise: PromiseFigures) -> list[Cell | str]:
    covered = promise.coverage is CoverageState.COVERED
    why = promise.coverage_warning if covered else promise.coverage_why
    tone = "warn" if covered and why else _COVERAGE_TONES.get(promise.coverage, "bad")
    aside = clip((why or "").replace("`", ""), 120)
    return [
        Cell(promise.name, clip(promise.text)),
        objective(promise.objective)
        if promise.objective
        else _WITHOUT_OBJECTIVE[promise.tolerance],
        _standing_cell(promise.current, promise),
        _standing_cell(promise.previous, promise),
        Cell(promise.coverage.replace("_", " "), aside, tone, "/coverage"),
    ]


def _standing_cell(standing: PromiseStanding, promise: PromiseFigures) -> Cell:
    notes = []
    if standing.runs:
        share = percent_against(standing.runs - standing.failed, standing.runs, promise.objective)
        if promise.objective:
            notes.append(f"{share} good")
        notes.append(f"{standing.failed:,} of {counted(standing.runs, 'run')} failed")
        if silent := standing.probes_without_data:
            notes.append(f"no data from {first_names(silent)}")
    if standing.result is PromiseResult.NOT_KNOWN:
        notes.append("it went unwatched for more than a tenth of the period")
    if standing.former_probes:
        notes.append(f"with its former probes: {first_names(standing.former_probes)}")
    if standing.probe_trouble:
        notes.append(f"{counted(standing.probe_trouble, 'run')} failed because of the probe itself")
    if standing.recorded_faults:
        notes.append(f"{counted(len(standing.recorded_faults), 'fault')} found by a person")
    tone = _RESULT_TONES.get(standing.result, "plain")
    if tone == "good" and (standing.probes_without_data or standing.recorded_faults):
        tone = "warn"
    return Cell(standing.result.replace("_", " "), "; ".join(notes), tone)


def incidents(review: Review) -> Section:
    found, runs = review.incidents, review.runs
    now, before = found.current, found.previous
    lead = "None was detected." if runs.current.judged else "No data."
    if now.count:
        lead = (
            f"{now.count:,} detected (previous: {count_or_no_data(before.count, runs.previous)}). "
            f"Unseen for a median of {span(now.median_unseen)} "
            f"(previous: {span(before.median_unseen)})."
        )
    heads = ("Incident", "Unseen for", "Layer", "Detected", "At the end")
    until, still = review.period.current.until, found.open_at_the_end
    row = partial(_incident_row, until=until)
    tables = table(f"Still open: {len(still):,}, the oldest first", heads, still, row, _MOST_OPEN)
    for title, listed in (
        ("Ended, by time unseen", found.detected),
        ("Ended, and counted in an earlier period", found.carried_over),
    ):
        tables += table(title, heads, [each for each in listed if not is_open(each, until)], row)
    split = [
        ("Found by a probe", now.by_probe, before.by_probe),
        ("Found by a person", now.by_person, before.by_person),
    ]
    for layer in now.by_layer | before.by_layer:
        split.append((f"Layer {layer}", now.by_layer.get(layer, 0), before.by_layer.get(layer, 0)))
    if now.count or before.count:
        cells = [
            (name, count_or_no_data(count, runs.current), count_or_no_data(was, runs.previous))
            for name, count, was in split
        ]
        tables += table("By finder and by layer", ("Incidents", "This period", "Previous"), cells)
    return Section("incidents", "Incidents", lead, tables)


def _incident_row(incident: Incident, until: float) -> list[Cell | str]:
    what = ": ".join(filter(None, (incident.probe, incident.reason))) or "recorded fault"
    ticket = f" Ticket: {clip(incident.ticket, 80)}" if incident.ticket else ""
    lasted = spoken(max(0.0, min(incident.resolved_at or until, until) - incident.detected_at))
    summary = clip(incident.summary, 140) + ticket
    if incident.intermittent:
        episodes = counted(incident.history.count, "episode")
        summary = f"Intermittent: {incident.share} runs failed, in {episodes}. {summary}"
    ending = Cell("resolved", f"after {lasted}", "plain")
    if is_open(incident, until):
        ending = Cell("open", f"for {lasted}", "warn" if incident.drifts else "bad")
    elif incident.resolved_by in (Resolver.CONFIG, Resolver.ACCEPT):
        ending = Cell("closed", f"after {lasted}, {how_resolved(incident)}", "warn")
    return [
        Cell(f"{incident.id}. {what}", summary, path=f"/incidents/{incident.id}"),
        Cell(span(unseen(incident)), bar=unseen(incident)),
        layer_of(incident).value,
        Cell(minute(incident.detected_at), f"by a {incident.found_by}"),
        ending,
    ]


def runs(review: Review) -> Section:
    now, before = review.runs.current, review.runs.previous
    counts = [
        ("Runs", now.runs, before.runs),
        ("Degraded", now.degraded, before.degraded),
        ("Failed", now.failed, before.failed),
        ("Failed because of the probe itself", now.probe_trouble, before.probe_trouble),
    ]
    rows = [
        (name, f"{count:,}" if now.runs else NO_DATA, f"{was:,}" if before.runs else NO_DATA)
        for name, count, was in counts
    ]
    heads = ("Outcome", "This period", "Previous")
    tables = table("", heads, rows) if now.runs or before.runs else []
    return Section("runs", "Runs", "" if now.runs else "No data.", tables)


def _share_cell(part: int, whole: int, before: tuple[int, int]) -> Cell:
    seen = f"{percent(part, whole)} ({part:,} of {whole:,})" if whole else NO_DATA
    return Cell(seen, f"previous: {percent(*before)}")


def stale(review: Review) -> Section:
    now, before = review.runs.current, review.runs.previous
    lead = "No data: no cycle got as far as measuring its readers."
    if now.cycles:
        lead = (
            f"{now.stale:,} of {counted(now.cycles, 'cycle')} saw a stale read: "
            f"{percent(now.stale, now.cycles)} (previous: {percent(before.stale, before.cycles)})."
        )
    heads = ("Probe", "Cycles stale", "Median window", "Longest window")
    tables = table("", heads, review.stale, _stale_row)
    readers = [(each, reader) for each in review.stale for reader in each.current.by_reader]
    heads = ("Reader", *heads[1:])
    tables += table("By reader", heads, readers, lambda pair: _reader_row(*pair), _MOST_READERS)
    return Section("stale", "Stale windows", lead, tables)


def _reader_row(probe: ProbeFigures[Staleness], reader: ReaderWindows) -> list[Cell | str]:
    cycles = f"of the probe's {counted(probe.current.windows, 'stale cycle')}"
    if reader.unmeasured:
        measured = counted(probe.current.windows - reader.unmeasured, "stale cycle")
        cycles = f"of the {measured} in which it was measured"
    return [
        Cell(f"{reader.reader} after {reader.after}", probe.probe),
        Cell(f"{reader.stale:,}", cycles),
        Cell(span(reader.median), bar=reader.median),
        Cell(span(reader.longest), bar=reader.longest),
    ]


def _stale_row(probe: ProbeFigures[Staleness]) -> list[Cell]:
    now, before = probe.current, probe.previous
    middle, longest = _windows(now)
    earlier = [f"previous: {each}" for each in _windows(before)]
    return [
        probe_cell(probe.probe, first_names(list(now.readers))),
        _share_cell(now.stale, now.cycles, (before.stale, before.cycles)),
        Cell(middle, earlier[0], bar=now.median),
        Cell(longest, earlier[1], bar=now.longest),
    ]


def _windows(stale: Staleness) -> list[str]:
    if not stale.cycles or (stale.stale and not stale.windows):
        return ["pruned" if stale.stale else NO_DATA] * 2
    part = f" (of {stale.windows:,} still stored)" if stale.windows < stale.stale else ""
    return [span(stale.median) + part, span(stale.longest) + part]


def unclassified(review: Review) -> Section:
    now, before, groups = review.runs.current, review.runs.previous, review.unclassified
    lead = f"{count_or_no_data(now.unclassified, now).capitalize()}"
    if groups:
        lead += f", in {counted(len(groups), 'group')}"
    lead += f" (previous: {count_or_no_data(before.unclassified, before)})."
    if named := sum(each.runs.current for each in groups if each.named):
        lead += f" The config has a rule for {named:,} of them now."
    if len(groups) > _MOST_SAMPLES:
        lead += f" These are the first {_MOST_SAMPLES}. The JSON form has them all."
    samples = [
        FailureExample(
            Cell(
                f"{counted(each.runs.current, 'run')} of {first_names(each.probes)}",
                f"Previous: {count_or_no_data(each.runs.previous, before)}. "
                f"Last at {minute(each.last_at)}. Example: run {each.run}",
                path=f"/runs/{each.run}",
            ),
            clip(each.message, 300),
            each.rule,
            each.advice,
        )
        for each in groups[:_MOST_SAMPLES]
    ]
    return Section("unclassified", "Unclassified failures", lead, samples=samples)


def generation(review: Review) -> Section:
    now, before = review.runs.current, review.runs.previous
    lead = "No data: no model was asked."
    if now.asked:
        lead = (
            f"Of {counted(now.asked, 'run')}, {percent(now.repaired, now.asked)} had a repair "
            f"(previous: {percent(before.repaired, before.asked)}) and "
            f"{percent(now.retried, now.asked)} a retry "
            f"(previous: {percent(before.retried, before.asked)})."
        )
    tables = table("", ("Probe", "Repaired", "Retried"), review.generation, _llm_row)
    return Section("generation", "Repairs and retries", lead, tables)


def _llm_row(probe: ProbeFigures[LlmCounts]) -> list[Cell]:
    now, before = probe.current, probe.previous
    return [
        probe_cell(probe.probe),
        _share_cell(now.repaired, now.asked, (before.repaired, before.asked)),
        _share_cell(now.retried, now.asked, (before.retried, before.asked)),
    ]
