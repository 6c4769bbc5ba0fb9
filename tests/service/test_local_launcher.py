"""First, catch-up and triggered runs of a single process, when a slot comes upon them."""

import asyncio
import threading
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from tests.support.people import ON_CALL
from tests.support.servers import Answer
from watcher.monitoring import slots
from watcher.service.local_launcher import LocalLauncher
from watcher.service.recorder import Recorder
from watcher.store import triggers
from watcher.store.uptimes import Uptime


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


@asynccontextmanager
async def run_under_way(project, server, *, triggered):
    """A run that did not begin at a slot, and whose target answers once `answer` is set."""
    answer = threading.Event()
    site = server(lambda _: answer.wait(30) and Answer())
    probes = [{"name": "p", "kind": "http", "url": site.url, "every": "30d"}]
    config = project.write({"probes": probes}).load()
    probe, now = config.probes["p"], time.time()
    async with project.runner() as runner:
        recorder = Recorder(runner, config, lambda _: None)
        await recorder.adopt(config, restarted=True)
        launcher = LocalLauncher(runner, recorder, Uptime(runner.store))
        if triggered:
            run_id = await runner.store.write(lambda c: triggers.ask(c, "p", ON_CALL, now))
            launcher.trigger(config, "p", run_id)
        else:
            launcher.slot(config, probe, probe.schedule.latest(now), on_time=False)
        await until(lambda: site.requests)
        slot = probe.schedule.next(now)

        async def committed():
            await runner.store.write(lambda _: None)
            return recorder.states["p"]

        try:
            yield SimpleNamespace(
                config=config,
                probe=probe,
                slot=slot,
                store=runner.store,
                launcher=launcher,
                answer=answer,
                committed=committed,
                slot_comes=lambda: launcher.slot(config, probe, slot, on_time=True),
            )
        finally:
            answer.set()
            await launcher.finish()


@pytest.mark.parametrize("triggered", [False, True])
@pytest.mark.parametrize("has_ended", [False, True])
async def test_a_slot_that_a_run_stood_for_is_not_overdue(project, server, triggered, has_ended):
    async with run_under_way(project, server, triggered=triggered) as run:
        disk = threading.Event()
        if has_ended:
            slow_commit = run.store.write(lambda _: disk.wait(30))
            run.answer.set()
            await until(lambda: run.launcher.busy["p"].settle and not slow_commit.done())
        run.slot_comes()
        disk.set()
        run.answer.set()
        await run.launcher.finish()
        state = await run.committed()
    assert run.config.deadline(run.probe, state, 0) > run.slot + run.probe.every
    restarted = slots.adopt(state, run.probe, run.slot, restarted=True)
    assert (restarted.runs, restarted.missed) == ({"pass": 1}, {})


@pytest.mark.parametrize(("triggered", "lost"), [(False, 2), (True, 1)])
async def test_a_kill_loses_each_slot_that_the_run_stood_for(project, server, triggered, lost):
    async with run_under_way(project, server, triggered=triggered) as run:
        run.slot_comes()
        on_disk = await run.committed()
    assert slots.adopt(on_disk, run.probe, run.slot, restarted=True).missed == {"downtime": lost}
