"""`flow`: captures, what a fault stops, clean-up and shutdown."""

import asyncio
import threading

import pytest

from tests.support.servers import HANG_UP, Answer
from tests.support.wire import until_hung_up
from watcher.model.run import Trigger

MAKE = {"method": "POST", "url": "/make", "capture": {"id": "$.id"}}
READ = {"url": "/read/{{ id }}"}
DROP = {"method": "DELETE", "url": "/drop/{{ id }}", "always": True}
OTHER = {"url": "/other"}


def flow(project, site, **steps):
    probe = {"name": "p", "kind": "flow", "target": "t", "steps": steps}
    return project.write({"targets": {"t": {"base_url": site.url}}, "probes": [probe]})


async def test_a_capture_keeps_its_digits_and_its_type(project, server):
    site = server(Answer(200, {"id": 9007199254740993}))
    put = READ | {"method": "PUT", "json": ["{{ id }}"], "expect": {"json": {"$.id": "{{ id }}"}}}
    run = await flow(project, site, make=MAKE, put=put).run()
    assert (run.outcome, run.reached, run.complete) == ("pass", "verified", True)
    assert site.lines[1] == "PUT /read/9007199254740993"
    assert site.requests[1].json == [9007199254740993]


async def test_a_failed_expectation_hides_no_later_fault(project, server):
    site = server(lambda seen: Answer(200 if seen.path == "/make" else 500, {"id": 7}))
    make = MAKE | {"expect": {"json": {"$.id": 8}}}
    run = await flow(project, site, make=make, read=READ).run()
    assert (run.reasons, run.complete) == (["expectation_failed", "server_error"], True)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [(Answer(200, {}), "expectation_failed"), (Answer(409, {"id": 7}), "unexpected_status")],
)
async def test_a_missing_capture_stops_only_what_needs_it(project, server, answer, reason):
    site = server(lambda seen: answer if seen.path == "/make" else Answer())
    listed = {"url": "/list", "expect": {"text": {"contains": "{{ id }}"}}}
    run = await flow(project, site, make=MAKE, read=READ, list=listed, other=OTHER, drop=DROP).run()
    assert site.lines == ["POST /make", "GET /other"]
    assert (run.reasons, run.complete) == ([reason], False)


async def test_a_capture_that_fails_does_not_leave_the_older_value(project, server):
    site = server(lambda _: Answer(200, {"id": 7} if len(site.requests) == 1 else {}))
    await flow(project, site, make=MAKE, again=MAKE, drop=DROP).run()
    assert site.lines == ["POST /make"] * 2


async def test_after_a_lost_reply_only_clean_up_runs(project, server):
    site = server(lambda seen: HANG_UP if seen.method == "GET" else Answer(200, {"id": 7}))
    run = await flow(project, site, make=MAKE, read=READ, other=OTHER, drop=DROP).run()
    assert site.lines == ["POST /make", "GET /read/7", "DELETE /drop/7"]
    assert (run.reason, run.complete) == ("connection_lost", False)


@pytest.mark.parametrize(
    ("during", "lines"),
    [
        ("POST", ["POST /make", "DELETE /drop/7"]),
        ("GET", ["POST /make", "GET /read/7", "DELETE /drop/7"]),
    ],
)
async def test_a_shutdown_awaits_a_write_drops_a_read_and_cleans_up(project, server, during, lines):
    loop, told = asyncio.get_running_loop(), threading.Event()

    def script(seen):
        if seen.method == during:
            loop.call_soon_threadsafe(lambda: (runner.interrupt(), told.set()))
            told.wait(30)
        return until_hung_up(seen) if seen.method == "GET" else Answer(200, {"id": 7})

    site = server(script)
    config = flow(project, site, make=MAKE, read=READ, other=OTHER, drop=DROP).load()
    async with project.runner() as runner:
        run = (await runner.run(config, config.probes["p"], Trigger.MANUAL)).run
    assert (site.lines, run.reasons, run.conclusive) == (lines, ["interrupted"], False)


async def test_a_flow_that_begins_during_a_shutdown_sends_nothing(project, server):
    site = server(Answer())
    config = flow(project, site, make=MAKE, tidy=OTHER | {"always": True}).load()
    async with project.runner() as runner:
        runner.interrupt()
        run = (await runner.run(config, config.probes["p"], Trigger.MANUAL)).run
    assert (site.lines, run.reason, run.reached) == ([], "interrupted", "not_sent")
