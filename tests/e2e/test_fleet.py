"""Two schedulers and two workers, through kill -9 and a crash of PostgreSQL."""

import threading
import time
from bisect import bisect
from collections import Counter

import pytest

from tests.support.cms import FIND, THEIRS, cycle
from tests.support.fleet import Fleet, until_it_says
from tests.support.postgres import postgres
from tests.support.programs import eventually
from tests.support.servers import Answer

CYCLES = ["a", "b", "c", "d"]
PERIOD = 1


class Scene:
    def __init__(self, fleet, cms):
        self.fleet, self._cms = fleet, cms
        self.flowing = threading.Event()
        """While it is clear, each new cycle hangs at its first read."""
        self.flowing.set()
        self._to_hold, self._held = set(), []
        cms.twist = self._twist

    def _twist(self, seen, answer):
        if seen.path in self._to_hold and not self.flowing.is_set():
            self._held.append(seen.path)
            self.flowing.wait(60)
        reply = answer()
        if seen.method == "POST" and not self.flowing.is_set():
            self._to_hold.add(reply.headers["location"])
        return reply

    def creates(self, name=None, since=0.0):
        posts = [seen for seen in self._cms.server.requests if seen.method == "POST"]
        return [s for s in posts if s.at > since and name in (None, s.json["probe"])]

    def slots_seen(self, name):
        """For each create that the target got, the slot and run that had last begun."""
        begun = self.fleet.begun(name)
        times = [each.at for each in begun]
        return [begun[bisect(times, seen.at) - 1] for seen in self.creates(name)]

    def all_pass_again(self, since):
        def passed(name):
            return any(r.outcome == "pass" and r.started_at > since for r in self.fleet.runs(name))

        eventually(lambda: all(map(passed, CYCLES)), 30 - (time.time() - since))

    def hold_mid_cycle(self):
        """The workers that have a cycle under way, once all have made their object."""
        self._to_hold, self._held = set(), []
        self.flowing.clear()
        eventually(lambda: len(self._held) == len(CYCLES))
        return dict(self.fleet.query("SELECT run_id, worker FROM claims WHERE probe <> 'job'"))


@pytest.mark.timeout(300)
def test_each_slot_runs_once_whatever_dies(project, cms, server):
    pager = server(lambda _: Answer())
    create = {"json": {"title": "canary {{ marker }}", "probe": "{{ probe }}"}}
    cycles = cycle({"create": create, "find": FIND}, name="{{ probe }}", matrix={"probe": CYCLES})
    job = {"name": "job", "kind": "heartbeat", "every": "1d"}
    project.write(
        {
            "targets": cms.targets,
            "probes": [cycles | {"every": PERIOD, "timeout": "1m"}, job],
            "notify": [pager.url.replace("http", "json")],
        }
    )
    with postgres() as database, Fleet(project, database.new_database()) as fleet:
        scene = Scene(fleet, cms)
        fleet.keep_accounts()
        workers = {name: fleet.launch(name, "worker") for name in ("one", "two")}
        first, second = fleet.scheduler(), fleet.scheduler()
        for worker in workers.values():
            until_it_says(worker, "is working")
        all_up = time.time()

        # A failure that one replica is told of pages once, and shows on both.
        assert first.http.get("/ping/job/fail").status_code == 200
        for replica in (first, second):
            eventually(lambda r=replica: r.metric("watcher_incident_open", probe="job") == 1)
        (incident,) = second.awaited("/api/v1/incidents")
        assert second.http.get(f"/api/v1/runs/{incident['run']}").json()["evidence"]
        eventually(lambda: fleet.query("SELECT 1 FROM deliveries"))
        eventually(lambda: all(len(scene.creates(name, all_up)) >= 3 for name in CYCLES), 60)

        under_way = scene.hold_mid_cycle()
        victim = Counter(under_way.values()).most_common(1)[0][0]
        workers[victim].kill()
        first.kill()
        killed_at = time.time()
        scene.flowing.set()
        scene.all_pass_again(killed_at)
        cut = {run.id for n in CYCLES for run in fleet.runs(n) if run.reason == "interrupted"}
        assert cut == {run_id for run_id, worker in under_way.items() if worker == victim}

        scene.hold_mid_cycle()
        with database.away():
            crashed_at = time.time()
            scene.flowing.set()
            eventually(lambda: second.http.get("/readyz").status_code == 503)
            assert second.http.get("/ping/job").status_code == 503
            assert second.metric("watcher_store_healthy") == 0
            time.sleep(2 * PERIOD)
            assert not scene.creates(since=crashed_at)
        scene.all_pass_again(time.time())
        assert second.http.get("/ping/job/log").status_code == 200

        scene.hold_mid_cycle()  # so that no job is on its way when the last scheduler goes
        second.process.terminate()
        second.process.wait()
        scene.flowing.set()
        eventually(lambda: not fleet.query("SELECT 1 FROM claims") and cms.things == THEIRS)
        eventually(lambda: not fleet.query("SELECT debt FROM debts WHERE revisit IS NULL"), 70)
        assert cms.things == THEIRS
        assert len(pager.requests) == 1
        assert fleet.query("SELECT probe FROM incidents") == [("job",)]
        for name in CYCLES:
            seen, ran = scene.slots_seen(name), fleet.runs(name)
            assert len({each.slot for each in seen}) == len(scene.creates(name))
            passes = {run.details.get("late_for", run.id) for run in ran if run.outcome == "pass"}
            assert passes <= {each.run_id for each in seen}
            fleet.check_accounts(name)
    assert "Traceback" not in fleet.logs()
