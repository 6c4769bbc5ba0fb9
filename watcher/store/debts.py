"""Stored debts, with leases so that no process sweeps another's live object."""

import asyncio
import secrets
import time
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, case, delete, func, insert, select, update

from watcher.kinds.stores import LeaseLost
from watcher.model.debt import LEASE_SECONDS, Agenda, Debt, Loss, Revisit, RevisitSeries
from watcher.store import losses
from watcher.store.async_store import AsyncStore
from watcher.store.database import StoreError
from watcher.store.leases import Leases
from watcher.store.tables import debts

_JSON = TypeAdapter(Debt)
_LEASES = Leases(debts.c.holder, LEASE_SECONDS)
_LEASE_MARGIN = 5.0
"""A write is sent only if the lease has at least this many seconds left."""
_ABANDONED_AFTER = 35 * 86400.0
_NO_REVISIT = debts.c.revisit.is_(None)
_IS_KEPT = debts.c.revisit == RevisitSeries.KEPT.value


def leftovers(connection: Connection, probe: str | None = None) -> list[Debt]:
    """Return the debts that still need cleaning up after their runs, oldest first."""
    outlived = debts.c.outlived | _LEASES.lapsed(connection)
    return _debts_where(connection, probe, _NO_REVISIT & outlived)


def kept(connection: Connection, probe: str | None = None) -> list[Debt]:
    """Return the debts whose objects are kept on the target on purpose, oldest first."""
    return _debts_where(connection, probe, _IS_KEPT)


def _debts_where(
    connection: Connection, probe: str | None, which: ColumnElement[bool]
) -> list[Debt]:
    query = select(debts.c.debt).where(which)
    if probe is not None:
        query = query.where(debts.c.probe == probe)
    found = map(_JSON.validate_json, connection.scalars(query))
    return sorted(found, key=lambda debt: debt.created_at)


def kept_by_probe(connection: Connection) -> dict[str, int]:
    query = select(debts.c.probe, func.count()).where(_IS_KEPT).group_by(debts.c.probe)
    return {row[0]: row[1] for row in connection.execute(query)}


def expire_revisits(connection: Connection, now: float) -> None:
    """Drop the records of deleted objects that no run has come for, as after a probe's removal."""
    is_abandoned = debts.c.revisit_at < now - _ABANDONED_AFTER
    connection.execute(delete(debts).where(is_abandoned, ~_IS_KEPT, _LEASES.lapsed(connection)))


def agenda(connection: Connection, probe: str) -> Agenda:
    """Return what a probe's next run has to look at. Only leftovers are read in full."""
    is_leftover = _NO_REVISIT & (debts.c.outlived | _LEASES.lapsed(connection))
    revisit = debts.c.revisit, debts.c.revisit_age, debts.c.revisit_at
    query = select(debts.c.marker, *revisit, case((is_leftover, debts.c.debt)))
    found = Agenda([], {}, losses.of_probe(connection, probe))
    for marker, series, age, due_at, debt in connection.execute(query.filter_by(probe=probe)):
        if debt:
            found.leftovers.append(_JSON.validate_json(debt))
        elif series:
            found.revisits[marker] = Revisit(RevisitSeries(series), age, due_at)
    found.leftovers.sort(key=lambda debt: debt.created_at)
    return found


def leased(connection: Connection) -> int:
    """Return how many debts belong to runs that are, or were just now, alive."""
    query = select(debts.c.marker).where(~debts.c.outlived, ~_LEASES.lapsed(connection))
    return len(connection.execute(query).all())


def forget(connection: Connection, marker: str) -> bool:
    """Drop a debt unpaid. Return False if there is none, or if a process holds it."""
    unleased = delete(debts).where(debts.c.marker == marker, _LEASES.lapsed(connection))
    return bool(connection.execute(unleased).rowcount)


def _columns(debt: Debt) -> dict[str, object]:
    revisit = debt.revisit
    return {
        "debt": _JSON.dump_json(debt).decode(),
        "revisit": revisit.series.value if revisit else None,
        "revisit_age": revisit.age if revisit else None,
        "revisit_at": revisit.due_at if revisit else None,
    }


