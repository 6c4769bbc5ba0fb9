"""The charts of a probe's series against their usual bands. Places are in per cent."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from watcher.kinds.table import KINDS
from watcher.model.drift import Drift, Measure
from watcher.model.run import Run
from watcher.monitoring.drift import levels, profile
from watcher.monitoring.drift.baseline import Baseline, Pasts
from watcher.monitoring.drift.levels import Band, Past
from watcher.monitoring.drift.measures import of_the_run
from watcher.monitoring.drift.profile import DAY, WEEK
from watcher.monitoring.troubles import Health
from watcher.web.pages.charts import round_up

_MOST_SERIES = 12
_HOURS_SHOWN = 2 * WEEK


class Point(NamedTuple):
    at: float
    value: float
    usual: float
    ratio: float
    """By which a value can differ from the usual, and still be usual."""


@dataclass(frozen=True)
class Line:
    title: str
    points: Sequence[Point]

    @property
    def top(self) -> float:
        """A few spikes are cut off, or they would flatten the rest."""
        values = sorted(each.value for each in self.points)
        band = max(each.usual * each.ratio for each in self.points)
        return round_up(max(band, values[len(values) * 19 // 20 - 1], self.points[-1].value))

    def x(self, at: float) -> float:
        first, last = self.points[0].at, self.points[-1].at
        return round(100 * (at - first) / max(0.001, last - first), 2)

    def _path(self, pairs: Iterator[tuple[float, float]]) -> str:
        top = self.top
        return " ".join(f"{self.x(at)},{100 - min(100, 100 * v / top):.1f}" for at, v in pairs)

    @property
    def values(self) -> str:
        return self._path((each.at, each.value) for each in self.points)

    @property
    def usual(self) -> str:
        return self._path((each.at, each.usual) for each in self.points)

    @property
    def band(self) -> str:
        upper = self._path((each.at, each.usual * each.ratio) for each in self.points)
        lower = self._path((each.at, each.usual / each.ratio) for each in self.points[::-1])
        return f"{upper} {lower}"


@dataclass(frozen=True)
class SeriesView:
    measure: Measure
    """Its latest."""
    usual: float | None
    """None while that is being learnt."""
    drift: Drift | None
    lines: Sequence[Line] = ()


def series_of(
    baseline: Baseline, pasts: Pasts, runs: Sequence[Run], min_ratio: float
) -> list[SeriesView]:
    """Each size that these runs have, those that have drifted first. `runs` are newest first."""
    found: defaultdict[str, list[tuple[float, Measure]]] = defaultdict(list)
    for run in reversed(runs):
        if run.conclusive and run.request_hash == baseline.request_hash:
            for each in (*of_the_run(run, Health()), *KINDS[run.kind].measures(run)):
                if each.key in baseline.levels and not each.falls:
                    found[each.series].append((run.started_at, each))
    drifts = {each.series: each for each in baseline.drifts.values()}
    views = []
    for name in sorted(found, key=lambda name: name not in drifts)[:_MOST_SERIES]:
        band = baseline.levels[name].band
        lines = _lines(band, pasts(name), found[name], min_ratio) if band else ()
        usual = levels.value_of(band.usual, falls=False) if band else None
        views.append(SeriesView(found[name][-1][1], usual, drifts.get(name), list(lines)))
    return views


def _lines(
    present: Band, past: Past, measured: list[tuple[float, Measure]], min_ratio: float
) -> Iterator[Line]:
    def point(at: float, value: float) -> Point:
        band = levels.band_at(past.profile, at) if past.profile else present
        limit = band.limit(measured[-1][1], min_ratio)
        return Point(at, value, math.exp(band.usual), math.exp(limit))

    if len(measured) > 1:
        yield Line("The runs listed below", [point(at, float(m.value)) for at, m in measured])
    if len(hours := profile.unpacked(past.hours + past.held, _HOURS_SHOWN)) >= DAY:
        yield Line("By the hour", [point(h.number * 3600, math.exp(h.level)) for h in hours])
