"""MCP steps over streamable HTTP."""

import json
import socket
import sys

import pytest

from tests.support import sdk_server
from tests.support.agent import CYCLE, Agent, result
from tests.support.cms import THEIRS, cycle
from tests.support.debts import sweep
from tests.support.programs import eventually, started
from tests.support.servers import HANG_UP, Answer, free_port
from watcher.config.problems import ConfigError

ADD = {"target": "agent", "tool": "add", "arguments": {"text": "x"}}


def on(agent, tool, reply, when=lambda: True):
    agent.twist = lambda method, params: reply if params.get("name") == tool and when() else None


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
async def test_a_cycle_passes_in_one_session_that_is_closed(project, server, version):
    served = server(agent := Agent(version))
    target = {"mcp": {"url": served.url}, "auth": {"bearer": "agent-token"}}
    finished = await project.finish(CYCLE, targets={"agent": target})
    assert (finished.run.outcome, agent.calls) == ("pass", ["add", "get", "remove", "get"])
    assert (agent.notes, agent.sessions) == ({}, 0)
    assert {seen.headers["authorization"] for seen in served.requests} == {"Bearer agent-token"}
    assert b"agent-token" not in finished.evidence()


@pytest.mark.slow
async def test_the_current_protocol_against_the_sdks_own_server(project):
    def listening():
        with socket.socket() as attempt:
            return attempt.connect_ex(("127.0.0.1", port)) == 0

    port = free_port()
    with started([sys.executable, sdk_server.__file__, port], project.folder / "server.log"):
        eventually(listening, 90)
        targets = {"agent": {"mcp": {"url": f"http://127.0.0.1:{port}/mcp"}}}
        finished = await project.finish(CYCLE, targets=targets)
        listing = await project.run(
            {"kind": "tools", "target": "agent", "require": "add"}, targets=targets
        )
        missing = await project.run(ADD | {"tool": "nope"}, targets=targets)
    assert (finished.run.outcome, listing.outcome, missing.reason) == (
        "pass",
        "pass",
        "tool_missing",
    )
    assert b"2026-07-28" in finished.evidence()


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Answer(401), "auth_rejected"),
        (Answer(429), "rate_limited"),
        (Answer(500), "server_error"),
        (Answer(307, "", {"location": "/mcp/"}), "unexpected_status"),
        (lambda seen: HANG_UP, "connection_lost"),
        (result("x" * 9000), "too_large"),
        ({"code": -32603, "message": "boom"}, "server_error"),
        ({"code": -32602, "message": "Unknown tool: add"}, "tool_missing"),
        ({"code": -32602, "message": "text is required"}, "unclassified"),
        (result("the database is away", error=True), "unclassified"),
        ({"content": "not a list"}, "unclassified"),
        (Answer(200, "<html>", {"content-type": "text/html"}), "unclassified"),
    ],
)
async def test_a_call_that_fails_has_its_own_reason_and_is_sent_once(project, agent, reply, reason):
    on(agent, "add", reply)
    agent.targets["agent"]["max_body"] = 5000
    run = await project.run(ADD, targets=agent.targets)
    assert (run.reasons, agent.calls, agent.sessions) == ([reason], ["add"], 0)
    assert run.reached == ("sent" if reason == "connection_lost" else "answered")


@pytest.mark.parametrize(
    ("status", "reason"), [(401, "auth_rejected"), (429, "rate_limited"), (500, "server_error")]
)
async def test_a_refused_session_keeps_its_reason_and_sends_no_call(
    project, server, status, reason
):
    run = await project.run(ADD, targets={"agent": {"mcp": {"url": server(Answer(status)).url}}})
    assert (run.reason, run.reached) == (reason, "not_sent")


@pytest.mark.slow
async def test_no_server_and_a_server_that_hangs(project, agent):
    run = await project.run(
        ADD, targets={"agent": {"mcp": {"url": f"http://127.0.0.1:{free_port()}"}}}
    )
    assert (run.reason, run.reached) == ("connect_failed", "not_sent")
    on(agent, "get", lambda seen: agent.server.closing.wait(60) and None, when=lambda: agent.notes)
    run = await project.run(CYCLE | {"timeout": "3s"}, targets=agent.targets)
    # While no read works, the note is listed. It is deleted once they work again.
    assert (run.reasons, len(agent.notes), agent.sessions) == (["timeout", "cleanup_failed"], 1, 0)
    agent.twist = lambda method, params: None
    [debt] = await sweep(project)
    assert (debt.settled, agent.notes, agent.sessions) == (True, {}, 0)


