"""After a prompt is sent: new and finished answers, media, retries, and reading again."""

import shutil

import pytest

from tests.support.chat import BROWSER, IMAGE, VIDEO, WAITED_OUT
from tests.support.project import ROOT
from watcher.demo.models.media import picture
from watcher.kinds.kind import NothingToRecheck

pytestmark = pytest.mark.asyncio(loop_scope="module")
FACTS = ("chosen_at", "sent_at", "answered_at", "media_ready_at")
HELLO = {"expect": {"text": {"contains": "hello"}}}


def facts(run):
    return [name.removesuffix("_at") for name in FACTS if run.details[name]]


@pytest.mark.parametrize("media", ["blob", "revoked-blob", "data"])
async def test_an_image_is_read_however_the_page_holds_it(chat, media):
    expect = {"media": {"min_width": 256, "not_blank": True}}

    run = await chat.run(path=f"/chat?media={media}", expect=expect, **IMAGE)

    assert (run.outcome, run.reached) == ("pass", "verified"), run.summary


async def test_a_video_is_downloaded_with_the_pages_cookie(chat):
    run = await chat.run(expect={"media": {"min_duration": "1s"}}, **VIDEO)

    assert (run.outcome, run.reached) == ("pass", "verified"), run.summary


async def test_an_old_refusal_and_an_old_image_above_a_new_image_pass(chat):
    run = await chat.run("old-refusal", "old-image", "redrawn", **IMAGE)

    assert run.outcome == "pass", run.summary
    assert run.details["attempts"][0]["text"] == "Here is your image."


async def test_an_image_that_follows_its_announcement_passes_and_each_fact_is_timed(chat):
    run = await chat.run("late-image", choose={"power": "High"}, **IMAGE)

    assert run.outcome == "pass", run.summary
    chosen, sent, answered, ready = (run.details[name] for name in FACTS)
    assert chosen < sent < answered <= ready
    assert run.details["conversation_url"].startswith(f"{chat.url}/chat/")
    assert chat.prompts == [IMAGE["prompt"]]


@pytest.mark.parametrize(
    ("faults", "settings", "reason"),
    [
        (["image-refused", "old-image"], IMAGE, "media_unavailable"),
        (["limit"], IMAGE, "quota_exhausted"),
        (["video-as-words"], VIDEO | WAITED_OUT, "media_missing"),
        ([], IMAGE | WAITED_OUT | {"prompt": "Only an avatar and an icon."}, "media_missing"),
        (["image-reused"], IMAGE | WAITED_OUT, "media_not_new"),
        (["broken-image"], IMAGE | WAITED_OUT | {"retries": 0}, "media_invalid"),
        (["file-gone"], IMAGE | WAITED_OUT, "media_invalid"),
    ],
    ids=["refused", "limit", "words", "avatar", "reused", "broken", "gone"],
)
async def test_an_answer_without_new_media_says_why(chat, faults, settings, reason):
    run = await chat.run(*faults, **{"retries": 1} | settings)

    assert (run.reasons, run.reached) == ([reason], "answered"), run.summary
    assert facts(run) == ["sent", "answered"]
    assert chat.site.chat.count == 1


@pytest.mark.parametrize(("faults", "reason"), [([], None), (["upload-echoed"], "media_not_new")])
async def test_the_upload_is_not_the_result(chat, tmp_path, faults, reason):
    (tmp_path / "in.png").write_bytes(upload := picture())

    run = await chat.run(*faults, input_media="in.png", **IMAGE, **(WAITED_OUT if faults else {}))

    assert run.reason == reason, run.summary
    assert [each.upload for each in chat.site.chat.prompts] == [upload]


async def test_a_swallowed_prompt_stays_sent_and_no_old_answer_stands_in(chat):
    run = await chat.run("swallowed", "old-image", "redrawn", retries=2, **IMAGE, **WAITED_OUT)

    assert (run.reasons, run.reached, facts(run)) == (["timeout"], "sent", ["sent"]), run.summary
    assert chat.site.chat.count == 1
    assert chat.did("typed") == [IMAGE["prompt"], ""]


