"""`--log-format json`."""

import json

from tests.support.faults import http
from tests.support.programs import eventually
from tests.support.servers import Answer

SECRET = 'hunter"2-sesame'


def test_each_line_is_json_with_the_verdict_and_no_secret_or_control_character(project, server):
    site = server(Answer(200, f"\x1b[2J\x07\x7f\u2028\nseen {SECRET}"))
    project.env["API_TOKEN"] = SECRET
    settings = {"headers": {"x-key": "${API_TOKEN}"}, "expect": {"text": {"equals": "fine"}}}
    project.write({"defaults": {"every": "3000d"}, "probes": [http("p", site.url, **settings)]})
    with project.serve("--log-format", "json") as served:
        [run] = eventually(served.runs)
        project.write({"probes": [http("p", site.url, **{f"\x1b{SECRET}": 1})]})
        assert served.http.post("/-/reload").status_code == 400
    lines = served.log.read_bytes().decode().removesuffix("\n").split("\n")
    assert all(line.isprintable() and "sesame" not in line for line in lines), lines
    entries = [json.loads(line) for line in lines]
    assert all(entry.keys() >= {"time", "level", "message"} for entry in entries)
    assert {entry["level"] for entry in entries} == {"info", "warning", "error"}
    [verdict] = [entry for entry in entries if "run" in entry]
    about = {"probe": "p", "run": run["id"], "outcome": "fail", "layer": "contract"}
    assert verdict.items() >= (about | {"reason": "expectation_failed"}).items()
    assert "seen" in verdict["message"]
