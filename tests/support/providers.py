"""Replies in the shapes of the providers' APIs, for a scripted server to give.

`api` is a key of DIALECTS. Each builder returns a tests.support.servers.Answer.
"""

import base64
import json
from dataclasses import replace

from tests.support.servers import Answer

TEXT_APIS = ("openai-chat", "openai-responses", "anthropic", "gemini")
IMAGE_APIS = ("openai-responses", "openai-images", "gemini")
MODEL, FINGERPRINT, INPUT_TOKENS, OUTPUT_TOKENS = "model-1", "fp_1", 11, 7
JOB, FILE, VIDEO_MODEL = "v1_job-1", "files/film-1", "gemini-omni-1.2-flash"
_CREATED = 1_790_000_000
_TOKENS = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
_TOTAL = {"total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
_ENDINGS = {  # finished, truncated, refused
    "openai-chat": ("stop", "length", "content_filter"),
    "openai-responses": ("completed", "max_output_tokens", "content_filter"),
    "anthropic": ("end_turn", "max_tokens", "refusal"),
    "gemini": ("STOP", "MAX_TOKENS", "SAFETY"),
}


def text(
    api, words="Hello there.", *, stream=False, ending=None, model=MODEL, fingerprint=FINGERPRINT
):
    """`ending` is the provider's own word. Only openai-chat has a fingerprint."""
    ending = ending or _ENDINGS[api][0]
    if api == "openai-chat":
        return _chat(words, stream, ending, model, fingerprint)
    builder = {"openai-responses": _responses, "anthropic": _anthropic, "gemini": _gemini}[api]
    return builder(words, stream, ending, model)


def truncated(api, words="Hello th", *, stream=False):
    return text(api, words, stream=stream, ending=_ENDINGS[api][1])


def refusal(api, words="I can't help with that.", *, stream=False):
    """The provider's own policy signal."""
    if api == "openai-chat":
        return _chat(words, stream, "stop", MODEL, FINGERPRINT, key="refusal")
    if api == "openai-responses":
        return _responses(words, stream, "completed", MODEL, key="refusal")
    if api == "openai-images":
        return openai_error(400, "moderation_blocked", words, "image_generation_user_error")
    if api == "gemini-interactions":
        return video_failed("safety", words)
    return text(api, words, stream=stream, ending=_ENDINGS[api][2])


def image(api, data, words="", *, stream=False):
    """The stream of openai-images has a preview first, which is no image."""
    if api == "openai-responses":
        return _responses(words, stream, "completed", MODEL, call={"result": _base64(data)})
    if api == "gemini":
        return _gemini(words, stream, "STOP", MODEL, data)
    details = {"input_tokens_details": {"image_tokens": 0, "text_tokens": INPUT_TOKENS}}
    final = {"model": MODEL, "usage": _TOKENS | _TOTAL | details}
    if not stream:
        return Answer(body={"created": _CREATED, "data": [{"b64_json": _base64(data)}]} | final)
    look = {"background": "opaque", "output_format": "png", "quality": "low", "size": "1024x1024"}
    look["created_at"] = _CREATED
    preview = {"b64_json": _base64(b"preview"), "partial_image_index": 0}
    return streamed(
        {"type": "image_generation.partial_image"} | look | preview,
        {"type": "image_generation.completed", "b64_json": _base64(data)} | look | final,
    )


def image_link(url):
    """From openai-images."""
    return Answer(body={"created": _CREATED, "data": [{"url": url}]})


def no_image(api, words="", *, stream=False, error=None):
    """The provider's own signal that it made none. `error` is for the tool of openai-responses."""
    if api == "openai-responses":
        call = {"status": "failed", "result": None, "error": error}
        return _responses(words, stream, "completed", MODEL, call=call)
    if api == "gemini":
        return _gemini(words, stream, "NO_IMAGE", MODEL)
    return Answer(body={"created": _CREATED, "data": []})


def blocked_prompt(reason="SAFETY", *, stream=False):
    """From gemini."""
    body = {"promptFeedback": {"blockReason": reason}, "modelVersion": MODEL}
    return streamed(body) if stream else Answer(body=body)


def video_pending(job=JOB):
    return _interaction(job, "in_progress")


def video_done(data=None, *, uri=None, job=JOB):
    """With the video inline, or its address."""
    video = {"data": _base64(data)} if data else {"uri": uri}
    return video_output({"type": "video", "mime_type": "video/mp4"} | video, job=job)


def video_output(*content, job=JOB):
    sent = {"type": "video", "mime_type": "video/mp4", "data": _base64(b"the prompt's own")}
    steps = [
        {"type": "user_input", "content": [sent]},
        {"type": "model_output", "content": list(content)},
    ]
    usage = {"total_input_tokens": INPUT_TOKENS, "total_output_tokens": OUTPUT_TOKENS}
    return _interaction(job, "completed", steps=steps, usage=usage)


def video_failed(code="api_error", message="Internal error.", job=JOB):
    return _interaction(job, "failed", errors=[{"code": code, "message": message}])


def video_file(state, origin="https://example.com"):
    uri = f"{origin}/v1beta/{FILE}"
    links = {"uri": uri, "downloadUri": f"{uri}:download?alt=media"}
    return Answer(body={"name": FILE, "mimeType": "video/mp4", "state": state} | links)


def streamed(*events):
    """A stream of JSON objects and "[DONE]". An object's `type` names its event."""
    body = ""
    for event in events:
        body += f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
        body += f"data: {data}\n\n"
    return Answer(body=body.encode(), headers={"content-type": "text/event-stream"})


def cut(stream):
    """The same stream without its ending, closed cleanly."""
    marked = stream.body.endswith(b"[DONE]\n\n")  # after its finish_reason and its usage
    events = stream.body.split(b"\n\n")[: -4 if marked else -2]
    return replace(stream, body=b"".join(each + b"\n\n" for each in events))


def error_event(api, kind="server"):
    """A 200 whose stream begins well and then reports an error."""
    start = image(api, b"", stream=True) if api == "openai-images" else text(api, stream=True)
    event = error(api, kind).body
    if api == "openai-responses":
        found = event["error"]
        event = {"type": "error", "code": found["code"] or found["type"], "sequence_number": 99}
        event |= {"message": found["message"], "param": found["param"]}
    return replace(start, body=cut(start).body + streamed(event).body)


def error(api, kind):
    """`kind` is auth, rate, quota, server, overload or settings."""
    return _ERRORS[api.split("-")[0]][kind]


def openai_error(status, code, message="No.", kind="invalid_request_error", param=None):
    return Answer(
        status, {"error": {"message": message, "type": kind, "param": param, "code": code}}
    )


def anthropic_error(status, kind, message="No.", code=None):
    details = {"details": {"error_code": code}} if code else {}
    found = {"type": kind, "message": message} | details
    return Answer(status, {"type": "error", "error": found, "request_id": "req_1"})


def gemini_error(status, name, message="No.", *, reason=None, quota=None):
    rpc, details = "type.googleapis.com/google.rpc.", []
    if reason:
        details.append({"@type": rpc + "ErrorInfo", "reason": reason})
    if quota:
        details.append({"@type": rpc + "QuotaFailure", "violations": [{"quotaId": quota}]})
        details.append({"@type": rpc + "RetryInfo", "retryDelay": "36s"})
    found = {"code": status, "message": message, "status": name}
    return Answer(status, {"error": found | ({"details": details} if details else {})})


_OVER = "You exceeded your current quota, please check your plan and billing details."
_CAP = "Could not finish the message because max_tokens or model output limit was reached."
_ERRORS = {
    "openai": {
        "auth": openai_error(401, "invalid_api_key", "Incorrect API key provided."),
        "rate": openai_error(429, "rate_limit_exceeded", "Rate limit reached.", "requests"),
        "quota": openai_error(429, "insufficient_quota", _OVER, "insufficient_quota"),
        "server": openai_error(500, None, "The server had an error.", "server_error"),
        "overload": openai_error(503, None, "The engine is overloaded.", "server_error"),
        "settings": openai_error(400, None, _CAP),
    },
    "anthropic": {
        "auth": anthropic_error(401, "authentication_error", "invalid x-api-key"),
        "rate": anthropic_error(429, "rate_limit_error", "Too many requests."),
        "quota": anthropic_error(
            429, "rate_limit_error", "Spend limit reached.", "enforced_spend_limit_reached"
        ),
        "server": anthropic_error(500, "api_error", "Internal server error"),
        "overload": anthropic_error(529, "overloaded_error", "Overloaded"),
        "settings": anthropic_error(
            400,
            "invalid_request_error",
            "`max_tokens` must be greater than `thinking.budget_tokens`",
        ),
    },
    "gemini": {
        "auth": gemini_error(
            400, "INVALID_ARGUMENT", "API key not valid.", reason="API_KEY_INVALID"
        ),
        "rate": gemini_error(
            429, "RESOURCE_EXHAUSTED", _OVER, quota="GenerateRequestsPerMinutePerProjectPerModel"
        ),
        "quota": gemini_error(
            429, "RESOURCE_EXHAUSTED", _OVER, quota="GenerateRequestsPerDayPerProjectPerModel"
        ),
        "server": gemini_error(500, "INTERNAL", "An internal error has occurred."),
        "overload": gemini_error(503, "UNAVAILABLE", "The model is overloaded."),
        "settings": gemini_error(
            400, "INVALID_ARGUMENT", 'Invalid JSON payload received. Unknown name "heat"'
        ),
    },
}


def _base64(data):
    return base64.b64encode(data).decode()


def _halves(words):
    return [each for each in (words[: len(words) // 2], words[len(words) // 2 :]) if each]


def _chat(words, stream, ending, model, fingerprint, key="content"):
    head = {
        "id": "chatcmpl-1",
        "created": _CREATED,
        "model": model,
        "system_fingerprint": fingerprint,
    }
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS} | _TOTAL
    if not stream:
        message = {"role": "assistant", "content": None, "refusal": None, key: words}
        choice = {"index": 0, "message": message, "finish_reason": ending}
        return Answer(
            body=head | {"object": "chat.completion", "choices": [choice], "usage": usage}
        )
    head["object"] = "chat.completion.chunk"

    def chunk(delta, reason=None):
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    return streamed(
        chunk({"role": "assistant", "content": ""}),
        *(chunk({key: each}) for each in _halves(words)),
        chunk({}, ending),
        head | {"choices": [], "usage": usage},
        "[DONE]",
    )


def _responses(words, stream, ending, model, key="output_text", call=None):
    status = "completed" if ending == "completed" else "incomplete"
    part = {"refusal": words} if key == "refusal" else {"text": words, "annotations": []}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "status": status}
    thought = {"type": "summary_text", "text": "Thinking."}
    output = [{"id": "rs_1", "type": "reasoning", "summary": [thought]}]
    if words:
        output.append(message | {"content": [{"type": key} | part]})
    if call:
        output.append({"id": "ig_1", "type": "image_generation_call", "status": "completed"} | call)
    details = {
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 2},
    }
    head = {"id": "resp_1", "object": "response", "created_at": _CREATED, "model": model}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "error": None}
    response = head | {"status": status, "output": output, "usage": _TOKENS | _TOTAL | details}
    response["incomplete_details"] = None if status == "completed" else {"reason": ending}
    if not stream:
        return Answer(body=response)
    delta = {"type": f"response.{key}.delta", "item_id": "msg_1", "output_index": 1}
    delta |= {"content_index": 0} | ({} if key == "refusal" else {"logprobs": []})
    events = [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
        *(delta | {"delta": each} for each in _halves(words)),
        {"type": "response.output_item.done", "output_index": len(output) - 1, "item": output[-1]},
        {"type": f"response.{status}", "response": response},
    ]
    return streamed(*(each | {"sequence_number": n} for n, each in enumerate(events)))


