"""The practice site's MCP endpoint, as the official client sees it."""

import csv
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from pydantic import ValidationError

from watcher.demo.site import TOKEN

TOOLS = ["create_article", "get_article", "list_articles", "delete_article"]


@asynccontextmanager
async def agent_of(site, mode="auto"):
    transport, headers = httpx2.ASGITransport(site.app), {"Authorization": f"Bearer {TOKEN}"}
    async with (
        httpx2.AsyncClient(transport=transport, headers=headers) as http,
        Client(
            streamable_http_client("http://127.0.0.1/mcp", http_client=http), cache=None, mode=mode
        ) as agent,
    ):
        yield agent


async def content(agent, tool, **arguments):
    return (await agent.call_tool(tool, arguments)).structured_content


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_tools_and_the_rest_api_share_their_articles(site, client, mode):
    async with agent_of(site, mode) as agent:
        assert [tool.name for tool in (await agent.list_tools()).tools] == TOOLS
        made = await content(agent, "create_article", title="Maps")
        assert (await client.get(f"/api/articles/{made['id']}")).json() == made
        assert await content(agent, "list_articles", search="Maps") == {"items": [made]}


@pytest.mark.parametrize("fault", [None, "stale-read", "default-published", "bare-delete"])
async def test_each_fault_of_the_store_shows_through_the_tools_and_no_other(site, clock, fault):
    if fault:
        site.faults.switch(fault, True)
    async with agent_of(site) as agent:
        made = await content(agent, "create_article", title="Maps")
        for _ in range(2):
            assert await content(agent, "get_article", id=made["id"]) == made
        deleted = await content(agent, "delete_article", id=made["id"])
        after = await agent.call_tool("get_article", {"id": made["id"]})
        clock.now += 5
        later = await agent.call_tool("get_article", {"id": made["id"]})

    assert made["status"] == ("published" if fault == "default-published" else "draft")
    assert deleted == ({} if fault == "bare-delete" else {"deleted": True, "id": made["id"]})
    assert after.is_error == (fault != "stale-read")
    assert (later.is_error, later.content[0].text) == (True, f"nothing has the id {made['id']}")


async def test_a_hidden_tool_makes_the_client_reject_the_whole_list(site):
    site.faults.switch("hidden-tool", True)
    async with agent_of(site) as agent:
        with pytest.raises(ValidationError, match="inputSchema"):
            await agent.list_tools()


async def test_a_changed_tool_refuses_the_call_that_used_to_work(site):
    async with agent_of(site) as agent:
        before = await agent.call_tool("list_articles", {})
        site.faults.switch("changed-tool", True)
        after = await agent.call_tool("list_articles", {})
        schemas = {tool.name: tool.input_schema for tool in (await agent.list_tools()).tools}

    assert (before.is_error, after.is_error) == (False, True)
    assert schemas["list_articles"]["required"] == ["site"]


async def test_the_export_has_the_real_calls_and_gains_unknown_ones_under_the_fault(site, client):
    async def export():
        return list(csv.DictReader((await client.get("/mcp/calls.csv")).text.splitlines()))

    async with agent_of(site) as agent:
        await agent.call_tool("get_article", {"id": 1})
    healthy = await export()
    site.faults.switch("unknown-tool-calls", True)
    first, *gained = await export()

    assert healthy == [first]
    assert (first["tool"], first["outcome"]) == ("get_article", "ok")
    assert {row["tool"] for row in gained} == {"publish_article", "search_articles"}


@pytest.mark.parametrize(("method", "path"), [("POST", "/mcp"), ("GET", "/mcp/calls.csv")])
async def test_both_routes_need_the_token(stranger, method, path):
    assert (await stranger.request(method, path)).status_code == 401


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("{", -32700),
        ("[]", -32600),
        ('{"id": 1, "method": "tools/eat"}', -32601),
        ('{"id": 1, "method": "tools/call", "params": {"name": ["eat"]}}', -32602),
    ],
)
async def test_a_wrong_message_gets_its_json_rpc_error(client, body, code):
    assert (await client.post("/mcp", content=body)).json()["error"]["code"] == code
