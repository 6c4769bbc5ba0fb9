"""The rule by which a size, such as a duration, has drifted.

It works on logarithms, negated where a fall is the regression. Until a day has been seen, the
latest runs are compared with those before them. From then on they are compared with the profile,
and so are the latest hours. What comes during a drift is held apart from what is usual.
"""

import math
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from watcher.model.drift import Drift, Measure
from watcher.monitoring.drift import profile
from watcher.monitoring.drift.profile import DAY, SPANS, WEEK, Hour, Profile, middle

_HOUR = 3600
_RUNS, _FEWEST_RUNS, _EARLIER = 12, 4, 36
_YOUNG, _FROM_THE_FIRST = math.log(2.5), math.log(5)
"""What a day can do by itself, for all that is known during the first: at once, and in all."""
_WORSE = math.log(4)
_FEWEST_HOURS, _MOST_HOURS = 56, 4 * WEEK
_TINY = 1e-9


class Band(NamedTuple):
    """What is usual at present."""

    usual: float
    noise: float
    """By how much the latest runs can be above that by chance."""
    bump: float = 0.0
    """By how much they get above it at some time in this hour, as a rule."""
    dip: float = 0.0
    """By how much the hours around this one are below it."""
    least_noise: float | None = None
    """The noise of the span of hours that has least. None without a profile."""

    def limit(self, measure: Measure, min_ratio: float) -> float:
        return self.bump + max(self.noise, floor_of(self.usual, measure, min_ratio))


class Level(NamedTuple):
    """What each run needs. It is stored as a list, so a new field goes last, with a default."""

    recent: tuple[float, ...] = ()
    at: float = 0.0
    gap: float = 0.0
    """The usual seconds between runs."""
    hour: tuple[float, int, float] = (0.0, 0, 0.0)
    """Of the present one: the sum of its values, their count, and its peak."""
    first: float | None = None
    """What was usual at first."""
    band: Band | None = None
    rise: float = 0.0
    """How much has added up since the values were last usual."""
    onset: tuple[float, float] = (0.0, 0.0)
    """The last run before that, and the first of it."""
    drift: Drift | None = None
    told: float = 0.0
    """By how much it was above the usual when it was detected."""
    above: float = 0.0
    """By how much it has been since."""

    @property
    def runs(self) -> int:
        """How many are judged together: fewer where they are hours apart."""
        return max(_FEWEST_RUNS, min(_RUNS, round(6 * _HOUR / max(self.gap, 1))))


@dataclass(frozen=True)
class Past:
    """What is needed once an hour."""

    hours: bytes = b""
    held: bytes = b""
    """The hours of a drift."""
    calm: int = 0
    """Hours since the last drift."""
    profile: Profile | None = None


def value_of(logarithm: float, *, falls: bool) -> float:
    value = math.exp(-logarithm if falls else logarithm)
    return float(f"{value:.4g}") if value > 2 * _TINY else 0.0


def floor_of(usual: float, measure: Measure, min_ratio: float) -> float:
    """The least rise that counts, however quiet the series is."""
    share = measure.least / max(_TINY, math.exp(-usual if measure.falls else usual))
    if measure.falls:
        return max(math.log(min_ratio), -math.log(max(_TINY, 1 - share)))
    return math.log(max(min_ratio, 1 + share))


def needs_its_past(level: Level, now: float) -> bool:
    return bool(level.recent) and now // _HOUR > level.at // _HOUR