def _anthropic(words, stream, ending, model):
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": model}
    stop = {"stop_reason": ending, "stop_sequence": None}
    if ending == "refusal":
        stop["stop_details"] = {"type": "refusal", "category": "general_harms"}
    thought = {"type": "thinking", "thinking": "Thinking.", "signature": "c2ln"}
    if not stream:
        content = [thought, {"type": "text", "text": words}]
        return Answer(body=head | stop | {"content": content, "usage": _TOKENS})

    def block(index, start, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}

    opening = head | {"content": [], "stop_reason": None, "usage": _TOKENS | {"output_tokens": 1}}
    deltas = [{"type": "text_delta", "text": each} for each in _halves(words)]
    return streamed(
        {"type": "message_start", "message": opening},
        {"type": "ping"},
        *block(0, thought | {"thinking": ""}, {"type": "thinking_delta", "thinking": "Thinking."}),
        *block(1, {"type": "text", "text": ""}, *deltas),
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    )


def _gemini(words, stream, ending, model, data=None):
    parts = [{"text": "Thinking.", "thought": True}, *({"text": each} for each in _halves(words))]
    if data is not None:
        parts.append({"inlineData": {"mimeType": "image/png", "data": _base64(data)}})
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS - 2}
    usage |= {"thoughtsTokenCount": 2, "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS}

    def chunk(parts, **end):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0} | end
        return {"candidates": [candidate], "modelVersion": model, "usageMetadata": usage}

    if not stream:
        return Answer(body=chunk(parts, finishReason=ending))
    return streamed(*(chunk([part]) for part in parts), chunk([{"text": ""}], finishReason=ending))


def _interaction(job, status, **more):
    return Answer(body={"id": job, "status": status, "model": VIDEO_MODEL} | more)
