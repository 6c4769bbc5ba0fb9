"""Each promise against its objective, and whether its breach would be noticed."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from fractions import Fraction
from functools import cached_property

from watcher.config.loaded import Config
from watcher.monitoring.incidents import Finder, Incident
from watcher.monitoring.promises import Promise, Tolerance
from watcher.monitoring.state import ProbeState
from watcher.reports.coverage import Coverage, CoverageState
from watcher.reports.review.counts import Counts
from watcher.reports.review.period import Pair, Period
from watcher.reports.review.run_scan import RunScan


class PromiseResult(StrEnum):
    """What became of a promise in a period, the worst first."""

    BROKEN = "broken"
    MISSED = "missed"
    NO_DATA = "no_data"
    NO_OBJECTIVE = "no_objective"
    KEPT = "kept"
    MET = "met"


@dataclass(frozen=True, kw_only=True)
class PromiseStanding:
    result: PromiseResult
    runs: int
    """Those that say something about the target."""
    failed: int
    probe_trouble: int
    """Those that do not."""
    failing_probes: list[str]
    probes_without_data: list[str]
    former_probes: list[str]
    """Those whose runs count, and which have been renamed, removed or taken off it since."""
    recorded_faults: list[int]


@dataclass(frozen=True, kw_only=True)
class PromiseFigures:
    name: str
    text: str
    tolerance: Tolerance
    objective: float | None
    probes: int
    coverage: CoverageState
    coverage_why: str
    coverage_warning: str | None
    unheard: bool
    """One of its probes would notice a breach, and page no one."""
    current: PromiseStanding
    previous: PromiseStanding


@dataclass(frozen=True)
class Past:
    """What is known of the probes that promises have had, whatever the config says now."""

    config: Config
    rows: Mapping[str, ProbeState]
    gone: Collection[str]
    """The probes that have runs, and are not in the config."""
    scan_of: Callable[[Period], RunScan]

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name, row in self.rows.items():
            for promise in row.promises:
                found[promise].append(name)
        return found

    def left_at(self, promise: Promise, probe: str) -> float | None:
        """Until when a probe that is not the promise's now was one. None if it never was."""
        promised = row.promises if (row := self.rows.get(probe)) else {}
        if promise.name in promised:
            return promised[promise.name] or math.inf
        gone = probe not in self.config.probes
        return math.inf if gone and any(fnmatchcase(probe, p) for p in promise.probes) else None

    def former(self, promise: Promise, names: Sequence[str], scan: RunScan) -> dict[str, Counts]:
        """The runs that other probes than `names` made for a promise, while they were its own."""
        found, period = {}, scan.period
        gone = (name for name in self.gone if name in scan.by_probe)
        for name in sorted({*gone, *self._members.get(promise.name, ())}.difference(names)):
            if (left_at := self.left_at(promise, name)) and left_at > period.since:
                ran_on = left_at < period.until and name in self.config.probes
                part = self.scan_of(Period(period.since, left_at)) if ran_on else scan
                found[name] = part.counts_of(name)
        return found

    def is_against(self, fault: Incident, promise: Promise, names: Sequence[str]) -> bool:
        """A recorded fault that names no promise is against those of its probe."""
        if fault.promise or not fault.probe:
            return fault.promise == promise.name
        left_at = self.left_at(promise, fault.probe)
        return fault.probe in names or (left_at is not None and fault.first_bad_at < left_at)


def promises(
    past: Past,
    coverage: Sequence[Coverage],
    scans: Pair[RunScan],
    all_incidents: Sequence[Incident],
) -> list[PromiseFigures]:
    recorded = [each for each in all_incidents if each.found_by is Finder.PERSON]
    config, found = past.config, []
    for covered in coverage:
        promise = covered.promise
        names = [probe.name for probe in config.probes_of(promise)]
        faults = [each for each in recorded if past.is_against(each, promise, names)]
        found.append(
            PromiseFigures(
                name=promise.name,
                text=config.redactor.text(promise.text),
                tolerance=promise.tolerance,
                objective=promise.objective,
                probes=len(names),
                coverage=covered.state,
                coverage_why=config.redactor.text(covered.why),
                coverage_warning=covered.warning,
                unheard=covered.state is CoverageState.MUTED,
                current=_standing(promise, names, past, scans.current, faults),
                previous=_standing(promise, names, past, scans.previous, faults),
            )
        )
    return sorted(found, key=lambda p: (list(PromiseResult).index(p.current.result), p.tolerance))


def _standing(
    promise: Promise, names: list[str], past: Past, scan: RunScan, faults: Sequence[Incident]
) -> PromiseStanding:
    period, former = scan.period, past.former(promise, names, scan)
    every = {name: scan.counts_of(name) for name in names} | former
    counts = {name: each for name, each in every.items() if each.judged}
    runs, failed = sum(c.judged for c in counts.values()), sum(c.failed for c in counts.values())
    recorded = [
        each.id
        for each in faults
        if each.detected_at in period
        or (each.first_bad_at < period.until and (each.resolved_at or period.until) > period.since)
    ]
    never = promise.tolerance is Tolerance.NEVER
    if never and (failed or recorded):
        result = PromiseResult.BROKEN
    elif not runs:
        result = PromiseResult.NO_DATA
    elif never:
        result = PromiseResult.KEPT
    elif promise.objective is None:
        result = PromiseResult.NO_OBJECTIVE
    elif Fraction(runs - failed, runs) >= Fraction(str(promise.objective)):
        result = PromiseResult.MET
    else:
        result = PromiseResult.MISSED
    failing = (name for name, each in counts.items() if each.failed)
    return PromiseStanding(
        result=result,
        runs=runs,
        failed=failed,
        probe_trouble=sum(each.probe_trouble for each in every.values()),
        failing_probes=sorted(failing, key=lambda name: -counts[name].failed),
        probes_without_data=[name for name in names if name not in counts],
        former_probes=[name for name in former if name in counts],
        recorded_faults=recorded,
    )
