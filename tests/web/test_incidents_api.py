"""Incidents and silences, over the API and from the command line."""

import pytest

from tests.support.programs import eventually
from tests.support.project import Project
from tests.support.servers import Answer


def test_an_incident_is_stamped_noted_acknowledged_and_resolved(project, server):
    site = server(Answer(500))
    project.write({"probes": [{"name": "home", "kind": "http", "url": site.url, "every": "3000d"}]})
    with project.serve() as served:
        [incident] = served.awaited("/api/v1/incidents")
        assert (incident["found_by"], incident["detection_max_seconds"]) == ("probe", None)
        path, post = f"/api/v1/incidents/{incident['id']}", served.http.post

        def alert(status, **labels):
            body = {"alerts": [7, {"status": status, "labels": {"probe": "home"} | labels}]}
            return post("/api/v1/alertmanager", json=body).json()["stamped"]

        assert [
            alert("resolved", layer="service"),
            alert("firing"),
            alert("firing", layer="job"),
        ] == [0, 0, 0]
        assert [alert("firing", layer="service"), alert("firing", layer="service")] == [1, 0]
        assert post(f"{path}/ack").json()["acknowledged_at"]
        assert post(f"{path}/note", json={"text": "looking", "ticket": "OPS-1"}).status_code == 200
        [noted] = project.json("note", incident["id"], "the pool", "--cause-layer", "Network")
        assert [note["text"] for note in noted["notes"]] == ["looking", "the pool"]
        assert (noted["cause_layer"], noted["layer"], noted["ticket"]) == (
            "network",
            "service",
            "OPS-1",
        )
        assert "acknowledged" in project.cli("incidents").stdout

        assert project.json("resolve", incident["id"])[0]["resolved_by"] == "person"
        eventually(lambda: served.metric("watcher_incident_open") is None)
        project.cli("trigger", "home", "--wait")
        assert [each["id"] for each in project.json("incidents", "--open")] == [incident["id"] + 1]


def test_a_fault_that_a_person_found_has_its_exact_latency_and_pages_no_one(project):
    times = ["--began", "2026-06-01", "--detected", "2026-09-01T02:00+02:00"]
    [found] = project.json("record", "calls to missing tools", *times, "--layer", "model")
    assert (found["found_by"], found["resolved_at"], found["layer"]) == ("person", None, "model")
    assert found["detection_min_seconds"] == found["detection_max_seconds"] == 92 * 86400
    assert "92 d" in project.cli("incidents").stdout
    with project.write({"probes": [{"name": "job", "kind": "heartbeat"}]}).serve() as served:
        assert served.metric("watcher_incident_open") is None
        assert served.metric("watcher_detection_latency_seconds_sum", kind="person") == 92 * 86400
        entry = {"summary": "another", "began": "3h ago", "detected": "now", "resolved": "now"}
        assert (
            served.http.post("/api/v1/incidents", json=entry).json()["detection_max_seconds"]
            == 10800
        )


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("ledger"))
    with project.write({"probes": [{"name": "job", "kind": "heartbeat"}]}).serve() as running:
        yield running


def test_a_silence_over_the_api(served):
    silence = served.http.post(
        "/api/v1/silences", json={"probe": "j*", "for": "2h", "reason": "move"}
    ).json()
    assert served.http.get("/api/v1/silences").json() == [silence]
    eventually(lambda: "move" in (served.http.get("/api/v1/probes/job").json()["muted"] or ""))
    assert served.http.delete(f"/api/v1/silences/{silence['id']}").status_code == 200
    eventually(lambda: served.metric("watcher_probe_muted") == 0)


def test_bad_requests_get_an_error_that_names_the_cause(served):
    fault = {"summary": "x", "began": "2026-01-02", "detected": "2026-01-03"}
    for path, body, status, message in [
        ("incidents/9/ack", None, 404, "there is no incident 9"),
        (f"incidents/{'9' * 30}/ack", None, 400, "must be a number"),
        ("incidents/1/note", {}, 400, "a note needs"),
        ("incidents", [], 400, "must be a JSON object"),
        ("incidents", fault | {"detected": "2026-01-01"}, 400, "before the fault began"),
        ("incidents", fault | {"began": "01/02/2026"}, 400, "write it like 2026-08-01"),
        ("incidents", fault | {"detected": "8000-01-01"}, 400, "in the future"),
        ("incidents", fault | {"layer": "netwrok"}, 400, "did you mean 'network'?"),
        ("incidents", fault | {"summary": "x" * 10_001}, 400, "1 to 10,000 characters"),
        ("silences", {"probe": "jbo", "for": "1h", "reason": "x"}, 400, "did you mean 'job'?"),
        ("silences", {"probe": "job", "for": "1h"}, 400, "reason: is missing"),
        ("alertmanager", {"alerts": 1}, 400, "not an Alertmanager webhook"),
    ]:
        reply = served.http.post(f"/api/v1/{path}", json=body)
        assert (reply.status_code, message in reply.json()["error"]) == (status, True), reply.text
    assert served.http.get("/api/v1/incidents").json() == []
