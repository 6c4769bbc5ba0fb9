"""Each promise against its objective, and whether its breach would be noticed."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction

from watcher.config.loaded import Config
from watcher.monitoring.incidents import Finder, Incident
from watcher.monitoring.promises import Promise, Tolerance
from watcher.reports.coverage import Coverage, CoverageState
from watcher.reports.review.period import Pair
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


def promises(
    config: Config,
    coverage: Sequence[Coverage],
    scans: Pair[RunScan],
    all_incidents: Sequence[Incident],
) -> list[PromiseFigures]:
    recorded = [each for each in all_incidents if each.found_by is Finder.PERSON]
    found = []
    for covered in coverage:
        promise = covered.promise
        names = [probe.name for probe in config.probes_of(promise)]
        faults = [each for each in recorded if each.promise == promise.name]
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
                current=_standing(promise, names, scans.current, faults),
                previous=_standing(promise, names, scans.previous, faults),
            )
        )
    return sorted(found, key=lambda p: (list(PromiseResult).index(p.current.result), p.tolerance))


def _standing(
    promise: Promise, names: list[str], scan: RunScan, faults: Sequence[Incident]
) -> PromiseStanding:
    period = scan.period
    counts = {name: c for name in names if (c := scan.counts_of(name)).judged}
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
        probe_trouble=sum(scan.counts_of(name).probe_trouble for name in names),
        failing_probes=sorted(failing, key=lambda name: -counts[name].failed),
        probes_without_data=[name for name in names if name not in counts],
        recorded_faults=recorded,
    )
