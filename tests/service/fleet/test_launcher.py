"""Replicas and workers in one process, at moments that real ones seldom meet."""

import asyncio
import time
from contextlib import AsyncExitStack, closing

import psycopg
import pytest

from tests.support.people import ON_CALL
from tests.support.postgres import query
from watcher.runner import Runner
from watcher.service.fleet.launcher import QueueLauncher
from watcher.service.fleet.options import WorkerOptions
from watcher.service.fleet.worker import Worker
from watcher.service.recorder import Recorder
from watcher.service.tasks import Tasks
from watcher.store import claims, queue, runs, triggers
from watcher.store.connect import connect
from watcher.store.uptimes import Uptime

DAILY = {"name": "p", "kind": "http", "url": "http://127.0.0.1:9/", "every": "1d"}
JOB = {"name": "p", "kind": "heartbeat", "every": "1d"}


class Replica:
    """Its slots come when the test says so."""

    def __init__(self, project, runner):
        self.project, self.runner, self.store = project, runner, runner.store
        self.recorder = Recorder(runner, None, lambda _: None)
        self.launcher = QueueLauncher(self.store, self.recorder, Uptime(self.store))

    async def load(self, *probes):
        self.config = self.project.write({"probes": list(probes)}).load()
        await self.recorder.adopt(self.config, restarted=False)

    async def slot(self, number):
        probe = self.config.probes["p"]
        slot = probe.schedule.latest(time.time() + (number - 1) * probe.every)
        self.launcher.slot(self.config, probe, slot, on_time=True)
        await asyncio.wait([self.store.write(lambda _: None)])
        return slot

    async def trigger(self):
        run_id = await self.store.write(lambda c: triggers.ask(c, "p", ON_CALL, time.time()))
        self.launcher.trigger(self.config, "p", run_id)
        await self.store.write(lambda _: None)
        return run_id

    async def until(self, work):
        async with asyncio.timeout(30):
            while not (found := await self.store.write(work)):
                await asyncio.sleep(0.05)
        return found

    async def claim(self, fits=lambda _: True):
        return await self.until(lambda c: (one := claims.of(c, "p")) and fits(one) and one)


@pytest.fixture
async def start(project, postgres_url):
    async with AsyncExitStack() as stack:

        async def started(*probes):
            database = stack.enter_context(closing(connect(postgres_url)))
            replica = Replica(project, await stack.enter_async_context(Runner.on(database)))
            await replica.load(*probes)
            await replica.launcher.start(tasks := Tasks())
            stack.push_async_callback(tasks.cancel)
            return replica

        yield started


async def test_a_slot_that_the_database_was_away_for_runs_when_it_is_back(
    start, postgres_server, postgres_url
):
    replica, name = await start(DAILY), postgres_url.rpartition("/")[2]
    query(postgres_server.url(), f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    ending = f"SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE datname='{name}'"
    query(postgres_server.url(), ending)
    slot = await replica.slot(1)
    assert replica.store.error
    query(postgres_server.url(), f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert (await replica.claim()).slot == slot


async def test_a_waiting_trigger_follows_its_probe_to_another_queue(start):
    replica = await start(DAILY | {"queue": "typo"})
    run_id = await replica.trigger()
    await replica.load(DAILY | {"queue": "eu"})
    moved = await replica.claim(lambda claim: claim.queue == "eu")
    assert moved.run_id == run_id
    assert moved.fingerprint == replica.config.fingerprint(replica.config.probes["p"])


async def test_a_trigger_is_left_for_the_replica_that_has_loaded_its_probe(start):
    stale, fresh = await start(DAILY | {"paused": True}), await start(DAILY)
    run_id = await stale.trigger()
    assert await stale.store.read(triggers.waiting) == {run_id: "p"}
    await fresh.trigger()
    assert (await fresh.claim()).run_id == run_id
    assert await stale.launcher.asked_run("p") == run_id


async def test_a_slot_that_a_killed_daemon_had_begun_is_counted_by_the_fleet(start):
    replica = await start(DAILY)
    await replica.slot(1)
    claim = await replica.claim()
    await replica.store.write(lambda c: claims.close(c, claim))  # SQLite has no claims
    await replica.slot(2)
    assert replica.recorder.states["p"].missed == {"downtime": 1}


async def test_a_trigger_after_a_takeover_does_not_pass_for_the_run_that_was_lost(start):
    replica = await start(DAILY)
    await replica.slot(1)
    claim = await replica.claim()
    await replica.store.write(lambda c: claims.close(c, claim))
    await replica.trigger()
    assert replica.recorder.states["p"].missed == {"downtime": 1}


async def test_a_run_that_stands_for_a_slot_after_its_end_moves_the_deadline(start, project):
    replica = await start(DAILY)
    await replica.trigger()
    slot = await replica.slot(2)
    options = WorkerOptions("w", ("default",), 1)
    await (worker := Worker(replica.runner, replica.recorder, project.folder, options)).start()
    try:
        await replica.until(runs.latest)
    finally:
        await worker.finish()
    state, probe = replica.recorder.states["p"], replica.config.probes["p"]
    assert state.last_run_at < slot < slot + probe.every < replica.config.deadline(probe, state, 0)


async def test_pings_are_looked_at_again_when_the_worker_dies(start, postgres_url):
    replica = await start(JOB)
    await replica.launcher.look(replica.config, replica.config.probes["p"])
    first = await replica.claim()
    query(postgres_url, "UPDATE claims SET worker = 'dead', lease_until = 0")
    assert (await replica.claim(lambda claim: claim.run_id != first.run_id)).worker is None


async def test_pings_are_looked_at_again_when_the_worker_has_another_config(start, project):
    other, replica = await start(JOB | {"grace": "9m"}), await start(JOB)
    worker = Worker(
        other.runner, other.recorder, project.folder, WorkerOptions("w", ("default",), 1)
    )
    await other.store.write(lambda _: None)
    await replica.launcher.look(replica.config, replica.config.probes["p"])
    project.config_path.unlink()
    await worker.start()
    try:
        (refusal,) = await replica.until(runs.latest)
    finally:
        await worker.finish()
    assert refusal.reason == "probe_error"
    assert (await replica.claim()).run_id != refusal.id


async def test_a_job_that_another_connection_has_locked_holds_up_no_writer(start, postgres_url):
    replica = await start(DAILY)
    await replica.slot(1)
    claim = await replica.claim()
    with psycopg.connect(postgres_url) as frozen:
        (job,) = frozen.execute("SELECT id FROM procrastinate_jobs FOR UPDATE").fetchone()
        await replica.store.write(lambda c: claims.close(c, claim))
        assert await replica.store.write(lambda c: queue.tidy(c, [job])) == {job}
    await replica.store.write(lambda c: queue.tidy(c, [job]))
    assert not query(postgres_url, "SELECT id FROM procrastinate_jobs")
