"""Stale cycles and their windows, for each probe that had any."""

from collections import Counter
from dataclasses import dataclass

from watcher.reports.review.counts import Counts
from watcher.reports.review.period import Pair
from watcher.reports.review.run_scan import RunScan
from watcher.reports.windows import Bounds, middle_and_longest


@dataclass(frozen=True, kw_only=True)
class Staleness:
    cycles: int
    stale: int
    windows: int
    """The stale cycles that are still stored, which the median and the longest are of."""
    median: Bounds | None
    longest: Bounds | None
    readers: dict[str, int]
    """Stale cycles by `reader after write`."""


@dataclass(frozen=True)
class StaleProbe:
    probe: str
    current: Staleness
    previous: Staleness


def stale_probes(scans: Pair[RunScan]) -> list[StaleProbe]:
    """The longest window first."""
    both = (scans.current, scans.previous)
    names = {name for each in both for name, counts in each.by_probe.items() if counts.stale}
    found = [StaleProbe(name, *(_staleness(each, name) for each in both)) for name in sorted(names)]
    return sorted(found, key=_badness, reverse=True)


def _badness(each: StaleProbe) -> tuple[float, int]:
    longest = each.current.longest
    return longest.min_seconds if longest else 0.0, each.current.stale


def _staleness(scan: RunScan, probe: str) -> Staleness:
    counts = scan.by_probe.get(probe) or Counts()
    windows = scan.longest.get(probe, [])
    middle, longest = middle_and_longest(windows)
    readers = Counter(scan.readers.get(probe, []))
    return Staleness(
        cycles=counts.cycles,
        stale=counts.stale,
        windows=len(windows),
        median=middle,
        longest=longest,
        readers=dict(readers.most_common()),
    )
