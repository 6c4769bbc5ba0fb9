"""A daemon that is starved, frozen, reloaded without rest, or whose clock is set."""

import os
import random
import signal
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.cms import FIND, THEIRS, cycle
from tests.support.faults import all_pass_again, assert_no_bug, http, missed, rows, tell
from tests.support.nginx import nginx
from tests.support.programs import eventually, started
from tests.support.servers import Answer

STARVED = 25
BUSY = f"import time\nend = time.monotonic() + {STARVED}\nwhile time.monotonic() < end: pass"


@pytest.fixture
def healthy(project, cms):
    """Probes with tight limits, and cycles on a store that is stale for less than they allow."""
    gone = {}

    def lagging(seen, answer):
        if seen.method == "DELETE" and (thing := cms.things.get(seen.path.rpartition("/")[2])):
            gone[seen.path] = thing, seen.at
        thing, at = gone.get(seen.path, (None, 0))
        return Answer(200, thing) if seen.method == "GET" and seen.at < at + 0.5 else answer()

    cms.twist, stale = lagging, {"allow": "1s", "watch": "3s", "poll": "200ms", "confirm": 2}
    settings = {"every": "8s", "timeout": "3s", "stale": stale}
    cycles = [cycle({"find": FIND}, name=f"cycle-{n}", **settings) for n in range(3)]
    with nginx(project.folder / "nginx", ttl=1) as site:  # it stays quick on a busy machine
        url, quick = site.origin_url, {"within": "200ms"}
        probes = [http(f"plain-{n}", url, timeout="1s") for n in range(10)]
        probes += [http(f"quick-{n}", url, expect=quick) for n in range(20)]
        top = {"defaults": {"every": "2s"}, "targets": cms.targets}
        project.write(top | {"probes": probes + cycles})
        yield [each["name"] for each in probes]


def assert_blames_itself(what, project, served, healthy, cms):
    all_pass_again(served, healthy)
    causes = missed(served)
    outcomes = dict(rows(project, "SELECT outcome, count(*) FROM runs GROUP BY outcome"))
    stalled = round(served.metric("watcher_stalled_seconds_total"), 1)
    tell(what, missed=causes, runs=outcomes, stalled_s=stalled)
    assert rows(project, "SELECT incident FROM incidents") == []
    assert stalled > 5
    assert causes.keys() <= {"overload", "downtime"}
    assert outcomes["degraded"], "no stale window was measured"
    ours = cms.things.keys() - THEIRS.keys()
    eventually(lambda: not ours & cms.things.keys(), 60)
    assert_no_bug(project)


