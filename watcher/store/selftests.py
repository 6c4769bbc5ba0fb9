"""The result of each probe's latest self-test."""

from sqlalchemy import Connection, delete, func, insert, select

from watcher.monitoring.promises import Proof
from watcher.store.tables import proofs

_FIELDS = [column for column in proofs.c if column.name != "number"]


def put(connection: Connection, proof: Proof) -> None:
    connection.execute(delete(proofs).filter_by(probe=proof.probe))
    connection.execute(insert(proofs), vars(proof))


def every(connection: Connection, after: int = 0) -> dict[str, Proof]:
    """The results by probe, or only those that are newer than the `latest_number` `after`."""
    rows = connection.execute(select(*_FIELDS).where(proofs.c.number > after))
    return {row["probe"]: Proof(**row) for row in rows.mappings()}


def latest_number(connection: Connection) -> int:
    return connection.scalar(select(func.max(proofs.c.number))) or 0
