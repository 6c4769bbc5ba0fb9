"""A ping that a restart swallowed blames no job, and no run of restarts hides a dead one."""

import random
from dataclasses import replace

import pytest

from tests.support.jobs import at
from watcher.kinds.heartbeat.absences import Habit
from watcher.kinds.heartbeat.memory import Timing
from watcher.model.signals import Stretch

HOUR = 3600
ZERO = at("2026-08-01T00:00Z")
HOURLY = {"cron": "0 * * * *", "grace": "30m"}


def failures(job):
    return [(when, each.cause.reason) for when, each in job.verdicts if each.outcome == "fail"]


async def with_a_past(watch, offsets, **settings):
    """A job that pinged this long after each hour, until the one before ZERO."""
    job = watch(ZERO - len(offsets) * HOUR - 600, **HOURLY | settings)
    for hours, offset in enumerate(offsets, -len(offsets)):
        await job.ping(ZERO + hours * HOUR + offset)
    return job


class Job:
    """An hourly job of some shape, and the watcher that it pings."""

    def __init__(self, watch, seed):
        self.chance = chance = random.Random(seed)
        self.by_cron, self.starts = seed % 2 == 0, seed % 4 < 2
        self.takes, self.jitter = chance.choice([1, 60, 600]), chance.choice([0, 2, 30])
        schedule = {"cron": "0 * * * *"} if self.by_cron else {"every": "1h"}
        self.watch, self.hour = watch(ZERO + 1800, grace="30m", **schedule), ZERO

    def next_pings(self):
        self.hour += HOUR
        start = self.hour + self.chance.uniform(0, self.jitter)
        finish = start + self.takes * self.chance.uniform(1, 1.05)
        return [(start, "start"), (finish, "success")][not self.starts :]

    async def run(self, *, lose=()):
        """A restart swallows the pings of these events."""
        for moment, event in self.next_pings():
            if event not in lose and moment > self.watch.now:
                await self.watch.ping(moment, event)
            elif moment > self.watch.now:
                down = max(self.watch.now + 0.1, moment - self.chance.uniform(0, 2))
                await self.watch.restart(down, self.chance.choice([3, 40]))

    async def warm_up(self):
        for _ in range(12):
            await self.run()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
