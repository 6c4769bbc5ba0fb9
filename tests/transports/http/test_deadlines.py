"""Deadlines are total, start with their request, and are not charged for the watcher's stalls."""

import asyncio
import select
import threading
import time

import pytest

from tests.support.servers import HANG_UP, Answer, delayed
from tests.support.wire import until_hung_up
from watcher.model.run import Trigger
from watcher.transports.clock import StallMeter


@pytest.fixture(autouse=True)
def places_are_kept(monkeypatch):
    monkeypatch.setattr("watcher.transports.in_flight.STEPS_ASIDE_AFTER", 3600)


async def run_all(project, urls, limit, **settings):
    probes = [{"name": f"p{n}", "kind": "http", "url": u} | settings for n, u in enumerate(urls)]
    config = project.write({"probes": probes}).load()
    async with project.runner(max_in_flight=limit) as runner:
        runs = (runner.run(config, probe, Trigger.MANUAL) for probe in config.probes.values())
        return [each.run for each in await asyncio.gather(*runs)]


@pytest.mark.slow
async def test_a_trickle_times_out_and_frees_its_place(project, server, steady):
    def trickle(seen):
        seen.socket.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 60\r\n\r\n")
        for _ in range(60):
            if select.select([seen.socket], [], [], 0.5)[0]:
                break
            seen.socket.sendall(b".")
        return HANG_UP

    urls = [server(trickle).url, server(Answer()).url]
    slow, queued = await run_all(project, urls, 1, timeout="2s")
    assert (slow.reason, slow.reached) == ("timeout", "answered")
    assert "within 2 s" in slow.summary
    # It waited for longer than its timeout, which began only when it was sent.
    assert (queued.outcome, queued.duration_seconds > 1.9) == ("pass", True)


async def test_redirects_share_one_deadline(ask, server, steady):
    site = server(delayed(0.4, Answer(302, headers={"location": "/"})))
    assert (await ask(site.url, timeout="1s")).outcome == "fail"
    assert len(site.requests) <= 3


async def test_requests_in_flight_are_capped(project, server):
    pairs, inside, counts = threading.Barrier(2, timeout=30), [], []

    def script(seen):
        inside.append(seen)
        pairs.wait()
        time.sleep(0.05)
        counts.append(len(inside))
        inside.remove(seen)
        return Answer()

    runs = await run_all(project, [server(script).url for _ in range(6)], 2)
    assert {run.outcome for run in runs} == {"pass"}
    assert max(counts) == 2


async def test_an_origin_that_hangs_does_not_take_every_place(project, server):
    other_was_asked = threading.Event()
    stuck = server(lambda _: Answer(200 if other_was_asked.wait(20) else 500))
    other = server(lambda _: other_was_asked.set() or Answer())
    runs = await run_all(project, [stuck.url] * 4 + [other.url], 4)
    assert {run.outcome for run in runs} == {"pass"}


def stalling(seconds, then):
    """A script that holds up the watcher's loop."""
    loop, over = asyncio.get_running_loop(), threading.Event()

    def script(seen):
        loop.call_soon_threadsafe(lambda: (time.sleep(seconds), over.set()))
        over.wait(30)
        return then(seen)

    return script


async def test_a_timeout_that_a_stall_explains_gives_no_verdict(project, server):
    site = server(stalling(1.2, until_hung_up))
    finished = await project.finish({"url": site.url, "timeout": "1s"})
    assert (finished.overloaded, finished.run.conclusive) == (True, False)
    assert finished.run.reasons == ["interrupted"]


@pytest.mark.parametrize(("in_long_stalls", "overloaded"), [(False, False), (True, True)])
async def test_a_busy_watcher_still_sees_a_target_hang(
    project, server, monkeypatch, in_long_stalls, overloaded
):
    """The meter says that it stood still for half of the time."""
    half = property(lambda _: time.monotonic() / 2)
    monkeypatch.setattr(StallMeter, "seconds", half)
    monkeypatch.setattr(StallMeter, "long_seconds", half if in_long_stalls else 0.0)
    monkeypatch.setattr("watcher.transports.http.exchange._IN_SHORT_STALLS", 0.05)
    finished = await project.finish({"url": server(until_hung_up).url, "timeout": "500ms"})
    assert finished.overloaded is overloaded


@pytest.mark.parametrize(("status", "overloaded"), [(200, True), (500, False)])
async def test_a_stall_excuses_slowness_but_no_error(project, server, status, overloaded):
    site = server(stalling(1.2, lambda _: Answer(status)))
    finished = await project.finish({"url": site.url, "expect": {"within": "1s"}})
    assert finished.overloaded is overloaded


@pytest.mark.slow
async def test_a_stall_before_a_redirect_is_not_charged_to_the_next_request(project, server):
    last = server(delayed(1.2, Answer()))
    first = server(stalling(2, lambda _: Answer(302, headers={"location": last.url})))
    finished = await project.finish({"url": first.url, "timeout": "3s"})
    assert finished.run.outcome == "pass" or finished.overloaded


async def test_a_series_of_stalls_is_measured_nearly_whole():
    meter = StallMeter()
    time.sleep(0.1)
    await asyncio.sleep(0.001)
    before = meter.seconds
    for _ in range(10):
        time.sleep(0.03)
        await asyncio.sleep(0.001)
    meter.close()
    assert meter.seconds - before > 0.2
