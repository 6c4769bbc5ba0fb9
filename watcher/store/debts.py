"""The ledger of debts, with leases so that no process sweeps another's live object."""

import asyncio
import secrets
from collections.abc import Awaitable
from contextlib import suppress
from typing import TypeVar

from pydantic import TypeAdapter
from sqlalchemy import Connection, bindparam, delete, insert, or_, select, update

from watcher.kinds.stores import StoreUnavailable
from watcher.model.debt import LEASE_SECONDS, Debt
from watcher.store.async_store import AsyncStore
from watcher.store.database import StoreError, clock
from watcher.store.tables import debts

T = TypeVar("T")
_JSON = TypeAdapter(Debt)
_LEFT = select(debts.c.debt).where(or_(debts.c.outlived, debts.c.lease_until < bindparam("now")))


def leftovers(connection: Connection, probe: str | None = None) -> list[Debt]:
    """Oldest first, including those that are being swept."""
    query = _LEFT
    if probe is not None:
        query = query.where(debts.c.probe == probe)
    found = map(_JSON.validate_json, connection.scalars(query, {"now": clock(connection)}))
    return sorted(found, key=lambda debt: debt.created_at)


def leased(connection: Connection) -> int:
    """How many debts belong to runs that are, or were just now, alive."""
    query = select(debts.c.marker).where(
        ~debts.c.outlived, debts.c.lease_until >= clock(connection)
    )
    return len(connection.execute(query).all())


def forget(connection: Connection, marker: str) -> bool:
    unleased = delete(debts).where(
        debts.c.marker == marker, debts.c.lease_until < clock(connection)
    )
    return bool(connection.execute(unleased).rowcount)


class StoredDebts:
    """One process's view of the ledger. It must be made inside the event loop."""

    def __init__(self, store: AsyncStore) -> None:
        self._store = store
        self._holder = secrets.token_hex(8)
        self._held: set[str] = set()
        self._settled: set[str] = set()
        """Those that are gone, of which the store could not be told."""
        self._renewing = asyncio.create_task(self._renew())

    async def save(self, debt: Debt) -> None:
        def work(connection: Connection) -> None:
            row = {"debt": _JSON.dump_json(debt).decode(), **self._lease(connection)}
            if not connection.execute(update(debts).filter_by(marker=debt.marker), row).rowcount:
                row |= {"marker": debt.marker, "probe": debt.probe, "outlived": False}
                connection.execute(insert(debts), row)

        await or_unavailable(self._store.write(work))
        self._held.add(debt.marker)

    async def release(self, debt: Debt) -> None:
        self._held.discard(debt.marker)
        statement = (
            delete(debts).filter_by(marker=debt.marker)
            if debt.settled
            else update(debts)
            .filter_by(marker=debt.marker, holder=self._holder)
            .values(holder=None, lease_until=0.0, outlived=True)
        )
        try:
            await or_unavailable(self._store.write(lambda c: c.execute(statement).rowcount))
        except StoreUnavailable:
            if debt.settled:  # or it would be reported as left behind
                self._settled.add(debt.marker)
            raise

    async def leftovers(self, probe: str | None = None) -> list[Debt]:
        return await or_unavailable(self._store.read(lambda c: leftovers(c, probe)))

    async def claim(self, marker: str) -> Debt | None:
        def work(connection: Connection) -> Debt | None:
            free = update(debts).where(
                debts.c.marker == marker, debts.c.lease_until < clock(connection)
            )
            if not connection.execute(
                free.values(outlived=True, **self._lease(connection))
            ).rowcount:
                return None
            stored = connection.execute(select(debts.c.debt).filter_by(marker=marker))
            return _JSON.validate_json(stored.scalar_one())

        # Our own lease can lapse while the store is away, though the run is alive.
        debt = None if marker in self._held else await or_unavailable(self._store.write(work))
        if debt:
            self._held.add(marker)
        return debt

    def _lease(self, connection: Connection) -> dict[str, object]:
        return {"holder": self._holder, "lease_until": clock(connection) + LEASE_SECONDS}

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
        ours = update(debts).where(debts.c.holder == self._holder)
        connection.execute(
            ours.where(debts.c.marker.in_(self._held.copy())), self._lease(connection)
        )

    async def aclose(self) -> None:
        self._renewing.cancel()
        await asyncio.wait([self._renewing])


async def or_unavailable(operation: Awaitable[T]) -> T:
    try:
        return await operation
    except StoreError as error:
        raise StoreUnavailable(str(error)) from None