@pytest.mark.parametrize(
    ("fault", "reason", "said"),
    [
        ("never-finishes", "timeout", "still being made"),
        ("error", "unclassified", "Something went wrong"),
        ("late-captcha", "needs_human", "watcher login"),
    ],
)
async def test_an_unfinished_answer_is_not_asked_for_again(chat, fault, reason, said):
    run = await chat.run(fault, retries=2, **HELLO, **WAITED_OUT)

    assert run.reasons == [reason], run.summary
    assert said in run.summary
    assert (run.usage.requests, chat.site.chat.count) == (1, 1)


@pytest.mark.parametrize(
    ("settings", "outcome", "reasons", "sent"),
    [
        ({}, "fail", ["invalid_output"], 1),
        ({"retries": 3}, "degraded", ["invalid_output"], 2),
    ],
)
async def test_an_invalid_answer_is_retried_only_as_allowed(chat, settings, outcome, reasons, sent):
    run = await chat.run("garbled-once", **HELLO, **settings)

    assert (run.outcome, run.reasons) == (outcome, reasons), run.summary
    assert len(run.details["attempts"]) == chat.site.chat.count == sent


async def test_recheck_finds_the_image_that_the_run_missed_and_only_reads(chat):
    budget = {"budget": {"requests_per_day": 1}, "every": "1d"}
    missed = await chat.run("error", "old-refusal", choose={"power": "High"}, **IMAGE, **budget)
    assert missed.outcome == "fail"
    chat.site.chat.actions.clear()

    run = await chat.again(recheck=missed)

    assert (run.outcome, facts(run)) == ("pass", ["answered", "media_ready"]), run.summary
    assert (chat.site.chat.count, run.usage.requests) == (1, 0)
    assert not chat.site.chat.actions


async def test_recheck_does_not_credit_a_later_answer(chat):
    refused = await chat.run("image-refused", **IMAGE)
    chat.switch("image-refused", on=False)
    later = await chat.run(path=refused.details["conversation_url"].removeprefix(chat.url), **IMAGE)

    run = await chat.again(recheck=refused)

    assert (later.reason, run.reason) == (None, "media_unavailable"), run.summary
    assert chat.site.chat.count == 2


async def test_recheck_of_a_swallowed_prompt_does_not_credit_another_prompts_answer(chat):
    lost = await chat.run("swallowed", **WAITED_OUT)
    chat.switch("swallowed", on=False)
    path = lost.details["conversation_url"].removeprefix(chat.url)
    assert (await chat.run(path=path, prompt="Something else.")).outcome == "pass"
    config = chat.project.config_path
    config.write_text(
        config.read_text().replace("Something else.", "Say hello.").replace("60s", "5s")
    )

    run = await chat.again(recheck=lost)

    assert (run.reason, facts(run)) == ("timeout", []), run.summary


async def test_a_run_that_sent_nothing_cannot_be_rechecked(chat):
    with pytest.raises(NothingToRecheck, match="sent no prompt"):
        await chat.again(recheck=await chat.run("draft"))


@pytest.mark.parametrize(
    ("faults", "reason"), [([], None), (["image-refused"], "media_unavailable")]
)
async def test_the_example_runs_as_it_is_shipped(chat, faults, reason):
    project = chat.project
    shutil.copy(ROOT / "probes/chat-page.yaml", project.config_path)
    with project.config_path.open("a") as config:
        config.write(f"browser: {BROWSER}\n")
    project.env = {"CHAT_URL": f"{chat.url}/chat"}
    chat.switch(*faults)

    run = await chat.again()

    assert run.reason == reason, run.summary
    assert [each.choices["model"] for each in chat.site.chat.prompts] == ["Sage"]
