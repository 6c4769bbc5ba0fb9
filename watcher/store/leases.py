"""Leases: rows that one process holds until a time, which it must keep moving on.

Debts, a fleet's claims and the review's slot are all held so. A process that dies gives up
nothing; its leases lapse, by the database's clock, which is the same for every process.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Row, update

from watcher.store.database import clock


@dataclass(frozen=True)
class Leases:
    """The leases of one table, which has a column for the holder and one named `lease_until`."""

    holder: Column[str]
    seconds: float

    def lapsed(self, connection: Connection) -> ColumnElement[bool]:
        """The condition that a row's lease has run out, or was released."""
        return self.holder.table.c.lease_until < clock(connection)

    def terms(self, connection: Connection, holder: str) -> dict[str, object]:
        """The values of a row that is leased from now on."""
        return {self.holder.name: holder, "lease_until": clock(connection) + self.seconds}

    def grant(
        self, connection: Connection, holder: str, *which: ColumnElement[bool], **values: object
    ) -> Sequence[Row[Any]]:
        """Lease these rows, whoever has them, set `values` too, and return the rows."""
        rows = update(self.holder.table).where(*which).returning(*self.holder.table.c)
        return connection.execute(rows.values(self.terms(connection, holder) | values)).all()

    def renew(
        self, connection: Connection, holder: str, *which: ColumnElement[bool]
    ) -> Sequence[Row[Any]]:
        """Extend those of these rows that the holder still has, and return them."""
        return self.grant(connection, holder, self.holder == holder, *which)

    def release(
        self, connection: Connection, holder: str, *which: ColumnElement[bool], **values: object
    ) -> None:
        """Free those of these rows that the holder still has, and set `values` too."""
        rows = update(self.holder.table).where(self.holder == holder, *which)
        connection.execute(rows.values({self.holder.name: None, "lease_until": 0.0} | values))
