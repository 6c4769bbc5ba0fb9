"""Stale cycles, and a model's retries and repairs, for each probe that had any."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic

from watcher.reports.review.counts import Counts
from watcher.reports.review.period import Pair, T
from watcher.reports.review.run_scan import RunScan
from watcher.reports.windows import Bounds, middle_and_longest


@dataclass(frozen=True)
class ProbeFigures(Generic[T]):
    probe: str
    current: T
    previous: T


@dataclass(frozen=True)
class ReaderWindows:
    """One reader after one write, in the stale cycles that are still stored."""

    after: str
    reader: str
    stale: int
    median: Bounds | None
    longest: Bounds | None
    unmeasured: int
    """The probe's stale cycles in which this reader was not measured."""


@dataclass(frozen=True)
class Staleness:
    cycles: int
    stale: int
    windows: int
    """The stale cycles that are still stored, which the median and the longest are of."""
    median: Bounds | None
    longest: Bounds | None
    readers: dict[str, int]
    """Stale cycles by `reader after write`."""
    by_reader: list[ReaderWindows]
    """The longest median first. One that was never stale rules its layer out."""


@dataclass(frozen=True)
class LlmCounts:
    asked: int
    retried: int
    repaired: int


def stale_probes(scans: Pair[RunScan]) -> list[ProbeFigures[Staleness]]:
    """The longest window first."""
    found = _of_probes_with(lambda counts: counts.stale, scans, _staleness)
    return sorted(found, key=_badness, reverse=True)


def llm_usage(scans: Pair[RunScan]) -> list[ProbeFigures[LlmCounts]]:
    found = _of_probes_with(lambda counts: counts.asked, scans, _llm_counts)
    return sorted(found, key=lambda each: -(each.current.retried + each.current.repaired))


def _of_probes_with(
    count: Callable[[Counts], int], scans: Pair[RunScan], figures: Callable[[RunScan, str], T]
) -> list[ProbeFigures[T]]:
    both = now, before = scans.current, scans.previous
    names = {name for scan in both for name, counts in scan.by_probe.items() if count(counts)}
    return [ProbeFigures(name, figures(now, name), figures(before, name)) for name in sorted(names)]


def _badness(each: ProbeFigures[Staleness]) -> tuple[float, int]:
    longest = each.current.longest
    return longest.min_seconds if longest else 0.0, each.current.stale


def _staleness(scan: RunScan, probe: str) -> Staleness:
    counts, windows = scan.counts_of(probe), scan.longest.get(probe, [])
    middle, longest = middle_and_longest(windows)
    by_reader = [
        ReaderWindows(*key, len(spans), *middle_and_longest(spans), scan.unmeasured[probe, *key])
        for key, spans in scan.readers.get(probe, {}).items()
    ]
    by_reader.sort(key=lambda each: -each.median.min_seconds if each.median else 1)
    most_first = sorted(by_reader, key=lambda each: -each.stale)
    readers = {f"{r.reader} after {r.after}": r.stale for r in most_first if r.stale}
    return Staleness(counts.cycles, counts.stale, len(windows), middle, longest, readers, by_reader)


def _llm_counts(scan: RunScan, probe: str) -> LlmCounts:
    counts = scan.counts_of(probe)
    return LlmCounts(counts.asked, counts.retried, counts.repaired)
