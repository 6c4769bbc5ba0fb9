"""When a probe's faults page no one: a silence, maintenance, or a parent that is failing."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from pydantic import Field

from watcher.base.fields import OneOrMore, PositiveDuration, Settings, Text
from watcher.base.time import clock_time, timestamp
from watcher.model.reasons import Outcome
from watcher.monitoring.state import ProbeState
from watcher.settings.probe import Probe
from watcher.settings.schedule import Cron, CronLine, Zone

PARENT_WAIT = 60.0
"""A fault waits this long at most for the verdict of a parent that is about to run."""


@dataclass(frozen=True, kw_only=True)
class Silence:
    id: int = 0
    probe: str
    """A name or a glob."""
    reason: str
    starts_at: float
    ends_at: float

    def record(self) -> dict[str, Any]:
        """The public JSON form."""
        times = {"starts_at": timestamp(self.starts_at), "ends_at": timestamp(self.ends_at)}
        return {"id": self.id, "probe": self.probe, "reason": self.reason, **times}


class Maintenance(Settings):
    """A window that recurs."""

    probes: OneOrMore[Text] = Field(["*"], min_length=1, description="Names or globs.")
    cron: CronLine
    timezone: Zone = "UTC"
    for_: PositiveDuration = Field(alias="for")

    def covers(self, probe: str) -> bool:
        return any(fnmatchcase(probe, pattern) for pattern in self.probes)

    def is_active(self, moment: float) -> bool:
        return Cron(self.cron, self.timezone).next(moment - self.for_) <= moment


def muted(
    probes: Mapping[str, Probe],
    states: Mapping[str, ProbeState],
    silences: Iterable[Silence],
    maintenance: Iterable[Maintenance],
    now: float,
) -> dict[str, str]:
    """The probes that are muted, each with why."""
    active = [each for each in silences if each.starts_at <= now < each.ends_at]
    windows = [(window, window.is_active(now)) for window in maintenance]
    found = {}
    for name, probe in probes.items():
        state = states.get(name) or ProbeState()
        why = "paused" if probe.paused else None
        for silence in active:
            if fnmatchcase(name, silence.probe):
                why = f"silenced until {clock_time(silence.ends_at)}: {silence.reason}"
        for window, is_active in windows:
            if not why and window.covers(name) and (is_active or _failed_during(state, window)):
                why = "in maintenance"
        if why := why or _because_of_a_parent(probe, state, probes, states, now):
            found[name] = why
    return found


def _failed_during(state: ProbeState, window: Maintenance) -> bool:
    """A failure inside the window is no news until a run after it agrees."""
    if state.outcome is not Outcome.FAIL or state.last_run_at is None:
        return False
    # A job that was due before the window did not fail because of it, and may not run for weeks.
    troubles = state.health.troubles.values()
    if any(each.exact and not window.is_active(each.first_bad_at) for each in troubles):
        return False
    began = state.last_run_at - (state.last_duration or 0.0)
    return window.is_active(began) or window.is_active(state.last_run_at)


def _because_of_a_parent(
    probe: Probe,
    state: ProbeState,
    probes: Mapping[str, Probe],
    states: Mapping[str, ProbeState],
    now: float,
) -> str | None:
    for name in probe.depends_on:
        parent, theirs = probes[name], states.get(name) or ProbeState()
        if parent.paused:
            continue
        # Only a parent that has an incident can stand in for its children.
        if any(trouble.alerted for trouble in theirs.health.troubles.values()):
            return f"{name}, on which it depends, is failing"
        if state.outcome is not Outcome.FAIL or not state.last_run_at or not state.failed_at:
            continue
        began = state.last_run_at - (state.last_duration or 0.0)
        since, until = (theirs.failed_at or math.inf) - PARENT_WAIT, theirs.recovered_at or 0.0
        if theirs.outcome is not Outcome.FAIL and since <= state.failed_at and began < until:
            return f"it has not run since {name}, on which it depends, recovered"
        if now - state.failed_at < PARENT_WAIT and not parent.listens:
            has_not_run = (theirs.last_run_at or 0.0) < state.failed_at
            undecided = has_not_run or theirs.outcome is Outcome.FAIL
            soon = parent.schedule.next(state.failed_at) < state.failed_at + PARENT_WAIT
            if undecided and (soon or theirs.running or not theirs.last_run_at):
                return f"{name}, on which it depends, is about to run"
    return None
