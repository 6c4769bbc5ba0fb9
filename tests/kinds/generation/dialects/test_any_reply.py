"""Properties of reading: it never raises, and what is unfinished is never finished."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import providers
from tests.support.providers import IMAGE_APIS, TEXT_APIS
from tests.support.servers import Answer
from tests.support.tool_calls import WEATHER, calling
from watcher.kinds.generation.dialects import DIALECTS
from watcher.kinds.llm.answer import Ending

STREAMS = [(api, providers.text(api, "é…\u2028[DONE]", stream=True)) for api in TEXT_APIS]
STREAMS += [(api, providers.image(api, b"picture", stream=True)) for api in IMAGE_APIS]
REPLIES = [
    *STREAMS,
    *((api, providers.text(api)) for api in TEXT_APIS),
    *((api, providers.image(api, b"picture")) for api in IMAGE_APIS),
    *((api, providers.error(api, "quota")) for api in ("openai-chat", "anthropic", "gemini")),
    *((api, providers.error_event(api)) for api in TEXT_APIS),
    *((api, providers.refusal(api)) for api in ("anthropic", "gemini-interactions")),
    ("gemini-interactions", providers.video_done(b"film")),
    ("gemini-interactions", providers.video_done(uri="https://example.com/a")),
    ("gemini-interactions", providers.video_file("ACTIVE")),
    *((api, calling(api, WEATHER, stream=s)) for api in TEXT_APIS for s in (False, True)),
]
ODD = [None, True, -1, 10**40, 1.5, "", "\ud800" + "x" * 3000, [], [[]], [None], {}, {"a": {}}]


def assert_sound(answer):
    message = answer.failure.message if answer.failure else answer.detail
    assert bool(message) == bool(answer.failure or answer.ending is not Ending.FINISHED)
    assert len(message) < 700
    words = message + answer.text + (answer.model or "") + (answer.fingerprint or "")
    assert words.encode(errors="replace").decode() == words
    for count in (answer.input_tokens, answer.output_tokens):
        assert count is None or (type(count) is int and 0 <= count < 2**32)


def with_one_change(value):
    yield from ODD
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {name: each for name, each in value.items() if name != key}
            yield from (value | {key: each} for each in with_one_change(inner))
    elif isinstance(value, list):
        for n, inner in enumerate(value):
            yield from ([*value[:n], each, *value[n + 1 :]] for each in with_one_change(inner))


@pytest.mark.parametrize(("api", "reply"), REPLIES)
def test_any_field_may_be_missing_or_of_another_type(read, api, reply):
    if not isinstance(reply.body, bytes):
        for body in with_one_change(reply.body):
            assert_sound(read(api, Answer(reply.status, body)))
        return
    for line in reply.body.split(b"\n"):
        if line.startswith(b"data: {"):
            for event in with_one_change(json.loads(line[6:])):
                body = reply.body.replace(line, b"data: " + json.dumps(event).encode())
                assert_sound(read(api, Answer(body=body), True))


@settings(max_examples=300)
@given(
    st.sampled_from(REPLIES),
    st.sampled_from([200, 204, 302, 400, 429, 500]),
    st.booleans(),
    st.data(),
)
def test_any_bytes_are_read_by_any_dialect(read, sample, status, streamed, data):
    body = sample[1].body
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    start, end = sorted(data.draw(st.integers(0, len(body))) for _ in range(2))
    body = body[:start] + data.draw(st.binary(max_size=8)) + body[end:]
    for api in DIALECTS:
        assert_sound(read(api, Answer(status, body), streamed))


@pytest.mark.parametrize(("api", "reply"), STREAMS)
@pytest.mark.parametrize("mark", ["", "…"])
def test_a_stream_cut_at_any_byte_before_its_end_is_cut(read, api, reply, mark):
    assert read(api, reply).ending is Ending.FINISHED
    for size in range(len(reply.body.rstrip())):
        part = reply.body[:size] + mark.encode()
        # Some servers of this API end cleanly after `finish_reason`, with no marker.
        ended = api == "openai-chat" and b'"stop"' in part and is_whole(part.rstrip())
        expected = Ending.FINISHED if ended else Ending.CUT
        answer = read(api, Answer(body=part), True)
        assert (answer.ending, answer.failure) == (expected, None), size


def is_whole(stream):
    try:
        return bool(json.loads(stream.rpartition(b"data: ")[2]))
    except ValueError:
        return False
