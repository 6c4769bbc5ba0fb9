"""Unknown tools, forbidden rows and silence, and the incidents that they open."""

import json
import shutil
import time

import pytest

from tests.support.programs import eventually
from tests.support.project import ROOT
from tests.support.servers import Answer
from watcher.base.time import clock_time, parse_time, timestamp
from watcher.config.problems import ConfigError

NO_TOOLS = {"tool_field": None, "tools_from": None}
START = parse_time("2026-03-01")


def test_125_calls_to_34_tools_open_an_incident_dated_by_the_first(project):
    times = [START + n * 92 * 86400 // 1000 for n in range(1000)]
    rows = [
        f"{clock_time(at)},{f'ghost_{n // 8 % 34}' if n % 8 == 7 else 'search'}\n"
        for n, at in enumerate(times)
    ]
    path = project.folder / "calls.csv"
    path.write_text("Time,Tool\n" + "".join(reversed(rows)))
    probe = {"name": "calls", "kind": "log", "every": "300ms", "file": path.name, "from": "start"}
    fields = {"time_field": "time", "tool_field": "tool", "tools_from": ["search"]}
    project.write({"probes": [probe | fields]})

    (record,) = project.json("run")
    with project.serve() as served:
        served.awaited("/api/v1/incidents")
        eventually(lambda: served.metric("watcher_runs_total", outcome="pass") >= 2)
    with project.serve() as served:
        passes = served.metric("watcher_runs_total", outcome="pass")
        eventually(lambda: served.metric("watcher_runs_total", outcome="pass") > passes)
        failures = served.metric("watcher_runs_total", outcome="fail")
        (incident,) = served.awaited("/api/v1/incidents")

    assert (len(record["findings"]), sum(record["findings"].values())) == (34, 125)
    assert "125 calls to 34 unknown tools" in incident["summary"]
    assert (incident["reason"], incident["layer"]) == ("unknown_tool_called", "model")
    assert (incident["first_bad_at"], incident["resolved_at"]) == (timestamp(times[7]), None)
    assert incident["detection_min_seconds"] == incident["detection_max_seconds"]
    assert failures == 1


def mcp(seen):
    if seen.method != "POST" or "id" not in seen.json:
        return Answer(202 if seen.method == "POST" else 405)
    about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
    result = {
        "initialize": {"protocolVersion": "2025-06-18"} | about,
        "tools/list": {"tools": [{"name": "search", "inputSchema": {"type": "object"}}]},
    }.get(seen.json["method"])
    body = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    return Answer(200, {"jsonrpc": "2.0", "id": seen.json["id"]} | body)


@pytest.mark.parametrize(("start", "found"), [("start", {"old": 1}), ("end", {})])
async def test_rows_wait_while_the_tools_cannot_be_listed(watch, server, start, found):
    down, up = ({"agent": {"mcp": {"url": server(each).url}}} for each in (Answer(401), mcp))
    watch.write("tool\nold\n")
    run = await watch.run(tools_from="agent", targets=down, **{"from": start})
    assert run.reasons == ["auth_rejected"]
    watch.append("search\nghost\n")
    assert (await watch.run(targets=down)).reasons == ["auth_rejected"]
    assert await watch.findings(targets=up) == found | {"ghost": 1}


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    ("matcher", "good", "bad"),
    [
        (500, 200, 500),
        ("500", 5000, 500),
        ({"min": 500}, 499.5, 503),
        ({"min": 1000}, "12,5", "1,234.5"),
        ({"one_of": [429, 500]}, 200, "429"),
        ({"matches": "^5"}, 205, 502),
        (True, "FALSE", "TRUE"),
        ({"exists": True}, "", "boom"),
    ],
)
async def test_forbid_treats_cells_and_json_alike(watch, as_json, matcher, good, bad):
    def row(value):
        return json.dumps({"status": value}) + "\n" if as_json else f'1,"{value}"\n'

    watch.write("id,Status\n" * (not as_json) + row(good))
    run = await watch.run(forbid={"$.status": matcher}, **NO_TOOLS)
    assert (run.outcome, run.reached) == ("pass", "verified")
    watch.append(row(bad))
    run = await watch.run()
    assert (run.reasons, run.details["findings"]) == (["expectation_failed"], {str(bad): 1})


