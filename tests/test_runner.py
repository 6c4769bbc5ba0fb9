"""The watcher's own trouble is never the target's."""

import json
import time
from dataclasses import replace

from tests.support.cms import THEIRS, cycle
from tests.support.servers import Answer
from watcher.kinds.table import KINDS


async def test_a_crash_while_observing_keeps_what_was_seen_and_cleans_up(project, cms, monkeypatch):
    monkeypatch.setattr("watcher.kinds.cycle.sightings.Sighting.as_read", lambda *_: 1 / 0)
    finished = await project.finish(cycle(order=["create", "read", "delete"]), targets=cms.targets)
    assert (finished.run.reason, finished.run.layer, cms.things) == ("probe_error", "probe", THEIRS)
    steps = [visit["step"] for visit in json.loads(finished.evidence())["visits"]]
    assert (steps[:2], steps.count("delete")) == (["create", "read"], 1)


async def test_a_crash_while_judging_is_no_pass(project, server, monkeypatch):
    monkeypatch.setitem(KINDS, "http", replace(KINDS["http"], judge=lambda *_: 1 / 0))
    run = await project.run({"url": server(Answer()).url})
    assert (run.reason, "ZeroDivisionError" in run.summary) == ("probe_error", True)


async def test_a_clock_jump_voids_the_run(project, server, monkeypatch):
    real = time.time
    site = server(
        lambda seen: monkeypatch.setattr(time, "time", lambda: real() + 600) or Answer(500)
    )
    run = await project.run({"url": site.url})
    assert (run.reasons, run.conclusive) == (["interrupted"], False)
