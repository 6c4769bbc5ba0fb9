"""A fleet of real processes through the troubles that take too long for CI."""

import signal
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.support import providers
from tests.support.cms import FIND, THEIRS, cycle
from tests.support.fleet import Fleet, until_it_says
from tests.support.postgres import PASSWORD, postgres
from tests.support.programs import eventually
from tests.support.servers import Answer
from watcher.store.connect import connect
from watcher.store.database import StoreError

pytestmark = pytest.mark.timeout(300)
JOB = {"name": "job", "kind": "heartbeat", "every": "1d"}


@pytest.fixture
def database():
    with postgres() as started:
        yield started


@pytest.fixture
def fleet(project, database):
    with Fleet(project, database.new_database()) as started:
        yield started
    assert "Traceback" not in started.logs(), started.logs()
    assert PASSWORD not in started.logs()


UNFINISHED = "SELECT 1 FROM claims UNION SELECT 1 FROM debts WHERE revisit IS NULL"


def passed_since(fleet, name, moment):
    return [run for run in fleet.runs(name) if run.outcome == "pass" and run.started_at > moment]


def settle(fleet, *replicas):
    for replica in replicas:
        replica.process.terminate()
        replica.process.wait(30)
    eventually(lambda: not fleet.query(UNFINISHED), 70)


@contextmanager
def pinging(replicas):
    """Once a second, each in turn. The list may grow."""
    done = threading.Event()

    def ping():
        for turn in range(300):
            with suppress(httpx.TransportError):
                replicas[turn % len(replicas)].http.get("/ping/job", timeout=2)
            if done.wait(1):
                return

    thread = threading.Thread(target=ping)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_processes_that_start_at_once_wait_for_an_empty_database(project, database, fleet, cms):
    fleet.query("CREATE TABLE invoices (id int); CREATE SCHEMA ours")
    fleet.url = project.env["WATCHER_DB"] = f"{fleet.url}?options=-csearch_path%3Dours"
    project.write({"targets": cms.targets, "probes": [cycle(every="300d")]})
    with database.away():
        workers = [fleet.launch(name, "worker") for name in "ab"]
        replicas = [fleet.launch(name, "serve", "--listen", "127.0.0.1:0") for name in "cd"]
        for process in workers + replicas:
            until_it_says(process, "waiting for it")
    for process in workers + replicas:
        until_it_says(process, "is working" if process in workers else "metrics at")
    eventually(lambda: passed_since(fleet, "p", 0))
    time.sleep(2)
    assert [line for line in cms.server.lines if "POST" in line] == ["POST /things"]
    theirs = fleet.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    assert theirs == [("invoices",)]
    refused = project.cli("worker", "--db", fleet.url.replace(PASSWORD, "wrong-word"))
    assert (refused.returncode, "wrong-word" in refused.stderr) == (2, False)


@pytest.mark.parametrize("trouble", ["away", "frozen"])
def test_all_resumes_after_forty_seconds(project, database, fleet, cms, server, trouble):
    site = server(Answer())
    rare = {"name": "rare", "kind": "http", "url": site.url, "every": "35s"}
    beat = JOB | {"every": "10s", "grace": "20s"}
    probes = [cycle({"find": FIND}, every="2s"), rare, beat]
    config = project.write({"targets": cms.targets, "probes": probes}).load()
    fleet.keep_accounts()
    fleet.worker("one")
    leaving, first = fleet.worker("two"), fleet.scheduler()
    fleet.enter_context(pinging([first]))
    second = fleet.scheduler()
    eventually(lambda: passed_since(fleet, "p", 0) and passed_since(fleet, "rare", 0))
    with getattr(database, trouble)():
        began = time.time()
        time.sleep(20)
        assert {each.http.get("/ping/job").status_code for each in (first, second)} == {503}
        assert first.metric("watcher_store_healthy") == 0
        leaving.terminate()
        time.sleep(20)
        assert not [s for s in cms.server.requests if s.method == "POST" and s.at > began + 1]
    back = time.time()
    eventually(lambda: second.http.get("/ping/job").status_code == 200)
    # A slot that fell in the outage does not wait for the next.
    owed = config.probes["rare"].schedule.latest(back)
    eventually(lambda: fleet.state("rare").last_slot >= owed, 8)
    eventually(lambda: passed_since(fleet, "p", back) and passed_since(fleet, "rare", back))
    assert leaving.wait(30) == 0
    settle(fleet, first, second)
    assert cms.things == THEIRS
    assert fleet.state("p").missed["downtime"] >= 17
    fleet.check_accounts("p")
    assert fleet.query("SELECT incident FROM incidents WHERE layer <> 'probe'") == []
    job = fleet.state("job")
    assert (list(job.missed), job.runs.get("fail")) == (["unobserved"], None)


