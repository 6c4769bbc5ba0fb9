"""A video job is submitted once, polled, and can be read again."""

import time

import pytest

from tests.support import providers as says
from tests.support.media import mp4, png
from tests.support.servers import HANG_UP, Answer

VIDEO = {"api": "gemini-interactions"}


def done(seen):
    return says.video_done(uri=f"http://{seen.headers['host']}/films/1")


@pytest.mark.slow
async def test_a_job_is_polled_through_errors_and_its_video_downloaded_with_the_key(ask):
    replies = [says.video_pending(), Answer(503), HANG_UP, done, Answer(200, mp4())]
    run = await ask(*replies, expect={"media": {"min_duration": "0.5s"}}, retries=2, **VIDEO)
    assert (run.outcome, ask.posts, run.details["job"]) == ("pass", 1, says.JOB)
    assert ask.provider.requests[-1].headers["x-goog-api-key"] == "sk-test-0123456789"


async def test_a_video_that_comes_at_once_needs_no_poll(ask):
    run = await ask(says.video_done(mp4()), **VIDEO)
    assert (run.outcome, len(ask.provider.requests)) == ("pass", 1)


@pytest.mark.slow
async def test_a_stored_video_is_downloaded_once_its_file_is_active(ask):
    def active(seen):
        return says.video_file("ACTIVE", f"http://{seen.headers['host']}")

    stored = says.video_done(uri=f"https://example.com/v1beta/{says.FILE}:download?alt=media")
    run = await ask(stored, says.video_file("PROCESSING"), active, Answer(200, mp4()), **VIDEO)
    assert (run.outcome, run.details["model"]) == ("pass", says.VIDEO_MODEL)
    assert ask.provider.lines[:3] == ["POST /v1/interactions", *[f"GET /v1/{says.FILE}"] * 2]


@pytest.mark.parametrize(
    ("replies", "reason"),
    [
        ([says.video_failed("safety")], "refused"),
        ([says.video_failed()], "server_error"),
        ([Answer(body={"id": "a", "status": "cancelled"})], "unclassified"),
        ([says.video_output()], "media_missing"),
        (
            [says.video_output({"type": "text", "text": "I can't make videos."})],
            "media_unavailable",
        ),
        ([says.error("gemini", "auth")], "auth_rejected"),
        ([done, Answer(200, mp4()[:500])], "media_invalid"),
        ([done, Answer(200, png())], "media_invalid"),
    ],
)
async def test_a_job_that_ends_without_a_video(ask, replies, reason):
    run = await ask(says.video_pending(), *replies, **VIDEO)
    assert (run.reason, ask.posts, len(ask.provider.requests)) == (reason, 1, 1 + len(replies))


async def test_a_long_answer_without_the_video_fails(ask):
    run = await ask(
        says.text("gemini", "Here is your video, frame by frame. " * 300),
        api="gemini",
        want="video",
    )
    assert (run.reason, run.layer) == ("media_missing", "unknown")


@pytest.mark.slow
def test_recheck_reads_a_late_job_again_and_submits_nothing(project, server):
    finished = []

    def script(seen):
        if seen.path == "/films/1":
            return Answer(200, mp4())
        return done(seen) if finished else says.video_pending()

    provider = server(script)
    video = {"name": "v", "kind": "generation", "model": "m", "prompt": "A wave.", "timeout": "2s"}
    page = {"name": "page", "kind": "http", "url": f"{provider.url}/films/1"}
    project.write({"probes": [video | VIDEO | {"base_url": provider.url}, page]})
    [late] = project.json("run", "v")
    assert (late["reason"], "watcher recheck" in late["summary"]) == ("timeout", True)
    assert project.cli("recheck", late["id"]).returncode == 1
    finished.append(True)
    [again] = project.json("recheck", late["id"])
    assert (again["outcome"], again["recheck_of"], again["trigger"]) == (
        "pass",
        late["id"],
        "manual",
    )
    assert sum(seen.method == "POST" for seen in provider.requests) == 1
    refusal = project.cli("recheck", project.json("run", "page")[0]["id"])
    assert (refusal.returncode, "leaves nothing to read again" in refusal.stderr) == (2, True)


async def test_a_run_that_a_clock_jump_voids_still_names_its_job(ask, monkeypatch):
    real = time.time

    def submitted(seen):
        monkeypatch.setattr(time, "time", lambda: real() + 600)
        return says.video_pending()

    run = await ask(submitted, says.video_failed("safety"), **VIDEO)
    assert (run.reason, run.details["job"], run.usage.requests) == ("interrupted", says.JOB, 1)
