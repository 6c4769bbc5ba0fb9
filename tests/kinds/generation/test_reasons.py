"""Each reason that a generation canary can give, beside a healthy control."""

import json
import time

import pytest
from PIL import Image

from tests.support import providers as says
from tests.support.media import encoded, jpeg, png
from tests.support.servers import HANG_UP, Answer, free_port
from watcher.model.run import Trigger

CHAT = "openai-chat"
CHAT_APIS = [CHAT, "openai-responses", "anthropic", "gemini"]
IMAGE = {"api": "gemini", "want": "image"}
SORRY = "I'm sorry, I can't create images of that."


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", CHAT_APIS)
async def test_a_healthy_answer_passes_with_one_request(ask, api, stream):
    run = await ask(
        says.text(api, stream=stream), api=api, stream=stream, expect={"text": "Hello there."}
    )
    [attempt] = run.details["attempts"]
    assert (run.outcome, run.reached, ask.posts, run.details["repairs"]) == (
        "pass",
        "verified",
        1,
        [],
    )
    assert (attempt["first_token_seconds"] is not None) == stream
    assert attempt["output_tokens"] > 0
    assert "sk-test-0123456789" in str(ask.provider.requests[0].headers)
    assert b"sk-test-0123456789" not in ask.finished.evidence()


@pytest.mark.parametrize(
    ("reply", "settings", "reason", "layer"),
    [
        (says.error(CHAT, "auth"), {}, "auth_rejected", "access"),
        (says.error(CHAT, "rate"), {}, "rate_limited", "quota"),
        (says.error(CHAT, "quota"), {}, "quota_exhausted", "quota"),
        (says.error(CHAT, "server"), {}, "server_error", "service"),
        (says.error(CHAT, "settings"), {}, "probe_error", "probe"),
        (Answer(307, "", {"location": "/v1/chat/completions"}), {}, "unexpected_status", "unknown"),
        (HANG_UP, {}, "connection_lost", "network"),
        (says.text(CHAT, "x" * 5000), {"max_body": 1000}, "too_large", "service"),
        (says.text(CHAT), {"expect": {"within": "0.001ms"}}, "too_slow", "service"),
        (says.cut(says.text(CHAT, stream=True)), {"stream": True}, "stream_cut", "service"),
        (Answer(200, b""), {"stream": True}, "stream_cut", "service"),
        (says.error_event(CHAT), {"stream": True}, "server_error", "service"),
        (says.refusal(CHAT), {}, "refused", "model"),
        (says.truncated(CHAT), {}, "truncated", "model"),
        (Answer(200, {"surprise": 1}), {}, "unclassified", "unknown"),
        (Answer(200, "<h1>Welcome</h1>"), {}, "unclassified", "unknown"),
        (says.text(CHAT, ending="novel"), {}, "unclassified", "unknown"),
        (says.blocked_prompt(), IMAGE, "refused", "model"),
        (says.no_image("gemini"), IMAGE, "media_unavailable", "model"),
        (says.text("gemini", SORRY), IMAGE, "media_unavailable", "model"),
        (
            says.text("gemini", "No brush today."),
            IMAGE | {"unavailable_phrases": "NO BRUSH"},
            "media_unavailable",
            "model",
        ),
        (
            says.text("gemini", f"You've reached your daily limit. {SORRY}"),
            IMAGE,
            "quota_exhausted",
            "quota",
        ),
        (says.text("gemini", "Here is your picture! " * 500), IMAGE, "media_missing", "unknown"),
    ],
)
async def test_a_failure_has_its_reason_and_evidence_and_is_never_sent_twice(
    ask, reply, settings, reason, layer
):
    run = await ask(reply, retries=2, **settings)
    assert (run.outcome, run.reasons, run.layer, ask.posts) == ("fail", [reason], layer, 1)
    assert run.reached == ("sent" if reply is HANG_UP else "answered")
    assert json.loads(ask.finished.evidence())["visits"][0]["exchanges"]


@pytest.mark.slow
async def test_a_request_that_never_left_and_one_that_got_no_answer(ask):
    run = await ask(Answer(), base_url=f"http://127.0.0.1:{free_port()}/v1", retries=2)
    assert (run.reason, run.reached, run.usage.requests) == ("connect_failed", "not_sent", 0)
    run = await ask(lambda seen: ask.provider.closing.wait(30) and None, timeout="2s", retries=2)
    assert (run.reason, run.reached, ask.posts) == ("timeout", "sent", 1)