@pytest.mark.parametrize("where", ["between statements", "in a pipeline"])
def test_a_process_that_freezes_with_the_write_lock_loses_it(project, fleet, server, where):
    site = server(Answer())
    project.write({"probes": [{"name": "p", "kind": "http", "url": site.url, "every": "1s"}]})
    fleet.enter_context(project.serve())

    def freeze(connection):
        if where == "in a pipeline":
            wire = connection.connection.driver_connection.pgconn
            wire.enter_pipeline_mode()
            wire.send_query_params(b"SELECT 1", [])
            wire.flush()
            wire.send_flush_request()
            wire.flush()
        began = time.time()
        eventually(lambda: passed_since(fleet, "p", began + 2), 40)
        if where == "in a pipeline":
            wire.finish()

    with closing(connect(fleet.url)) as ours, pytest.raises(StoreError):  # noqa: SIM117
        with ours.writing() as connection:
            freeze(connection)
    assert not fleet.query("SELECT 1 FROM incidents")


def test_stopping_and_continuing_each_process_repeats_nothing(project, fleet, cms):
    names = [f"p{number}" for number in range(8)]
    create = {"json": {"title": "{{ marker }}", "probe": "{{ p }}"}}
    probe = cycle({"create": create, "find": FIND}, name="{{ p }}", matrix={"p": names}, every=1)
    project.write({"targets": cms.targets, "probes": [probe]})
    fleet.keep_accounts()
    workers, replicas = [fleet.worker(n) for n in "ab"], [fleet.scheduler(), fleet.scheduler()]
    for process, seconds in [(replicas[0].process, 7), (workers[0], 25), (workers[1], 7)]:
        process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        process.send_signal(signal.SIGCONT)
        time.sleep(2)
    now = time.time()
    eventually(lambda: all(passed_since(fleet, name, now) for name in names))
    settle(fleet, *replicas)
    made = [seen.json for seen in cms.server.requests if seen.method == "POST"]
    assert len({each["title"] for each in made}) == len(made)
    for name, count in Counter(each["probe"] for each in made).items():
        assert count <= sum(fleet.state(name).runs.values())
        fleet.check_accounts(name)
    assert cms.things == THEIRS
    assert not fleet.query("SELECT incident FROM incidents")


def hold_reads_of_our_object(cms, until):
    def twist(seen, answer):
        if seen.method == "GET" and cms.things != THEIRS:
            until.wait(60)
        return answer()

    cms.twist = twist


def test_a_worker_that_is_told_to_stop_cleans_up_first(project, fleet, cms):
    reading = threading.Event()
    hold_reads_of_our_object(cms, reading)
    project.write({"targets": cms.targets, "probes": [cycle(every="300d", timeout="1m")]})
    worker, _ = fleet.worker("one"), fleet.scheduler()
    eventually(lambda: "GET /things/3" in cms.server.lines)
    cms.twist = lambda seen, answer: answer()  # that read stays held, and the clean-up's are not
    worker.terminate()
    assert (worker.wait(20), cms.things) == (0, THEIRS)
    reading.set()
    assert [run.reason for run in fleet.runs("p")] == ["interrupted"]
    assert not fleet.query(UNFINISHED)
    assert not fleet.query("SELECT 1 FROM incidents")


