"""Writes that share a commit, and what the store says of its own health."""

import asyncio
import sqlite3
import time
from contextlib import closing

import pytest
from sqlalchemy import insert, select

from tests.support.faults import http
from tests.support.servers import Answer
from watcher.service.local_launcher import LocalLauncher
from watcher.service.recorder import Recorder
from watcher.store import async_store as storing
from watcher.store.connect import connect
from watcher.store.database import StoreError
from watcher.store.tables import horizons
from watcher.store.uptimes import Uptime

LONG = 3600


@pytest.fixture
async def store(project):
    with closing(connect(str(project.db))) as database:
        opened = storing.AsyncStore(database)
        yield opened
        await opened.aclose()


def add(connection, names):
    """Each gets the names that it was handled with."""
    connection.execute(insert(horizons), [{"name": name, "at": 0} for name in names])
    return ["".join(names)] * len(names)


def stored(connection):
    return sorted(connection.scalars(select(horizons.c.name)))


def gone(_):
    raise StoreError("it is away")


def no_room(connection):
    connection.exec_driver_sql("PRAGMA max_page_count = 1")
    add(connection, ["x" * 100_000])


async def test_lingering_writes_wait_and_go_in_order_with_the_next_urgent_one(store):
    waiting = [store.write_in_batch(add, name, linger=LONG) for name in "ab"]
    assert await store.read(stored) == []
    assert await store.write(stored) == ["a", "b"]
    assert await asyncio.gather(*waiting) == ["ab", "ab"]


@pytest.mark.parametrize("lingers", [(LONG, 0.01), (0.01, LONG)])
async def test_the_shortest_linger_decides(store, lingers):
    waiting = [store.write_in_batch(add, n, linger=s) for n, s in zip("ab", lingers, strict=True)]
    assert await asyncio.gather(*waiting) == ["ab", "ab"]


async def test_closing_commits_all_that_lingers_however_much(store):
    waiting = [store.write_in_batch(add, str(n), linger=LONG) for n in range(1100)]
    await store.aclose()
    assert all(each.result() for each in waiting)


async def test_a_bad_write_or_an_abandoned_one_sinks_no_other(store):
    first, again, abandoned = (store.write_in_batch(add, name, linger=LONG) for name in "aab")
    abandoned.cancel()
    assert await store.write(stored) == ["a", "b"]
    assert (await first, "UNIQUE" in str(again.exception()), store.error) == ("a", True, None)


@pytest.mark.parametrize(("proven_after", "healthy"), [(LONG, False), (0, True)])
async def test_one_small_commit_does_not_prove_that_a_full_disk_has_room(
    store, monkeypatch, proven_after, healthy
):
    monkeypatch.setattr(storing, "ROOM_PROVEN_AFTER", proven_after)
    with pytest.raises(StoreError, match="free some space"):
        await store.write(no_room)
    await store.write(stored)
    assert (store.error is None) == healthy


async def test_damage_that_a_read_meets_stays_reported_though_commits_succeed(project):
    connect(str(project.db)).close()
    with closing(sqlite3.connect(project.db)) as other:
        [(page,)] = other.execute("SELECT rootpage FROM sqlite_master WHERE name = 'horizons'")
    with project.db.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xa5" * 4096)
    async with project.runner() as runner:
        with pytest.raises(StoreError):
            await runner.store.read(lambda c: c.execute(select(horizons)).all())
        await Uptime(runner.store).pulse()
        assert "restore a backup" in runner.store.error


async def test_nothing_is_acknowledged_into_a_file_that_was_deleted(project, store):
    project.db.unlink()
    with pytest.raises(StoreError, match="deleted or replaced"):
        await store.write_in_batch(add, "a")
    assert not project.db.exists()


async def test_a_moment_in_which_the_store_fails_is_no_time_of_listening(project):
    async with project.runner() as runner:

        async def heard():
            return await runner.pings.heard("p", since=0, after_number=0, limit=None)

        await (uptime := Uptime(runner.store)).pulse()
        with pytest.raises(StoreError):
            await runner.store.write(gone)
        failed_at = time.time()
        await runner.store.write(lambda _: None)
        assert (await heard()).listened[-1].ended_at < failed_at
        for _ in range(2):
            await uptime.pulse()
        before, after, *_ = (await heard()).listened
        assert before.ended_at < failed_at < after.began_at


async def test_a_slot_whose_claim_was_dropped_is_not_both_run_and_missed(project, server):
    config = project.write({"probes": [http("p", server(Answer()).url)]}).load()
    probe = config.probes["p"]
    async with project.runner() as runner:
        recorder = Recorder(runner, config, lambda _: None)
        await recorder.adopt(config, restarted=True)
        launcher, slot = LocalLauncher(runner, recorder, Uptime(runner.store)), 0.0
        for turn in range(3):
            launcher.slot(config, probe, slot := probe.schedule.next(slot), on_time=True)
            await asyncio.sleep(0)
            if turn == 1:
                with pytest.raises(StoreError):
                    await runner.store.write(no_room)
            await launcher.finish()
        assert (recorder.states["p"].runs, recorder.states["p"].missed) == ({"pass": 3}, {})