@pytest.mark.parametrize(("nice", "loops"), [(10, 2), (19, 2)])
def test_starvation_pages_no_one(project, healthy, cms, nice, loops):
    core = {max(os.sched_getaffinity(0))}
    with project.serve() as served:
        all_pass_again(served, healthy)
        threads = [int(each.name) for each in Path(f"/proc/{served.process.pid}/task").iterdir()]
        for thread in threads:
            os.sched_setaffinity(thread, core)
            os.setpriority(os.PRIO_PROCESS, thread, nice)
        with ExitStack() as busy:
            for _ in range(loops):
                loop = started([sys.executable, "-c", BUSY], project.folder / "busy.log")
                os.sched_setaffinity(busy.enter_context(loop).pid, core)
            time.sleep(STARVED)
        for thread in Path(f"/proc/{served.process.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), os.sched_getaffinity(0))
            if os.geteuid() == 0:
                os.setpriority(os.PRIO_PROCESS, int(thread.name), 0)
        assert_blames_itself(f"starved at nice {nice}", project, served, healthy, cms)


def test_freezes_of_any_length_page_no_one(project, healthy, cms):
    chance = random.Random(8)
    with project.serve() as served:
        all_pass_again(served, healthy)
        # Short ones in quick succession are what a container's CPU limit does.
        for frozen, awake in [(0.06, 0.002)] * 150 + [(s, 1) for s in (0.3, 0.9, 1.5, 3, 8)]:
            served.process.send_signal(signal.SIGSTOP)
            time.sleep(frozen)
            served.process.send_signal(signal.SIGCONT)
            time.sleep(chance.uniform(0, awake))
        assert_blames_itself("frozen", project, served, healthy, cms)


@pytest.mark.parametrize("jump", [86400, 600, -600, -86400])
def test_after_a_clock_jump_probes_go_on_and_a_real_fault_is_told(project, server, cms, jump):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if not library:
        pytest.skip("libfaketime is not installed (Debian package: libfaketime)")
    offset, answers, chat = project.folder / "offset", [Answer()], server(Answer())
    offset.write_text("+0")
    project.env |= {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(offset)}
    project.env |= {"FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    project.env |= {"FAKETIME_FORCE_MONOTONIC_FIX": "0"}
    slow = server(lambda _: time.sleep(0.8) or Answer())
    probes = [http(f"up-{n}", slow.url) for n in range(5)]
    probes += [cycle(), http("breaks", server(lambda _: answers[-1]).url)]
    top = {"targets": cms.targets, "notify": [f"json://127.0.0.1:{chat.port}/"]}
    project.write({"defaults": {"every": "2s"}, "probes": probes} | top)
    # A probe that writes does not take a slot twice, unless it would wait for over an hour.
    going_on = [each["name"] for each in probes if each["name"] != "p" or jump != -600]
    with project.serve() as served:
        all_pass_again(served, going_on)
        (project.folder / "next").write_text(f"{jump:+}")
        (project.folder / "next").replace(offset)
        time.sleep(2)
        created = cms.server.lines.count("POST /things")
        all_pass_again(served, going_on, 15)
        assert (cms.server.lines.count("POST /things") > created) == ("p" in going_on)
        answers.append(Answer(500))
        eventually(lambda: chat.requests)
        answers.append(Answer())
        eventually(lambda: "RESOLVED" in chat.requests[-1].json["title"])
        reasons = dict(rows(project, "SELECT reason, count(*) FROM runs GROUP BY reason"))
        tell(f"clock {jump:+} s", missed=missed(served), runs_by_reason=reasons)
        assert ("downtime" in missed(served)) == (jump > 0)
    assert rows(project, "SELECT probe FROM incidents") == [("breaks",)]
    assert cms.things == THEIRS
    assert_no_bug(project)


def test_a_reload_every_second_loses_and_doubles_no_slot(project, server, cms):
    site = server(Answer())
    steady = [http(f"get-{n}", f"{site.url}/get-{n}") for n in range(40)]
    steady += [http(f"post-{n}", f"{site.url}/post-{n}", method="POST") for n in range(10)]

    def configure(turn):
        probes = [each | {"description": f"turn {turn}"} for each in steady]
        probes += [cycle(name=f"cycle-{turn % 3}"), http(f"brief-{turn}", site.url)]
        project.write({"defaults": {"every": "3s"}, "targets": cms.targets, "probes": probes})

    configure(0)
    with project.serve() as served:
        all_pass_again(served, [each["name"] for each in steady])
        began = time.time()
        for turn in range(1, 31):
            configure(turn)
            assert served.http.post("/-/reload").status_code == 200
            time.sleep(max(0, began + turn - time.time()))
        ended = time.time()
        time.sleep(2)
        tell("30 reloads", missed=missed(served), requests=len(site.requests))
        assert not missed(served)
    config = project.load()
    for name in (each["name"] for each in steady):
        schedule = config.probes[name].schedule
        asked = Counter(round(schedule.latest(s.at)) for s in site.requests if s.path == f"/{name}")
        assert {asked[round(slot)] for slot in schedule.between(began, ended)} == {1}, name
    assert rows(project, "SELECT probe FROM incidents") == []
    assert cms.things == THEIRS
    assert_no_bug(project)
