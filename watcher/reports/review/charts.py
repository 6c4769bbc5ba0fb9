"""Where the parts of the charts go, in percent, so that they fit any width and text stays sharp."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

from watcher.base.text import clip, counted
from watcher.monitoring.marks import Mark
from watcher.reports.formatting import minute, percent
from watcher.reports.review.figures import Review
from watcher.reports.review.period import Pair
from watcher.reports.review.run_scan import Bucket
from watcher.reports.windows import Bounds

TICKS = {"1 s": 1, "1 min": 60, "1 h": 3600, "1 d": 86400, "30 d": 30 * 86400}
_SHORTEST, _LONGEST = 0.1, 366 * 86400
_LABELS = 7


def position(seconds: float) -> float:
    """One logarithmic scale for every bar of a review."""
    clamped = min(max(seconds, _SHORTEST), _LONGEST)
    return round(100 * math.log(clamped / _SHORTEST) / math.log(_LONGEST / _SHORTEST), 2)


def bar(bounds: Bounds) -> tuple[float, float]:
    """Where the certain part ends, and where the possible part does."""
    high = bounds.max_seconds
    return position(bounds.min_seconds), 100.0 if high is None else position(high)


@dataclass(frozen=True)
class Column:
    x: float
    width: float
    failed: float
    degraded: float
    has_data: bool
    label: str
    title: str
    marks: list[str]


@dataclass(frozen=True)
class DaysChart:
    top: str
    columns: Pair[list[Column]]


def days(review: Review) -> DaysChart | None:
    """The share of runs that did not pass, on one scale for both periods."""
    buckets = [*review.days.previous, *review.days.current]
    worst = max(buckets, key=lambda s: (s.failed + s.degraded) / (s.runs or 1))
    if not worst.failed + worst.degraded or len(review.days.current) < 2:
        return None
    top = (worst.failed + worst.degraded) / worst.runs
    columns = review.days.map(lambda each: _columns(each, top, review.marks))
    return DaysChart(percent(worst.failed + worst.degraded, worst.runs), columns)


def _columns(buckets: list[Bucket], top: float, marks: list[Mark]) -> list[Column]:
    width, every = 100 / len(buckets), math.ceil(len(buckets) / (_LABELS + 1))

    def height(count: int, bucket: Bucket) -> float:
        return round(max(1.5, 100 * count / bucket.runs / top), 2) if count else 0.0

    return [
        Column(
            x=round((index + 0.15) * width, 2),
            width=round(0.7 * width, 2),
            failed=height(bucket.failed, bucket),
            degraded=height(bucket.degraded, bucket),
            has_data=bool(bucket.runs),
            label="" if index % every else f"{datetime.fromtimestamp(bucket.since, UTC):%m-%d}",
            title=f"From {minute(bucket.since)}: {bucket.failed:,} failed and "
            f"{bucket.degraded:,} degraded of {counted(bucket.runs, 'run')}",
            marks=[clip(each.text) for each in marks if bucket.since <= each.at < bucket.until],
        )
        for index, bucket in enumerate(buckets)
    ]


@dataclass(frozen=True)
class StripPart:
    x: float
    width: float
    look: str
    title: str


def timeline(review: Review) -> list[StripPart]:
    """The period as a strip. The shortest gap is drawn wide enough to see."""
    period, uptime = review.period.current, review.watch.current
    start = round(100 * uptime.not_yet_seconds / period.seconds, 2)
    pieces = [StripPart(start, 100 - start, "watching", "watching")]
    for gap in sorted(uptime.gaps, key=lambda each: -each.seconds)[:200]:
        width = max(0.3, 100 * gap.seconds / period.seconds)
        x = min(100 - width, 100 * (gap.since - period.since) / period.seconds)
        pieces.append(StripPart(round(x, 2), round(width, 2), "blind", f"blind {gap.words}"))
    return pieces
