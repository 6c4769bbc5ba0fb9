"""Every figure of a review, read in one transaction."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from sqlalchemy import Connection

from watcher.config.loaded import Config
from watcher.monitoring.action_items import ActionItem
from watcher.monitoring.incidents import Incident
from watcher.monitoring.marks import Mark
from watcher.monitoring.muting import Silence
from watcher.monitoring.state import ProbeState, under_promises
from watcher.reports.coverage import Coverage, CoverageState, stored_coverage
from watcher.reports.review.actions import current_in, without_secrets
from watcher.reports.review.counts import Counts
from watcher.reports.review.incidents import IncidentFigures, incidents, incidents_at_the_end
from watcher.reports.review.missed import Missed, Uptime, missed, uptime
from watcher.reports.review.period import Pair, Period
from watcher.reports.review.probe_figures import (
    LlmCounts,
    ProbeFigures,
    Staleness,
    llm_usage,
    stale_probes,
)
from watcher.reports.review.promises import Past, PromiseFigures, promises
from watcher.reports.review.run_scan import Bucket, Pruned, RunScan
from watcher.reports.review.selection import Selection
from watcher.reports.review.unclassified import Unclassified, unclassified
from watcher.settings.label_filter import EVERY_PROBE, LabelFilter
from watcher.store import action_items, coverage_log, debts, marks, periods, states, uptimes


@dataclass(frozen=True)
class Leftover:
    marker: str
    probe: str
    created_at: float
    address: str
    note: str
    possible: bool


@dataclass(frozen=True, kw_only=True)
class Review:
    """The figures of one period and the one before.

    Its fields are those of the JSON form, apart from those that are left out of its repr.
    """

    label: str | None
    """The filter of a team's review, such as `team=pay`."""
    period: Pair[Period]
    built_at: float
    runs: Pair[Counts]
    pruned: Pair[Pruned]
    days: Pair[list[Bucket]]
    promises: list[PromiseFigures]
    unplaced: list[str]
    """Probes that failed and have left the config, and whose runs count for no promise."""
    incidents: IncidentFigures
    stale: list[ProbeFigures[Staleness]]
    missed: Missed
    unclassified: list[Unclassified]
    generation: list[ProbeFigures[LlmCounts]]
    leftovers: list[Leftover]
    silences: list[Silence]
    previous_silences: int
    marks: list[Mark]
    paused: list[str]
    without_verdict: list[str]
    """Probes that were due in the period, and said nothing about their target."""
    often_blind: list[str]
    """Probes that gave a verdict, but failed in the layer `probe` in over a tenth of their runs."""
    watch: Pair[Uptime]
    config: Config = field(repr=False)
    selection: Selection = field(repr=False)
    actions: list[ActionItem] = field(repr=False)
    """The team's action items that were current in the period, the most urgent first."""
    every_action: Sequence[ActionItem] = field(repr=False)
    """All that this review knows of. One that is old or another team's may still decide a fault."""
    every_promise: Collection[str] = field(repr=False)
    last_failures: Mapping[str, Mapping[str, float]] = field(repr=False)
    """By probe and then by reason, when a run last failed in that way."""
    outages: Sequence[Period] = field(repr=False)
    """The times when the watcher was down, each in its whole length."""

    @property
    def title(self) -> str:
        return "Operations review" + (f" for {self.label}" if self.label else "")


