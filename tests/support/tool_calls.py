"""Replies that call tools, in the shapes of the four chat APIs."""

import json

from tests.support import providers
from tests.support.providers import streamed
from tests.support.servers import Answer

PARAMETERS = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "days": {"type": "integer"}},
    "required": ["city"],
}
TOOL = {"name": "weather", "description": "Today's.", "parameters": PARAMETERS}
WEATHER = ("weather", {"city": "Paris"})


def calling(api, *calls, words="", stream=False):
    """Each call is a name and its arguments. Where they go as text, a string is sent as it is."""
    ending = {"openai-chat": "tool_calls", "anthropic": "tool_use"}.get(api)
    reply = providers.text(api, words, stream=stream, ending=ending)
    add = {"openai-chat": _chat, "openai-responses": _responses, "anthropic": _anthropic}
    if not stream:
        add.get(api, _gemini)([reply.body], calls, False)
        return Answer(body=reply.body)
    data = [line[6:].decode() for line in reply.body.split(b"\n") if line.startswith(b"data: ")]
    events = [each if each == "[DONE]" else json.loads(each) for each in data]
    add.get(api, _gemini)(events, calls, True)
    return streamed(*events)


def _as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _pieces(arguments):
    text = _as_text(arguments)
    return text[:4], text[4:]


def _chat(events, calls, stream):
    def made(number, name, arguments):
        function = {"name": name, "arguments": arguments}
        return {"id": f"call_{number}", "type": "function", "function": function}

    if not stream:
        listed = [made(n, name, _as_text(given)) for n, (name, given) in enumerate(calls)]
        events[0]["choices"][0]["message"]["tool_calls"] = listed
        return
    for number, (name, given) in enumerate(calls):
        rest = ({"function": {"arguments": each}} for each in _pieces(given))
        for piece in (made(number, name, ""), *rest):
            choice = {"index": 0, "delta": {"tool_calls": [{"index": number} | piece]}}
            events.insert(-3, events[0] | {"choices": [choice | {"finish_reason": None}]})


def _responses(events, calls, stream):
    output = (events[-1]["response"] if stream else events[0])["output"]
    for number, (name, given) in enumerate(calls):
        item = {"type": "function_call", "call_id": f"call_{number}", "status": "completed"}
        output.append(item | {"name": name, "arguments": _as_text(given)})
        if stream:
            done = {"type": "response.output_item.done", "output_index": len(output) - 1}
            events.insert(-1, done | {"item": output[-1], "sequence_number": len(events)})


def _anthropic(events, calls, stream):
    for index, (name, given) in enumerate(calls, 2):
        block = {"type": "tool_use", "id": f"toolu_{index}", "name": name, "input": given}
        if not stream:
            events[0]["content"].append(block)
            continue
        deltas = ({"type": "input_json_delta", "partial_json": each} for each in _pieces(given))
        events[-2:-2] = [
            {"type": "content_block_start", "index": index, "content_block": block | {"input": {}}},
            *({"type": "content_block_delta", "index": index, "delta": each} for each in deltas),
            {"type": "content_block_stop", "index": index},
        ]


def _gemini(events, calls, _):
    parts = events[-1]["candidates"][0]["content"]["parts"]
    parts += [{"functionCall": {"name": name, "args": given}} for name, given in calls]