def advance(level: Level, measure: Measure, now: float, min_ratio: float) -> Level:
    """After one more value. If it `needs_its_past`, call `after_an_hour` first."""
    value = math.log(min(1e27, max(float(measure.value), measure.least / 30, _TINY)))
    value = round(-value if measure.falls else value, 3)
    since = max(0.0, now - level.at) if level.recent else 0.0
    gap = level.gap + (min(since, 2 * level.gap + 60) - level.gap) / 8 if level.gap else since
    runs, recent = level.runs, level.recent
    latest = (*recent[1 - runs :], value)
    earlier = recent[:-runs] if level.drift else recent[: 1 - runs][-_EARLIER:]
    present = middle(latest)
    first, band, drift = level.first, level.band, level.drift
    if not (drift or (band and band.least_noise is not None)) and len(earlier) >= 1.5 * runs:
        band = _from_earlier_runs(earlier, first, present)
        first = band.usual if first is None else first
    total, count, peak = level.hour
    total += min(present + 1, max(present - 1, value))
    hour = round(total, 3), count + 1, round(max(peak, present) if count else present, 3)
    rise, onset, told, above = level.rise, level.onset, level.told, level.above
    if band:
        usual, limit = band.usual, band.limit(measure, min_ratio)
        high = max(limit / 2, floor_of(usual, measure, 1))
        onset = onset if rise else (level.at, now)
        rise = round(max(0.0, rise + min(limit, value - usual - high)), 3)
        if drift:
            limit = told + band.bump + max(_WORSE, band.noise)
            high = (told + limit) / 2
        if present - usual > limit and _stays(latest, usual + high):
            told = above = middle(latest[runs // 6 :]) - usual
            high_runs = _since_the_step((*earlier, *latest), usual, above)
            began = now - ((runs - runs // 6 if drift else high_runs) - 1) * gap
            is_later = drift or (high_runs < 2 * runs and began > onset[1] + gap / 2)
            drift = _drift(measure, usual, above, (began - gap, began) if is_later else onset, now)
        elif drift and present - usual + band.dip < min(above / 3, above - band.noise):
            drift, told, above, rise = None, 0.0, 0.0, 0.0
    recent, gap = (*earlier, *latest), round(gap, 3)
    return Level(recent, now, gap, hour, first, band, rise, onset, drift, told, above)


def _from_earlier_runs(earlier: tuple[float, ...], first: float | None, present: float) -> Band:
    """A gradual rise is measured from the very first runs."""
    ordered, count = sorted(earlier), len(earlier)
    usual, high = ordered[count // 2], ordered[count * 9 // 10]
    # A slow spell has only two large steps, and is no noise.
    step = sorted(abs(later - each) for each, later in pairwise(earlier))[count * 4 // 5]
    spread = min(3 * step, max(1.5 * (high - usual), 2 * (usual - ordered[count // 5])))
    noise = round(max(_YOUNG, spread), 3)
    if first is not None and present - first > noise + _FROM_THE_FIRST - _YOUNG:
        return Band(min(first, usual), noise)
    return Band(usual, noise)


def _since_the_step(values: tuple[float, ...], usual: float, above: float) -> int:
    """How many of the last are best taken for the new level. A spike before them is not."""
    votes = (min(1.0, max(0.0, (each - usual) / above)) - 0.5 for each in reversed(values))
    sums = list(accumulate(votes))
    return sums.index(max(sums)) + 1


def _stays(values: tuple[float, ...] | list[float], bar: float) -> bool:
    return values[-1] > bar and sum(each <= bar for each in values) <= len(values) // 6


def _drift(
    measure: Measure, usual: float, above: float, onset: tuple[float, float], now: float
) -> Drift:
    return Drift(
        series=measure.series,
        unit=measure.unit,
        usual=value_of(usual, falls=measure.falls),
        now=value_of(usual + above, falls=measure.falls),
        last_usual_at=onset[0],
        began_at=onset[1],
        detected_at=now,
    )


def after_an_hour(
    level: Level, past: Past, measure: Measure, now: float, min_ratio: float
) -> tuple[Level, Past]:
    """End the hour of the last run, and begin that of `now`."""
    total, count, peak = level.hour
    ended = Hour(int(level.at // _HOUR), total / count, peak)
    if level.drift:
        past = replace(past, held=profile.latest(past.held + profile.packed([ended]), WEEK), calm=0)
    else:
        past = _learnt(past, ended, level)
    level = level._replace(hour=(0.0, 0, 0.0))
    if (known := past.profile) is None:
        return level, past
    band, spans = band_at(known, now), known.noise[1:]
    level, usual = level._replace(band=band), band.usual
    floor = floor_of(usual, measure, min_ratio)
    hours = profile.unpacked(past.held if level.drift else past.hours, SPANS[-1])
    above = [each.level - known.levels[each.number % WEEK] for each in hours]
    if level.drift:
        return _still(level, above, spans, floor, measure.falls), past
    for span, chance in zip(SPANS, spans, strict=True):
        limit, last = max(floor, chance), above[-span:]
        if past.calm >= span and (by := middle(last)) > limit and _stays(last, limit / 2):
            start = float(hours[-span].number * _HOUR)
            onset = level.onset if level.rise and level.onset[1] < start + _HOUR else (start, start)
            drift = _drift(measure, usual, by, onset, now)
            return level._replace(drift=drift, told=by, above=by), past
    return level, past


def band_at(known: Profile, now: float) -> Band:
    hour = int(now // _HOUR)
    usual, peak = known.levels[hour % WEEK], known.peaks[hour % WEEK]
    lowest = min(known.levels[(hour + each) % WEEK] for each in range(-2, 3))
    bump, dip = round(max(0.0, peak - usual), 3), round(usual - lowest, 3)
    return Band(usual, known.noise[0], bump, dip, min(known.noise[0] + bump, *known.noise[1:]))


def _learnt(past: Past, ended: Hour, level: Level) -> Past:
    """What has come and gone within a day may do so every day, and is learnt too."""
    brief = past.held if len(profile.unpacked(past.held)) < DAY else b""
    room = max(_FEWEST_HOURS, round(_MOST_HOURS * _HOUR / max(_HOUR, level.gap)))
    hours = profile.latest(past.hours + brief + profile.packed([ended]), room)
    known = past.profile
    # Once a day, and for most series at another hour than for the next.
    every = DAY if known and known.days > 7 and level.gap < _HOUR else 3
    if known is None or (past.calm + round((level.first or 0) * 1000)) % every == 0:
        # Once there are enough, the latest are left out, or a slow rise would become the usual.
        every_hour = profile.unpacked(hours)
        known = profile.fitted(every_hour[: max(room // 2, len(every_hour) - room // 4)])
    return Past(hours, b"", past.calm + 1, known)


def _still(
    level: Level, above: list[float], spans: tuple[float, ...], floor: float, falls: bool
) -> Level:
    """A drift after one more hour. A small one takes many to show that it is over."""
    assert level.drift
    assert level.band
    for span, chance in zip(SPANS, spans, strict=True):
        sure = span == SPANS[-1] or level.above - middle(above[-span:]) > chance
        if len(above) >= span and sure and middle(above[-span:]) < floor / 2:
            return without_drift(level)
    if len(above) < SPANS[0]:
        return level
    by = middle(above)
    usual, now = (value_of(level.band.usual + each, falls=falls) for each in (0, by))
    return level._replace(drift=replace(level.drift, usual=usual, now=now), above=by)


def without_drift(level: Level) -> Level:
    return level._replace(drift=None, told=0.0, above=0.0, rise=0.0)


def accepted(level: Level, past: Past) -> tuple[Level, Past]:
    """Begun afresh from the drift's own runs, since its daily pattern need not be the old one."""
    latest = level.recent[level.runs // 6 - level.runs :]
    usual, recent = round(middle(latest), 3), (latest * _RUNS)[-_EARLIER - _RUNS :]
    fresh = Level(recent, level.at, level.gap, (usual, 1, usual), usual, Band(usual, _YOUNG))
    return fresh, Past(profile.latest(past.held, DAY // 2))
