"""Pings to a running daemon."""

import os
import re
import socket
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime

from tests.support.programs import eventually, program, started
from tests.support.project import ROOT
from tests.support.servers import Answer, free_port
from watcher.model.signals import Event
from watcher.web.ping_limit import Limiter

TOKEN = "5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278"
JOB = {"name": "job", "kind": "heartbeat", "every": "1h", "grace": "1m", "token": TOKEN}


def stored(project):
    with closing(sqlite3.connect(project.db)) as connection:
        return connection.execute("SELECT event, exit_status, body FROM signals").fetchall()


def test_the_healthchecks_protocol(project):
    others = [
        JOB | {"name": "by-name", "token": None},
        JOB | {"name": "by-slug", "token": "pingkey/nightly"},
    ]
    project.write({"probes": [JOB, *others]})
    with project.serve() as served:
        for method, path, status in [
            ("GET", f"/ping/{TOKEN}/start?rid={TOKEN.upper()}", 200),
            ("HEAD", f"/ping/{TOKEN}", 200),
            ("POST", f"/{TOKEN}/fail", 200),
            ("POST", f"/ping/{TOKEN}/log", 200),
            ("GET", f"/ping/{TOKEN}/7", 200),
            ("GET", f"/ping/{TOKEN}/0/", 200),
            ("GET", "/ping/by-name", 200),
            ("GET", "/pingkey/nightly/start", 200),
            ("GET", f"/ping/{TOKEN}/256", 400),
            ("GET", f"/ping/{TOKEN}?rid=<b>", 400),
            ("GET", f"/ping/{TOKEN}/finish", 404),
            ("GET", "/ping/job", 404),
            ("GET", "/by-name", 404),
            ("POST", "/ping/unknown", 404),
        ]:
            assert served.http.request(method, path).status_code == status, path
        events = ["start", "success", "fail", "log", "fail", "success", "success", "start"]
        assert [row[0] for row in stored(project)] == events
        eventually(lambda: len(served.runs("job")) == 4)
        assert [run["reason"] for run in served.runs("job")] == [
            None,
            "job_failed",
            "job_failed",
            None,
        ]


def test_a_crontab_line_works_and_a_long_body_is_cut_without_its_secrets(project):
    project.write({"probes": [JOB]})
    project.env["WATCHER_TOKEN"] = "for-everything-else"
    with project.serve() as served:
        line = [
            program("curl", "curl"),
            "-fsSi",
            "-m",
            "30",
            "--noproxy",
            "*",
            "--data-binary",
            "@-",
        ]
        output = f"pinging {TOKEN}\n" + "x" * 3_000_000
        answer = subprocess.run(
            [*line, f"{served.url}/{TOKEN}/1"], input=output, capture_output=True, text=True
        )
        assert (answer.returncode, answer.stdout[-2:]) == (0, "OK")
        assert "ping-body-limit: 100000" in answer.stdout
        [incident] = served.awaited("/api/v1/incidents")
        evidence = served.http.get(f"/api/v1/runs/{incident['run']}").text
    [(_, _, body)] = stored(project)
    assert (99_000 < len(body) <= 100_000, body.startswith(b"pinging [removed]")) == (True, True)
    assert TOKEN not in evidence + str(incident) + served.log.read_text()


def test_expect_passes_no_body_that_it_has_not_seen_whole(project):
    project.write({"probes": [JOB | {"expect": {"text": {"not_contains": "ERROR"}}}]})
    with project.serve() as served:
        bodies = ["x" * 160_000 + "…", "x" * 160_000 + "ERROR", "x" * 1_000_000 + "ERROR"]
        for count, body in enumerate(bodies, 1):
            assert served.http.post(f"/ping/{TOKEN}", content=body).text == "OK"
            eventually(lambda count=count: len(served.runs("job")) == count)
        with socket.create_connection(("127.0.0.1", int(served.url.rpartition(":")[2]))) as line:
            head = f"POST /ping/{TOKEN} HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: 99\r\n\r\n"
            line.sendall(head.encode() + b"so far, so good")
        eventually(lambda: len(served.runs("job")) == 4)
        runs = served.runs("job")[::-1]
    assert [run["reason"] for run in runs] == [None, "expectation_failed", *["probe_error"] * 2]
    assert ("larger than" in runs[2]["summary"], "broke off" in runs[3]["summary"]) == (True, True)


