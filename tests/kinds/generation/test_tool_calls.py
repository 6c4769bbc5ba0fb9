"""A call of a tool is judged, and never made."""

import json

import pytest

from tests.support import providers as says
from tests.support.providers import TEXT_APIS
from tests.support.servers import Answer
from tests.support.tool_calls import TOOL, WEATHER, calling
from watcher.config.problems import ConfigError

CHAT = "openai-chat"
OFFER = {"want": "tool_call", "tools": [TOOL]}
IN_PARIS = OFFER | {"expect": {"json": {"$[0].name": "weather", "$[*].arguments.city": "Paris"}}}
both_ways = pytest.mark.parametrize("stream", [False, True])
chat_apis = pytest.mark.parametrize("api", TEXT_APIS)


@both_ways
@chat_apis
@pytest.mark.parametrize(
    ("calls", "reason", "said"),
    [
        ([WEATHER, WEATHER], None, "Paris"),
        ([("weather", {"city": "Lyon"})], "invalid_output", "Lyon"),
        ([WEATHER, ("weather", {"city": "Paris", "days": "two"})], "invalid_output", "$.days"),
        ([WEATHER, ("forecast", {})], "unknown_tool_called", "forecast"),
    ],
)
async def test_every_call_is_judged(ask, api, stream, calls, reason, said):
    reply = calling(api, *calls, words="Paris, one moment.", stream=stream)
    run = await ask(reply, api=api, stream=stream, **IN_PARIS)
    assert (run.reason, said in run.summary, len(ask.provider.requests)) == (reason, True, 1)


@chat_apis
async def test_a_call_times_the_first_token(ask, api):
    run = await ask(calling(api, WEATHER, stream=True), api=api, stream=True, **OFFER)
    assert (run.outcome, run.details["attempts"][0]["first_token_seconds"] > 0) == ("pass", True)


@both_ways
@chat_apis
async def test_words_that_look_like_a_call_are_none(ask, api, stream):
    words = json.dumps([{"name": "weather", "arguments": {"city": "Paris"}}])
    run = await ask(says.text(api, words, stream=stream), api=api, stream=stream, **IN_PARIS)
    assert (run.reason, "no tool was called" in run.summary) == ("invalid_output", True)


@both_ways
@chat_apis
async def test_text_beside_an_unanswered_call_is_no_finished_answer(ask, api, stream):
    run = await ask(calling(api, WEATHER, words="Paris.", stream=stream), api=api, stream=stream)
    assert (run.reason, "waits for a result" in run.summary) == ("unclassified", True)


@pytest.mark.parametrize(
    ("items", "reason"),
    [
        ([{"type": "mcp_approval_request", "name": "look", "arguments": "{}"}], "unclassified"),
        ([{"type": "shell_call", "call_id": "c"}], "unclassified"),
        ([{"type": kind, "call_id": "c"} for kind in ("shell_call", "shell_call_output")], None),
        ([{"type": "web_search_call", "status": "completed"}], None),
    ],
)
async def test_only_what_waits_for_the_client_leaves_an_answer_unfinished(ask, items, reason):
    reply = says.text("openai-responses")
    reply.body["output"] += items
    assert (await ask(reply, api="openai-responses")).reason == reason


@pytest.mark.parametrize(
    ("arguments", "repair", "path"),
    [
        ({"city": "Paris", "days": "2"}, "numeric_strings", "$[0].arguments.days"),
        ('```json\n{"city": "Paris"}\n```', "code_fences", "$[0].arguments"),
    ],
)
async def test_arguments_are_repaired_by_their_tools_schema(ask, arguments, repair, path):
    reply = calling(CHAT, ("weather", arguments))
    assert (await ask(reply, **IN_PARIS)).reason == "invalid_output"
    run = await ask(reply, repair=True, **IN_PARIS)
    [made] = run.details["repairs"]
    assert (run.outcome, made["repair"], made["path"]) == ("degraded", repair, path)


@pytest.mark.parametrize(
    ("first", "outcome", "posts"),
    [(("weather", '{"city": '), "degraded", 2), (("forecast", {}), "fail", 1)],
)
async def test_only_bad_arguments_are_retried(ask, first, outcome, posts):
    run = await ask(calling(CHAT, first), calling(CHAT, WEATHER), retries=1, **OFFER)
    assert (run.outcome, ask.posts) == (outcome, posts)


@chat_apis
async def test_a_call_in_a_stream_that_broke_off_is_no_pass(ask, api):
    run = await ask(says.cut(calling(api, WEATHER, stream=True)), api=api, stream=True, **OFFER)
    assert run.reason == "stream_cut"


@pytest.mark.parametrize(
    ("listing", "call", "reason", "posts"),
    [
        (None, ("remove", {"id": 7}), None, 1),
        (None, ("remove", {"id": "seven"}), "invalid_output", 1),
        (None, ("erase", {"id": 7}), "unknown_tool_called", 1),
        (Answer(503), ("remove", {"id": 7}), "server_error", 0),
    ],
)
async def test_tools_come_from_an_mcp_server_and_none_is_called(
    project, server, agent, listing, call, reason, posts
):
    agent.twist = lambda method, _: listing if method == "tools/list" else None
    provider = server(calling(CHAT, call))
    probe = {"kind": "generation", "api": CHAT, "base_url": provider.url, "model": "m"}
    probe |= {"prompt": "Remove note 7.", "want": "tool_call", "tools_from": "agent"}
    run = await project.run(probe, targets=agent.targets)
    assert (run.reason, len(provider.requests), agent.calls) == (reason, posts, [])
    for seen in provider.requests:
        assert [t["function"]["name"] for t in seen.json["tools"]] == ["add", "get", "remove"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"want": "tool_call"}, "give either `tools` or `tools_from`"),
        ({"tools": [TOOL]}, "add `want: tool_call`"),
        (OFFER | {"tools": [TOOL, TOOL]}, "offered twice"),
        (OFFER | {"tools": [TOOL | {"parameters": {"type": "string"}}]}, "add `type: object`"),
        (OFFER | {"options": {"tools": []}}, "may not set `tools`"),
        (OFFER | {"api": "openai-images"}, "cannot make that"),
        ({"want": "tool_call", "tools_from": "nowhere"}, "nowhere"),
    ],
)
async def test_a_canary_that_could_not_work_is_refused(ask, settings, said):
    with pytest.raises(ConfigError, match=said):
        await ask(Answer(), **settings)


@pytest.mark.slow
def test_the_selftest_and_replay_see_a_call(project, server):
    provider = server(calling(CHAT, WEATHER))
    probe = {"name": "p", "kind": "generation", "api": CHAT, "base_url": provider.url}
    probe |= {"model": "m", "prompt": "Weather?", "samples": 2, "max_distinct": 1}
    project.write({"probes": [probe | IN_PARIS]})
    [run] = project.json("run")
    for command in (("selftest", "p"), ("replay", run["id"])):
        done = project.cli(*command)
        assert done.returncode == 0, done.stdout + done.stderr
