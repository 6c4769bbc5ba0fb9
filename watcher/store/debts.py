"""Stored debts, with leases so that no process sweeps another's live object."""

import asyncio
import secrets
from contextlib import suppress

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, insert, select, update

from watcher.model.debt import LEASE_SECONDS, Debt
from watcher.store.async_store import AsyncStore
from watcher.store.database import StoreError
from watcher.store.leases import Leases
from watcher.store.tables import debts

_JSON = TypeAdapter(Debt)
_LEASES = Leases(debts.c.holder, LEASE_SECONDS)


def leftovers(connection: Connection, probe: str | None = None) -> list[Debt]:
    """The debts that have outlived their runs, oldest first, also those being swept."""
    query = select(debts.c.debt).where(debts.c.outlived | _LEASES.lapsed(connection))
    if probe is not None:
        query = query.where(debts.c.probe == probe)
    found = map(_JSON.validate_json, connection.scalars(query))
    return sorted(found, key=lambda debt: debt.created_at)


def leased(connection: Connection) -> int:
    """How many debts belong to runs that are, or were just now, alive."""
    query = select(debts.c.marker).where(~debts.c.outlived, ~_LEASES.lapsed(connection))
    return len(connection.execute(query).all())


def forget(connection: Connection, marker: str) -> bool:
    """Drop a debt unpaid. False if there is none, or a process holds it."""
    unleased = delete(debts).where(debts.c.marker == marker, _LEASES.lapsed(connection))
    return bool(connection.execute(unleased).rowcount)


class StoredDebts:
    """One process's `DebtStore`, which renews its leases. Make it inside the event loop."""

    def __init__(self, store: AsyncStore) -> None:
        self._store = store
        self._holder = secrets.token_hex(8)
        self._held: set[str] = set()
        self._settled: set[str] = set()
        """Those that are gone, of which the store could not be told."""
        self._renewing = asyncio.create_task(self._renew())

    async def save(self, debt: Debt) -> None:
        def work(connection: Connection) -> None:
            row = _LEASES.terms(connection, self._holder) | {"debt": _JSON.dump_json(debt).decode()}
            if not connection.execute(update(debts).filter_by(marker=debt.marker), row).rowcount:
                row |= {"marker": debt.marker, "probe": debt.probe, "outlived": False}
                connection.execute(insert(debts), row)

        await self._store.write(work)
        self._held.add(debt.marker)

    async def release(self, debt: Debt) -> None:
        def work(connection: Connection) -> None:
            this = debts.c.marker == debt.marker
            if debt.settled:
                connection.execute(delete(debts).where(this))
            else:
                _LEASES.release(connection, self._holder, this, outlived=True)

        self._held.discard(debt.marker)
        try:
            await self._store.write(work)
        except StoreError:
            if debt.settled:  # or it would be reported as left behind
                self._settled.add(debt.marker)
            raise

    async def leftovers(self, probe: str | None = None) -> list[Debt]:
        return await self._store.read(lambda c: leftovers(c, probe))

    async def claim(self, marker: str) -> Debt | None:
        def work(connection: Connection) -> Debt | None:
            free = debts.c.marker == marker, _LEASES.lapsed(connection)
            rows = _LEASES.grant(connection, self._holder, *free, outlived=True)
            return _JSON.validate_json(rows[0].debt) if rows else None

        # Our own lease can lapse while the store is away, though the run is alive.
        debt = None if marker in self._held else await self._store.write(work)
        if debt:
            self._held.add(marker)
        return debt

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(LEASE_SECONDS / 4)
            with suppress(StoreError):
                if self._held:
                    await self._store.write(self._extend)
                if self._settled:
                    self._settled -= await self._store.write(self._forget_settled)

    def _forget_settled(self, connection: Connection) -> set[str]:
        markers = self._settled.copy()
        connection.execute(delete(debts).where(debts.c.marker.in_(markers)))
        return markers

    def _extend(self, connection: Connection) -> None:
        _LEASES.renew(connection, self._holder, debts.c.marker.in_(self._held.copy()))

    async def aclose(self) -> None:
        self._renewing.cancel()
        await asyncio.wait([self._renewing])
