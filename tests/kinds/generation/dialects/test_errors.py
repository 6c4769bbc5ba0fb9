"""Which reason each provider's error gets."""

from dataclasses import replace

import pytest

from tests.support import providers
from tests.support.providers import anthropic_error, gemini_error, openai_error
from tests.support.servers import Answer
from watcher.kinds.generation.dialects import DIALECTS

REASONS = {
    "auth": "auth_rejected",
    "rate": "rate_limited",
    "quota": "quota_exhausted",
    "server": "server_error",
    "overload": "server_error",
    "settings": "probe_error",
}
BAD = "invalid_request_error"


@pytest.mark.parametrize("api", DIALECTS)
@pytest.mark.parametrize("kind", REASONS)
@pytest.mark.parametrize("streamed", [False, True])
def test_the_usual_errors_have_their_reasons(read, api, kind, streamed):
    reply = providers.error(api, kind)
    failure = read(api, reply, streamed).failure
    assert failure.reason == REASONS[kind]
    assert failure.message.startswith(f"status {reply.status}: ")


@pytest.mark.parametrize("api", [*providers.TEXT_APIS, "openai-images"])
@pytest.mark.parametrize("kind", ["rate", "quota", "server", "overload"])
def test_an_error_event_inside_a_200_says_so(read, api, kind):
    failure = read(api, providers.error_event(api, kind)).failure
    assert failure.reason == REASONS[kind]
    assert failure.message.startswith("an error event inside a 200: ")


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (openai_error(429, "credit_balance_exhausted"), "quota_exhausted"),
        (openai_error(429, "organization_usage_limit_exceeded"), "quota_exhausted"),
        (openai_error(429, "api_key_spend_limit_exceeded"), "quota_exhausted"),
        (openai_error(429, None, kind="insufficient_quota"), "quota_exhausted"),
        (openai_error(429, "slow_down"), "rate_limited"),
        (openai_error(429, "novel"), "rate_limited"),
        (openai_error(400, "moderation_blocked"), "refused"),
        (openai_error(400, "invalid_prompt"), "refused"),
        (openai_error(400, "content_policy_violation"), "refused"),
        (openai_error(400, "unsupported_parameter", param="max_tokens"), "probe_error"),
        (openai_error(400, "integer_below_min_value", param="max_output_tokens"), "probe_error"),
        (openai_error(400, 400, kind="exceed_context_size_error"), "probe_error"),
        (openai_error(400, None, "Something is off."), "unexpected_status"),
        (openai_error(404, "model_not_found"), "unexpected_status"),
        (openai_error(500, "invalid_value", "max_tokens broke us"), "server_error"),
        (openai_error(401, None, "No max_tokens for you."), "auth_rejected"),
        (anthropic_error(402, "billing_error"), "quota_exhausted"),
        (anthropic_error(403, "permission_error"), "auth_rejected"),
        (
            anthropic_error(429, "rate_limit_error", code="contract_spend_limit_reached"),
            "quota_exhausted",
        ),
        (anthropic_error(429, "rate_limit_error", code="ramp_limit_exceeded"), "rate_limited"),
        (anthropic_error(400, BAD, "Your credit balance is too low."), "quota_exhausted"),
        (
            anthropic_error(400, BAD, "You have reached your specified API usage limits."),
            "quota_exhausted",
        ),
        (anthropic_error(400, BAD, "temperature: Extra inputs are not permitted"), "probe_error"),
        (
            gemini_error(429, "RESOURCE_EXHAUSTED", "You exceeded your current quota."),
            "rate_limited",
        ),
        (
            gemini_error(429, "RESOURCE_EXHAUSTED", "Your prepayment credits are depleted."),
            "quota_exhausted",
        ),
        (gemini_error(400, "FAILED_PRECONDITION", "Location not supported."), "unexpected_status"),
        (Answer(400, [providers.error("gemini", "auth").body]), "auth_rejected"),
        (Answer(502, b"<html>Bad gateway</html>"), "server_error"),
        (Answer(302, b"", {"location": "/login"}), "unexpected_status"),
        (replace(providers.text("openai-chat"), status=500), "server_error"),
        (replace(providers.error("openai-chat", "quota"), status=200), "quota_exhausted"),
        (Answer(200, providers.text("openai-chat").body | {"error": "odd"}), "unclassified"),
        (Answer(200, {"error": {"code": 503}}), "server_error"),
        (Answer(200, {"error": {"code": 404}}), "unclassified"),
    ],
)
def test_codes_decide_before_the_status(read, reply, reason):
    assert read("openai-chat", reply).failure.reason == reason


@pytest.mark.parametrize("api", providers.TEXT_APIS)
@pytest.mark.parametrize(
    ("tail", "reason"),
    [
        (b'event: error\ndata: {"code": 500, "message": "a"}\n\n', "server_error"),
        (b"event: error\ndata: broken\n\n", "unclassified"),
        (b'{\n  "error": {\n    "code": 503\n  }\n}\n', "server_error"),
    ],
)
def test_an_error_after_a_whole_answer_still_fails(read, api, tail, reason):
    body = providers.text(api, stream=True).body + tail
    assert read(api, Answer(body=body), True).failure.reason == reason


@pytest.mark.parametrize(
    ("code", "reason"),
    [("server_error", "server_error"), ("bio_policy", "refused"), ("novel", "unclassified")],
)
def test_a_failed_response_is_read_by_its_code(read, code, reason):
    failed = {"status": "failed", "output": [], "error": {"code": code, "message": "No."}}
    stream = providers.streamed({"type": "response.failed", "response": failed})
    for reply in (Answer(body=failed), stream):
        assert read("openai-responses", reply).failure.reason == reason


def test_an_image_tool_that_was_moderated_is_refused(read):
    error = openai_error(400, "moderation_blocked").body["error"]
    reply = providers.no_image("openai-responses", error=error)
    assert read("openai-responses", reply).failure.reason == "refused"


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (13, "server_error"),
        (8, "rate_limited"),
        (3, "unclassified"),
        ("quota_exceeded", "quota_exhausted"),
        ("image_safety", "refused"),
        ("deadline_exceeded", "server_error"),
        ("novel", "unclassified"),
    ],
)
def test_a_failed_job_is_read_by_its_code(read, code, reason):
    answer = read("gemini-interactions", providers.video_failed(code))
    assert (answer.failure.reason, answer.job) == (reason, providers.JOB)


def test_a_message_has_the_words_the_code_and_the_wait(read):
    reply = replace(openai_error(429, "slow_down", "Too\nfast."), headers={"retry-after": "20"})
    message = read("openai-chat", reply).failure.message
    assert message == r'status 429, retry after 20: "Too\nfast.", code "slow_down"'
