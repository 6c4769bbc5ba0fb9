"""kill -9 at 200 random moments under mixed load. KILLS and SEED choose others."""

import itertools
import json
import math
import os
import random
import re
import signal
import statistics
import threading
import time
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress

import httpx
import pytest

from tests.support import providers
from tests.support.cms import BY_MARKER, FIND, ORDER, THEIRS, UPDATE, cycle
from tests.support.debts import listed_markers
from tests.support.faults import assert_no_bug, http, rows, tell
from tests.support.programs import eventually
from tests.support.servers import Answer, free_port
from watcher.store.connect import connect

KILLS, SEED = int(os.environ.get("KILLS", "200")), int(os.environ.get("SEED", "8"))
MARKER = re.compile(r"canary (watcher\w+)")


class World:
    """The systems that the daemon watches, and the jobs and people around it."""

    def __init__(self, server, cms):
        self.cms, self.breaking = cms, True
        self.acknowledged, self.incidents = set(), set()
        cms.twist = lambda seen, answer: time.sleep(0.02) or (answer(), time.sleep(0.02))[0]
        self.site, self.chat, self.flaky = server(Answer()), server(Answer()), server(self._flaky)
        self.paid = server(lambda _: time.sleep(0.3) or providers.text("openai-chat"))

    def _flaky(self, seen):
        broken = self.breaking and (seen.at / 9 + int(seen.path[1:]) / 4) % 1 < 0.5
        return Answer(500 if broken else 200)

    def config(self):
        probes = [{"name": "job", "kind": "heartbeat", "every": "1h", "grace": "1h"}]
        for n in range(4):
            often = {"order": ORDER, "every": "3s", "max_leftovers": 50}
            asking = {"api": "openai-chat", "model": providers.MODEL, "prompt": "Hello"}
            asking |= {"base_url": f"{self.paid.url}/ask-{n}", "every": "7s"}
            write = {"method": "POST", "url": f"{self.paid.url}/flow-{n}"}
            probes += [
                cycle({"update": UPDATE, "find": FIND}, name=f"id-{n}", **often),
                cycle(BY_MARKER, name=f"marker-{n}", **often),
                {"name": f"ask-{n}", "kind": "generation"} | asking,
                {"name": f"flow-{n}", "kind": "flow", "steps": {"write": write}, "every": "7s"},
                http(f"flaky-{n}", f"{self.flaky.url}/{n}", every="1s"),
            ]
        probes += [http(f"up-{n}", f"{self.site.url}/up-{n}", every="4s") for n in range(40)]
        notify = [f"json://127.0.0.1:{self.chat.port}/"]
        return {"targets": self.cms.targets, "probes": probes, "notify": notify}

    @contextmanager
    def asking(self, port):
        """Pings, and notes each incident that the daemon shows."""
        done = threading.Event()

        def ask():
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
                for number in itertools.takewhile(lambda _: not done.wait(0.05), itertools.count()):
                    with suppress(httpx.TransportError):
                        if client.post("/ping/job", content=str(number)).status_code == 200:
                            self.acknowledged.add(number)
                        if number % 4 == 0:
                            shown = client.get("/api/v1/incidents?open=true").json()
                            self.incidents |= {(each["id"], each["probe"]) for each in shown}

        thread = threading.Thread(target=ask)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


def live_and_die(project, port, chance, log):
    """Returns when it was killed. One life in ten ends while the daemon starts."""
    with project.start("serve", "--listen", f"127.0.0.1:{port}", log=log) as process:
        if chance.random() < 0.1:
            time.sleep(chance.uniform(0, 0.5))
        else:
            eventually(lambda: "metrics at" in log.read_text(), 60)
            time.sleep(min(6, chance.expovariate(1 / 1.4)))
        at = time.time()
        process.kill()
        assert process.wait() == -signal.SIGKILL, log.read_text()
    return at


def repeats(schedule, arrivals):
    """Requests with no slot of their own. One sent at the end of a slot may arrive in the next."""
    taken, found = -math.inf, []
    for at in arrivals:
        free = [slot for slot in (schedule.latest(at - 1), schedule.latest(at)) if slot > taken]
        taken, found = (free[0], found) if free else (taken, [*found, at])
    return found


