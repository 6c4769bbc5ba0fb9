"""A time that is known only within bounds, in words. Each bound is rounded outwards."""

import math
from collections.abc import Callable

from watcher.base.time import spoken

_UNITS = ((1, 0.001), (120, 0.1), (3600, 1), (86400, 60), (math.inf, 3600))


def spoken_span(least: float, most: float | None) -> str:
    """`60.2 to 61.3 s`, or `at least 2 min` if it has no known end."""
    low = _rounded(least, math.floor)
    if most is None:
        return f"at least {low}"
    if most - least < 0.001:
        return spoken(least)
    high = at_most(most)
    if low == high:
        return low
    in_seconds = low.endswith(" s") and high.endswith(" s") and high.count(" ") == 1
    return f"{low.removesuffix(' s') if in_seconds else low} to {high}"


def at_most(seconds: float) -> str:
    return _rounded(seconds, math.ceil)


def _rounded(seconds: float, outwards: Callable[[float], int]) -> str:
    """To the last unit shown, so that the words are still a bound."""
    unit = next(unit for below, unit in _UNITS if seconds < below)
    return spoken(outwards(round(seconds / unit, 6)) * unit)