def test_a_value_that_was_removed_from_a_ping_passes_no_check(project):
    expect = {"json": {"$.rotate_secret": {"not_contains": "ERROR"}}}
    with project.write({"probes": [JOB | {"expect": expect}]}).serve() as served:
        served.http.post(f"/ping/{TOKEN}", json={"rotate_secret": "ERROR: timeout"})
        [run] = eventually(lambda: served.runs("job"))
    assert (run["reason"], "$.rotate_secret" in run["summary"]) == ("probe_error", True)


def test_every_kind_of_refused_ping_is_logged_without_its_token(project):
    project.write({"probes": [JOB, JOB | {"name": "by-name", "token": None}]})
    project.env["WATCHER_TOKEN"] = "for-everything-else"
    mistyped = TOKEN[:-1]
    with project.serve() as served:
        assert served.http.get(f"/{TOKEN}", headers={"accept-language": "en"}).text == "OK"
        for _ in range(3):
            served.http.get(f"/ping/{TOKEN}/256")
            served.http.get("/ping/by-name", headers={"authorization": ""})
            served.http.get(f"/ping/{TOKEN}", headers={"sec-fetch-site": "cross-site"})
            served.http.get(f"/ping/{mistyped}")
            served.http.delete(f"/ping/{TOKEN}")
            served.http.get(f"/{mistyped}", headers={"authorization": ""})
    log = served.log.read_text()
    assert re.findall(r"a ping for (.+) from 127.0.0.1 was refused with (\d+)", log) == [
        *[("job", "400"), ("by-name", "401"), ("job", "403"), ("no known probe", "404")],
        *[("job", "405"), ("no known probe", "401")],
    ]
    assert mistyped not in log


def test_a_flood_is_limited_for_its_own_probe_and_event_alone(project, server):
    site = server(Answer())
    home = {"name": "home", "kind": "http", "url": site.url, "every": "500ms"}
    project.write({"probes": [JOB, JOB | {"name": "other", "token": None}, home]})
    with project.serve() as served, ThreadPoolExecutor(8) as pool:
        statuses = list(
            pool.map(lambda _: served.http.get(f"/{TOKEN}/log").status_code, range(1000))
        )
        assert statuses.count(200) == len(stored(project)) >= 100
        assert statuses.count(429) == served.metric("watcher_pings_refused_total", probe="job") > 0
        assert (
            served.http.get(f"/{TOKEN}/fail").status_code
            == served.http.get("/ping/other").status_code
            == 200
        )
        assert {run["outcome"] for run in eventually(lambda: served.runs("home"))} == {"pass"}


def test_the_limit_is_a_burst_of_100_and_then_5_a_second():
    limiter = Limiter()
    admitted = [sum(limiter.admits("p", Event.LOG, now) for _ in range(200)) for now in (0, 1, 100)]
    assert admitted == [100, 5, 100]


def test_an_acknowledged_ping_survives_a_kill_and_restarts_move_no_deadline(project):
    project.write({"probes": [JOB]})
    with project.serve() as served:
        before = time.time()
        assert served.http.get(f"/ping/{TOKEN}").text == "OK"
        served.kill()
        after = time.time()
    deadlines = []
    for _ in range(2):
        with project.serve() as served:
            eventually(lambda: served.metric("watcher_probe_success"))
            deadlines.append(served.metric("watcher_probe_deadline_timestamp_seconds"))
            assert len(served.runs()) == 1
            served.kill()
    assert deadlines[0] == deadlines[1]
    assert before - 0.001 <= deadlines[0] - (3600 + 60 + 30 + 30) <= after + 0.001


