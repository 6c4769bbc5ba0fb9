"""Event streams, repair, and a whole run on any JSON that a target may send."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.depth import documents, examples, soup
from tests.support import providers
from tests.support.sdks import openai
from tests.support.servers import HANG_UP
from watcher.kinds.llm.json_repair import Repair, repair
from watcher.model.evidence import NOT_JSON
from watcher.transports.http.sse import events

LINES = st.sampled_from(
    ["", "", "data: a", "data:é😀", "data:  b: c", "data: \u2028", "event: e", "event:", ": x", "x"]
)
STREAMS = st.builds(
    lambda lines, end: "".join(line + end for line in [*lines, ""]).encode(),
    st.lists(LINES, max_size=12),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
SCHEMA = {
    "type": "object",
    "required": ["n"],
    "properties": {
        "n": {"type": "integer"},
        "x": {"type": "number"},
        "e": {"enum": ["paid", "open", 1]},
        "d": {"type": "string", "default": "-"},
        "more": {"type": "array", "items": {"$ref": "#"}},
    },
}
SCALARS = st.sampled_from(
    [1, 2.5, None, True, "1", " 2.50", "1e999", "1e-999", "-0", "PAID", "opn"]
)
KEYS = st.sampled_from(["n", "x", "e", "d", "more", "data"])
OBJECTS = st.fixed_dictionaries({"n": SCALARS}, optional={"x": SCALARS, "e": SCALARS})
AWKWARD = st.sampled_from(
    [
        *("1e999", "-1e999", "[1e999]", "NaN", "9" * 400, "9" * 5000, "1e-999", "null", "{}"),
        *('"\\ud800"', '"\\u0000"', '{"\\udc00": 1}', "[" * 900 + "]" * 900, "[" * 200 + "]" * 200),
    ]
)


@pytest.fixture
def chunked(server):
    """Sends its `body` in HTTP chunks that end at its `cuts`."""

    def script(seen):
        body = served.body.encode() if isinstance(served.body, str) else served.body
        edges = sorted({0, len(body), *(cut % len(body) for cut in served.cuts)})
        seen.socket.sendall(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n")
        for start, end in [*pairwise(edges), (0, 0)]:
            seen.socket.sendall(b"%x\r\n%b\r\n" % (end - start, body[start:end]))
        return HANG_UP

    served = server(script)
    return served


@examples(80)
@given(STREAMS)
def test_events_are_those_that_the_sdk_of_openai_reads(body):
    theirs = openai._streaming.SSEDecoder().iter_bytes(iter([body]))
    expected = [(each.event or "message", each.data) for each in theirs if each.data]
    assert [(each.name, each.data) for each in events(body)] == expected


@examples(40)
@given(STREAMS)
def test_the_beginning_of_a_stream_has_no_event_that_the_whole_lacks(body):
    whole = [(each.name, each.data) for each in events(body)]
    for size in range(len(body)):
        part = [(each.name, each.data) for each in events(body[:size]) if each.closed]
        assert part == whole[: len(part)]


@examples(4)
@given(st.sampled_from(["openai-chat", "anthropic", "gemini"]), st.sets(st.integers(1, 900)))
async def test_an_answer_is_the_same_however_its_bytes_are_chunked(project, chunked, api, cuts):
    chunked.body = providers.text(api, "Café 한😀", stream=True).body
    chunked.cuts = cuts
    probe = {"kind": "generation", "api": api, "base_url": chunked.url, "model": "m"}
    run = await project.run(
        probe | {"prompt": "?", "stream": True, "expect": {"text": "Café 한😀"}}
    )
    assert run.outcome == "pass", run.summary


@examples(80)
@given(OBJECTS | documents(SCALARS | OBJECTS, KEYS, 4), st.sets(st.sampled_from(list(Repair))))
def test_repair_records_each_change_and_has_nothing_to_do_a_second_time(document, allowed):
    once = repair(json.dumps(document), SCHEMA, allowed)
    assert {each.repair for each in once.repairs} <= allowed
    assert (json.dumps(once.value) != json.dumps(document)) == bool(once.repairs)
    assert repair(json.dumps(once.value, allow_nan=False), SCHEMA, allowed).repairs == ()


@examples(80)
@given(soup("```", "`", "json", "\n", "Here: ", '{"n": 1}', '{"n": 2}', "{", "[", most=7))
def test_a_fence_never_chooses_between_two_documents(text):
    found = repair(text, None, [Repair.CODE_FENCES]).value
    assert found is NOT_JSON or (text.count("{") == 1 and json.dumps(found) in text)


@examples(14)
@given(AWKWARD)
async def test_any_json_gets_a_verdict_and_a_record_that_is_json(project, chunked, value):
    chunked.body, chunked.cuts = f'{{"v": {value}}}'.encode(), ()
    checks = {"json": {"$.v": {"min": 0.5, "equals": 7}, "$..w": {"exists": False}}}
    checks["schema"] = {"properties": {"v": {"type": "integer", "multipleOf": 0.7}}}
    run = await project.run({"url": chunked.url, "expect": checks, "capture": {"v": "$.v"}})
    assert (run.outcome, "crashed" in run.summary) == ("fail", False), run.summary
    json.dumps(run.record(), allow_nan=False, ensure_ascii=False).encode()