def test_heartbeats_are_judged_once_and_wait_for_a_worker(project, fleet, server):
    pager = server(Answer())
    silent = JOB | {"name": "silent", "every": "3s", "grace": "1s"}
    report = JOB | {"name": "report", "file": "report.txt", "grace": "10s", "queue": "files"}
    probes = [JOB | {"every": "4s", "grace": "10s"}, silent, report]
    project.write({"probes": probes, "notify": [pager.url.replace("http", "json")]})
    fleet.enter_context(pinging(replicas := [fleet.scheduler()]))
    replicas.append(fleet.scheduler())
    time.sleep(20)
    fleet.launch("late", "worker")
    fleet.launch("files", "worker", "--queue", "files")
    (project.folder / "report.txt").write_text("done")
    eventually(lambda: passed_since(fleet, "job", 0), 60)
    eventually(lambda: pager.requests and passed_since(fleet, "report", 0))
    assert {run.details["worker"] for run in fleet.runs("report")} == {"files"}
    assert fleet.query("SELECT probe FROM incidents") == [("silent",)]
    settle(fleet, *replicas)  # which ends the pings too
    missed = [slot for run in fleet.runs("silent") for slot in run.details["missed_slots"]]
    assert len(set(missed)) == len(missed) == sum(fleet.state("silent").missed.values()) >= 6
    assert len(pager.requests) == 1


def test_each_kind_keeps_its_memory_from_one_worker_to_the_next(project, fleet, agent, server):
    model, rows = server(providers.text("openai-chat")), project.folder / "calls.jsonl"
    rows.write_text('{"tool": "bad"}\n')
    paid = {"api": "openai-chat", "base_url": model.url, "model": "m", "prompt": "Hi"}
    paid |= {"api_key": "sk-secret-key", "budget": {"requests_per_day": 4}}
    log = {"file": rows.name, "from": "start", "tool_field": "tool", "tools_from": ["good"]}
    probes = [
        {"name": "paid", "kind": "generation", **paid},
        {"name": "log", "kind": "log", **log},
        {"name": "tools", "kind": "tools", "target": "agent"},
        {"name": "env", "kind": "command", "command": ["sh", "-c", "env; exit 2"]},
    ]
    project.write({"defaults": {"every": "1s"}, "targets": agent.targets, "probes": probes})
    first, replicas = fleet.worker("one"), [fleet.scheduler(), fleet.scheduler()]
    eventually(lambda: passed_since(fleet, "tools", 0), 90)
    fleet.worker("two")
    first.terminate()
    agent.tools.pop()
    eventually(lambda: fleet.state("tools").reason == "tool_missing", 90)
    assert project.cli("accept", "tools").returncode == 0
    eventually(lambda: fleet.state("tools").outcome == "pass")
    eventually(lambda: fleet.state("paid").reason == "budget_spent")
    assert len(model.requests) == 4
    assert sum(run.reason == "unknown_tool_called" for run in fleet.runs("log")) == 1

    settle(fleet, *replicas)
    commands = [
        *(["run", "tools"], ["runs"], ["show", fleet.state("env").last_run_id], ["replay"]),
        *(["selftest"], ["coverage"], ["incidents"], ["ack", 1], ["note", 1, "--ticket", "T"]),
        *(["resolve", 1], ["silence", "env", "--for", "1h", "--reason", "why"], ["cleanup"]),
        *(["review"], ["record", "seen", "--began", "2020-01-01", "--detected", "2020-01-02"]),
    ]
    for command in commands:
        result = project.cli(*command)
        said = result.stdout + result.stderr
        assert (result.returncode in (0, 1), "Traceback" in said) == (True, False), (command, said)
        assert PASSWORD not in said