async def test_an_event_stream_that_stays_open_after_its_answer_passes(project, agent):
    def lingering(seen):
        answer = json.dumps({"jsonrpc": "2.0", "id": seen.json["id"], "result": result("ok")})
        seen.socket.sendall(
            f"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: {answer}\n\n".encode()
        )
        agent.server.closing.wait(60)

    on(agent, "add", lingering)
    assert (
        await project.run(ADD | {"expect": {"text": "ok"}}, targets=agent.targets)
    ).outcome == "pass"


@pytest.mark.parametrize(
    "reply",
    [
        result("the database is away", error=True),
        result("Tool get not found", error=True),
        Answer(404),
    ],
)
async def test_an_unrelated_error_after_delete_proves_no_deletion(project, agent, reply):
    on(agent, "get", reply, when=lambda: not agent.notes)
    run = await project.run(CYCLE, targets=agent.targets)
    assert (run.outcome, run.windows[-1].proven, run.windows[-1].stale_reads) == ("fail", False, 0)


async def test_a_stale_tool_is_polled_and_its_structured_content_counts(project, agent):
    stale = []

    def twist(method, params):
        if params.get("name") == "remove":
            stale.extend([result("Found one.", structuredContent={"text": agent.notes[7]})] * 2)
        return stale.pop() if params.get("name") == "get" and stale else None

    agent.twist = twist
    run = await project.run(CYCLE | {"stale": {"poll": "20ms"}}, targets=agent.targets)
    assert (run.reason, run.windows[-1].stale_reads, agent.calls.count("add")) == (
        "stale_read",
        2,
        1,
    )


async def test_a_delete_that_answers_with_an_error_leaves_a_debt_that_the_next_run_pays(
    project, agent
):
    on(agent, "remove", result("locked", error=True))
    assert (await project.run(CYCLE, targets=agent.targets)).reasons == [
        "unclassified",
        "cleanup_failed",
    ]
    agent.twist, agent.calls = lambda method, params: None, []
    assert ((await project.run()).outcome, agent.calls[:4]) == (
        "pass",
        ["get", "remove", "get", "add"],
    )


@pytest.mark.parametrize(("note", "reason"), [(1, None), (7, "expectation_failed")])
async def test_an_error_can_be_what_is_expected(project, agent, note, reason):
    agent.notes[7] = "there"
    step = {
        "target": "agent",
        "tool": "get",
        "arguments": {"id": note},
        "expect": {"is_error": True},
    }
    run = await project.run(step, targets=agent.targets)
    assert (run.reason, "status 200" in run.summary) == (reason, False)


async def test_a_cycle_writes_over_http_and_reads_the_pages_of_a_tool(project, agent, cms):
    def twist(method, params):
        if method == "tools/call":
            things, page = list(cms.things.values()), params["arguments"].get("page", 0)
            return result(
                json.dumps(
                    {"items": things[page:][:1], "next": page + 1 if things[page + 1 :] else None}
                )
            )
        return None

    agent.twist = twist
    search = {"target": "agent", "tool": "all", "paginate": {"next": "$.next", "param": "page"}}
    probe = cycle({"search": search}, order=["create", "search", "delete", "search"])
    run = await project.run(probe, targets=cms.targets | agent.targets)
    assert (run.outcome, len(agent.calls), cms.things) == ("pass", 5, THEIRS)


@pytest.mark.parametrize(
    ("step", "target", "message"),
    [
        (ADD, {"base_url": "https://x.example"}, "name a `target` that has `mcp`"),
        (ADD | {"method": "POST"}, None, "does not apply to a step with `tool`"),
        (ADD | {"url": "https://x.example"}, None, "keep one of url and tool"),
        (ADD | {"paginate": {"next": "$.next"}}, None, "name it in `param`"),
        (ADD, {"mcp": {"url": "https://x.example", "command": ["x"]}}, "give either"),
        ({"url": "https://x.example", "expect": {"is_error": True}}, None, "use `status`"),
    ],
)
def test_a_step_that_could_not_work_is_refused(project, step, target, message):
    targets = {"agent": target or {"mcp": {"command": ["server"]}}}
    with pytest.raises(ConfigError) as refused:
        project.write({"probes": [{"name": "p", "kind": "http"} | step], "targets": targets}).load()
    assert message in str(refused.value)