def test_in_a_restart_the_manuals_line_gets_through_and_a_lost_ping_pages_no_one(project):
    [(line, options), (_, of_the_example)] = [
        re.search(r"\* \* \*  (\S+; (curl .*) http\S+)", (ROOT / page).read_text()).groups()
        for page in ("docs/heartbeats.md", "probes/heartbeats.yaml")
    ]
    assert options == of_the_example
    (project.folder / "review.sh").symlink_to("/bin/true")
    hasty = JOB | {"name": "hasty", "token": "hasty-token", "every": "2s", "grace": "3s"}
    project.write({"probes": [JOB, hasty]})
    url, said = f"http://127.0.0.1:{(port := free_port())}", project.folder / "curl.log"
    line = line.replace("https://watcher.example.com", url).replace("TOKEN", TOKEN)
    once = [program("curl", "curl"), "-fs", "--noproxy", "*", f"{url}/ping/hasty-token"]
    with project.serve(port=port) as served:
        times = []
        for wait in (0, 2):
            time.sleep(wait)
            subprocess.run(once, check=True, capture_output=True)
            times.append(time.time())
        served.kill()
    env = {"PATH": f"{project.folder}:{os.environ['PATH']}"}
    with started(["sh", "-c", line], said, env=env) as crontab:
        eventually(lambda: "(7)" in said.read_text())
        time.sleep(max(0, 2 * times[1] - times[0] - time.time()))
        assert subprocess.run(once).returncode == 7
        with project.serve(port=port) as served:
            assert crontab.wait(60) == 0
            assert [run["outcome"] for run in eventually(lambda: served.runs("job"))] == ["pass"]
            *_, first = eventually(lambda: [r for r in served.runs("hasty") if r["unobserved"]])
    assert (first["outcome"], first["missed"]) == ("degraded", 0)
    assert datetime.fromisoformat(first["unobserved_slots"][0]).timestamp() <= times[1] + 2.5


def test_a_silent_job_opens_one_incident_and_a_late_ping_ends_it_and_leaves_the_count(project):
    project.write({"probes": [JOB | {"every": "2s", "grace": "500ms"}]})
    with project.serve() as served:
        eventually(lambda: served.metric("watcher_missed_runs_total", cause="job") >= 2)
        [incident] = served.awaited("/api/v1/incidents")
        assert incident["detection_min_seconds"] == incident["detection_max_seconds"] >= 0.5
        labels = {"probe": "job", "reason": "missed_run", "layer": "job", "severity": "critical"}
        eventually(lambda: served.metric("watcher_incident_open", **labels))
        served.http.get(f"/ping/{TOKEN}")
        assert served.awaited("/api/v1/incidents?open=false")[0]["id"] == incident["id"]
        assert served.metric("watcher_missed_runs_total", cause="job") >= 2
        assert served.metric("watcher_detection_latency_seconds_count", kind="heartbeat") >= 1


def test_while_the_store_is_locked_pings_get_503_and_the_deadman_stops(project, server):
    deadman = server(Answer())
    project.write({"probes": [JOB], "deadman": {"url": f"{deadman.url}/alive", "every": "200ms"}})
    with project.serve() as served, closing(sqlite3.connect(project.db, timeout=30)) as other:
        eventually(lambda: len(deadman.requests) > 1)
        other.execute("BEGIN IMMEDIATE")
        assert served.http.get(f"/ping/{TOKEN}").status_code == 503
        eventually(lambda: "the deadman was not pinged" in served.log.read_text())
        so_far = len(deadman.requests)
        time.sleep(1.5)
        assert len(deadman.requests) == so_far
        other.rollback()
        eventually(lambda: len(deadman.requests) > so_far)
    assert (stored(project), set(deadman.lines)) == ([], {"GET /alive"})


def test_a_trigger_with_nothing_new_to_judge_exits_by_the_standing_verdict(project):
    project.write({"probes": [{"name": "job", "kind": "heartbeat"}]})
    with project.serve() as served:
        assert project.cli("trigger", "job", "--wait").returncode == 0
        served.http.get("/ping/job/3")
        served.awaited("/api/v1/incidents")
        result = project.cli("trigger", "job", "--wait")
    assert (result.returncode, "still failing: the job exited with 3" in result.stderr) == (1, True)
