"""The PostgreSQL database: its URL, locks and clock.

Writers take turns under one advisory lock, as they do on SQLite, so the same code is right on both.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import Connection, Table, create_engine, event, func, select, text
from sqlalchemy.exc import DBAPIError

from watcher.store.database import QUICK_TO_VACUUM, Database, StoreError
from watcher.store.tables import metadata, runs, uptimes
from watcher.store.uptimes import GAP

_UNLESS_GIVEN = {
    "application_name": "watcher",
    "client_encoding": "UTF8",
    "connect_timeout": 3,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}
_READ = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
# A process that is frozen while it holds the lock loses its connection, and with it the lock.
_WRITE = (
    "SELECT set_config('idle_in_transaction_session_timeout', '5s', true),"
    " set_config('lock_timeout', '12s', true),"
    " pg_advisory_xact_lock(hashtext('watcher'), hashtext(current_schema()))"
)
# That timeout does not run in the middle of a statement or a pipeline, so one who waits ends it.
_END_FROZEN = """
SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND granted AND objsubid = 2
  AND classid = hashtext('watcher')::oid AND objid = hashtext(current_schema())::oid
  AND datname = current_database() AND usename = current_user
  AND state = 'active' AND wait_event_type = 'Client' AND state_change < now() - interval '10s'
"""
_LOCK_NOT_AVAILABLE = "55P03"
_TRY_LOCK = text(
    "SELECT pg_try_advisory_xact_lock(hashtext(:name), hashtext(current_schema())),"
    " set_config('idle_in_transaction_session_timeout', '60s', true)"
)
_ON_DISK = "SELECT " + " + ".join(f"pg_total_relation_size('{name}')" for name in metadata.tables)
_SAMPLED = 8_000_000
"""How many bytes of the runs are read to estimate the size of them all."""

log = logging.getLogger(__name__)


def from_url(location: str) -> "Postgres":
    """The database at a URL. No message repeats the URL, which may hold a password."""
    scheme, _, rest = location.strip().partition("://")
    if scheme.lower().partition("+")[0] not in ("postgresql", "postgres"):
        raise StoreError("--db takes the path of a SQLite file, or a postgresql:// URL")
    if not (find_spec("psycopg") and find_spec("procrastinate")):
        raise StoreError("PostgreSQL needs the `fleet` extra; in a clone: pip install '.[fleet]'")
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        given = conninfo_to_dict(f"postgresql://{rest}")
        # With an unescaped `@` or `/` in the password, the rest of it would be shown as the host.
        if "@" in f"{given.get('host')}{given.get('dbname')}{urlsplit(location).path}":
            raise ValueError
    except (ProgrammingError, ValueError):
        raise StoreError(
            "the database's URL cannot be read; write it like postgresql://USER@HOST:5432/NAME, "
            "and percent-encode a password, or give it in PGPASSWORD"
        ) from None
    return Postgres(_UNLESS_GIVEN | given)


class Postgres(Database):
    """A database that the processes of a fleet share."""

    shared = True

    def __init__(self, parameters: dict[str, Any]) -> None:
        self.parameters = parameters
        self._vacuumed_at_bytes = 0
        engine = create_engine(
            "postgresql+psycopg://",
            connect_args=parameters,
            max_overflow=-1,
            # Under a stricter default, a writer would read from before it got the lock.
            isolation_level="READ COMMITTED",
        )
        event.listen(engine, "connect", lambda c, _: c.adapters.register_dumper(str, _text()))
        host = ":".join(str(parameters[key]) for key in ("host", "port") if key in parameters)
        super().__init__(f"postgresql://{host}/{parameters.get('dbname', '')}", engine)

    def _begin(self, connection: Connection, *, writing: bool) -> None:
        try:
            connection.exec_driver_sql(_WRITE if writing else _READ)
        except DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) == _LOCK_NOT_AVAILABLE:
                with self._engine.connect() as other:
                    other.exec_driver_sql(_END_FROZEN)
            raise

    def wait_until_up(self) -> None:
        """Wait for the server to answer, even if only to refuse us, as for a wrong password."""
        from psycopg.conninfo import make_conninfo
        from psycopg.pq import PGconn, Ping

        address, complain_at = make_conninfo(**self.parameters).encode(), 0.0
        while PGconn.ping(address) in (Ping.NO_RESPONSE, Ping.REJECT):
            if time.monotonic() >= complain_at:
                complain_at = time.monotonic() + 60
                log.warning("%s takes no connections; waiting for it (is --db right?)", self.name)
            time.sleep(1)

    def clock(self, connection: Connection) -> float:
        now = connection.exec_driver_sql("SELECT date_part('epoch', clock_timestamp())")
        return float(now.scalar_one())

    def used_bytes(self, connection: Connection) -> int:
        """Files do not shrink when rows are deleted, so this adds up the rows."""
        heap = connection.exec_driver_sql("SELECT pg_relation_size('runs')").scalar_one()
        share = min(1.0, _SAMPLED / max(1, heap))
        sample = f"{_bytes_of(runs)} TABLESAMPLE SYSTEM ({100 * share}) REPEATABLE (0)"
        others = " + ".join(f"({_bytes_of(t)})" for t in metadata.sorted_tables if t is not runs)
        sampled, exact = connection.exec_driver_sql(f"SELECT ({sample}), {others}").one()
        return int(sampled / share + exact)

    def compact(self, size: int) -> None:
        """Have freed space used again. Autovacuum comes too seldom for a small database."""
        with self._connected() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            on_disk = connection.exec_driver_sql(_ON_DISK).scalar_one()
            if max(size, self._vacuumed_at_bytes) < on_disk <= QUICK_TO_VACUUM:
                connection.exec_driver_sql(f"VACUUM (SKIP_LOCKED) {', '.join(metadata.tables)}")
                self._vacuumed_at_bytes = connection.exec_driver_sql(_ON_DISK).scalar_one()

    def serving(self) -> AbstractContextManager[None]:
        return nullcontext()

    def is_served(self) -> bool:
        with self.reading() as connection:
            seen = connection.scalar(select(func.max(uptimes.c.seen_at)))
            return seen is not None and self.clock(connection) - seen <= GAP

    @contextmanager
    def try_lock(self, name: str) -> Iterator[bool]:
        with self._connected() as connection:
            yield bool(connection.scalar(_TRY_LOCK, {"name": name}))


def _bytes_of(table: Table) -> str:
    """A query for the size of its rows as stored, with about 50 bytes for a header or an index."""
    columns = " + ".join(f'coalesce(pg_column_size("{each.name}"), 0)' for each in table.c)
    overhead = 50 * (2 + len(table.indexes))
    return f"SELECT coalesce(sum({columns} + {overhead}), 0) FROM {table.name}"


@cache
def _text() -> type:
    from psycopg.types.string import StrDumperUnknown

    class WithoutNul(StrDumperUnknown):
        """PostgreSQL refuses NUL in text, and anyone can put one in a query or a reply."""

        def dump(self, obj: str) -> Any:
            return super().dump(obj.replace("\0", "\ufffd"))

    return WithoutNul