def news(chat):
    """How often each alert was told of, by its state, its probe and its run."""
    text = "\n".join(seen.json["message"] for seen in chat.requests if seen.body)
    entry = r"^(CRITICAL|RESOLVED) ([\w-]+): .*?watcher show (\w+)"
    return Counter(re.findall(entry, text, re.MULTILINE | re.DOTALL))


def seconds_lost(project, site, kills):
    """For each kill, the age of the oldest request of a passing probe whose run was not stored."""
    stored, lost = defaultdict(list), dict.fromkeys(kills, 0.0)
    for name, began, record in rows(project, "SELECT probe, started_at, record FROM runs"):
        stored[name].append((began, began + json.loads(record)["duration_seconds"] + 0.01))
    for seen in site.requests:
        if not any(began <= seen.at <= ended for began, ended in stored[seen.path[1:]]):
            kill = next(at for at in kills if at > seen.at - 0.3)
            lost[kill] = max(lost[kill], kill - seen.at)
    return list(lost.values())


@pytest.mark.timeout(1800)
def test_kills_lose_nothing_that_was_acknowledged_and_repeat_no_write(project, server, cms):
    world, port, chance = World(server, cms), free_port(), random.Random(SEED)
    config = project.write(world.config()).load()
    kills, debts = [], set()
    connect(str(project.db)).close()
    with world.asking(port):
        for n in range(KILLS):
            kills.append(live_and_die(project, port, chance, project.folder / f"serve-{n}.log"))
            alive = set(MARKER.findall(str(cms.things.copy())))
            owed = set(listed_markers(project))
            assert alive <= owed, f"objects without a debt after kill {n}"
            debts |= owed
    world.breaking = False
    with project.serve():
        eventually(lambda: not listed_markers(project), 120)
        unfinished = "SELECT id FROM incidents WHERE resolved_at IS NULL OR announcing"
        eventually(lambda: not rows(project, unfinished), 360)

    pings = Counter(int(body) for (body,) in rows(project, "SELECT body FROM signals"))
    incidents = set(rows(project, "SELECT id, probe FROM incidents"))
    told = news(world.chat)
    sent = cms.server.requests
    creates = Counter(
        m for s in sent if s.method in ("POST", "PUT") for m in MARKER.findall(str(s.body))
    )
    updates = Counter(seen.path for seen in sent if seen.method == "PATCH")
    arrivals = defaultdict(list)
    for seen in world.paid.requests:
        arrivals[seen.path.split("/")[1]].append(seen.at)
    lost = seconds_lost(project, world.site, kills)
    tell(
        f"{KILLS} kills",
        acknowledged_pings=len(world.acknowledged),
        incidents=len(incidents),
        messages=len(world.chat.requests),
        news_told_twice=f"{sum(count > 1 for count in told.values())} of {len(told)}",
        creates=len(creates),
        debts_at_a_kill=len(debts),
        flow_writes_and_prompts=len(world.paid.requests),
        seconds_of_passes_lost=f"median {statistics.median(lost):.2f}, most {max(lost):.2f}",
    )
    assert_no_bug(project)
    assert rows(project, "PRAGMA integrity_check") == [("ok",)]
    assert all((world.acknowledged, world.incidents, debts, len(arrivals) == 8))
    assert {pings[number] for number in world.acknowledged} == {1}
    assert world.incidents <= incidents
    assert {probe.partition("-")[0] for _, probe in incidents} == {"flaky"}
    resolved = {probe for state, probe, _ in told if state == "RESOLVED"}
    assert resolved == {probe for _, probe in incidents}
    assert {*creates.values(), *updates.values()} == {1}
    for name, times in arrivals.items():
        assert repeats(config.probes[name].schedule, sorted(times)) == [], name
    assert cms.things == THEIRS
    assert not {seen.path for seen in sent} & {f"/things/{key}" for key in THEIRS}
