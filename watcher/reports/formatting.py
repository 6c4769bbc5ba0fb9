"""Figures as words. A share is never rounded up, and never down to nothing."""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal

from watcher.base.time import spoken
from watcher.monitoring.incidents import Incident
from watcher.reports.windows import Bounds

NO_DATA = "no data"
_UNITS = ((1, 0.001), (120, 0.1), (3600, 1), (86400, 60), (math.inf, 3600))


def percent(part: int, whole: int, least_digits: int = 1) -> str:
    """A share, cut off where the smaller of it and the rest shows two digits."""
    if not whole:
        return NO_DATA
    digits = least_digits
    while 0 < min(part, whole - part) * 100 * 10**digits < 10 * whole:
        digits += 1
    return f"{Decimal(part * 100 * 10**digits // whole).scaleb(-digits).normalize():f}%"


def objective(share: float) -> str:
    return f"{(Decimal(str(share)) * 100).normalize():f}%"


def percent_against(part: int, whole: int, wanted: float | None) -> str:
    """A share with as many digits as its objective, so that the two compare as they read."""
    digits = len(objective(wanted or 1).rstrip("%").partition(".")[2])
    return percent(part, whole, max(1, digits))


def span(bounds: Bounds | None) -> str:
    if bounds is None:
        return "none"
    if bounds.max_seconds is None:
        return f"at least {_bound(bounds.min_seconds, math.floor)}"
    if bounds.max_seconds - bounds.min_seconds < 0.001:
        return spoken(bounds.min_seconds)
    low, high = _bound(bounds.min_seconds, math.floor), at_most(bounds.max_seconds)
    if low.endswith(" s") and high.endswith(" s") and low.count(" ") == high.count(" ") == 1:
        return low if high == low else f"{low[:-2]} to {high}"
    return low if high == low else f"{low} to {high}"


def at_most(seconds: float) -> str:
    return _bound(seconds, math.ceil)


def one_in_20(seconds: float | None) -> str:
    """What becomes of a fault that shows in 1 run of 20."""
    if seconds is None:
        return "in practice never a page"
    return f"a page within {at_most(seconds)}, with 95% confidence"


def _bound(seconds: float, outwards: Callable[[float], int]) -> str:
    """A bound rounded outwards to the last unit shown, so that the words are still a bound."""
    unit = next(unit for below, unit in _UNITS if seconds < below)
    return spoken(outwards(round(seconds / unit, 6)) * unit)


def times(ratio: float) -> str:
    return f"{ratio:,.0f} times" if ratio >= 10 else f"{ratio:.2g} times"


def unseen(incident: Incident) -> Bounds:
    return Bounds(incident.detection_min_seconds, incident.detection_max_seconds)


def minute(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%d %H:%M")
