"""What a size usually is at each hour of the week, and how far it strays, from its past hours.

Values are logarithms, so that a difference is a ratio. Nothing here knows of weekends or time
zones: an hour is compared with the same hour of earlier days and weeks.
"""

import math
import struct
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

DAY, WEEK = 24, 168
SPANS = (4, 24)
"""So many hours are also judged together, which shows a smaller change than one hour can."""
_SIDE = 6
_SHRINK = 0.45
"""About the variance that chance gives the median of so many hours, against that of one."""
_PACKED = struct.Struct("<ihh")
_DEVIATIONS = (4.15, 5.1, 5.5)
"""For a peak, and for each of the spans."""
_YOUNG_DAYS = (3, 10)
_UNSEEN_DAY = math.log(3)
"""What a day of the week that has not been seen may add."""


class Hour(NamedTuple):
    number: int
    """Since 1970."""
    level: float
    peak: float
    """The highest that the level of the last few runs got."""


def packed(hours: Iterable[Hour]) -> bytes:
    return b"".join(_PACKED.pack(n, round(a * 500), round(b * 500)) for n, a, b in hours)


def unpacked(data: bytes, last: int = 0) -> list[Hour]:
    rows = _PACKED.iter_unpack(latest(data, last))
    return [Hour(number, level / 500, peak / 500) for number, level, peak in rows]


def latest(data: bytes, count: int) -> bytes:
    return data[-count * _PACKED.size :]


class Profile(NamedTuple):
    levels: tuple[float, ...]
    """By hour of the week."""
    peaks: tuple[float, ...]
    noise: tuple[float, ...]
    """By how much a peak, and each of the spans, can be above the usual by chance."""
    days: float
    """Of history."""


def middle(values: Sequence[float]) -> float:
    """The mean without the highest and the lowest sixth."""
    cut = (len(values) + 2) // 6
    kept = sorted(values)[cut : len(values) - cut]
    return sum(kept) / len(kept)


def fitted(hours: Sequence[Hour]) -> Profile | None:
    """None until each time of day has been seen."""
    numbers = [each.number for each in hours]
    if len(hours) < DAY or numbers[-1] - numbers[0] < DAY - 1:
        return None
    days = len(hours) / len({number % DAY for number in numbers})
    levels = _by_hour_of_week(numbers, [each.level for each in hours])
    peaks = _by_hour_of_week(numbers, [each.peak for each in hours])
    above = [each.level - levels[each.number % WEEK] for each in hours]
    errors = [[each.peak - peaks[each.number % WEEK] for each in hours]]
    errors += [[middle(above[n : n + s]) for n in range(0, len(above) - s + 1, 2)] for s in SPANS]
    # A profile fits the hours that made it better than it will fit the next.
    doubt = 1 + 1.5 / days + 12 / days**2
    noise = [doubt * k * _deviation(each) for k, each in zip(_DEVIATIONS, errors, strict=True)]
    if days < _YOUNG_DAYS[1]:  # with so few, a single weekend can make it fit well or not at all
        steps = (abs(later.peak - each.peak) for each, later in pairwise(hours))
        most = max(_UNSEEN_DAY, 9 * median(steps))
        noise = [most if days < _YOUNG_DAYS[0] else min(most, each) for each in noise]
    noise[0] = max(noise[0], _usual_worst(numbers, errors[0]))
    return Profile(levels, peaks, tuple(round(each, 3) for each in noise), days)


def _by_hour_of_week(numbers: list[int], values: list[float]) -> tuple[float, ...]:
    weekly, points = [0.0] * WEEK, dict(zip(numbers, values, strict=True))
    chance = _between_alike_hours(points)
    for _ in range(2):  # each is estimated better once the other is taken out
        by_hour = _grouped(((n, v - weekly[n % WEEK]) for n, v in points.items()), DAY)
        known = {hour: middle(each) for hour, each in by_hour.items()}
        daily = [known.get(hour, max(known.values())) for hour in range(DAY)]
        rest = _grouped(((n, v - daily[n % DAY]) for n, v in points.items()), WEEK)
        weekly = _weekly(rest, chance)
    return tuple(round(daily[hour % DAY] + weekly[hour], 3) for hour in range(WEEK))


def _between_alike_hours(points: dict[int, float]) -> float:
    """The standard deviation of an hour, from those a week apart, or else a day or one."""
    for apart in (WEEK, DAY):
        pairs = [abs(v - points[n - apart]) for n, v in points.items() if n - apart in points]
        if len(pairs) >= len(points) / 5:
            return median(pairs) / 0.954
    return _deviation(list(points.values()))


def _weekly(rest: dict[int, list[float]], chance: float) -> list[float]:
    """What each hour of the week adds to its hour of the day, as far as it is more than chance."""
    around = {
        hour: median(v for n in range(-_SIDE, _SIDE + 1) for v in rest.get((hour + n) % WEEK, ()))
        for hour in rest
    }
    weeks = sum(map(len, rest.values())) / len(rest)
    weight = max(0.0, 1 - _SHRINK * chance**2 / weeks / (_variance(list(around.values())) + 1e-9))
    found = {}
    for hour, own in rest.items():
        # At the edge of a quiet day, the higher side counts: blind for an hour, and not wrong.
        offset = weight * max(around.get((hour + n) % WEEK, -math.inf) for n in (-1, 0, 1))
        found[hour] = min(own) if min(own) > offset + 2 * chance else offset
    highest = sorted(found.values())[len(found) * 4 // 5]
    return [found.get(hour, highest) for hour in range(WEEK)]


def _variance(values: list[float]) -> float:
    return fmean(each * each for each in values) - fmean(values) ** 2


def _grouped(values: Iterable[tuple[int, float]], period: int) -> dict[int, list[float]]:
    groups = defaultdict(list)
    for number, value in values:
        groups[number % period].append(value)
    return groups


def _deviation(errors: Sequence[float]) -> float:
    """The standard deviation, from the upper side, and whatever the worst tenth does."""
    ordered, count = sorted(errors), len(errors)
    high = ordered[count * 7 // 10 : count * 19 // 20 + 1]
    low = ordered[count // 10 : count * 4 // 10 + 1]
    return (sum(high) / len(high) - sum(low) / len(low)) / 1.69


def _usual_worst(numbers: list[int], errors: list[float]) -> float:
    """What happens every few days is usual, however far it is from the rest."""
    worst: dict[int, float] = {}
    for number, error in zip(numbers, errors, strict=True):
        worst[number // DAY] = max(error, worst.get(number // DAY, 0.0))
    return 1.25 * sorted(worst.values())[(len(worst) - 1) * 3 // 4]
