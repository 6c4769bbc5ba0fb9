"""The account of a probe's slots: each is run once, stood for, or counted once as missed.

`decide` is the rule. The single process and the fleet both follow it, and differ only in how they
know of an open run and how they start one.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto

from watcher.model.reasons import Cause
from watcher.monitoring.state import ProbeState, after_misses
from watcher.settings.probe import Probe
from watcher.settings.schedule import Schedule

_CLOCK_SET_BACK = 3600.0


class Action(Enum):
    """What a launcher is to do about a slot."""

    RUN = auto()
    """Start a run, in place of any that has not begun."""
    HAND_OVER = auto()
    """Let the open run stand for this slot."""
    MISS = auto()
    """Store the row, in which the slot is counted as missed."""
    NOTHING = auto()
    """The slot has been dealt with, or the row has gone over to another schedule."""


@dataclass(frozen=True, kw_only=True, slots=True)
class OpenRun:
    """A probe's run that has no result yet when the next slot comes."""

    off_schedule: bool
    """It did not begin at a slot, and can stand for the next one."""
    cause: Cause = Cause.OVERLAP
    """Why it is still going: by its own slowness, or by the watcher's."""
    waiting: bool = False
    """No worker has begun it."""
    triggered: bool = False
    """Someone waits for this very run, so it is never dropped."""
    slot: float | None = None
    """The slot for which it waits."""


def adopt(state: ProbeState, probe: Probe | None, now: float, *, restarted: bool) -> ProbeState:
    """Bring a row in line with the config. No slot is owed for time spent paused or removed."""
    if restarted:
        state = after_lost_run(state)
    if probe is None or probe.paused:
        return replace(state, configured=probe is not None, schedule=None)
    if state.kind != probe.kind:  # what another kind remembered means nothing to this one
        state = replace(state, kind=probe.kind, memory=None if state.kind else state.memory)
    from_the_future = (state.last_slot or now) > now + _CLOCK_SET_BACK
    if probe.listens and state.last_slot is not None:  # it was of another kind: no job was awaited
        state = replace(state, schedule=None)
    if state.schedule == probe.schedule.key and not from_the_future:
        return state
    # A probe that only got another schedule waits for it; any other is due at once.
    last_slot = probe.schedule.latest(now) if state.schedule and state.last_slot else None
    state = replace(state, last_slot=last_slot, stood_for=None)
    return replace(state, configured=True, schedule=probe.schedule.key, active_since=now)


def is_due(state: ProbeState, schedule: Schedule, now: float) -> bool:
    """Whether a slot has come that the row has not reached."""
    return state.last_slot is None or schedule.latest(now) > state.last_slot


def is_new(state: ProbeState, schedule: Schedule, slot: float) -> bool:
    """Whether a slot is of the row's schedule, and has yet to be dealt with."""
    return state.schedule == schedule.key and (state.last_slot is None or slot > state.last_slot)


def decide(
    state: ProbeState, schedule: Schedule, slot: float, awake_since: float, open_run: OpenRun | None
) -> tuple[Action, ProbeState]:
    """What to do about a slot that has come, and the row to commit with that.

    Slots that were passed over are missed too: as downtime if they began before `awake_since`.
    """
    if not is_new(state, schedule, slot):
        return Action.NOTHING, state
    if open_run is None:
        state = _passed_over(after_lost_run(state), schedule, slot, awake_since)
        return Action.RUN, replace(state, last_slot=slot, running=True)
    state = replace(_passed_over(state, schedule, slot, awake_since), last_slot=slot)
    if open_run.off_schedule:
        return Action.HAND_OVER, replace(state, handed_over=slot)
    if not open_run.waiting:
        return Action.MISS, after_misses(state, open_run.cause, 1, slot)
    state = after_misses(state, Cause.OVERLOAD, max(1, _awaited(state)), open_run.slot or slot)
    if open_run.triggered:
        return Action.HAND_OVER, replace(state, running=False, handed_over=slot)
    return Action.RUN, replace(state, running=True, handed_over=None)


def _passed_over(
    state: ProbeState, schedule: Schedule, slot: float, awake_since: float
) -> ProbeState:
    if state.last_slot is not None and (passed_over := schedule.count(state.last_slot, slot) - 1):
        asleep = schedule.next(state.last_slot) < awake_since
        cause = Cause.DOWNTIME if asleep else Cause.OVERLOAD
        state = after_misses(state, cause, passed_over, schedule.latest(slot - 0.001))
    return state


def _awaited(state: ProbeState) -> int:
    """How many slots wait for the open run: its own, and one that was handed over to it."""
    return sum((state.running, state.handed_over is not None))


def after_lost_run(state: ProbeState) -> ProbeState:
    """With no run open, one that the row still awaits died with its daemon. It is not repeated."""
    if not _awaited(state):
        return state
    if state.last_slot is not None:
        state = after_misses(state, Cause.DOWNTIME, _awaited(state), state.last_slot)
    return replace(state, running=False, handed_over=None)


def after_result(state: ProbeState, *, conclusive: bool, dropped: bool = False) -> ProbeState:
    """The row once the open run has ended, which settles a slot that was handed over to it.

    A run is `dropped` if it is counted as missed, for the watcher's overload, and not stored.
    """
    if (slot := state.handed_over) is None:
        return state
    if dropped:
        state = after_misses(state, Cause.OVERLOAD, 1, slot)
    return replace(state, handed_over=None, stood_for=slot if conclusive else state.stood_for)


def verdict_deadline(state: ProbeState, schedule: Schedule, worst_case: float) -> float | None:
    """When the next verdict is overdue. A restart does not move it."""
    if state.schedule is None or state.active_since is None:
        return None
    # A run may have ended before the slot that it stood for, while on its way to disk.
    answered = max(state.last_run_at or 0.0, state.stood_for or 0.0, state.active_since)
    return schedule.next(answered) + worst_case
