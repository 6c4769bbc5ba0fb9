"""Copying a whole history from SQLite into an unused PostgreSQL database."""

from sqlalchemy import Connection, Table, delete, func, insert, select, text

from watcher.store.database import Database, StoreError
from watcher.store.tables import metadata, state_version

_ROWS_AT_ONCE = 1000
_BYTES_AT_ONCE = 20_000_000


def copy_history(source: Database, destination: Database) -> dict[str, int]:
    """Copy everything or nothing, and return the number of rows in each table."""
    # The source's write lock keeps a `watcher run` or `ack` from slipping in behind the copy.
    with source.serving(), source.writing() as old, destination.writing() as new:
        new.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        tables = metadata.sorted_tables
        if any(_count(new, table) for table in tables if table is not state_version):
            raise StoreError(f"{destination.name} already holds a history; use an empty database")
        new.execute(delete(state_version))
        for table in tables:
            _copy(old, new, table)
        # A number that was used and then pruned must not come back: readers use it as a cursor.
        for name, last in old.execute(text("SELECT name, seq FROM sqlite_sequence")).all():
            (key,) = metadata.tables[name].primary_key
            sequence = func.pg_get_serial_sequence(name, key.name)
            new.execute(select(func.setval(sequence, last + 1, False)))
        counts = {table.name: _count(new, table) for table in tables}
        if short := [t.name for t in tables if counts[t.name] != _count(old, t)]:
            raise StoreError(f"{short[0]} did not arrive whole, so nothing was kept")
        new.exec_driver_sql(f"ANALYZE {', '.join(counts)}")
        return counts


def _count(connection: Connection, table: Table) -> int:
    return connection.execute(select(func.count()).select_from(table)).scalar_one()


def _copy(old: Connection, new: Connection, table: Table) -> None:
    rows: list[dict[str, object]] = []
    size = 0
    for row in old.execute(select(table)).mappings():
        rows.append(dict(row))
        size += sum(len(value) for value in row.values() if isinstance(value, bytes | str))
        if len(rows) == _ROWS_AT_ONCE or size > _BYTES_AT_ONCE:
            new.execute(insert(table), rows)
            rows, size = [], 0
    if rows:
        new.execute(insert(table), rows)
