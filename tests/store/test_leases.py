"""What several processes share: claims, debts, uptimes, triggers and the review's turn."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from sqlalchemy import select

from tests.support.people import ON_CALL
from tests.support.postgres import query
from tests.support.programs import eventually
from watcher.kinds.stores import StoreUnavailable
from watcher.model.debt import MAIN, Debt, Existence, ObjectRecord
from watcher.model.run import Trigger
from watcher.model.signals import Stretch
from watcher.settings.schedule import Every
from watcher.store import claims, debts, reviews, tables, triggers, uptimes
from watcher.store.async_store import AsyncStore
from watcher.store.connect import connect
from watcher.store.database import StoreError, clock

CLAIM = claims.Claim(probe="p", run_id="r", trigger=Trigger.SCHEDULE, queue="eu", fingerprint="f")


@pytest.fixture
def later(database, monkeypatch):
    """Moves the database's clock, and not this host's."""
    real = database.clock
    return lambda seconds: monkeypatch.setattr(database, "clock", lambda c: real(c) + seconds)


def test_a_claim_starts_once_and_lapses_by_the_databases_clock(database, later):
    with database.writing() as c:
        claims.add(c, CLAIM)
        assert (claims.waiting(c), claims.lapsed(c)) == ([CLAIM], [])
        assert claims.start(c, "p", "r", "far", ["default"]) is None
        assert claims.start(c, "p", "earlier", "one", ["eu"]) is None
        started = claims.start(c, "p", "r", "one", ["default", "eu"])
        assert (started.worker, claims.start(c, "p", "r", "two", ["eu"])) == ("one", None)
        assert claims.waiting(c) == claims.lapsed(c) == []
        later(claims.LEASE_SECONDS + 1)
        assert claims.lapsed(c) == [started]
        assert claims.renew(c, "two", ["r"]) == set()
        assert (claims.renew(c, "one", ["r", "closed"]), claims.lapsed(c)) == ({"r"}, [])
        assert not claims.close(c, replace(CLAIM, run_id="earlier"))
        assert (claims.close(c, started), claims.close(c, started)) == (True, False)


def test_postgresql_has_a_clock_of_its_own(database, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 5.0)
    with database.reading() as connection:
        assert (clock(connection) != 5.0) == database.shared


async def test_a_debt_goes_to_one_other_process_once_its_lease_has_run_out(database, later):
    store = AsyncStore(database)
    ours, second, third = ledgers = [debts.StoredDebts(store) for _ in range(3)]
    debt = Debt(marker="m", probe="p", created_at=1.0, address="there", recipe={})
    await ours.save(debt)
    assert (await second.leftovers(), await second.claim("m")) == ([], None)
    later(60)
    assert (await second.leftovers(), await ours.claim("m")) == ([debt], None)
    assert (await second.claim("m"), await third.claim("m")) == (debt, None)
    await second.release(debt)
    assert await third.leftovers() == []
    for each in (*ledgers, store):
        await each.aclose()


async def test_a_debt_that_was_settled_during_an_outage_is_forgotten_afterwards(
    database, monkeypatch
):
    def away():
        raise StoreError("away")

    monkeypatch.setattr(debts, "LEASE_SECONDS", 0.04)
    store = AsyncStore(database)
    ledger = debts.StoredDebts(store)
    debt = Debt(marker="watcherx", probe="p", created_at=0, address="", recipe={})
    await ledger.save(replace(debt, objects={MAIN: ObjectRecord(existence=Existence.EXISTS)}))
    with monkeypatch.context() as outage:
        outage.setattr(database, "writing", away)
        with pytest.raises(StoreUnavailable):
            await ledger.release(debt)
    async with asyncio.timeout(30):
        while await store.read(lambda c: c.scalar(select(tables.debts.c.marker))):
            await asyncio.sleep(0.02)
    await ledger.aclose()
    await store.aclose()


def test_the_uptimes_of_replicas_add_up_and_a_gap_in_all_of_them_stays(database):
    with database.writing() as c:
        for name, began, seen in [("a", 0, 50), ("b", 10, 20), ("c", 40, 60), ("d", 90, 95)]:
            uptimes.extend(c, name, began, seen)
        uptimes.extend(c, "d", 90, 100)
        assert uptimes.stretches(c, 0, 102) == [Stretch(0, 60), Stretch(90, 102)]
        assert uptimes.stretches(c, 80, 200) == [Stretch(90, 100)]


def test_a_trigger_is_asked_for_once_and_taken_once(database):
    with database.writing() as c:
        run_id = triggers.ask(c, "p", ON_CALL, 1.0)
        assert (triggers.ask(c, "p", ON_CALL, 2.0), triggers.waiting(c)) == (run_id, {run_id: "p"})
        assert (triggers.take(c, run_id), triggers.take(c, run_id)) == (True, False)


def test_a_review_has_one_holder_and_a_slot_that_none_wrote_is_missed(database, later):
    daily, day = Every(86_400_000), 86400.0
    with database.writing() as c:
        assert reviews.advance(c, daily, day).owed_since is None
        assert reviews.advance(c, daily, 3 * day).owed_since == 3 * day
        assert reviews.missed(c, 0, 9 * day) == [(2 * day, False)]
        assert [reviews.claim(c, 3 * day, who) for who in "aba"] == [True, False, True]
        later(reviews.LEASE_SECONDS + 1)
        assert reviews.claim(c, 3 * day, "b")
        reviews.release(c, 3 * day, "a", finished=True)
        assert reviews.advance(c, daily, 3 * day).owed_since
        reviews.release(c, 3 * day, "b", finished=True)
        assert reviews.advance(c, daily, 3 * day).owed_since is None


@pytest.mark.parametrize("isolation", ["read committed", "repeatable read"])
def test_a_writer_that_waited_for_the_lock_sees_what_its_holder_wrote(postgres_url, isolation):
    name, daily = postgres_url.rpartition("/")[2], Every(86_400_000)
    query(postgres_url, f"ALTER DATABASE {name} SET default_transaction_isolation = '{isolation}'")

    def advance():
        with database.writing() as connection:
            return reviews.advance(connection, daily, 86400.0)

    with closing(connect(postgres_url)) as database, ThreadPoolExecutor(1) as other:
        with database.writing() as c:
            first, second = reviews.advance(c, daily, 86400.0), other.submit(advance)
            eventually(lambda: query(postgres_url, "SELECT 1 FROM pg_locks WHERE NOT granted"))
        assert second.result() == first
