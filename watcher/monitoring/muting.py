"""When a probe's faults page no one: a silence, maintenance, or a parent that is failing."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, partial
from typing import Any, NamedTuple

from pydantic import Field

from watcher.base.fields import OneOrMore, PositiveDuration, Settings, Text
from watcher.base.time import clock_time, timestamp
from watcher.model.reasons import Layer, Outcome
from watcher.monitoring.people import UNNAMED, Actor, actor_record
from watcher.monitoring.state import ProbeState
from watcher.monitoring.troubles import Health
from watcher.settings.label_filter import EVERY_PROBE, LabelFilter, labels_of
from watcher.settings.probe import Probe, Severity
from watcher.settings.schedule import Cron, CronLine, Zone

PARENT_WAIT = 60.0
"""A fault waits this long at most for the verdict of a parent that is about to run."""
_OWN_LAYERS = (Layer.PROBE, Layer.ACCESS, Layer.QUOTA)
"""A fault in a probe's own settings, credentials or allowance says nothing about its target."""


@dataclass(frozen=True, kw_only=True)
class Silence:
    id: int = 0
    probe: str
    """A name or a glob."""
    reason: str
    starts_at: float
    ends_at: float
    limited_to: LabelFilter = EVERY_PROBE
    """It covers only probes with these labels, whenever they were added to the config."""
    set_by: Actor = UNNAMED

    def covers(self, probe: str, labels: Mapping[str, str]) -> bool:
        return fnmatchcase(probe, self.probe) and self.limited_to.matches(labels)

    @property
    def scope(self) -> str:
        """The probes that it covers, in words."""
        return self.limited_to.applied_to(self.probe)

    def record(self) -> dict[str, Any]:
        """The public JSON form."""
        times = {"starts_at": timestamp(self.starts_at), "ends_at": timestamp(self.ends_at)}
        own = {"id": self.id, "probe": self.probe, "reason": self.reason, **times}
        return own | {"limited_to": self.limited_to.record(), **actor_record(self.set_by)}


class Maintenance(Settings):
    """A window that recurs."""

    probes: OneOrMore[Text] = Field(["*"], min_length=1, description="Names or globs.")
    cron: CronLine
    timezone: Zone = "UTC"
    for_: PositiveDuration = Field(alias="for")

    def covers(self, probe: str) -> bool:
        return any(fnmatchcase(probe, pattern) for pattern in self.probes)

    def start_of(self, moment: float) -> float:
        """Of the earliest window that has not ended by that moment."""
        return Cron(self.cron, self.timezone).next(moment - self.for_)

    def is_active(self, moment: float) -> bool:
        return self.start_of(moment) <= moment


class Mute(NamedTuple):
    """Why a probe's faults are not to be told."""

    why: str
    final: bool = True
    """False while that is still to be decided."""
    since: float = -math.inf
    """What had ended by then is only held back."""


