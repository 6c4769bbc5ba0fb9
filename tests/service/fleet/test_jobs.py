"""What becomes of a fleet's jobs: queues, no worker, another config, a frozen worker."""

import json
import signal
import threading

import pytest

from tests.support.cms import THEIRS, cycle
from tests.support.fleet import Fleet
from tests.support.postgres import PASSWORD
from tests.support.programs import eventually
from tests.support.servers import Answer


@pytest.fixture
def fleet(project, postgres_url):
    with Fleet(project, postgres_url) as started:
        yield started
    assert "Traceback" not in started.logs()
    assert PASSWORD not in started.logs()


def test_a_job_waits_for_a_worker_of_its_queue_and_is_missed_without_one(project, fleet, server):
    site = server(lambda _: Answer())
    probe = {"kind": "http", "every": "1s", "headers": {"x-api-key": "the-secret-key"}}
    near = probe | {"name": "near", "url": f"{site.url}/near"}
    far = probe | {"name": "far", "url": f"{site.url}/far", "queue": "eu"}
    project.write({"probes": [near, far]})
    served = fleet.enter_context(project.serve("--name", "home"))
    eventually(lambda: served.metric("watcher_missed_runs_total", probe="far", cause="overload"))
    eventually(lambda: served.metric("watcher_probe_success", probe="near"))
    assert {seen.path for seen in site.requests} == {"/near"}
    jobs = fleet.query("SELECT args FROM procrastinate_jobs WHERE queue_name = 'eu'")
    assert set(jobs[0][0]) == {"probe", "slot", "config", "run"}
    assert "secret" not in json.dumps(jobs)

    fleet.worker("abroad", "--queue", "eu")
    (asked,) = project.json("trigger", "far", "--wait")
    assert (asked["outcome"], asked["worker"], asked["queue"]) == ("pass", "abroad", "eu")
    assert {run.details["worker"] for run in fleet.runs("near")} == {"home"}
    eventually(lambda: len(fleet.query("SELECT id FROM procrastinate_jobs")) <= 2)


def test_a_worker_with_another_config_says_so_until_its_files_are_the_same(project, fleet, server):
    site, theirs = server(lambda _: Answer()), project.folder / "theirs.yaml"
    probe = {"name": "p", "kind": "http", "every": "1s"}
    project.write({"probes": [probe | {"url": f"{site.url}/old"}]}).config_path.rename(theirs)
    project.write({"probes": [probe | {"url": f"{site.url}/new"}]})
    worker = fleet.worker("stale", "-c", theirs)
    served = fleet.scheduler()
    run = eventually(lambda: fleet.runs("p"))[0]
    assert (run.reason, run.conclusive) == ("probe_error", False)
    assert "the config of the worker stale differs" in run.summary
    assert not site.requests
    assert served.metric("watcher_probe_success") is None
    assert not served.http.get("/api/v1/incidents").json()

    theirs.write_text(project.config_path.read_text())
    worker.send_signal(signal.SIGHUP)
    eventually(lambda: served.metric("watcher_probe_success"))
    assert {seen.path for seen in site.requests} == {"/new"}


def test_a_frozen_workers_late_result_is_only_history(project, fleet, server):
    answer = threading.Event()
    site = server(lambda _: Answer(200 if len(site.requests) > 1 else answer.wait(60) and 500))
    project.write({"probes": [{"name": "p", "kind": "http", "url": site.url, "timeout": "5m"}]})
    frozen, served = fleet.worker("frozen"), fleet.scheduler()
    eventually(lambda: site.requests)
    frozen.send_signal(signal.SIGSTOP)
    try:
        fleet.query("UPDATE claims SET lease_until = 0")
        (cut,) = eventually(lambda: fleet.runs("p"))
        assert (cut.reason, cut.conclusive) == ("interrupted", False)
        before = fleet.state("p")
        answer.set()
    finally:
        frozen.send_signal(signal.SIGCONT)
    (late,) = eventually(lambda: [run for run in fleet.runs("p") if run.id != cut.id])
    assert (late.reason, late.details["late_for"]) == ("server_error", cut.id)
    assert fleet.state("p") == before
    assert not served.http.get("/api/v1/incidents").json()
    assert len(site.requests) == 1


def test_a_job_that_was_lost_before_it_began_still_runs_once(project, fleet, server):
    site = server(lambda _: Answer())
    project.write({"probes": [{"name": "p", "kind": "http", "url": site.url, "every": "300d"}]})
    fleet.scheduler()
    # As when a worker fetches it and dies.
    eventually(lambda: fleet.query("UPDATE procrastinate_jobs SET status = 'doing' RETURNING id"))
    fleet.worker("next")
    (run,) = eventually(lambda: fleet.runs("p"))
    assert (run.outcome, len(site.requests)) == ("pass", 1)
    eventually(lambda: not fleet.query("SELECT id FROM procrastinate_jobs"))


async def test_a_run_that_has_lost_its_lease_writes_no_more_and_looks_before_it_deletes(
    project, cms
):
    update = {"method": "PATCH", "url": "/things/{{ id }}", "json": {"note": "{{ revision }}"}}
    order = ["create", "read", "update", "read", "delete", "read"]
    probe = cycle({"update": update}, order=order)
    del probe["steps"]["list"]
    config = project.write({"targets": cms.targets, "probes": [probe]}).load()

    def swept_and_reused(seen, answer):
        reply = answer()
        if seen.method == "GET":
            cms.things["3"] = {"id": 3, "title": "someone else's by now"}
        return reply

    cms.twist = swept_and_reused
    async with project.runner() as runner:
        finished = await runner.run(
            config, config.probes["p"], "schedule", held=lambda: len(cms.server.requests) < 2
        )
    assert (finished.run.reason, finished.run.conclusive) == ("interrupted", False)
    assert [seen.method for seen in cms.server.requests if seen.method != "GET"] == ["POST"]
    assert cms.things.keys() == {*THEIRS, "3"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["worker"], "needs --db postgresql://"),
        (["serve", "--no-worker"], "needs --db postgresql://"),
        (["runs", "--db", "mysql://me:hunter2@127.0.0.1/x"], "or a postgresql:// URL"),
        (["runs", "--db", "postgresql://me:hun@ter2@127.0.0.1/x"], "percent-encode"),
    ],
)
def test_a_wrong_way_to_ask_for_a_fleet_is_explained(project, arguments, message):
    result = project.cli(*arguments)
    assert (result.returncode, "ter2" in result.stderr) == (2, False)
    assert message in result.stderr
