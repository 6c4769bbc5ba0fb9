"""Every figure of a review, read in one transaction."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

from sqlalchemy import Connection

from watcher.config.loaded import Config
from watcher.monitoring.incidents import Incident
from watcher.monitoring.marks import Mark
from watcher.monitoring.muting import Silence
from watcher.monitoring.state import ProbeState
from watcher.reports.coverage import stored_coverage
from watcher.reports.review.counts import Counts
from watcher.reports.review.incidents import IncidentFigures, incidents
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
from watcher.reports.review.unclassified import Unclassified, unclassified
from watcher.store import debts, marks, periods, states, uptimes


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
    """The figures of one period and the one before. Its fields are those of the JSON form."""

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


def build(
    connection: Connection, config: Config, period: Period, now: float, *, served: bool = False
) -> Review:
    """`served` says that a daemon is running, so that coverage assumes no route for alerts."""
    before, hide = period.previous, config.redactor.text
    rows = states.every(connection)
    kinds = {name: row.kind for name, row in rows.items() if row.kind}
    kinds |= {name: probe.kind for name, probe in config.probes.items()}
    both = Pair(period, before)
    scan_of = cache(lambda each: RunScan(connection, each, kinds))
    scans = both.map(scan_of)
    gone = {*scans.current.by_probe, *scans.previous.by_probe}.difference(config.probes)
    stored = periods.incidents_since(connection, before.since)
    all_incidents = [_redacted(each, config) for each in stored]
    stretches = uptimes.stretches(connection, 0.0, now)
    first_start = periods.first_start(connection)
    outages = uptime(Period(0.0, now), stretches, first_start).gaps
    covered = stored_coverage(connection, config, now, served=served)
    silences = both.map(lambda each: periods.silences_between(connection, each.since, each.until))
    promised = promises(Past(config, rows, gone, scan_of), covered, scans, all_incidents)
    placed = {name for each in promised for name in each.current.former_probes}
    return Review(
        period=both,
        built_at=now,
        runs=scans.map(lambda scan: scan.total),
        pruned=scans.map(lambda scan: scan.pruned),
        days=scans.map(lambda scan: scan.buckets(connection)),
        promises=promised,
        unplaced=sorted(name for name in gone - placed if scans.current.counts_of(name).failed),
        incidents=incidents(all_incidents, both),
        stale=stale_probes(scans),
        missed=missed(connection, scans, outages, now),
        unclassified=unclassified(connection, config, scans.map(lambda scan: scan.unclassified)),
        generation=llm_usage(scans),
        leftovers=[
            Leftover(d.marker, d.probe, d.created_at, d.address, d.note, d.possible)
            for d in debts.leftovers(connection)
            if d.created_at < period.until
        ],
        silences=[replace(each, reason=hide(each.reason)) for each in silences.current],
        previous_silences=len(silences.previous),
        marks=[
            config.redactor.data(m) for m in marks.between(connection, period.since, period.until)
        ],
        paused=[name for name, probe in config.probes.items() if probe.paused],
        without_verdict=_without_verdict(config, rows, scans.current),
        often_blind=sorted(name for name, c in scans.current.by_probe.items() if c.is_often_blind),
        watch=both.map(lambda each: uptime(each, stretches, first_start)),
    )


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
        if probe.paused or (counts and counts.judged):
            continue
        since = max(period.since, (rows.get(name) or ProbeState()).active_since or period.since)
        if counts or probe.schedule.next(since) + config.worst_case(probe) < period.until:
            found.append(name)
    return found
