"""What a daemon and a fleet make of revisits: incidents, marks, metrics, coverage and pages."""

import pytest

from tests.support.cms import THEIRS, readme
from tests.support.debts import let_time_pass
from tests.support.fleet import Fleet
from tests.support.programs import eventually

DAY = 86400


def test_a_loss_is_dated_from_the_write_names_the_marks_since_and_can_be_accepted(project, cms):
    probe = readme(revisit={"kept": ["1d"]}, every="3000d")
    project.write({"targets": cms.targets, "probes": [probe]})
    with project.serve() as served:
        eventually(lambda: served.runs("p"))
        eventually(lambda: served.metric("watcher_kept_objects", probe="p") == 1)
        assert "Kept objects" in served.http.get("/probes/p").text

    let_time_pass(project, DAY)
    assert project.cli("mark", "restored the backup", "--at", "2h ago").returncode == 0
    del cms.things["4"]
    with project.serve() as served:
        [run] = project.json("trigger", "p", "--wait")
        [incident] = served.awaited("/api/v1/incidents")
        assert (run["reason"], incident["reason"]) == ("data_lost", "data_lost")
        assert DAY <= incident["detection_max_seconds"] < DAY + 3600
        # On a busy machine, a run can also be listed as much slower than the one before.
        changes = [each for each in incident["changes"] if not each["what"].startswith("time for")]
        assert [change["to"] for change in changes] == ["restored the backup"]
        assert "kept" in served.http.get(f"/runs/{run['id']}").text
        failed = {"probe": "p", "expected": "kept", "result": "failed"}
        eventually(lambda: served.metric("watcher_revisits_total", **failed) == 1)
        assert served.metric("watcher_leftovers", probe="p") == 0

        assert [run["reason"] for run in project.json("trigger", "p", "--wait")] == ["data_lost"]
        assert project.cli("accept", "p").returncode == 0
        assert [run["outcome"] for run in project.json("trigger", "p", "--wait")] == ["pass"]
        [incident] = served.http.get("/api/v1/incidents").json()
        assert incident["resolved_by"] == "accept"


@pytest.mark.parametrize(
    ("revisit", "says"),
    [({}, "only `revisit.kept` can reveal one"), ({"kept": "1d"}, "can reveal a restored backup")],
)
def test_coverage_says_whether_a_restored_backup_would_be_noticed(project, cms, revisit, says):
    promise = {"name": "articles", "probes": ["p"], "detect_within": "3h"}
    probes = [readme(revisit=revisit)]
    project.write({"targets": cms.targets, "probes": probes, "promises": [promise]})
    [covered] = project.json("coverage")
    assert says in covered["probes"][0]["revisits"]


def test_one_worker_of_a_fleet_revisits_what_another_deleted(project, cms, postgres_server):
    created = []

    def twist(seen, answer):
        reply = answer()
        created.extend([reply.body] if seen.method == "POST" else [])
        return reply

    cms.twist = twist
    project.write({"targets": cms.targets, "probes": [readme(every="3000d")]})
    with Fleet(project, postgres_server.new_database()) as fleet:
        served, first = fleet.scheduler(), fleet.worker("one")
        eventually(lambda: fleet.runs("p"), 60)
        first.terminate()
        assert (first.wait(30), cms.things) == (0, THEIRS)
        cms.things["3"] = created[0]
        fleet.worker("two")
        served.http.post("/api/v1/probes/p/trigger").raise_for_status()
        [run] = eventually(lambda: [run for run in fleet.runs("p") if run.outcome == "fail"], 60)
    assert (run.reason, run.details["worker"]) == ("resurrected", "two")
