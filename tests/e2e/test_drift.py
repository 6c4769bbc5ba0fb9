"""Drift in real daemons: the demo's three, and one in a fleet."""

import time

import yaml

from tests.support.fleet import Fleet
from tests.support.programs import eventually
from tests.support.recording import recording
from tests.support.servers import Answer
from watcher.demo.cases import CASES, DRIFTED
from watcher.demo.config_file import write_config
from watcher.demo.site import Site
from watcher.store import incidents
from watcher.web.server import listen, serving, url_of


async def test_the_demos_window_and_model_each_raise_one_warning(project, steady):
    site, now = Site(), None
    with listen("127.0.0.1", 0) as listener:
        whole = yaml.safe_load(write_config(project.folder, url_of(listener)).read_text())
        cases = [c for c in CASES if c.reason == DRIFTED and c.probe != "catalogue"]
        async with serving(site.app, listener):
            for number, case in enumerate(cases, 1):
                [probe] = [each for each in whole["probes"] if each["name"] == case.probe]
                config = {"targets": whole["targets"], "probes": [probe]}
                async with recording(project, config, now) as watch:
                    for on in (False, True):
                        site.faults.switch(case.fault, on)
                        # After a stale run, one leaves the reader alone and measures nothing.
                        await watch.run(times=1 if on else 40)
                        await watch.run(times=15 if on else 1)
                    found, now = await watch.incidents(), watch.now
                assert (len(found), found[-1].severity) == (number, "warning")
                assert case.words in found[-1].summary


def test_a_fleet_learns_on_one_worker_and_notices_on_another(project, server, postgres_url):
    pause = [0.0]

    def answer(_):
        time.sleep(pause[0])
        return Answer()

    probe = {"name": "p", "kind": "http", "url": server(answer).url, "every": "100ms"}
    project.write({"probes": [probe | {"drift": {"min_ratio": 4}}]})
    with Fleet(project, postgres_url) as fleet:
        scheduler, first = fleet.scheduler(), fleet.worker("first")
        eventually(lambda: scheduler.metric("watcher_drift_ratio", series="duration"), 90)
        first.terminate()
        first.wait(60)
        pause[0] = 0.7
        fleet.worker("second")
        about = {"reason": "drifted", "layer": "trend", "severity": "warning"}
        eventually(lambda: scheduler.metric("watcher_incident_open", **about), 90)
        assert scheduler.metric("watcher_drift_ratio", series="duration") > 4
        assert [each.reason for each in fleet.read(incidents.found_open)] == ["drifted"]
