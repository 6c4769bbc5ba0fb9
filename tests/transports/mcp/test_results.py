"""A result that the official client rejects is no pass."""

import pytest
from mcp import Client

from tests.support.agent import CYCLE, NOTE, TOOLS, result
from tests.support.servers import Answer

ADD = {"kind": "http", "target": "agent", "tool": "add", "arguments": {"text": "x"}}


def declaring(schema):
    return [TOOLS[0] | {"outputSchema": schema}, *TOOLS[1:]]


async def is_taken_by_the_sdk(agent):
    try:
        async with Client(agent.targets["agent"]["mcp"]["url"]) as client:
            await client.call_tool("add", {"text": "x"})
    except Exception:
        return False
    return True


@pytest.mark.parametrize(
    ("tools", "reply", "said"),
    [
        (declaring(NOTE), None, None),
        (TOOLS, result("Added."), None),
        (declaring(NOTE), result('{"id": 7}'), "sent no structuredContent"),
        (declaring(NOTE), result("", structuredContent={"id": "7"}), "$.id"),
        (declaring(NOTE | {"required": ["etag"]}), None, "etag"),
        (declaring(NOTE | {"required": 5}), None, "invalid"),
        (declaring(NOTE | {"$ref": "#/$defs/gone"}), None, "cannot be used"),
        ([{"name": "other"}, *TOOLS], None, "the list of tools is invalid"),
    ],
)
async def test_a_result_passes_if_the_official_client_takes_it(project, agent, tools, reply, said):
    agent.tools = tools
    agent.twist = lambda method, _: reply if method == "tools/call" else None
    run = await project.run(ADD, targets=agent.targets)
    assert (run.reason, agent.calls) == (said and "expectation_failed", ["add"])
    assert (said or "") in run.summary
    assert await is_taken_by_the_sdk(agent) == (said is None)


async def test_an_error_need_not_fit_the_schema(project, agent):
    agent.tools = declaring(NOTE)
    agent.twist = lambda method, _: result("No.", error=True) if method == "tools/call" else None
    run = await project.run(ADD | {"expect": {"is_error": True}}, targets=agent.targets)
    assert run.outcome == "pass"


async def test_what_a_rejected_result_names_is_still_deleted(project, agent):
    agent.tools = [tool | {"outputSchema": NOTE | {"required": ["etag"]}} for tool in TOOLS]
    run = await project.run(CYCLE, targets=agent.targets)
    assert (run.reasons, agent.notes) == (["expectation_failed"], {})
    assert agent.calls == ["add", "get", "remove", "get"]


@pytest.mark.parametrize(
    ("listing", "reason", "calls"),
    [
        ({"code": -32601, "message": "Method not found"}, "expectation_failed", ["add"]),
        (Answer(503), "server_error", []),
    ],
)
async def test_a_server_that_lists_no_tools_is_no_pass(project, agent, listing, reason, calls):
    agent.twist = lambda method, _: listing if method == "tools/list" else None
    run = await project.run(ADD, targets=agent.targets)
    assert (run.reason, agent.calls, agent.sessions) == (reason, calls, 0)
    assert run.reached == ("answered" if calls else "not_sent")
