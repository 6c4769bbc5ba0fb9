"""Servers that are nearly OpenAI's, each with a reply in its own shape.

The shapes follow each server's SDK, source or documentation; the words in them are made up.
"""

import pytest

from tests.support.providers import streamed, text
from tests.support.servers import Answer
from tests.support.tool_calls import TOOL

PARIS = {"role": "assistant", "content": "Paris"}
THOUGHT = {"type": "thinking", "thinking": [{"type": "text", "text": "Paris or Lyon?"}]}
FILTERED = {"content_filter_results": {"violence": {"filtered": True, "severity": "high"}}}


def whole(message=PARIS, ending="stop", **choice):
    only = {"index": 0, "message": message, "finish_reason": ending} | choice
    return Answer(body={"choices": [only]})


def chunk(content=None, ending=None, **choice):
    only = {"index": 0, "delta": {"content": content}, "finish_reason": ending} | choice
    return {"choices": [only]}


def error(status, message="No.", **fields):
    return Answer(status, {"error": {"message": message} | fields})


def parts(words):
    return [THOUGHT, {"type": "text", "text": words}]


REPLIES = {
    "Groq": [
        (whole({"content": "Lyon", "reasoning": "Paris?"}), "invalid_output"),
        (whole({"content": "<think>Paris?</think>Lyon"}), "invalid_output"),
        (streamed(chunk("Paris"), {"x_groq": {"error": "over_capacity"}}), "server_error"),
        (error(498, code="capacity_exceeded"), "server_error"),
        (error(400, code="blocked_api_access"), "quota_exhausted"),
        (error(400, code="json_validate_failed"), "invalid_output"),
        (error(400, code="tool_use_failed"), "invalid_output"),
        (error(429, "On tokens per day (TPD).", code="rate_limit_exceeded"), "quota_exhausted"),
        (error(429, "On tokens per minute (TPM).", code="rate_limit_exceeded"), "rate_limited"),
        (error(413, "Request too large for model m.", code="rate_limit_exceeded"), "probe_error"),
    ],
    "Mistral": [
        (whole({"content": parts("Paris")}), None),
        (whole({"content": parts("Lyon")}), "invalid_output"),
        (streamed(chunk([THOUGHT]), chunk("Paris", "stop"), "[DONE]"), None),
        (streamed(chunk([THOUGHT]), chunk("Lyon", "stop"), "[DONE]"), "invalid_output"),
        (whole(ending="model_length"), "truncated"),
        (whole(ending="error"), "server_error"),
        (
            Answer(429, {"object": "error", "type": "service_tier_capacity_exceeded"}),
            "server_error",
        ),
        (Answer(422, {"detail": [{"msg": "Extra inputs are not permitted"}]}), "probe_error"),
    ],
    "Together": [
        (whole(ending="eos"), None),
        (streamed(chunk("Paris"), chunk("", "eos"), "[DONE]"), None),
        (error(402, type="credit_limit"), "quota_exhausted"),
    ],
    "Perplexity": [
        (streamed(chunk("Par"), chunk("is", "stop")), None),
        (streamed(chunk("Paris")), "stream_cut"),
        (streamed(chunk("Paris", "stop"), chunk(" and")), "stream_cut"),
        (error(401, type="insufficient_quota", code=401), "quota_exhausted"),
    ],
    "OpenRouter": [
        (error(403, code=403, metadata={"reasons": ["a"], "flagged_input": "b"}), "refused"),
        (error(403, code=403), "auth_rejected"),
        (error(403, "Key limit exceeded.", code=403), "quota_exhausted"),
        (error(408, code=408), "timeout"),
        (error(200, code=502), "server_error"),
        (whole(ending="error", error={"code": 502, "message": "Gone."}), "server_error"),
        (whole(error={"code": 429, "message": "Slow down."}), "rate_limited"),
        (whole(native_finish_reason="end_turn"), None),
        (whole(native_finish_reason="MALFORMED_FUNCTION_CALL"), "invalid_output"),
    ],
    "LiteLLM": [
        (error(422, type="budget_exceeded", code="422"), "quota_exhausted"),
        (streamed(chunk("Paris"), {"error": {"message": "Down.", "code": "503"}}), "server_error"),
        (error(429, "No deployments available for selected model.", code="429"), "server_error"),
        (error(400, "litellm.ContentPolicyViolationError: no.", code="400"), "refused"),
        (error(400, "litellm.UnsupportedParamsError: no.", code="400"), "probe_error"),
        (whole(provider_specific_fields={"native_finish_reason": "OTHER"}), "unclassified"),
    ],
    "vLLM": [
        (whole({"content": None, "reasoning_content": "Paris"}), "invalid_output"),
        (whole({"content": "Paris?</think>Lyon"}), "invalid_output"),
        (whole(ending="abort"), "unclassified"),
        (whole(ending="repetition"), "invalid_output"),
        (error(400, "This model's maximum context length is 8.", code=400), "probe_error"),
    ],
    "Ollama": [
        (whole({"content": "Paris", "reasoning": "Lyon?"}), None),
        (error(500, type="api_error"), "server_error"),
        (error(429, type="api_error"), "rate_limited"),
        (error(401, type="api_error"), "auth_rejected"),
    ],
    "Azure": [
        (streamed({"choices": [], "prompt_filter_results": []}, chunk("Paris", "stop")), None),
        (streamed(chunk("Paris", "stop"), chunk(**FILTERED), "[DONE]"), "refused"),
        (Answer(body={"choices": [{"finish_reason": "content_filter"} | FILTERED]}), "refused"),
        (error(400, innererror={"code": "ResponsibleAIPolicyViolation"}), "refused"),
        (error(429, code="429"), "rate_limited"),
    ],
}


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        pytest.param(*row, id=f"{server}-{number}")
        for server, rows in REPLIES.items()
        for number, row in enumerate(rows)
    ],
)
async def test_a_servers_own_shape_gets_the_right_verdict(ask, reply, reason):
    stream = isinstance(reply.body, bytes)
    run = await ask(reply, stream=stream, expect={"text": {"contains": "Paris"}})
    assert (run.outcome, run.reason) == ("fail" if reason else "pass", reason), run.summary


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (error(400, "This model does not take service_tier."), "probe_error"),
        (error(400, param="service_tier"), "probe_error"),
        (error(400, "Something else."), "unexpected_status"),
        (error(500, "The service_tier broke."), "server_error"),
    ],
)
async def test_a_400_about_an_option_is_the_probes_own_fault(ask, reply, reason):
    assert (await ask(reply, options={"service_tier": "flex"})).reason == reason


