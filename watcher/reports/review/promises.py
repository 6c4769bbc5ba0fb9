"""Each promise against its objective, and whether its breach would be noticed."""

import fnmatch
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from fractions import Fraction
from functools import cached_property, partial

from watcher.base.text import clip
from watcher.config.loaded import Config
from watcher.monitoring.incidents import Finder, Incident
from watcher.monitoring.promises import Promise, Tolerance
from watcher.monitoring.state import ProbeState
from watcher.reports.coverage import Coverage, CoverageState
from watcher.reports.review.counts import NOTABLE_SHARE
from watcher.reports.review.incidents import is_open
from watcher.reports.review.missed import Uptime
from watcher.reports.review.period import Pair, Period
from watcher.reports.review.run_scan import RunScan


class PromiseResult(StrEnum):
    """What became of a promise in a period, the worst first."""

    BROKEN = "broken"
    MISSED = "missed"
    NO_DATA = "no_data"
    NOT_KNOWN = "not_known"
    """Nothing showed it broken or missed, but it went unwatched for too much of the period."""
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
    last_failures: Mapping[tuple[str, str], float] = field(repr=False)
    """By probe and reason, when a run last failed in that way."""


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

    @property
    def title(self) -> str:
        """The promise in its own words, if it has any, followed by its name."""
        sentence = clip(" ".join(self.text.split()).removesuffix("."))
        return f"“{sentence}” ({self.name})" if sentence else self.name


@dataclass(frozen=True)
class Past:
    """What is known of the probes that promises have had, whatever the config says now."""

    config: Config
    rows: Mapping[str, ProbeState]
    scan_of: Callable[[Period], RunScan]
    periods: Pair[Period]

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name, row in self.rows.items():
            for promise in row.promises:
                found[promise].append(name)
        return found

    @cached_property
    def gone(self) -> set[str]:
        """The probes that have runs in either period, and are not in the config."""
        scans = self.periods.map(self.scan_of)
        return {*scans.current.by_probe, *scans.previous.by_probe}.difference(self.config.probes)

    @cached_property
    def _unrecorded(self) -> list[str]:
        """The probes that are gone and that no daemon has known. Only a glob can place them."""
        return [name for name in self.gone if not (name in self.rows and self.rows[name].kind)]

    def former(self, promise: Promise, names: Collection[str]) -> dict[str, float]:
        """Return the promise's other probes than `names`, each with when it left."""
        left = {
            name: math.inf
            for glob in promise.probes
            for name in fnmatch.filter(self._unrecorded, glob)
        }
        for name in self._members.get(promise.name, ()):
            left[name] = self.rows[name].promises[promise.name] or math.inf
        return {name: left[name] for name in sorted(left) if name not in names}

    def times_in(
        self, promise: Promise, probe: str, period: Period, left_at: float
    ) -> list[Period]:
        """Return the parts of a period in which a probe belonged to a promise."""
        row, found, since = self.rows.get(probe), [], period.since
        for began, ended in (
            *(row.absences.get(promise.name, ()) if row else ()),
            (left_at, math.inf),
        ):
            if (until := min(began, period.until)) > since:
                found.append(Period(since, until))
            since = max(since, ended)
        return found

    def scans(self, promise: Promise, probe: str, period: Period, left_at: float) -> list[RunScan]:
        """Return the scans that hold the runs which a probe made for a promise."""
        if probe not in self.config.probes and left_at > period.since:
            left_at = math.inf  # it has made no runs since, so the whole period's scan will do
        ran = probe in self.scan_of(period).by_probe
        return [
            self.scan_of(part) for part in self.times_in(promise, probe, period, left_at) if ran
        ]

    def is_against(self, fault: Incident, promise: Promise, left_at: float) -> bool:
        """Return whether a fault's probe belonged to a promise at any time in the fault's life."""
        life = Period(fault.first_bad_at, (fault.resolved_at or math.inf) + 0.001)
        return bool(self.times_in(promise, fault.probe or "", life, left_at))


def promises(
    past: Past, coverage: Sequence[Coverage], watch: Pair[Uptime], all_incidents: Sequence[Incident]
) -> list[PromiseFigures]:
    """A recorded fault is against the promise that it names, or else against those of its probe."""
    by_promise: dict[str | None, list[Incident]] = defaultdict(list)
    by_probe: dict[str | None, list[Incident]] = defaultdict(list)
    for fault in (incident for incident in all_incidents if incident.found_by is Finder.PERSON):
        (by_promise[fault.promise] if fault.promise else by_probe[fault.probe]).append(fault)
    config, periods, found = past.config, past.periods, []
    for covered in coverage:
        promise = covered.promise
        names = dict.fromkeys((probe.name for probe in config.probes_of(promise)), math.inf)
        members = names | past.former(promise, names)
        faults = by_promise[promise.name] + [
            fault
            for name, left_at in members.items()
            for fault in by_probe.get(name, ())
            if past.is_against(fault, promise, left_at)
        ]
        standing = partial(_standing, promise, names, members, past, faults)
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
                current=standing(periods.current, watch.current),
                previous=standing(periods.previous, watch.previous),
            )
        )
    return sorted(found, key=lambda p: (list(PromiseResult).index(p.current.result), p.tolerance))


def _standing(
    promise: Promise,
    names: Collection[str],
    members: Mapping[str, float],
    past: Past,
    faults: Sequence[Incident],
    period: Period,
    watch: Uptime,
) -> PromiseStanding:
    """`names` are its probes now. `members` adds the former ones, and says when each left."""
    judged, failed, probe_trouble, last_failures = Counter[str](), Counter[str](), 0, {}
    for name, left_at in members.items():
        for scan in past.scans(promise, name, period, left_at):
            counts = scan.counts_of(name)
            judged[name] += counts.judged
            failed[name] += counts.failed
            probe_trouble += counts.probe_trouble
            for reason, at in scan.last_failures.get(name, {}).items():
                last_failures[name, reason] = at
    recorded = sorted(
        fault.id
        for fault in faults
        if fault.detected_at in period
        or (fault.first_bad_at < period.until and is_open(fault, period.since))
    )
    runs = judged.total()
    unwatched = watch.was_often_down or probe_trouble > NOTABLE_SHARE * (runs + probe_trouble)
    result = _result(promise, runs, failed.total(), has_recorded_fault=bool(recorded))
    if unwatched and result in (PromiseResult.KEPT, PromiseResult.MET):
        result = PromiseResult.NOT_KNOWN
    return PromiseStanding(
        result=result,
        runs=runs,
        failed=failed.total(),
        probe_trouble=probe_trouble,
        failing_probes=[name for name, count in failed.most_common() if count],
        probes_without_data=[name for name in names if not judged[name]],
        former_probes=[name for name in members if name not in names and judged[name]],
        recorded_faults=recorded,
        last_failures=last_failures,
    )


def _result(promise: Promise, runs: int, failed: int, *, has_recorded_fault: bool) -> PromiseResult:
    never = promise.tolerance is Tolerance.NEVER
    if never and (failed or has_recorded_fault):
        return PromiseResult.BROKEN
    if not runs:
        return PromiseResult.NO_DATA
    if never:
        return PromiseResult.KEPT
    if promise.objective is None:
        return PromiseResult.NO_OBJECTIVE
    is_met = Fraction(runs - failed, runs) >= Fraction(str(promise.objective))
    return PromiseResult.MET if is_met else PromiseResult.MISSED