class _Moment(NamedTuple):
    """A time by both clocks: only the wall clock counts a sleep, and only it can be set back."""

    wall: float
    monotonic: float

    @classmethod
    def now(cls) -> "_Moment":
        return cls(time.time(), time.monotonic())

    @property
    def seconds_ago(self) -> float:
        return max(time.time() - self.wall, time.monotonic() - self.monotonic)


class StoredDebts:
    """One process's `DebtStore`, which renews its leases. Make it inside the event loop."""

    def __init__(self, store: AsyncStore) -> None:
        self._store = store
        self._holder = secrets.token_hex(8)
        self._held: dict[str, _Moment] = {}
        """For each leased marker, when the lease was last renewed."""
        self._unreleased: dict[str, Debt] = {}
        """The debts that were released while the store was away, to be stored when it is back."""
        self._renewing = asyncio.create_task(self._renew())

    async def save(self, debt: Debt) -> None:
        is_new, asked_at = debt.marker not in self._held, _Moment.now()

        def work(connection: Connection) -> bool:
            row = _LEASES.terms(connection, self._holder) | _columns(debt)
            if is_new:
                row |= {"marker": debt.marker, "probe": debt.probe, "outlived": False}
                connection.execute(insert(debts), row)
                return True
            ours = update(debts).where(
                debts.c.marker == debt.marker, debts.c.holder == self._holder
            )
            return bool(connection.execute(ours, row).rowcount)

        if not await self._store.write(work):
            self._held.pop(debt.marker, None)
            raise LeaseLost
        self._held[debt.marker] = asked_at

    def holds(self, marker: str) -> bool:
        renewed = self._held.get(marker)
        return renewed is not None and renewed.seconds_ago < LEASE_SECONDS - _LEASE_MARGIN

    async def release(self, debt: Debt) -> None:
        self._held.pop(debt.marker, None)
        try:
            await self._store.write(partial(self._release, debt))
        except StoreError:
            self._unreleased[debt.marker] = debt
            raise

    def _release(self, debt: Debt, connection: Connection) -> None:
        this = debts.c.marker == debt.marker
        if debt.settled and debt.revisit is None:
            connection.execute(delete(debts).where(this, debts.c.holder == self._holder))
        else:
            _LEASES.release(connection, self._holder, this, outlived=True, **_columns(debt))

    async def claim(self, marker: str) -> Debt | None:
        def work(connection: Connection) -> Debt | None:
            free = debts.c.marker == marker, _LEASES.lapsed(connection)
            rows = _LEASES.grant(connection, self._holder, *free, outlived=True)
            return _JSON.validate_json(rows[0].debt) if rows else None

        # Our own lease can lapse while the store is away, though the run is alive.
        if marker in self._held or marker in self._unreleased:
            return None
        asked_at = _Moment.now()
        if debt := await self._store.write(work):
            self._held[marker] = asked_at
        return debt

    async def leftovers(self, probe: str | None = None) -> list[Debt]:
        return await self._store.read(lambda connection: leftovers(connection, probe))

    async def agenda(self, probe: str) -> Agenda:
        return await self._store.read(lambda connection: agenda(connection, probe))

    async def add_loss(self, probe: str, loss: Loss) -> None:
        await self._store.write(lambda connection: losses.add(connection, probe, loss))

    async def clear_losses(self, probe: str, ages: Collection[float]) -> None:
        await self._store.write(lambda connection: losses.clear(connection, probe, ages))

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(LEASE_SECONDS / 4)
            with suppress(StoreError):
                if self._held:
                    asked_at = _Moment.now()
                    renewed = await self._store.write(partial(self._extend, list(self._held)))
                    self._held |= dict.fromkeys(renewed & self._held.keys(), asked_at)
                for debt in list(self._unreleased.values()):
                    await self._store.write(partial(self._release, debt))
                    del self._unreleased[debt.marker]

    def _extend(self, markers: list[str], connection: Connection) -> set[str]:
        rows = _LEASES.renew(connection, self._holder, debts.c.marker.in_(markers))
        return {row.marker for row in rows}

    async def aclose(self) -> None:
        self._renewing.cancel()
        await asyncio.wait([self._renewing])