def test_a_reload_may_reach_one_replica_long_before_the_other(project, fleet, server):
    site = server(Answer())

    def probe(name, **more):
        return {"name": name, "kind": "http", "url": f"{site.url}/{name}", "every": 1} | more

    before = [probe("paused"), probe("removed"), probe("moved"), probe("slower")]
    project.write({"probes": [*before, probe("stuck", every="300d", queue="typo")]})
    fleet.worker("home")
    fleet.worker("abroad", "--queue", "eu")
    first, second = fleet.scheduler(), fleet.scheduler()
    eventually(lambda: all(passed_since(fleet, each["name"], 0) for each in before))
    after = [probe("moved", queue="eu"), probe("slower", every=2), probe("stuck", every="300d")]
    project.write({"probes": [*after, probe("paused", paused=True), probe("new", every="300d")]})
    for replica in (first, second):
        replica.process.send_signal(signal.SIGHUP)
        eventually(lambda replica=replica: "reloaded" in replica.log.read_text())
        since = time.time() + 1
        assert project.json("trigger", "new", "--wait")[0]["outcome"] == "pass"
        time.sleep(5)
        paths = {seen.path for seen in site.requests if seen.at > since}
        assert paths - {"/new", "/stuck"} == {"/moved", "/slower"}
        assert len(fleet.runs("stuck")) == 1
    assert {run.details["worker"] for run in passed_since(fleet, "moved", since)} == {"abroad"}
    assert not fleet.query("SELECT incident FROM incidents")


def test_clocks_that_differ_by_seconds_repeat_nothing(project, fleet, cms):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if library is None:
        pytest.skip("libfaketime is not installed (Debian package: libfaketime)")
    beat = JOB | {"every": "3s", "grace": "3s"}
    project.write({"targets": cms.targets, "probes": [cycle(every=2), beat]})

    def skewed(seconds):
        project.env |= {"LD_PRELOAD": str(library), "FAKETIME": f"{seconds:+}"}
        project.env |= {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_FORCE_MONOTONIC_FIX": "0"}
        return fleet

    fleet.keep_accounts()
    skewed(-6).worker("behind")
    skewed(6).worker("ahead")
    behind = skewed(-4).scheduler()
    fleet.enter_context(pinging([behind]))
    ahead = skewed(4).scheduler()
    time.sleep(10)
    ahead.kill()
    so_far = fleet.state("p").runs["pass"]
    eventually(lambda: fleet.state("p").runs["pass"] >= so_far + 3)
    settle(fleet, behind)
    creates = sum(seen.method == "POST" for seen in cms.server.requests)
    assert (fleet.state("p").runs, cms.things) == ({"pass": creates}, THEIRS)
    fleet.check_accounts("p")
    assert not fleet.query("SELECT incident FROM incidents")


def test_a_fleet_carries_on_a_history_from_a_daemon_that_was_killed(project, fleet, cms, server):
    pager, site, reading = server(Answer()), server(Answer(500)), threading.Event()
    reading.set()
    hold_reads_of_our_object(cms, reading)
    probes = [cycle(every=2), {"name": "bad", "kind": "http", "url": site.url, "every": 1}]
    notify = [pager.url.replace("http", "json")]
    project.write({"targets": cms.targets, "probes": probes, "notify": notify})
    with project.serve("--db", project.db) as alone:
        eventually(lambda: any(each["notified_at"] for each in alone.awaited("/api/v1/incidents")))
        reading.clear()
        eventually(lambda: cms.things != THEIRS)
        time.sleep(1)
        alone.kill()
    reading.set()
    assert project.cli("migrate", "--db", project.db, "--to", fleet.url).returncode == 0
    failures, served = fleet.state("bad").runs["fail"], fleet.scheduler()
    fleet.worker("one")
    eventually(lambda: fleet.state("bad").runs["fail"] > failures + 3)
    assert len(pager.requests) == 1
    site.script = lambda _: Answer()
    eventually(lambda: len(pager.requests) == 2)
    settle(fleet, served)
    assert cms.things == THEIRS
    assert fleet.query("SELECT probe, resolved_at > 0 FROM incidents") == [("bad", True)]
