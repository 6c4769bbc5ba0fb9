"""Which slots a job's pings meet, and which it misses."""

import pytest

from tests.support.jobs import at

NOON = {"cron": "0 12 * * *", "grace": "30m"}


async def test_a_miss_in_the_repeated_hour_is_known_when_its_grace_ends(watch):
    job = watch("2023-11-05T05:40Z", cron="*/15 * * * *", timezone="America/New_York", grace="5m")
    await job.ping("2023-11-05T05:45Z")
    await job.ping("2023-11-05T06:15Z")
    assert job.listed() == ["2023-11-05T06:00:00Z"]
    assert (job.story, job.verdicts[1][0]) == (
        ["pass", "missed_run", "pass"],
        at("2023-11-05T06:05Z"),
    )


async def test_a_job_that_never_reported_is_missed_when_grace_ends_and_not_before(watch):
    job = watch("2026-08-01T03:00Z", cron="0 4 * * *", grace="1h")
    await job.through("2026-08-01T04:59:59Z")
    assert job.verdicts == []
    await job.through("2026-08-01T05:00Z")
    assert (job.story, job.last.cause.onset) == (["missed_run"], at("2026-08-01T04:00Z"))


async def test_a_ping_hours_early_meets_nothing_and_is_mentioned(watch):
    job = watch("2026-08-01T00:00Z", cron="0 10 * * *", grace="1h")
    await job.ping("2026-08-01T06:04Z")
    await job.through("2026-08-01T11:00Z")
    assert job.listed() == ["2026-08-01T10:00:00Z"]
    assert "2026-08-01T06:04:00Z, 3 h 56 min early" in job.last.summary


@pytest.mark.parametrize(
    ("time", "missed"), [("11:58:59", 1), ("11:59:00", 0), ("12:30:00", 0), ("12:30:01", 1)]
)
async def test_the_edges_of_a_slot(watch, time, missed):
    job = watch("2026-08-01T11:00Z", **NOON)
    await job.ping(f"2026-08-01T{time}Z")
    await job.through("2026-08-01T13:00Z")
    assert len(job.listed()) == missed


async def test_early_is_at_most_half_the_gap(watch):
    job = watch("2026-08-01T11:59:30Z", cron="* * * * *", grace="40s")
    await job.ping("2026-08-01T12:00:29Z")
    await job.through("2026-08-01T12:01:40Z")
    assert job.listed() == ["2026-08-01T12:01:00Z"]


async def test_separate_misses_stay_separate_and_a_late_ping_leaves_the_count(watch):
    job = watch("2026-08-07T00:00Z", **NOON)
    for day in range(7, 18):
        await job.ping(f"2026-08-{day:02}T{'15:00' if day in (8, 9, 15, 16) else '12:05'}Z")
    assert job.listed() == [f"2026-08-{day:02}T12:00:00Z" for day in (8, 9, 15, 16)]
    assert job.story[:5] == ["pass", "missed_run", "pass", "missed_run", "pass"]


async def test_with_every_each_silent_period_is_a_miss_counted_from_the_last_signal(watch):
    job = watch("2026-08-01T00:00Z", every="1d", grace="1h")
    await job.ping("2026-08-01T07:00Z")
    await job.through("2026-08-04T08:00Z")
    assert job.listed() == [f"2026-08-0{day}T07:00:00Z" for day in (2, 3, 4)]


async def test_a_reported_failure_is_not_also_a_miss(watch):
    job = watch("2026-08-01T11:00Z", **NOON)
    await job.ping("2026-08-01T12:01Z", "fail", exit_status=3, body=b"disk full")
    await job.through("2026-08-01T23:00Z")
    assert (job.story, job.listed()) == (["job_failed"], [])
    assert "exited with 3" in job.last.summary
    assert "disk full" in job.last.summary


async def test_a_log_meets_no_slot(watch):
    job = watch("2026-08-01T11:00Z", **NOON)
    await job.ping("2026-08-01T12:01Z", "log")
    await job.through("2026-08-01T13:00Z")
    assert job.story == ["missed_run"]


@pytest.mark.parametrize(("body", "story"), [(b'{"rows": 5}', "pass"), (b"", "expectation_failed")])
async def test_expect_checks_the_body(watch, body, story):
    job = watch("2026-08-01T11:00Z", expect={"json": {"$.rows": {"min": 1}}}, **NOON)
    await job.ping("2026-08-01T12:01Z", body=body)
    await job.through("2026-08-01T13:00Z")
    assert job.story == [story]


async def test_a_start_binds_its_finish_to_its_own_slot(watch):
    job = watch("2026-08-01T11:59Z", cron="*/5 * * * *", grace="2m", max_duration="10m")
    await job.ping("2026-08-01T12:00Z", "start")
    await job.ping("2026-08-01T12:06Z")
    await job.through("2026-08-01T12:08Z")
    assert (job.story, job.listed()) == (["pass", "missed_run"], ["2026-08-01T12:05:00Z"])


@pytest.mark.parametrize(("limit", "due"), [({}, "12:30"), ({"max_duration": "2h"}, "14:01")])
async def test_a_job_that_starts_and_does_not_finish_overran_once(watch, limit, due):
    job = watch("2026-08-01T11:00Z", **NOON, **limit)
    await job.ping("2026-08-01T12:01Z", "start")
    await job.ping("2026-08-01T20:00Z")
    assert (job.story, job.verdicts[0][0]) == (["job_overran", "pass"], at(f"2026-08-01T{due}Z"))