@dataclass(frozen=True)
class Muting:
    """Which probes are muted at one moment, and towards whom."""

    probes: Mapping[str, Probe]
    states: Mapping[str, ProbeState]
    silences: Sequence[Silence]
    maintenance: Sequence[Maintenance]
    now: float
    deadline: Callable[[Probe, ProbeState, float], float | None] = lambda *_: None
    """Returns when a probe's next verdict is overdue."""
    started_at: float = -math.inf
    """When the daemon started. Any probe may be overdue then, until it has had time to run."""

    @cached_property
    def reasons(self) -> dict[str, str]:
        """Why each probe is muted, for the alert rules and the pages."""
        anyone = bool(self._in_force or self.maintenance)
        return {
            name: mute.why
            for name, probe in self.probes.items()
            if anyone or probe.paused or probe.depends_on
            if (mute := self.towards(name, partial(_routed_like, probe)))
        }

    @cached_property
    def by_parent(self) -> set[str]:
        """The probes for which nothing but a parent is the reason."""
        return {name for name in self.reasons if not self._own(name)}

    def towards(self, name: str, hears: Callable[[Probe], bool]) -> Mute | None:
        """Why a probe is muted for someone who `hears` of some probes and not of others."""
        if (probe := self.probes.get(name)) is None:
            return None
        if mute := self._own(name):
            return mute
        found = (self._because_of(self.probes[each], probe, hears) for each in probe.depends_on)
        return max(filter(None, found), key=lambda each: each.final, default=None)

    def is_known_only_elsewhere(self, name: str) -> bool:
        """Return whether another replica has loaded a config with this probe, and we have not."""
        return name not in self.probes and self._state(name).configured

    def silence_of(self, name: str) -> Silence | None:
        """Of the probe's silences that are in force, the last to end."""
        return max(self._silences(name), key=lambda each: each.ends_at, default=None)

    def _silences(self, name: str) -> Iterator[Silence]:
        return (each for each in self._in_force if each.covers(name, labels_of(self.probes, name)))

    @cached_property
    def _in_force(self) -> list[Silence]:
        return [each for each in self.silences if each.starts_at <= self.now < each.ends_at]

    def _silenced_since(self, name: str) -> float:
        """The start of the unbroken run of silences that is in force, or infinity."""
        since = min((each.starts_at for each in self._silences(name)), default=math.inf)
        for each in sorted(self.silences, key=lambda each: -each.ends_at):
            if each.ends_at >= since and each.covers(name, labels_of(self.probes, name)):
                since = min(since, each.starts_at)
        return since

    @cached_property
    def _windows(self) -> list[tuple[Maintenance, bool]]:
        return [(window, window.is_active(self.now)) for window in self.maintenance]

    def _windows_of(self, name: str) -> Iterator[Maintenance]:
        for window, is_active in self._windows:
            if window.covers(name) and (is_active or _failed_during(self._state(name), window)):
                yield window

    def _state(self, name: str) -> ProbeState:
        return self.states.get(name) or ProbeState()

    def _is_overdue(self, probe: Probe) -> bool:
        deadline = self.deadline(probe, self._state(probe.name), self.now)
        return deadline is not None and max(deadline, self.started_at + PARENT_WAIT) < self.now

    def _own(self, name: str) -> Mute | None:
        if silence := self.silence_of(name):
            why = f"silenced until {clock_time(silence.ends_at)}: {silence.reason}"
            return Mute(why, since=self._silenced_since(name))
        if self.probes[name].paused:
            return Mute("paused")
        ran_at = min(self.now, self._state(name).last_run_at or self.now)
        starts = [each.start_of(ran_at) for each in self._windows_of(name)]
        return Mute("in maintenance", since=min(starts)) if starts else None

    def _because_of(
        self, parent: Probe, probe: Probe, hears: Callable[[Probe], bool]
    ) -> Mute | None:
        """A parent stands in for its child only with those whom its own incident reaches."""
        name, state, theirs = parent.name, self._state(probe.name), self._state(parent.name)
        if parent.paused or not hears(parent):
            return None
        troubles, failed_at = theirs.health.troubles.values(), theirs.failed_at or self.now
        alerted_at = theirs.health.alerted_at or -math.inf
        is_muted = self._own(name) is not None
        is_broken = _is_broken(theirs.health) or self._is_overdue(parent)
        stands_in = (theirs.health.notified or not is_muted) and not is_broken
        if stands_in and any(each.goes_on for each in troubles):
            return Mute(f"{name}, on which it depends, is failing", since=failed_at)
        if state.outcome is not Outcome.FAIL or not state.last_run_at or not state.failed_at:
            return None
        began = state.last_run_at - (state.last_duration or 0.0)
        since, until = (theirs.failed_at or math.inf) - PARENT_WAIT, theirs.recovered_at or 0.0
        if theirs.outcome is not Outcome.FAIL and since <= state.failed_at and began < until:
            had_an_incident = alerted_at >= failed_at or any(each.alerted for each in troubles)
            # A job that failed stays failed, and may not run again for weeks.
            if stands_in and had_an_incident and not probe.listens:
                why = f"it has not run since {name}, on which it depends, recovered"
                return Mute(why, since=failed_at)
            return None
        if self.now - state.failed_at >= PARENT_WAIT or parent.listens:
            return None
        undecided = (theirs.last_run_at or 0.0) < state.failed_at or theirs.outcome is Outcome.FAIL
        soon = parent.schedule.next(state.failed_at) < state.failed_at + PARENT_WAIT
        due = soon or theirs.running or not theirs.last_run_at
        if undecided and due and not is_muted:
            return Mute(f"{name}, on which it depends, is about to run", final=False)
        return None


def _is_broken(health: Health) -> bool:
    """Whether a probe's latest failure was its own, so that it did not get to see its target."""
    failed_at = {layer: trouble.last_bad_at or 0.0 for layer, trouble in health.troubles.items()}
    latest = max(failed_at.values(), default=0.0)
    return any(failed_at.get(layer) == latest for layer in _OWN_LAYERS)


def _routed_like(child: Probe, parent: Probe) -> bool:
    """Whether Alertmanager's routes, which are unknown, take a parent to its child's people."""
    order = list(Severity)
    as_severe = order.index(parent.severity) <= order.index(child.severity)
    return as_severe and child.labels.items() <= parent.labels.items()


_TRIES = 168


def always_in_maintenance(probe: Probe, maintenance: Iterable[Maintenance], now: float) -> bool:
    """Whether no slot is outside a window.

    It tries the first slot after each of the next windows, and then one every 53 hours for a year.
    """
    if not (windows := [each for each in maintenance if each.covers(probe.name)]):
        return False
    grace = sum(seconds for key, seconds, _ in probe.allowances() if key == "grace")
    moment = now
    for step in range(2 * _TRIES):
        slot = probe.schedule.next(moment if step < _TRIES else now + (step - _TRIES) * 53 * 3600)
        covering = [w for w in windows if w.is_active(slot) and w.is_active(slot + grace)]
        if not covering:
            return False
        moment = max(slot, *(w.start_of(slot + grace) + w.for_ - grace - 0.001 for w in covering))
    return True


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
