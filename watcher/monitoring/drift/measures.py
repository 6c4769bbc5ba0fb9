"""The series that every probe has, whatever its kind."""

from collections.abc import Iterator

from watcher.model.drift import Measure, Unit
from watcher.model.reasons import Layer, Outcome
from watcher.model.run import Run
from watcher.monitoring.troubles import Health

NOTICEABLE = 0.03
"""Seconds by which a time must change: a busy watcher adds nearly as much without a stall."""


def duration(seconds: float) -> Measure:
    return Measure("duration", seconds, least=NOTICEABLE)


def of_the_run(run: Run, health: Health) -> Iterator[Measure]:
    """`health` is as the run left it. Failures that have an incident need no second one."""
    fails = run.outcome is Outcome.FAIL
    if run.own_seconds is not None and not fails:
        yield duration(run.own_seconds)
    told = any(each.alerted for each in health.troubles.values())
    if not told and run.layer is not Layer.PROBE:
        yield Measure("share of failed runs", fails, Unit.SHARE)
