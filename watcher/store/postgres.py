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

from sqlalchemy import Connection, create_engine, event, func, select, text
from sqlalchemy.exc import DBAPIError

from watcher.store.database import Database, StoreError
from watcher.store.tables import uptimes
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
# Files do not shrink when rows are deleted, so this adds up the rows; 200 is for a run's indexes.
_USED = """
SELECT (SELECT coalesce(sum(octet_length(data) + 200), 0) FROM evidence)
  + (SELECT coalesce(sum(octet_length(body) + 200), 0) FROM signals)
  + (SELECT count(*) FROM runs) * (
      SELECT coalesce(avg(pg_column_size(recent.*)), 0) + 200
      FROM (SELECT * FROM runs ORDER BY started_at DESC LIMIT 200) AS recent)
"""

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
        return int(connection.exec_driver_sql(_USED).scalar_one())

    def serving(self) -> AbstractContextManager[None]:
        return nullcontext()

    def is_served(self) -> bool:
        with self.reading() as connection:
            seen = connection.scalar(select(func.max(uptimes.c.seen_at)))
            return seen is not None and self.clock(connection) - seen <= GAP

    @contextmanager
    def try_lock(self, name: str) -> Iterator[bool]:
        try:
            with self._engine.connect() as connection:
                yield bool(connection.scalar(_TRY_LOCK, {"name": name}))
        except DBAPIError as error:
            raise self._trouble(error) from None


@cache
def _text() -> type:
    from psycopg.types.string import StrDumperUnknown

    class WithoutNul(StrDumperUnknown):
        """PostgreSQL refuses NUL in text, and anyone can put one in a query or a reply."""

        def dump(self, obj: str) -> Any:
            return super().dump(obj.replace("\0", "\ufffd"))

    return WithoutNul
