"""Files as a job's signals."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.jobs import at
from watcher.config.problems import ConfigError

NOON = {"cron": "0 12 * * *", "grace": "30m"}
HAS_TOTAL = {"text": {"contains": "Total"}}


def write(path, moment, text="Total: 5", encoding="utf-8"):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding)
    os.utime(path, (at(moment), at(moment)))


def test_a_month_of_reports_less_four_names_exactly_those_four(project):
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    days = [today - timedelta(days=ago) for ago in range(31, -1, -1)]
    skipped = [days[index] for index in (7, 8, 14, 15)]
    for day in set(days) - set(skipped):
        write(project.folder / f"reports/review-{day:%F}.md", day.timestamp())
    settings = {
        "cron": "@daily",
        "grace": "30m",
        "file": "reports/review-*.md",
        "since": f"{days[0]:%F}",
    }
    project.write({"probes": [{"name": "review", "kind": "heartbeat"} | settings]})
    slots = [f"{day:%F}T00:00:00Z" for day in skipped]

    [run] = project.json("run")
    assert (run["reason"], run["layer"], run["missed"], run["missed_slots"]) == (
        "missed_run",
        "job",
        4,
        slots,
    )
    assert project.json("incidents") == []
    for _ in ("first start", "restart"):
        with project.serve() as served:
            [incident] = served.awaited("/api/v1/incidents")
            assert served.metric("watcher_missed_runs_total", cause="job") == 4
    assert incident["first_bad_at"] == slots[0].replace("Z", ".000Z")
    assert incident["detection_min_seconds"] == incident["detection_max_seconds"] > 24 * 86400


async def test_a_long_audit_lists_a_thousand_slots_and_counts_all(watch, tmp_path):
    job = watch(
        "2026-08-03T00:00Z", cron="* * * * *", grace="0s", since="2026-08-01", file=f"{tmp_path}/*"
    )
    await job.look()
    assert (len(job.verdicts), job.last.details["missed"], len(job.listed())) == (1, 2881, 1000)
    assert "nothing has matched" in job.last.summary


async def test_since_is_in_the_probes_zone(watch, tmp_path):
    settings = {"cron": "@daily", "timezone": "Asia/Seoul", "since": "2026-08-01"}
    job = watch("2026-08-01T00:00Z", file=f"{tmp_path}/*", **settings)
    await job.look()
    assert job.listed() == ["2026-07-31T15:00:00Z"]


async def test_a_late_file_ends_the_fault_and_an_old_one_copied_in_does_not(watch, tmp_path):
    job = watch("2026-08-02T11:00Z", file=f"{tmp_path}/*.md", **NOON)
    await job.through("2026-08-02T13:00Z")
    write(tmp_path / "old.md", "2026-08-01T12:00Z")
    await job.through("2026-08-02T14:00Z")
    assert job.story == ["missed_run"]
    write(tmp_path / "late.md", "2026-08-02T14:30Z")
    await job.through("2026-08-02T15:00Z")
    await job.through("2026-08-02T16:00Z")
    assert job.story == ["missed_run", "pass"]


@pytest.mark.parametrize(("finished", "story"), [(True, "pass"), (False, "expectation_failed")])
@pytest.mark.parametrize("schedule", [{"cron": "0 12 * * *"}, {"every": "1h"}])
async def test_a_half_written_file_fails_only_if_it_stays_so(
    watch, tmp_path, schedule, finished, story
):
    job = watch(
        "2026-08-01T11:00Z", file=f"{tmp_path}/*.md", expect=HAS_TOTAL, grace="30m", **schedule
    )
    write(tmp_path / "a.md", "2026-08-01T12:01Z", "")
    await job.through("2026-08-01T12:02Z")
    assert job.story == []
    if finished:
        write(tmp_path / "a.md", "2026-08-01T12:03Z", encoding="utf-16")
    await job.through("2026-08-01T12:45Z")
    assert (job.story, job.listed()) == ([story], [])


async def test_a_file_that_does_not_decode_is_not_passed(watch, tmp_path):
    expect = {"text": {"not_contains": "отказ"}}
    job = watch("2026-08-01T11:00Z", file=f"{tmp_path}/*.md", expect=expect, **NOON)
    write(tmp_path / "a.md", "2026-08-01T12:01Z", "отказ", "cp1251")
    await job.through("2026-08-01T12:45Z")
    assert job.story == ["probe_error"]


@pytest.mark.parametrize("schedule", [{"cron": "0 * * * *"}, {"every": "1h"}])
async def test_a_bad_file_fails_one_slot_and_the_silent_ones_after_it_are_missed(
    watch, tmp_path, schedule
):
    job = watch(
        "2026-08-01T11:00:01Z", file=f"{tmp_path}/*.md", expect=HAS_TOTAL, grace="30m", **schedule
    )
    write(tmp_path / "a.md", "2026-08-01T12:01Z", "")
    await job.through("2026-08-01T14:45Z")
    assert job.story == ["expectation_failed", "missed_run", "missed_run"]


async def test_files_are_seen_after_downtime_unless_one_was_rewritten(watch, tmp_path):
    many = watch("2026-08-01T11:00Z", file=f"{tmp_path}/day-*.md", **NOON)
    single = watch("2026-08-01T11:00Z", file=f"{tmp_path}/day-2.md", **NOON)
    write(tmp_path / "day-2.md", "2026-08-02T12:01Z")
    for job in (many, single):
        await job.look()
        await job.down_until("2026-08-02T13:00Z")
    first = ["2026-08-01T12:00:00Z"]
    assert (many.listed(), many.listed("unobserved_slots")) == (first, [])
    assert (single.listed(), single.listed("unobserved_slots")) == ([], first)


async def test_with_every_a_file_restarts_the_period(watch, tmp_path):
    job = watch("2026-08-01T00:00Z", every="1d", grace="1h", file=f"{tmp_path}/out")
    write(tmp_path / "out", "2026-08-01T07:00Z")
    await job.through("2026-08-01T07:01Z")
    await job.through("2026-08-03T09:00Z")
    assert job.listed() == ["2026-08-02T07:00:00Z", "2026-08-03T07:00:00Z"]
    write(tmp_path / "out", "2026-08-03T10:00Z")
    await job.through("2026-08-03T10:01Z")
    assert job.story == ["pass", "missed_run", "missed_run", "pass"]


async def test_a_folder_that_cannot_be_read_is_not_the_jobs_fault(watch, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    verdict = await watch("2026-08-01T13:00Z", file=f"{tmp_path}/loop/*", **NOON).judge(manual=True)
    assert (verdict.cause.reason, verdict.memory) == ("probe_error", None)


@pytest.mark.parametrize(
    ("probes", "message"),
    [
        ([{"file": "a", "token": "abcd"}], "token: is for pings"),
        ([{"token": "a b"}], "cannot stand in a URL"),
        ([{"since": "01/02/2026"}], "write it like 2026-08-01"),
        ([{"expect": {"status": 200}}], "a job's output has none"),
        ([{"token": "abcd"}, {"token": "abcd"}], "a ping could also be for"),
        ([{}, {"token": "job0"}], "a ping could also be for"),
    ],
)
def test_a_heartbeat_that_could_not_work_is_refused(project, probes, message):
    named = [{"name": f"job{n}", "kind": "heartbeat"} | each for n, each in enumerate(probes)]
    with pytest.raises(ConfigError) as refused:
        project.write({"probes": named}).load()
    assert message in str(refused.value)