async def test_restarts_fail_no_live_job_and_hide_no_dead_one(watch, seed):
    job = Job(watch, seed)
    await job.warm_up()
    for lose in job.chance.sample([("start",), ("success",), ("start", "success")], 3):
        await job.run(lose=lose)
        await job.run()
    assert (failures(job.watch), len(job.watch.listed("unobserved_slots")) >= 2) == ([], True)

    first_dead = job.hour + HOUR
    restarts = ["at another time", "at each ping", "all the time", "at each finish"][seed // 4]
    for _ in range(3):
        if restarts == "at another time":
            job.next_pings()
            await job.watch.restart(job.hour + 1500)
        elif restarts == "all the time":
            job.next_pings()
            for moment in range(-1500, 2100, 300):
                await job.watch.restart(job.hour + moment, 299)
        else:
            await job.run(lose=("start", "success")[restarts == "at each finish" :])
    await job.watch.through(job.hour + 2 * HOUR)
    when, reason = failures(job.watch)[0]
    slots_late = (when - first_dead) // HOUR
    if restarts == "at another time":
        assert (reason, slots_late) == ("missed_run", 0)
    else:
        assert (reason, slots_late) == ("interrupted", 1)


@pytest.mark.parametrize("jitter", ["uniform", "gauss"])
def test_nearly_every_lost_ping_of_a_job_with_jitter_is_excused(jitter):
    draw, excused = getattr(random.Random(1), jitter), 0
    for _ in range(1000):
        *past, lost = [600 + draw(0, 60) for _ in range(21)]
        habit = Habit.of([Timing(each) for each in past], 1800, repeats=False)
        excused += bool(habit.excuse([Stretch(lost - 1, lost + 2)], Stretch(-60, 1800), 0))
    assert excused >= 970


@pytest.mark.parametrize(
    ("past", "restart", "reason"),
    [
        ([600] * 5, 599, "interrupted"),
        ([600] * 5, 0, "missed_run"),
        ([600] * 5, 630, "missed_run"),
        ([600, 601, 1500, 599, 600], 1000, "missed_run"),
        ([600, 601, 1500, 599, 600], 1499, "interrupted"),
        ([600, 600, 2400, 600], 1799, "missed_run"),
        ([600], 700, "interrupted"),
        ([], -1, "interrupted"),
        ([], 600, "missed_run"),
    ],
)
async def test_only_a_restart_when_the_job_usually_pings_excuses_it(watch, past, restart, reason):
    job = await with_a_past(watch, past)
    await job.restart(ZERO + restart)
    await job.through(ZERO + 1900)
    assert (job.story[-1], job.last.conclusive) == (reason, reason == "missed_run")
    assert (await job.judge(manual=True)).cause.reason == reason


async def test_a_restart_excuses_nothing_while_another_replica_listens(watch):
    job = await with_a_past(watch, [600] * 5)
    await job.restart(ZERO + 599)
    job.another_replica_listened(ZERO, ZERO + 700)
    await job.through(ZERO + 1900)
    assert job.story[-1] == "missed_run"


async def test_a_job_with_no_past_is_excused_if_most_of_its_slot_went_unwatched(watch):
    job = await with_a_past(watch, [])
    await job.restart(ZERO + 600, 1100)
    await job.through(ZERO + 1900)
    assert job.story == ["interrupted"]


@pytest.mark.parametrize("schedule", [{}, {"cron": None, "every": "1h"}])
@pytest.mark.parametrize(("restart", "reason"), [(599, "interrupted"), (0, "missed_run")])
async def test_the_last_finishes_stand_in_for_timings_after_an_upgrade(
    watch, schedule, restart, reason
):
    job = await with_a_past(watch, [600] * 3, **schedule)
    released = {k: v for k, v in job.state.memory.items() if k not in ("timings", "away_since")}
    job.state = replace(job.state, memory=released)
    await job.restart(ZERO + restart)
    await job.through(ZERO + 2500)
    assert job.story[-1] == reason


@pytest.mark.parametrize(
    ("restart", "story"),
    [(0, "interrupted"), (1200, "missed_run"), (None, "missed_run")],
)
async def test_a_start_that_would_have_been_heard_is_not_excused(watch, restart, story):
    job = watch(ZERO - 4 * HOUR, **HOURLY | {"grace": "10m", "max_duration": "30m"})
    for hours in (-4, -3, -2, -1):
        await job.ping(ZERO + hours * HOUR + 1, "start")
        await job.ping(ZERO + hours * HOUR + 1201)
    if restart is not None:
        await job.restart(ZERO + restart)
    await job.through(ZERO + 1900)
    assert job.story[-1] == story


@pytest.mark.parametrize(("restart", "story"), [(7199, "interrupted"), (60, "job_overran")])
async def test_a_lost_finish_is_no_overrun_and_counts_once(watch, restart, story):
    job = watch(ZERO - 72 * HOUR, cron="@daily", grace="10m", max_duration="3h")
    for days in (-3, -2, -1):
        await job.ping(ZERO + days * 24 * HOUR, "start")
        await job.ping(ZERO + days * 24 * HOUR + 7200)
    for retry in (0, 1):
        await job.ping(ZERO + retry, "start")
    await job.restart(ZERO + restart)
    await job.through(ZERO + 4 * HOUR)
    assert (set(job.story[3:]), len(job.listed("unobserved_slots"))) == ({story}, restart > 60)


async def test_a_job_with_many_chances_in_its_grace_is_not_excused_by_one_restart(watch):
    job = watch(ZERO - 1800, every="5m", grace="1h")
    for moment in range(-1500, 0, 300):
        await job.ping(ZERO + moment)
    await job.restart(ZERO - 1)
    await job.through(ZERO + HOUR)
    assert job.story[-1] == "missed_run"


async def test_a_job_that_is_always_late_has_time_to_follow_a_lost_ping(watch):
    job = watch(ZERO, every="1h", grace="10m")
    for number in range(7):
        await (job.restart if number == 5 else job.ping)(ZERO + number * 68 * 60)
    assert (job.story[-2:], failures(job)) == (["interrupted", "pass"], [])


@pytest.mark.parametrize("schedule", [{"cron": "* * * * *"}, {"every": "1m"}])
@pytest.mark.parametrize(
    ("minutes", "alive", "failed"),
    [(5, True, []), (5, False, ["missed_run"]), (15, True, ["interrupted"])],
)
async def test_all_the_slots_of_one_brief_absence_page_no_one(
    watch, schedule, minutes, alive, failed
):
    job = watch(ZERO - 310, grace="20s", **schedule)
    for moment in range(-300, 0, 60):
        await job.ping(ZERO + moment)
    await job.restart(ZERO - 10, minutes * 60 - 45)
    if alive:
        await job.ping(ZERO + minutes * 60)
    await job.through(ZERO + minutes * 60 + 30)
    assert len(job.listed("unobserved_slots")) == minutes
    assert sorted({reason for _, reason in failures(job)}) == failed


async def test_slots_that_the_job_has_since_outlived_page_no_one(watch):
    job = watch(ZERO - 310, cron="* * * * *", grace="1h")
    for moment in range(-300, 0, 60):
        await job.ping(ZERO + moment)
    await job.restart(ZERO - 10, 1200)
    for moment in range(1200, 1500, 60):
        await job.ping(ZERO + moment)
    await job.restart(ZERO + 1470, HOUR - 60)
    assert (len(job.listed("unobserved_slots")), failures(job)) == (20, [])