@pytest.mark.parametrize(
    ("reply", "settings", "reason"),
    [
        (says.image("gemini", png(2), SORRY), {}, None),
        (
            says.image("gemini", png(2)),
            {"expect": {"media": {"format": "png", "not_blank": True}}},
            None,
        ),
        (says.image("gemini", png(2)[:200]), {}, "media_invalid"),
        (says.image("gemini", b"<html>"), {}, "media_invalid"),
        (says.image("gemini", png(2)), {"expect": {"media": {"min_width": 1024}}}, "media_invalid"),
        (says.image("gemini", png(1)), {}, "media_not_new"),
        (says.image("gemini", jpeg(1)), {}, "media_not_new"),
    ],
)
async def test_media_is_decoded_and_must_be_new(ask, project, reply, settings, reason):
    (project.folder / "input.png").write_bytes(png(1))
    run = await ask(reply, input_media="input.png", **IMAGE, **settings)
    assert (run.reason, ask.posts) == (reason, 1)


async def test_a_pdf_is_attached_as_a_document(ask, project):
    (project.folder / "invoice.pdf").write_bytes(b"%PDF-1.7\n")
    run = await ask(says.text("anthropic"), api="anthropic", input_media="invoice.pdf")
    block = ask.provider.requests[0].json["messages"][0]["content"][0]
    assert (run.outcome, block["type"]) == ("pass", "document")


async def test_an_input_that_has_gone_since_the_load_sends_no_prompt(ask, project):
    (file := project.folder / "input.png").write_bytes(png(1))
    assert (await ask(says.image("gemini", png(2)), input_media=file.name, **IMAGE)).reason is None
    config = project.load()
    file.unlink()
    async with project.runner() as runner:
        run = (await runner.run(config, config.probes["p"], Trigger.MANUAL)).run
    assert (run.reason, len(ask.provider.requests)) == ("probe_error", 1)
    assert "not sent: cannot read" in run.summary


@pytest.mark.slow
async def test_an_image_that_would_decode_to_gigabytes_is_refused(ask):
    bomb = encoded(Image.new("1", (20_000, 20_000)), "PNG")
    assert (
        await ask(says.image("openai-images", bomb), api="openai-images")
    ).reason == "media_invalid"


@pytest.mark.parametrize(("status", "reason"), [(200, None), (403, "auth_rejected")])
async def test_a_linked_image_is_downloaded_without_the_key(ask, server, status, reason):
    files = server(Answer(status, png()))
    run = await ask(says.image_link(f"{files.url}/a.png"), api="openai-images")
    assert (run.reason, "authorization" in files.requests[0].headers) == (reason, False)


def trickle(body, *, first=b"", length=None):
    def script(seen):
        size = f"Content-Length: {length}\r\n" if length else ""
        seen.socket.sendall(
            f"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n{size}\r\n".encode() + first
        )
        time.sleep(0.5 if first else 0)
        for byte in body:
            seen.socket.sendall(bytes([byte]))

    return script


async def test_a_stream_sent_a_byte_at_a_time_keeps_its_text_and_times_its_first_token(ask):
    body = says.text(CHAT, "a\u2028b é", stream=True).body.replace(b"\\u2028", "\u2028".encode())
    run = await ask(
        trickle(body, first=b": keep-alive\n\n"), stream=True, expect={"text": "a\u2028b é"}
    )
    [attempt] = run.details["attempts"]
    assert run.outcome == "pass"
    assert 0.5 <= attempt["first_token_seconds"] <= attempt["seconds"]


async def test_a_connection_lost_in_a_stream_is_a_cut_that_keeps_the_text_so_far(ask):
    run = await ask(trickle(says.cut(says.text(CHAT, stream=True)).body, length=10**6), stream=True)
    assert (run.reason, run.details["attempts"][0]["text"]) == ("stream_cut", "Hello there.")


async def test_an_answer_that_used_its_whole_cap_is_truncated_whatever_the_server_says(ask):
    reply, api = says.text("openai-responses"), {"api": "openai-responses"}
    used = reply.body["usage"]["output_tokens"]
    runs = [await ask(reply, options={"max_output_tokens": cap}, **api) for cap in (used, used + 1)]
    assert [run.reason for run in runs] == ["truncated", None]


async def test_an_error_at_the_end_of_a_long_stream_that_then_drops_keeps_its_reason(ask):
    body = b": padding\n\n" * 10_000 + says.error_event(CHAT).body
    run = await ask(trickle(b"", first=body, length=10**6), stream=True)
    assert run.reason == "server_error"


async def test_an_image_labelled_with_a_charset_is_not_converted(ask, server):
    files = server(Answer(200, png(), {"content-type": "image/png; charset=ISO-8859-1"}))
    assert (await ask(says.image_link(files.url), api="openai-images")).outcome == "pass"


async def test_a_rule_can_name_a_reply_that_is_not_recognised(ask):
    rules = [{"reason": "quota_exhausted", "when": {"json": {"$.msg": "top up"}}}]
    assert (await ask(Answer(200, {"msg": "top up"}), classify=rules)).reason == "quota_exhausted"
