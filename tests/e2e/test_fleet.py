"""Two schedulers and two workers, through kill -9 and a crash of PostgreSQL."""

import threading
import time
from collections import Counter

import pytest

from tests.support.cms import FIND, THEIRS, cycle
from tests.support.fleet import Fleet
from tests.support.postgres import postgres
from tests.support.programs import eventually
from tests.support.servers import Answer
from watcher.store.database import StoreError

CYCLES = ["a", "b", "c", "d"]
PERIOD = 2


class Scene:
    def __init__(self, fleet, cms):
        self.fleet, self._cms = fleet, cms
        self.flowing = threading.Event()
        """While it is clear, each cycle hangs at its first read."""
        self.flowing.set()
        cms.twist = lambda seen, answer: (
            (seen.method != "GET" or self.flowing.wait(60)) and answer()
        )

    def creates(self, name=None, since=0.0):
        posts = [seen for seen in self._cms.server.requests if seen.method == "POST"]
        return [s for s in posts if s.at > since and name in (None, s.json["probe"])]

    def all_pass_again(self, since):
        def passed(name):
            try:
                found = self.fleet.runs(name)
            except StoreError:  # this connection has not heard of the restart yet
                return False
            return any(run.outcome == "pass" and run.started_at > since for run in found)

        eventually(lambda: all(map(passed, CYCLES)), 30 - (time.time() - since))

    def hold_mid_cycle(self):
        """The workers that have a cycle under way, once all have made their object."""
        self.flowing.clear()
        eventually(lambda: len(self._cms.things) >= len(THEIRS) + len(CYCLES))
        return [row[0] for row in self.fleet.query("SELECT worker FROM claims WHERE slot > 0")]


@pytest.mark.timeout(300)
def test_each_slot_runs_once_whatever_dies(project, cms, server):
    pager = server(lambda _: Answer())
    create = {"json": {"title": "canary {{ marker }}", "probe": "{{ probe }}"}}
    cycles = cycle({"create": create, "find": FIND}, name="{{ probe }}", matrix={"probe": CYCLES})
    job = {"name": "job", "kind": "heartbeat", "every": "1d"}
    config = project.write(
        {
            "targets": cms.targets,
            "probes": [cycles | {"every": PERIOD, "timeout": "15s"}, job],
            "notify": [pager.url.replace("http", "json")],
        }
    ).load()
    with postgres() as database, Fleet(project, database.new_database()) as fleet:
        scene = Scene(fleet, cms)
        workers = {name: fleet.worker(name) for name in ("one", "two")}
        first, second = fleet.scheduler(), fleet.scheduler()
        began = time.time()
        eventually(lambda: all(len(scene.creates(name, began)) >= 3 for name in CYCLES))

        # A failure that one replica is told of pages once, and shows on both.
        assert first.http.get("/ping/job/fail").status_code == 200
        eventually(lambda: pager.requests)
        for replica in (first, second):
            assert replica.metric("watcher_incident_open", probe="job") == 1
        (incident,) = second.http.get("/api/v1/incidents").json()
        assert second.http.get(f"/api/v1/runs/{incident['run']}").json()["evidence"]

        victim = Counter(scene.hold_mid_cycle()).most_common(1)[0][0]
        workers[victim].kill()
        first.kill()
        killed_at = time.time()
        scene.flowing.set()
        scene.all_pass_again(killed_at)
        cut = [run for name in CYCLES for run in fleet.runs(name) if run.reason == "interrupted"]
        assert {run.details["worker"] for run in cut} == {victim}

        scene.hold_mid_cycle()
        database.crash()
        crashed_at = time.time()
        scene.flowing.set()
        eventually(lambda: second.http.get("/readyz").status_code == 503)
        assert second.http.get("/ping/job").status_code == 503
        assert second.metric("watcher_store_healthy") == 0
        time.sleep(2 * PERIOD)
        assert not scene.creates(since=crashed_at)
        database.start()
        scene.all_pass_again(time.time())
        assert second.http.get("/ping/job/log").status_code == 200

        second.process.terminate()
        second.process.wait()
        eventually(lambda: not fleet.query("SELECT 1 FROM claims UNION SELECT 1 FROM debts"), 70)
        assert cms.things == THEIRS
        assert len(pager.requests) == 1
        assert fleet.query("SELECT probe FROM incidents") == [("job",)]
        for name in CYCLES:
            schedule, state, ran = config.probes[name].schedule, fleet.state(name), fleet.runs(name)
            made = scene.creates(name)
            assert len({seen.json["title"] for seen in made}) == len(made)
            # Each create has a run, and each slot a run or a miss. The first run may serve two.
            assert sum(run.outcome == "pass" for run in ran) <= len(made) <= len(ran)
            slots = 1 + schedule.count(ran[0].started_at, state.last_slot)
            assert slots - 1 <= len(ran) + sum(state.missed.values()) <= slots + 1
            on_time = [seen.at for seen in made if seen.at > began]
            assert len(set(map(schedule.latest, on_time[:3]))) == 3
    assert "Traceback" not in fleet.logs()
