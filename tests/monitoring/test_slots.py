"""Each of the watcher's own slots runs or is counted."""

import math
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from watcher.kinds.heartbeat.settings import HeartbeatProbe
from watcher.model.reasons import Cause
from watcher.monitoring import slots
from watcher.monitoring.state import ProbeState
from watcher.settings.probe import Probe

PROBE = Probe(name="p", kind="http", cron="* * * * *")


def started(now=0.0):
    state = slots.adopt(ProbeState(), PROBE, now, restarted=True)
    return slots.reach(state, PROBE.schedule, PROBE.schedule.latest(now), math.inf)


@given(st.lists(st.tuples(st.integers(0, 600), st.booleans()), max_size=30))
def test_every_slot_is_run_once_or_missed_once(wakings):
    state, now, ran = started(), 0, []
    for pause, restarted in wakings:
        now += pause
        state = slots.adopt(state, PROBE, now, restarted=restarted)
        if reached := slots.reach(state, PROBE.schedule, now // 60 * 60, math.inf):
            state = reached
            ran.append(state.last_slot)
    assert len(set(ran)) == len(ran) == now // 60 - state.missed.get(Cause.DOWNTIME, 0)


def test_a_run_that_died_with_the_daemon_is_missed_and_not_repeated():
    state = slots.adopt(replace(started(), running=True), PROBE, 30, restarted=True)
    assert (state.missed, slots.is_due(state, PROBE.schedule, 30)) == ({Cause.DOWNTIME: 1}, False)


def test_no_slot_is_owed_for_a_pause_a_removal_or_another_schedule():
    other = Probe(name="p", kind="http", every="10s")
    for meanwhile in (None, PROBE.model_copy(update={"paused": True}), other):
        state = slots.adopt(started(), meanwhile, 10, restarted=False)
        state = slots.adopt(state, PROBE, 5990, restarted=False)
        assert slots.reach(state, PROBE.schedule, 6000, math.inf).missed == {}


def test_a_restart_does_not_move_the_deadline():
    state = slots.adopt(started(10), PROBE, 5000, restarted=True)
    assert slots.verdict_deadline(state, PROBE.schedule, 30) == 90


def test_a_probe_that_becomes_a_heartbeat_is_judged_from_then_on():
    job = HeartbeatProbe(name="p", kind="heartbeat", cron="* * * * *")
    state = slots.adopt(started(), job, 6000, restarted=False)
    assert state.active_since == slots.adopt(state, job, 9000, restarted=True).active_since == 6000
