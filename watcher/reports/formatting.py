"""Figures as words. A share is never rounded up, and never down to nothing."""

from datetime import UTC, datetime
from decimal import Decimal

from watcher.base.spans import at_most, spoken_span
from watcher.base.text import counted
from watcher.model.verdict import Window
from watcher.monitoring.incidents import Incident
from watcher.reports.windows import Bounds, WindowSummary

NO_DATA = "no data"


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
    return spoken_span(bounds.min_seconds, bounds.max_seconds) if bounds else "none"


def unmeasured_window(window: Window) -> str:
    """Say what stands in place of the length of a window that was not measured."""
    return "not measured in this run" + (", but stale for too long" if window.stale_reads else "")


def unmeasured_cycles(summary: WindowSummary) -> str:
    """Say in how many cycles a reader was not measured, or nothing if it always was."""
    if not summary.unmeasured:
        return ""
    stale = f" (stale for too long in {summary.unmeasured_stale:,})"
    return counted(summary.unmeasured, "cycle") + (stale if summary.unmeasured_stale else "")


def one_in_20(seconds: float | None) -> str:
    """What becomes of a fault that shows in 1 run of 20."""
    if seconds is None:
        return "in practice never a page"
    return f"a page within {at_most(seconds)}, with 95% confidence"


def times(ratio: float) -> str:
    return f"{ratio:,.0f} times" if ratio >= 10 else f"{ratio:.2g} times"


def unseen(incident: Incident) -> Bounds:
    return Bounds(incident.detection_min_seconds, incident.detection_max_seconds)


def minute(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%d %H:%M")
