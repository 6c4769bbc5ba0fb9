"""Each of the watcher's own slots runs or is counted."""

import math
import random
from dataclasses import replace

import pytest

from watcher.kinds.heartbeat.settings import HeartbeatProbe
from watcher.model.reasons import Cause
from watcher.monitoring import slots
from watcher.monitoring.slots import Action, OpenRun
from watcher.monitoring.state import ProbeState
from watcher.settings.probe import Probe

PROBE = Probe(name="p", kind="http", cron="* * * * *")


def started(now=0.0):
    state = slots.adopt(ProbeState(), PROBE, now, restarted=True)
    _, state = slots.decide(state, PROBE.schedule, PROBE.schedule.latest(now), math.inf, None)
    return replace(state, running=False)


class Launcher:
    """Obeys the rule, and keeps its own list of the slots that a finished run stood for."""

    def __init__(self):
        self.state, self.now, self.awake_since = started(), 0, 0
        self.open, self.stands_for, self.ran = None, [], []
        self.catching_up, self.ended_at = False, None

    def tick(self, seconds):
        self.now += seconds
        slot = PROBE.schedule.latest(self.now)
        before = self.state
        action, self.state = slots.decide(before, PROBE.schedule, slot, self.awake_since, self.open)
        assert (action is Action.NOTHING) == (self.state == before)
        if action is Action.RUN:
            assert self.open is None or (self.open.waiting and not self.open.triggered)
            self.open = OpenRun(off_schedule=self.catching_up, waiting=True, slot=slot)
            self.stands_for, self.catching_up = [slot], False
        elif action is Action.HAND_OVER:
            self.stands_for = [*self.stands_for, slot] if self.open.off_schedule else [slot]
            self.open = replace(self.open, off_schedule=False, slot=slot)

    def trigger(self):
        if not self.open:
            self.state = slots.after_lost_run(self.state)
            self.open = OpenRun(off_schedule=True, waiting=True, triggered=True)

    def begin(self):
        self.open = self.open and replace(self.open, waiting=False)

    def end(self):
        """The run has its verdict, which is not stored yet."""
        self.begin()
        self.ended_at = self.open and (self.ended_at or self.now)

    def finish(self):
        self.end()
        if self.open:
            stored = replace(self.state, running=False, last_run_at=self.ended_at)
            self.state = slots.after_result(stored, conclusive=True)
            deadline = slots.verdict_deadline(self.state, PROBE.schedule, 0)
            assert deadline == PROBE.schedule.next(max([self.ended_at, *self.stands_for]))
        self.ran += self.stands_for
        self.open, self.stands_for, self.ended_at = None, [], None

    def die(self, restarted):
        """A daemon finds the lost run when it restarts; a fleet, at a slot or a trigger."""
        self.open, self.stands_for, self.ended_at = None, [], None
        self.awake_since, self.catching_up = math.inf, True
        self.state = slots.adopt(self.state, PROBE, self.now, restarted=restarted)


@pytest.mark.parametrize("seed", range(20))
def test_every_slot_is_run_stood_for_or_missed_once_and_the_deadline_agrees(seed):
    chance, launcher = random.Random(seed), Launcher()
    for _ in range(1000):
        launcher.tick(chance.choice([0, 1, 30, 60, 60, 200]))
        event = chance.choice(["trigger", "begin", "end", "finish", "finish", "die", None])
        if event == "die":
            launcher.die(restarted=chance.random() < 0.5)
        elif event:
            getattr(launcher, event)()
    launcher.tick(60)
    launcher.finish()
    ran, missed = launcher.ran, launcher.state.missed
    assert len(set(ran)) == len(ran) == launcher.now // 60 - sum(missed.values())
    assert missed.keys() == {Cause.OVERLAP, Cause.OVERLOAD, Cause.DOWNTIME}


@pytest.mark.parametrize(("dropped", "missed"), [(False, {}), (True, {"overload": 1})])
def test_a_run_without_a_verdict_moves_no_deadline_for_the_slot_it_stood_for(dropped, missed):
    _, state = slots.decide(started(), PROBE.schedule, 60, 0, OpenRun(off_schedule=True))
    state = slots.after_lost_run(slots.after_result(state, conclusive=False, dropped=dropped))
    assert (slots.verdict_deadline(state, PROBE.schedule, 30), state.missed) == (90, missed)


@pytest.mark.parametrize(
    ("open_run", "action", "missed"),
    [
        (None, Action.RUN, {}),
        ({"off_schedule": True}, Action.HAND_OVER, {}),
        ({}, Action.MISS, {"overlap": 1}),
        ({"cause": Cause.DOWNTIME}, Action.MISS, {"downtime": 1}),
        ({"waiting": True}, Action.RUN, {"overload": 1}),
        ({"waiting": True, "triggered": True}, Action.HAND_OVER, {"overload": 1}),
    ],
)
def test_what_becomes_of_a_slot_depends_on_the_open_run(open_run, action, missed):
    open_run = None if open_run is None else OpenRun(**{"off_schedule": False} | open_run)
    decided, state = slots.decide(started(), PROBE.schedule, 60, 0, open_run)
    assert (decided, state.missed, state.last_slot) == (action, missed, 60)
    assert slots.decide(state, PROBE.schedule, 60, 0, open_run) == (Action.NOTHING, state)


@pytest.mark.parametrize(("awake_since", "cause"), [(0, "overload"), (170, "downtime")])
def test_slots_passed_over_are_downtime_unless_the_watcher_was_awake(awake_since, cause):
    _, state = slots.decide(started(), PROBE.schedule, 180, awake_since, None)
    assert (state.missed, state.last_missed_at) == ({cause: 2}, 120)


def test_a_run_that_died_with_the_daemon_is_missed_and_not_repeated():
    state = slots.adopt(replace(started(), running=True), PROBE, 30, restarted=True)
    assert (state.missed, slots.is_due(state, PROBE.schedule, 30)) == ({Cause.DOWNTIME: 1}, False)


def test_no_slot_is_owed_for_a_pause_a_removal_or_another_schedule():
    other = Probe(name="p", kind="http", every="10s")
    for meanwhile in (None, PROBE.model_copy(update={"paused": True}), other):
        state = slots.adopt(started(), meanwhile, 10, restarted=False)
        state = slots.adopt(state, PROBE, 5990, restarted=False)
        assert slots.decide(state, PROBE.schedule, 6000, math.inf, None)[1].missed == {}


def test_a_restart_does_not_move_the_deadline():
    state = slots.adopt(started(10), PROBE, 5000, restarted=True)
    assert slots.verdict_deadline(state, PROBE.schedule, 30) == 90


def test_a_probe_that_becomes_a_heartbeat_is_judged_from_then_on():
    job = HeartbeatProbe(name="p", kind="heartbeat", cron="* * * * *")
    state = slots.adopt(started(), job, 6000, restarted=False)
    assert state.active_since == slots.adopt(state, job, 9000, restarted=True).active_since == 6000