async def test_a_forbidden_row_matches_every_entry(watch):
    watch.write("tool,status\nsearch,500\nfetch,500\nfetch,200\n")
    assert await watch.findings(forbid={"$.tool": "fetch", "$.status": 500}) == {"fetch, 500": 1}


async def test_a_number_is_never_guessed(watch):
    watch.write("ms;id\n1,234;1\nslow;2\n")
    run = await watch.run(forbid={"$.ms": {"min": 1000}}, **NO_TOOLS)
    assert (run.outcome, "`decimal:" in run.summary) == ("fail", True)
    run = await watch.run(decimal=".")
    assert (run.details["findings"], run.details["malformed_rows"]) == ({"1,234": 1}, 1)


async def test_a_misspelt_forbid_path_is_no_pass(watch):
    watch.write('{"tool": "search", "status": 500}\n')
    run = await watch.run(forbid={"$.staus": 500})
    assert (run.outcome, run.reason) == ("fail", "probe_error")
    assert await watch.findings(forbid={"$.status": 500}) == {"500": 1}


async def test_the_threshold_counts_across_runs_by_the_time_of_rows(watch):
    watch.write("time,status\n")
    limit = {"forbid": {"$.status": 500}, "threshold": {"count": 2, "per": "10m"}}
    outcomes = []
    for minute in (0, 9, 11, 12):
        watch.append(f"{clock_time(START + 60 * minute)},500\n")
        run = await watch.run(time_field="time", **limit, **NO_TOOLS)
        outcomes.append(run.outcome)
    assert outcomes == ["pass", "pass", "pass", "fail"]
    assert run.faults[0].onset == START + 9 * 60
    assert (await watch.run()).outcome == "pass"


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("start", ["start", "end"])
async def test_no_new_row_for_max_age_is_a_missed_run(watch, dated, start):
    last = int(time.time()) - 7200
    watch.write(f"time,tool\n{last},search\n", age=0 if dated else 7200)
    run = await watch.run(max_age="1h", time_field="time" if dated else None, **{"from": start})
    assert run.reasons == ["missed_run"]
    assert last + 3600 <= run.faults[0].onset <= time.time() - 3600
    watch.append("\n")
    assert (await watch.run()).reasons == ["missed_run"]
    watch.append(f"{int(time.time())},search\n")
    assert (await watch.run()).outcome == "pass"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (NO_TOOLS, "checks nothing"),
        ({"tools_from": None}, "without `tools_from`"),
        ({"tools_from": []}, "list tools"),
        ({"tools_from": "agnet"}, "did you mean 'agent'"),
        ({"tools_from": "agent"}, "has no `mcp`"),
        ({"threshold": {"count": 1, "per": "1m"}}, "without `forbid`"),
        ({"forbid": {"$.a": "{{ marker }}"}}, "has no value"),
        ({"encoding": "klingon"}, "not an encoding"),
        ({"tool_field": "$["}, "not a JSONPath"),
    ],
)
async def test_settings_that_cannot_work_are_refused(watch, settings, message):
    with pytest.raises(ConfigError, match=message):
        await watch.run(targets={"agent": {"base_url": "http://127.0.0.1:1"}}, **settings)


@pytest.mark.parametrize(("tool", "reason"), [("get_post", None), ("x", "unknown_tool_called")])
async def test_the_example_notices_an_unknown_tool(project, tool, reason):
    shutil.copy(ROOT / "probes/tool-calls.yaml", project.config_path)
    project.env = {"CALL_LOGS_FOLDER": str(project.folder)}
    (project.folder / "calls.csv").write_text(f"id,time,tool\nc-1,2026-06-03T09:12:44Z,{tool}\n")
    assert (await project.run()).reason == reason
