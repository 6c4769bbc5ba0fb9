"""One pass over a period's runs. Passes are counted by the store, and only the rest are read."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass, fields

from sqlalchemy import Connection

from watcher.kinds.table import KINDS
from watcher.model.reasons import Cause, Layer, Outcome
from watcher.model.run import Run, Trigger, longest_windows
from watcher.model.traits import Record, Trait
from watcher.reports.review.counts import Counts
from watcher.reports.review.failure_groups import Groups
from watcher.reports.review.period import Period
from watcher.reports.windows import unmeasured_readers
from watcher.store import periods, totals

Slot = tuple[str, Cause, float]
Span = tuple[float, float | None]
_UNCLASSIFIED, _STALE = Trait.UNCLASSIFIED.value, Trait.STALE.value
_MEASURED = Trait.MEASURED.value
_MEASURING_KINDS = {name for name, kind in KINDS.items() if kind.pass_traits & _MEASURED}
_MANUAL, _PASS, _PROBE = Trigger.MANUAL.value, Outcome.PASS.value, Layer.PROBE.value


@dataclass(frozen=True)
class Bucket:
    """A day, or a few, of a period."""

    since: float
    until: float
    runs: int
    degraded: int
    failed: int
    """In any layer."""


@dataclass(frozen=True)
class Pruned:
    runs: int
    not_passing: int
    """Their windows and messages are gone."""
    apportioned: int
    """Of days that an edge of the period cuts."""


class RunScan:
    """What one pass over a period's runs found, stored and pruned alike."""

    def __init__(
        self,
        connection: Connection,
        period: Period,
        kinds: Mapping[str, str],
        only: Container[str] | None = None,
    ) -> None:
        """With `only`, the runs of all other probes are left out."""
        self.period, self._only = period, only
        self.last_failures: defaultdict[str, dict[str, float]] = defaultdict(dict)
        """By probe and then by reason, when its target last failed in that way."""
        self.by_probe: defaultdict[str, Counts] = defaultdict(Counts)
        self.readers: defaultdict[str, dict[tuple[str, str], list[Span]]] = defaultdict(dict)
        """By probe, then by write and reader: its window in each cycle in which it was stale."""
        self.longest: defaultdict[str, list[Span]] = defaultdict(list)
        """By probe: one window for each stale cycle."""
        self.unmeasured: Counter[tuple[str, str, str]] = Counter()
        """By probe, write and reader: the stale cycles in which that reader was not measured."""
        self.unclassified = Groups()
        self.slots: set[Slot] = set()
        """Those that the period's runs found unmet, whenever they were due."""
        self._kinds = dict(kinds)
        self._buckets = period.buckets()
        self._by_bucket: Counter[tuple[int, str | None]] = Counter()
        self._read_stored(connection)
        self.pruned = self._read_pruned(connection)
        every = self.by_probe.values()
        self.total = Counts(*(sum(getattr(c, f.name) for c in every) for f in fields(Counts)))

    def counts_of(self, probe: str) -> Counts:
        return self.by_probe.get(probe) or Counts()

    def includes(self, probe: str) -> bool:
        return self._only is None or probe in self._only

    def _add_failure(self, probe: str, reason: str, at: float) -> None:
        self.last_failures[probe][reason] = max(at, self.last_failures[probe].get(reason, at))

    def _read_stored(self, connection: Connection) -> None:
        since, until = self.period.since, self.period.until
        passes = periods.count_by_probe(connection, since, until)
        starts = [each.since for each in self._buckets]
        sorts: Counter[tuple[str, str, str, int]] = Counter()
        for at, record in periods.unusual_runs(connection, since, until):
            probe, outcome = record["probe"], None
            if not self.includes(probe):
                continue
            passes[probe] -= 1
            if record["trigger"] != _MANUAL:
                self.slots.update((probe, *each) for each in totals.slots_of(record, at))
                if record["conclusive"]:
                    outcome, traits = record["outcome"], totals.traits_of(record)
                    sorts[probe, record["kind"], outcome, traits] += 1
                    for fault in record["faults"]:
                        if fault["fails"] and fault["layer"] != _PROBE:
                            self._add_failure(probe, fault["reason"], at)
                    if traits & _UNCLASSIFIED:
                        self.unclassified.add(at, record)
                    if traits & _STALE:
                        self._add_windows(record)
            self._by_bucket[bisect_right(starts, at) - 1, outcome] += 1
        for (probe, kind, outcome, traits), count in sorts.items():
            self._kinds.setdefault(probe, kind)
            self.by_probe[probe].add(kind, outcome, traits, count)
        for probe, count in passes.items():
            if count and self.includes(probe):
                self.by_probe[probe].add(self._kinds.get(probe), _PASS, 0, count)
        # Only a probe that has been stale leaves a reader alone, so no other's passes are read.
        for probe in (probe for probe in self.longest if self._kinds[probe] in _MEASURING_KINDS):
            since, until = self.period.since, self.period.until
            self.by_probe[probe].cycles -= periods.unmeasured_passes(
                connection, probe, since, until
            )

    def _add_windows(self, record: Record) -> None:
        run = Run.from_record(dict(record))
        for each in longest_windows(run):
            spans = self.readers[run.probe].setdefault((each.after, each.reader), [])
            if each.stale_reads:
                spans.append((each.min_seconds, each.max_seconds))
        self.unmeasured.update((run.probe, *key) for key in unmeasured_readers(run))
        stale = [window for window in run.windows if window.stale_reads and not window.unmeasured]
        lows, highs = [w.min_seconds for w in stale], [w.max_seconds for w in stale]
        known = [high for high in highs if high is not None]
        self.longest[run.probe].append((max(lows), max(known) if known == highs else None))

    def _read_pruned(self, connection: Connection) -> Pruned:
        runs = not_passing = apportioned = 0
        since, until = self.period.since, self.period.until
        for probe, reason, at in totals.failures_between(connection, since, until):
            if self.includes(probe):
                self._add_failure(probe, reason, at)
        for (probe, outcome, traits), count, cut in totals.runs_between(connection, since, until):
            if not self.includes(probe):
                continue
            self.by_probe[probe].add(self._kinds.get(probe), outcome, traits, count)
            runs += count
            not_passing += 0 if outcome == Outcome.PASS else count
            apportioned += count if cut else 0
        return Pruned(runs, not_passing, apportioned)

    def buckets(self, connection: Connection) -> list[Bucket]:
        found = []
        for index, bucket in enumerate(self._buckets):
            stored, pruned = self._runs_in(connection, bucket)
            runs = stored - self._by_bucket[index, None] + sum(pruned.values())
            degraded, failed = (
                self._by_bucket[index, outcome] + pruned.get(outcome, 0)
                for outcome in (Outcome.DEGRADED, Outcome.FAIL)
            )
            found.append(Bucket(bucket.since, bucket.until, runs, degraded, failed))
        return found

    def _runs_in(self, connection: Connection, bucket: Period) -> tuple[int, Counter[str]]:
        """Return the number of stored runs of any sort, and the pruned runs by outcome."""
        times = connection, bucket.since, bucket.until
        if self._only is None:
            return periods.count_runs(*times), totals.outcomes_between(*times)
        stored = periods.count_by_probe(*times)
        pruned: Counter[str] = Counter()
        for sort, count, _ in totals.runs_between(*times):
            pruned[sort.outcome] += count if self.includes(sort.probe) else 0
        return sum(count for probe, count in stored.items() if self.includes(probe)), pruned
