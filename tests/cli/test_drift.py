"""`watcher drift`, `accept`, `mark` and `--junit`."""

from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pytest

from tests.support.recording import recording
from tests.support.servers import Answer

START = datetime(2026, 8, 13, tzinfo=UTC)
ROWS = [(START + timedelta(minutes=5 * n), 2.5 if n >= 50 else 0.25) for n in range(70)]
FOUND = {
    "series": "value",
    "unit": "number",
    "began_at": "2026-08-13T04:10:00.000Z",
    "detected_at": "2026-08-13T04:55:00.000Z",
    "usual": pytest.approx(0.25, 0.01),
    "now": pytest.approx(2.5, 0.01),
    "ratio": pytest.approx(10, 0.01),
}


def written(project, head, row, rows=ROWS, encoding="utf-8"):
    lines = [head, *(row(at, value) for at, value in rows)]
    (project.folder / "series.csv").write_text("\n".join(lines), encoding)
    return ["drift", "--file", "series.csv"]


@pytest.mark.parametrize(
    ("head", "row", "more"),
    [
        ("timestamp,value", "{:%Y-%m-%d %H:%M:%S},{}".format, {}),
        ("Value\tTimestamp\thost", "{1}\t{0:%Y-%m-%dT%H:%MZ}\ta".format, {"encoding": "utf-16"}),
        ("", lambda at, v: f"{at.timestamp() * 1000:.0f},{v}", {"rows": ROWS[::-1]}),
        (
            "Export\n\nZeit;Dauer",
            lambda at, v: f"{at:%d.%m.%Y %H:%M};{v}\n".replace("2.5", "2,5"),
            {},
        ),
        ("timestamp,value\n2026-08-12,\n2026-08-12 01:00,#N/A", "{:%Y-%m-%d %H:%M},{}".format, {}),
    ],
)
def test_a_file_as_people_save_it(project, head, row, more):
    assert project.json(*written(project, head, row, **more)) == [FOUND]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "is empty"),
        ("timestamp,value\n", "has no row"),
        ("timestamp,value\n2026-08-01,1\n2026-08-02,9\n", "only 2 values"),
        ("timestamp,value\nsoon,1\n", 'line 2: "soon" is not a time'),
        (
            "timestamp,value\n2026-08-01,1\n2026-08-02,-3\n",
            'line 3: "-3" is not a plain number of 0 or more',
        ),
        ("timestamp,value\n01/02/2026,1\n", "--date-order dmy"),
        ("timestamp;value\n2026-08-01;1,250\n", "--decimal"),
        ("when,p50,p99\n2026-08-01,1,2\n", "--time and --value"),
    ],
)
def test_a_file_that_cannot_be_read(project, text, said):
    (project.folder / "series.csv").write_text(text)
    result = project.cli("drift", "--file", "series.csv")
    assert (result.returncode, said in result.stderr) == (2, True), result.stderr


def test_falls_and_named_columns(project):
    rows = [(at, 1 / value) for at, value in ROWS]
    command = written(project, "when,p50,p99", "{:%Y-%m-%d %H:%M},1,{}".format, rows)
    command += ["--time", "when", "--value", "p99"]
    assert project.json(*command) == []
    assert [each["series"] for each in project.json(*command, "--falls")] == ["p99"]


def test_a_file_in_local_time(project):
    command = written(project, "timestamp,value", "{:%Y-%m-%d %H:%M},{}".format)
    [drift] = project.json(*command, "--timezone", "Europe/Berlin")
    assert drift["began_at"] == "2026-08-13T02:10:00.000Z"
    for wrong in ([*command, "--timezone", "Berlin"], ["drift", "--timezone", "UTC"]):
        result = project.cli(*wrong)
        assert (result.returncode, "--timezone" in result.stderr) == (2, True)


async def test_history_gives_the_alarms_that_were_raised_and_accept_ends_them(project, server):
    config = {"probes": [{"name": "p", "kind": "http", "url": server(Answer()).url}]}
    async with recording(project, config) as watch:
        await watch.run(40)
        assert "nothing to accept for p" in project.cli("accept", "p").stderr
        await watch.run(20, seconds=2)
    [incident], [alarm] = project.json("incidents"), project.json("drift")
    assert alarm == {"probe": "p", **incident["drifts"][0]}
    assert project.json("drift", "p", "--min-ratio", 30) == []
    review = project.cli("review").stdout
    assert "These probes pass, but are worse than usual: p." in review
    assert "| 0.1 s | 2 s" in review
    assert project.cli("accept", "*").stdout == "p: duration is now usually 2 s\n"
    assert project.json("incidents", "--open") == []


def test_a_mark_is_checked_stored_and_reviewed(project):
    project.write({"probes": [{"name": "web-1", "kind": "http", "url": "http://127.0.0.1:1"}]})
    for arguments, said in [
        (["x", "--probe", "wbe-*"], "no probe matches"),
        (["x", "--url", "javascript:alert(1)"], "--url: is not a link"),
        (["x", "--at", "2999-01-01"], "in the future"),
        ([" "], "TEXT: must have"),
        ([], "give a text"),
    ]:
        assert said in project.cli("mark", *arguments).stderr
    link = "https://ci.example.com/1?token=abcdef0123456789"
    [added] = project.json(
        "mark", "deploy v42", "--probe", "web-*", "--url", link, "--at", "1h ago"
    )
    assert (added["text"], added["probe"], "abcdef" in added["url"]) == (
        "deploy v42",
        "web-*",
        False,
    )
    assert project.json("mark", "--list") == project.json("review")[0]["marks"] == [added]


def cases(project):
    suite = ElementTree.parse(project.folder / "out/junit.xml").find("testsuite")
    counts = [suite.get(each) for each in ("tests", "failures", "errors")]
    return counts, {case.get("name"): case.find("failure") for case in suite}


@pytest.mark.slow
def test_junit_has_a_case_for_each_run(project, server):
    good, bad = server(Answer()), server(Answer(500, "]]><a>\x00\x1b\uffff"))
    probes = {"good": good.url, "bad": bad.url}
    project.write({"probes": [{"name": n, "kind": "http", "url": u} for n, u in probes.items()]})
    refused = project.cli("run", "--junit", "watcher.yaml/junit.xml")
    assert (refused.returncode, good.requests) == (2, [])
    assert project.cli("run", "--junit", "out/junit.xml").returncode == 1
    counts, failures = cases(project)
    assert (counts, failures["good"]) == (["2", "1", "0"], None)
    assert failures["bad"].get("type") == "server_error"
    assert project.cli("run", "nosuch", "--junit", "out/junit.xml").returncode == 2
    assert cases(project)[0] == ["1", "0", "1"]
    with project.serve():
        assert "add --wait" in project.cli("trigger", "good", "--junit", "out/junit.xml").stderr
        assert project.cli("trigger", "good", "--wait", "--junit", "out/junit.xml").returncode == 0
    assert cases(project) == (["1", "0", "0"], {"good": None})