async def test_a_finish_with_another_rid_leaves_a_run_going(watch):
    job = watch("2026-08-01T11:00Z", max_duration="10m", **NOON)
    await job.ping("2026-08-01T12:00Z", "start", rid="a")
    await job.ping("2026-08-01T12:01Z", "start", rid="b")
    await job.ping("2026-08-01T12:02Z", rid="b")
    await job.through("2026-08-01T13:00Z")
    assert job.story == ["pass", "job_overran"]
    assert "started at 2026-08-01T12:00:00Z" in job.last.summary


async def test_a_job_that_keeps_starting_and_dying_is_seen_in_every_slot(watch):
    job = watch("2026-08-01T11:00Z", **NOON)
    for day in (1, 2, 3):
        await job.ping(f"2026-08-0{day}T12:00Z", "start")
    await job.through("2026-08-04T13:00Z")
    assert job.story == ["job_overran"] * 3 + ["missed_run"]


@pytest.mark.parametrize(("time", "hinted"), [("14:03", True), ("14:35", False)])
async def test_signals_whole_hours_off_get_a_hint_about_zones(watch, time, hinted):
    job = watch("2026-08-01T00:00Z", **NOON)
    for day in (1, 2):
        await job.ping(f"2026-08-0{day}T{time}Z")
    await job.through("2026-08-03T13:00Z")
    assert ("2 h late: is the job's time zone really UTC?" in job.last.summary) == hinted


async def test_one_unobserved_slot_blames_no_one_and_two_fail_as_interrupted(watch):
    job = watch("2026-08-01T00:00Z", **NOON)
    await job.through("2026-08-01T11:00Z")
    await job.down_until("2026-08-01T13:00Z")
    assert (job.last.outcome, job.last.complete, job.last.conclusive) == ("degraded", False, False)
    await job.down_until("2026-08-02T13:00Z")
    assert (job.last.outcome, job.story) == ("fail", ["interrupted"] * 2)
    assert (job.listed(), len(job.listed("unobserved_slots"))) == ([], 2)


async def test_a_miss_says_how_long_the_watcher_was_down_at_another_time(watch):
    job = watch("2026-08-01T00:00Z", **NOON)
    await job.through("2026-08-01T12:05Z")
    await job.down_until("2026-08-01T12:15Z")
    await job.through("2026-08-01T12:30Z")
    assert job.story == ["missed_run"]
    assert "the watcher was down for 10 min" in job.last.summary


async def test_a_ping_stored_just_before_a_crash_counts_after_it(watch):
    job = watch("2026-08-01T11:00Z", **NOON)
    await job.ping("2026-08-01T12:01Z", look=False)
    await job.down_until("2026-08-01T18:00Z")
    assert job.story == ["pass"]


async def test_asked_by_hand_it_judges_the_last_slot_again(watch):
    job = watch("2026-08-01T11:00Z", **NOON)
    assert (await job.judge(manual=True)).outcome == "degraded"
    await job.ping("2026-08-01T12:01Z")
    await job.through("2026-08-02T12:10Z")
    assert (await job.judge(manual=True)).outcome == "pass"
    await job.through("2026-08-02T13:00Z")
    assert (await job.judge(manual=True)).details["missed_slots"] == ["2026-08-02T12:00:00Z"]


@pytest.mark.parametrize(("finishes", "story"), [(1, ["pass", "job_overran"]), (2, ["pass"] * 2)])
async def test_the_next_slots_finish_does_not_hide_a_run_that_died(watch, finishes, story):
    job = watch("2026-08-01T11:59Z", cron="0,5 12 * * *", grace="1h")
    for time in ("12:00", "12:05", "12:05:01"):  # the last one is curl's retry
        await job.ping(f"2026-08-01T{time}Z", "start")
    for minute in range(finishes):
        await job.ping(f"2026-08-01T12:1{minute}Z")
    await job.through("2026-08-01T14:00Z")
    assert (job.story, job.listed()) == (story, [])


async def test_a_job_that_ends_too_soon_has_failed_and_one_with_no_start_is_unchecked(watch):
    job = watch("2026-08-01T00:00Z", min_duration="1m", **NOON)
    for day, seconds in [(1, 60), (2, 1), (3, None), (4, 300), (5, None), (6, None)]:
        noon = at(f"2026-08-0{day}T12:00Z")
        if seconds:
            await job.ping(noon, "start")
        await job.ping(noon + (seconds or 0))
    assert [(v.outcome, v.cause and v.cause.reason) for _, v in job.verdicts] == [
        ("pass", None),
        ("fail", "job_failed"),
        ("degraded", "probe_error"),
        ("pass", None),
        ("degraded", "probe_error"),
        ("fail", "probe_error"),
    ]
    assert [verdict.conclusive for _, verdict in job.verdicts[1:4]] == [True, False, True]
    assert "ended after only 1 s" in job.verdicts[1][1].summary
    assert job.verdicts[3][1].details["signals"][0]["seconds"] == 300


@pytest.mark.parametrize("schedule", [NOON, {"every": "1h", "grace": "1m"}])
def test_min_duration_is_proven(project, schedule):
    probe = {"name": "job", "kind": "heartbeat", "min_duration": "5m"} | schedule
    [test] = project.write({"probes": [probe]}).json("selftest")
    assert (test["result"], "too soon" in str(test)) == ("proven", True), test
