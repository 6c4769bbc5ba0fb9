"""The watcher's account of its own slots: each one either runs or is counted as missed."""

from dataclasses import replace

from watcher.model.reasons import Cause
from watcher.monitoring.state import ProbeState, after_misses
from watcher.settings.probe import Probe
from watcher.settings.schedule import Schedule

_CLOCK_SET_BACK = 3600.0


def adopt(state: ProbeState, probe: Probe | None, now: float, *, restarted: bool) -> ProbeState:
    """Bring a row in line with the config. No slot is owed for time spent paused or removed."""
    if restarted and state.running and state.last_slot is not None:
        state = replace(after_misses(state, Cause.DOWNTIME, 1, state.last_slot), running=False)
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
    return replace(
        state, configured=True, schedule=probe.schedule.key, active_since=now, last_slot=last_slot
    )


def is_due(state: ProbeState, schedule: Schedule, now: float) -> bool:
    return state.last_slot is None or schedule.latest(now) > state.last_slot


def reach(
    state: ProbeState, schedule: Schedule, slot: float, awake_since: float
) -> ProbeState | None:
    """Move on to a slot, counting those passed over.

    None if it has been reached before, or the row has gone over to another schedule.
    """
    if state.schedule != schedule.key:
        return None
    if state.last_slot is not None:
        if slot <= state.last_slot:
            return None
        if passed_over := schedule.count(state.last_slot, slot) - 1:
            asleep = schedule.next(state.last_slot) < awake_since
            gap = Cause.DOWNTIME if asleep else Cause.OVERLOAD
            state = after_misses(state, gap, passed_over, schedule.latest(slot - 0.001))
    return replace(state, last_slot=slot)


def verdict_deadline(state: ProbeState, schedule: Schedule, worst_case: float) -> float | None:
    """When the next verdict is overdue. A restart does not move it."""
    if state.schedule is None or state.active_since is None:
        return None
    return schedule.next(max(state.last_run_at or 0.0, state.active_since)) + worst_case