def build(
    connection: Connection,
    config: Config,
    period: Period,
    now: float,
    labels: LabelFilter = EVERY_PROBE,
    *,
    served: bool = False,
) -> Review:
    """`served` says that a daemon is running, so that coverage assumes no route for alerts."""
    hide = config.redactor.text
    every_promise = {promise.name for promise in config.shared.promises}
    # The config may have changed since a daemon last loaded it.
    rows = {
        name: under_promises(row, config.promise_names.get(name, ()), every_promise, now)
        for name, row in states.every(connection).items()
    }
    kinds = {name: row.kind for name, row in rows.items() if row.kind}
    kinds |= {name: probe.kind for name, probe in config.probes.items()}
    both = Pair(period, period.previous)
    selection = Selection.of(config, labels, rows)
    # A promise is judged by all its probes, even if some are another team's.
    past = Past(config, rows, cache(lambda part: RunScan(connection, part, kinds)), both)
    team_scan = partial(RunScan, connection, kinds=kinds, only=selection.probes)
    scans = both.map(team_scan if labels.is_set else past.scan_of)
    all_incidents = [_redacted(i, config) for i in incidents_at_the_end(connection, both)]
    stretches = uptimes.stretches(connection, 0.0, now)
    first_start = periods.first_start(connection)
    outages = uptime(Period(0.0, now), stretches, first_start).gaps
    watch = both.map(lambda part: uptime(part, stretches, first_start))
    coverage = _as_it_was(
        connection, stored_coverage(connection, config, now, served=served), period.until
    )
    covered = [found for found in coverage if selection.has(None, found.promise.name)]
    promised = promises(past, covered, watch, all_incidents)
    placed = {name for each in promised for name in each.current.former_probes}
    breaches = {number for promise in promised for number in promise.current.recorded_faults}
    own_incidents = [
        i for i in all_incidents if selection.has(i.probe, i.promise) or i.id in breaches
    ]
    silences = both.map(
        lambda part: [
            silence
            for silence in periods.silences_between(connection, part.since, part.until)
            if selection.is_hit_by(silence.covers)
        ]
    )
    then = (action.in_review(period.until) for action in action_items.every(connection))
    actions = [without_secrets(action, config.redactor) for action in then if action]
    return Review(
        label=hide(str(labels)) or None,
        period=both,
        built_at=now,
        runs=scans.map(lambda scan: scan.total),
        pruned=scans.map(lambda scan: scan.pruned),
        days=scans.map(lambda scan: scan.buckets(connection)),
        promises=promised,
        unplaced=sorted(n for n in past.gone - placed if scans.current.counts_of(n).failed),
        incidents=incidents(own_incidents, both),
        stale=stale_probes(scans),
        missed=missed(connection, scans, selection, outages, now),
        unclassified=unclassified(connection, config, scans.map(lambda scan: scan.unclassified)),
        generation=llm_usage(scans),
        leftovers=[
            Leftover(d.marker, d.probe, d.created_at, d.address, d.note, d.possible)
            for d in debts.leftovers(connection)
            if d.created_at < period.until and selection.has(d.probe)
        ],
        silences=[replace(each, reason=hide(each.reason)) for each in silences.current],
        previous_silences=len(silences.previous),
        marks=[
            config.redactor.data(mark)
            for mark in marks.between(connection, period.since, period.until)
            if selection.is_hit_by(mark.concerns)
        ],
        paused=[name for name, probe in config.probes_with(labels).items() if probe.paused],
        without_verdict=_without_verdict(config, rows, scans.current),
        often_blind=sorted(name for name, c in scans.current.by_probe.items() if c.is_often_blind),
        watch=watch,
        config=config,
        selection=selection,
        actions=current_in(period, (a for a in actions if selection.has_action(a.scope))),
        every_action=actions,
        every_promise=every_promise,
        last_failures=scans.current.last_failures,
        outages=outages,
    )


def _as_it_was(connection: Connection, today: list[Coverage], moment: float) -> Iterator[Coverage]:
    """Yield each promise's coverage at a past moment, and leave out promises that came later."""
    changed = coverage_log.changed_since(connection, moment)
    for found in today:
        if found.promise.name not in changed:
            yield found
        elif then := changed[found.promise.name]:
            yield replace(found, state=CoverageState(then.state), why=then.why, detectors=())


def _redacted(incident: Incident, config: Config) -> Incident:
    """What a person typed has not been through a run's removal of secrets."""
    if incident.run_id and not (incident.notes or incident.ticket or incident.changes):
        return incident
    hide = config.redactor.text
    return replace(
        incident,
        first_summary=hide(incident.first_summary),
        changes=config.redactor.data(incident.changes),
        tickets=tuple(map(hide, incident.tickets)),
        notes=tuple(replace(each, text=hide(each.text)) for each in incident.notes),
    )


def _without_verdict(config: Config, rows: Mapping[str, ProbeState], scan: RunScan) -> list[str]:
    period, found = scan.period, []
    for name, probe in config.probes.items():
        counts = scan.by_probe.get(name)
        if probe.paused or not scan.includes(name) or (counts and counts.judged):
            continue
        since = max(period.since, (rows.get(name) or ProbeState()).active_since or period.since)
        if counts or probe.schedule.next(since) + config.worst_case(probe) < period.until:
            found.append(name)
    return found