@pytest.mark.parametrize(
    "pieces",
    [
        [{"index": 0, "name": "weather", "arguments": '{"city": "Paris"}'}] * 2,
        [{"name": "weather", "arguments": {"city": "Paris"}}] * 2,
        [{"index": i, "name": "weather", "arguments": '{"city": '} for i in (0, 1)]
        + [{"index": i, "name": "weather", "arguments": '"Paris"}'} for i in (0, 1)],
    ],
    ids=["all numbered 0", "objects with no number", "interleaved, with the name repeated"],
)
async def test_streamed_calls_are_told_apart(ask, pieces):
    deltas = [{"tool_calls": [{"index": each.get("index"), "function": each}]} for each in pieces]
    reply = streamed(*(chunk(delta=each) for each in deltas), chunk(ending="stop"), "[DONE]")
    expect = {"json": {"$[*].arguments.city": {"equals": "Paris", "count": 2}}}
    run = await ask(reply, stream=True, want="tool_call", tools=[TOOL], expect=expect)
    assert run.outcome == "pass", run.summary


async def test_only_the_responses_api_takes_a_spent_cap_for_truncation(ask):
    candidates = [
        {"index": index, "finishReason": "STOP", "content": {"parts": [{"text": "Paris"}]}}
        for index in (0, 1)
    ]
    two = Answer(body={"candidates": candidates, "usageMetadata": {"candidatesTokenCount": 120}})
    options = {"max_output_tokens": 100, "candidate_count": 2}
    assert (await ask(two, api="gemini", options=options)).outcome == "pass"
    capped = await ask(
        text("openai-responses"), api="openai-responses", options={"max_output_tokens": 7}
    )
    assert capped.reason == "truncated"
