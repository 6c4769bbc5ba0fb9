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
        ({"min": 1000}, "$999.75", "$1250.75"),
        ({"min": 1000}, "999,75 €", "1 250,75 €"),
        ({"max": -1}, "$1", "-$5"),
        ({"min": 5000}, "1,234", "9,234.0"),
        ({"min": 500}, "404, 200", "502, 200"),
        ({"min": 500}, "-", "200 : 504"),
        (502, "-, 200", "502, 200"),
        ({"one_of": ["502", "504"]}, "404, 200", "502, 200"),
        ("1, 2", "1, 3", "1, 2"),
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


@pytest.mark.parametrize(
    ("path", "matcher", "value", "outcome"),
    [
        ("$.a[*].name", "rm", [{"name": "ls"}, {"name": "rm"}], "fail"),
        ("$.a[*].name", "rm", [{"name": "ls"}, {"name": "cat"}], "pass"),
        ("$.a[*]", {"min": 500}, ["oops", 200, 500], "fail"),
        ("$.a[*]", {"count": 3}, [1, 2], "pass"),
        ("$.a", 502, ["200", "502"], "fail"),
        ("$.a", {"min": 500}, [200], "pass"),
        ("$.a", {"min_length": 2}, [1, 2], "fail"),
        ("$.a", {"min": 500}, {"code": 200}, "fail"),
    ],
)
async def test_one_good_value_hides_no_other(watch, path, matcher, value, outcome):
    watch.write(lines({"a": value}))
    assert (await watch.run(forbid={path: matcher}, **NO_TOOLS)).outcome == outcome


async def test_a_dash_is_no_id(watch):
    watch.write("id,tool\n-,search\n-,ghost\n")
    assert await watch.findings(id_field="id") == {"ghost": 1}


@pytest.mark.parametrize("start", ["start", "end"])
async def test_a_header_that_comes_again_in_another_order_holds_from_there(watch, start):
    watch.write("id,Tool\n1,search\nTool,id\nfetch,2\n")
    assert await watch.findings(**{"from": start}) == {}
    watch.append("ghost,3\n")
    assert await watch.findings() == {"ghost": 1}


async def test_a_forbidden_row_matches_every_entry(watch):
    watch.write("tool,status\nsearch,500\nfetch,500\nfetch,200\n")
    assert await watch.findings(forbid={"$.tool": "fetch", "$.status": 500}) == {"fetch, 500": 1}


async def test_a_number_is_never_guessed(watch):
    watch.write("ms;id\n1,234;1\n12 34;2\n2000;3\n")
    run = await watch.run(forbid={"$.ms": {"min": 1000}}, id_field="id", **NO_TOOLS)
    assert (run.outcome, "`decimal:" in run.summary) == ("fail", True)
    assert (run.details["findings"], run.details["malformed_rows"]) == ({"2000": 1}, 1)
    assert (await watch.run(decimal=".")).details["findings"] == {"1,234": 1}


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize("batch", [1000, 4])
async def test_a_field_that_is_gone_fails_and_its_rows_wait(watch, batch):
    watch.write(lines({"status": 200}))
    assert await watch.findings(forbid={"$.status": {"min": 500}}, **NO_TOOLS) == {}
    for _ in range(3):
        watch.append(lines({"http_status": 500}) * batch)
        run = await watch.run()
    assert (run.outcome, "$.status is gone" in run.summary) == ("fail", True)
    assert (await watch.run()).outcome == "fail"
    found = await watch.findings(forbid={"$.http_status": {"min": 500}})
    assert found["500"] >= (3000 if batch == 1000 else 4)


async def test_a_field_that_came_back_is_missed_as_soon_the_next_time(watch):
    watch.write("")
    outcomes = []
    for rows in ([{"status": 200}], [{"code": 200}] * 50) * 2:
        watch.append(lines(*rows))
        outcomes.append((await watch.run(forbid={"$.status": 500}, **NO_TOOLS)).outcome)
    assert outcomes == ["pass", "fail", "pass", "fail"]


@pytest.mark.parametrize(
    ("earlier", "settings"),
    [
        ([{"event": "tick"}] * 6, {}),
        ([], {"optional_fields": "status"}),
        ([], {"forbid": {"$.event": "call", "$.status": 500}}),
        ([], {"forbid": {"$.status": {"exists": True, "equals": 500}}}),
    ],
)
async def test_a_log_of_mixed_events_has_lost_no_field(watch, earlier, settings):
    watch.write(lines(*earlier, {"event": "call", "status": 200}, *[{"event": "tick"}] * 50))
    run = await watch.run(**{"forbid": {"$.status": 500}} | NO_TOOLS | settings)
    assert run.outcome == "pass", run.summary


def test_a_missing_log_is_counted_as_a_missed_run(project):
    (path := project.folder / "calls.csv").write_text("tool\nsearch\n")
    probe = {"name": "calls", "kind": "log", "every": "300ms", "file": path.name, "max_age": "1h"}
    with project.write({"probes": [probe]}).serve() as served:
        eventually(lambda: served.metric("watcher_runs_total", outcome="pass") >= 1)
        assert served.metric("watcher_missed_runs_total", cause="job") == 0
        path.unlink()
        eventually(lambda: served.metric("watcher_missed_runs_total", cause="job") >= 1)


def test_coverage_has_a_state_for_a_log_that_is_to_become_a_heartbeat(project):
    (project.folder / "calls.csv").write_text("tool\nsearch\n")
    log = {"name": "p", "kind": "log", "file": "calls.csv", "max_age": "1h"}
    promises = [{"name": "jobs-run", "text": "Jobs run.", "detect_within": "1d", "probes": ["p"]}]
    with project.write({"probes": [log], "promises": promises}).serve() as served:
        eventually(lambda: served.metric("watcher_runs_total", outcome="pass") >= 1)
    project.write({"probes": [{"name": "p", "kind": "heartbeat"}], "promises": promises})
    done = project.cli("coverage")
    assert ("Traceback" in done.stderr, "jobs-run" in done.stdout) == (False, True)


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
