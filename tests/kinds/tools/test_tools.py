"""Which tool is gone or has changed."""

import itertools
import sqlite3
from contextlib import closing

import pytest

from tests.support.agent import NOTE, TOOLS
from tests.support.servers import Answer

PROBE = {"name": "p", "kind": "tools", "target": "agent"}


def with_get(**fields):
    return [TOOLS[0], {"name": "get", **fields}, TOOLS[2]]


@pytest.mark.parametrize(
    ("tools", "outcome", "reason", "said"),
    [
        (TOOLS, "pass", None, "3 tools"),
        (with_get(inputSchema=NOTE, description="New."), "pass", None, "get has a new description"),
        (
            [*TOOLS, {"name": "more", "inputSchema": NOTE}],
            "degraded",
            "tool_changed",
            "more is new",
        ),
        (
            with_get(inputSchema=NOTE, execution={"taskSupport": "required"}),
            "fail",
            "tool_changed",
            'get changed its taskSupport from "forbidden" to "required"',
        ),
        (TOOLS[:2], "fail", "tool_missing", "remove is gone"),
        (
            with_get(),
            "fail",
            "tool_missing",
            "get is hidden from strict clients: it has no inputSchema",
        ),
        (
            with_get(inputSchema={"properties": {}}),
            "fail",
            "tool_missing",
            'without "type": "object"',
        ),
        (
            with_get(inputSchema=NOTE | {"properties": {"id": {"type": "int"}}}),
            "fail",
            "tool_missing",
            "no JSON Schema",
        ),
        (
            with_get(inputSchema=NOTE, annotations=5),
            "fail",
            "tool_missing",
            "refused by the SDK: annotations",
        ),
        (
            with_get(inputSchema=NOTE | {"required": ["id", "site"]}),
            "fail",
            "tool_changed",
            "get now requires the argument site",
        ),
    ],
)
async def test_a_listing_is_compared_with_the_first_one_seen(
    project, agent, tools, outcome, reason, said
):
    assert (await project.run(PROBE, targets=agent.targets)).outcome == "pass"
    agent.tools = tools
    run = await project.run()
    assert (run.outcome, run.reason, said in run.summary) == (outcome, reason, True), run.summary
    assert (len(run.details["changes"]), agent.calls, agent.sessions) == (
        int(tools != TOOLS),
        [],
        0,
    )


async def test_a_list_that_was_accepted_with_a_secret_in_it_has_not_changed(project, agent):
    source = {"type": "string", "default": "postgres://app:Zq7kP2mW@db/shop"}
    agent.tools = with_get(inputSchema=NOTE | {"properties": {"source": source}})
    await project.run(PROBE, targets=agent.targets)
    with closing(sqlite3.connect(project.db)) as database, database:
        [(accepted,)] = database.execute("SELECT accepted FROM tool_lists")
        assert "app:[removed]@db" in accepted
        plain = accepted.replace("[removed]", "Zq7kP2mW")
        database.execute("UPDATE tool_lists SET accepted = ?", [plain])
    run = await project.run()
    assert (run.outcome, run.details["changes"]) == ("pass", [])


async def test_a_required_tool_is_missed_from_the_first_run(project, agent):
    run = await project.run(PROBE | {"require": ["get", "search"]}, targets=agent.targets)
    assert (run.reason, run.summary) == ("tool_missing", "search is required, and not listed")


@pytest.mark.parametrize(
    ("pages", "reason"),
    [
        (itertools.repeat({"tools": [], "nextCursor": "again"}), "too_large"),
        (({"tools": TOOLS, "nextCursor": str(n)} for n in itertools.count()), "too_large"),
        (itertools.repeat({"tools": [5]}), "unclassified"),
        (itertools.repeat({"code": -32601, "message": "Method not found"}), "unclassified"),
        (itertools.repeat(Answer(429)), "rate_limited"),
    ],
    ids=["loop", "endless", "nameless", "no tools", "429"],
)
async def test_a_listing_that_fails_is_not_accepted(project, agent, pages, reason):
    agent.twist = lambda method, params: next(pages) if method == "tools/list" else None
    agent.targets["agent"]["max_body"] = 5000
    assert (await project.run(PROBE, targets=agent.targets)).reasons == [reason]
    agent.twist = lambda method, params: None
    assert (await project.run()).outcome == "pass"


def test_accept_ends_the_incident_of_a_running_daemon(project, agent):
    project.write({"targets": agent.targets, "probes": [PROBE | {"every": "500ms"}]})
    assert "run it first" in project.cli("accept", "p").stderr
    with project.serve() as served:
        served.awaited("/api/v1/runs")
        agent.tools = TOOLS[1:]
        assert served.awaited("/api/v1/incidents")[0]["summary"] == "add is gone"
        assert project.json("accept", "p") == [
            {"probe": "p", "tools": ["get", "remove"], "changes": ["add is gone"]}
        ]
        served.awaited("/api/v1/incidents?open=false")
