"""PostgreSQL, through psycopg."""

import math
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

import psycopg
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader
from psycopg.conninfo import conninfo_to_dict

from watcher.base.templates import as_text
from watcher.model.reasons import Reason
from watcher.transports.http.connection import Tls
from watcher.transports.http.tls import system_authorities
from watcher.transports.servers.meter import metered
from watcher.transports.servers.sql.database import Database, Row
from watcher.transports.servers.sql.query import Query, quoted

_BY_STATE: dict[str, Reason | None] = {
    "25006": Reason.READ_ONLY,
    **dict.fromkeys(("28", "42501"), Reason.AUTH_REJECTED),
    **dict.fromkeys(("57014", "55P03"), Reason.TIMEOUT),
    **dict.fromkeys(("08", "57", "25P03"), None),
    **dict.fromkeys(("40", "53", "58", "XX"), Reason.SERVER_ERROR),
}
"""By SQLSTATE, or its class."""
_BY_WORDS = {
    r"authentication failed|no password supplied|pg_hba\.conf|role \".*\" (does not exist|is not "
    r"permitted)|permission denied for database|no such user": Reason.AUTH_REJECTED,
    r"too many (clients|connections)|slots are reserved|database system is": Reason.SERVER_ERROR,
    r"resolve host|translate host": Reason.DNS_FAILED,
    r"\bSSL\b|certificate": Reason.TLS_FAILED,
}
"""libpq tells no SQLSTATE while it connects."""
_NOT_ALWAYS_CONVERTIBLE = "date time timetz timestamp timestamptz interval json jsonb"
_READABLE_COLUMNS = """
    select attname, typoutput = 'byteaout'::regproc
    from pg_attribute join pg_type on pg_type.oid = atttypid
    where attrelid = $1::regclass and attnum > 0 and not attisdropped
    and has_column_privilege(attrelid, attnum, 'select') order by attnum
"""
_IS_A_PLAIN_TABLE = """
    select relkind in ('r', 'p') and not relhasrules from pg_class where oid = $1::regclass
"""


class _ValueOrText(Loader):
    """Gives the server's own text for a value that psycopg cannot convert.

    Examples are `infinity`, the time 24:00, and most settings of DateStyle and IntervalStyle.
    """

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        usual = psycopg.adapters.get_loader(oid, self.format)
        assert usual
        self._usual = usual(oid, context)

    def load(self, data: Buffer) -> Any:
        try:
            return self._usual.load(data)
        except (psycopg.DataError, NotImplementedError, ValueError, RecursionError):
            return bytes(data).decode()


class Postgresql(Database):
    errors = (psycopg.Error,)
    position = "strpos"
    connection = None
    _isolation = "read committed"
    """At a stricter level, a write fails if another transaction has just changed its row."""
    _stream: Generator[Row, None, None] | None = None

    def connect(self, url: str, tls: Tls | None) -> None:
        # With no password at all, libpq would send this server the watcher's own PGPASSWORD.
        options: dict[str, Any] = {"password": "", "application_name": "watcher"}
        options |= conninfo_to_dict(url) | (_for_tls(tls) if tls else {})
        options |= {"connect_timeout": math.ceil(self.line.timeout) + 1, "client_encoding": "utf8"}
        made = psycopg.connect(**options, prepare_threshold=None, cursor_factory=psycopg.RawCursor)
        self.connection = self.line.held.enter_context(closing(made))
        for name in _NOT_ALWAYS_CONVERTIBLE.split():
            made.adapters.register_loader(name, _ValueOrText)
        self.cursor = made.cursor()
        self.line.watch(made.fileno())
        self.line.held.enter_context(metered(made.fileno(), self.line))
        self.line.held.callback(made.close)  # It must be closed before the meter is.

    def begin(self) -> None:
        assert self.connection
        self.connection.read_only = self.statement.only_reads or None
        limit = min(math.ceil(self.line.timeout * 1000), 2**31 - 1)
        self.cursor.execute(
            f"set transaction isolation level {self._isolation};"
            f"set local statement_timeout = {limit};"
            f"set local idle_in_transaction_session_timeout = {limit}"
        )

    def read(self, query: Query) -> Iterator[Row]:
        self._stream = stream = self.cursor.stream(*_for_driver(query))
        return stream  # type: ignore[no-any-return]

    def write(self, query: Query) -> Iterator[Row]:
        self.cursor.execute(*_for_driver(query))
        return iter(self.cursor if self.cursor.description else ())

    def inspect_table(self) -> list[str]:
        assert self.connection
        name = [self.statement.table_name]
        if not self.cursor.execute(_IS_A_PLAIN_TABLE, name).fetchone()[0]:
            # A rule or a view's trigger sends a write of its own, which lacks the guard's
            # condition. At this level, that write fails if the row changed after the guard saw it.
            self.connection.rollback()
            self._isolation = "repeatable read"
            self.begin()
        texts = (
            f"encode({quoted(column)}, 'escape')" if is_binary else f"{quoted(column)}::text"
            for column, is_binary in self.cursor.execute(_READABLE_COLUMNS, name).fetchall()
        )
        return [f'lower({text} collate "C")' for text in texts]

    def is_conflict(self, error: psycopg.Error) -> bool:
        return isinstance(error, psycopg.errors.SerializationFailure)

    def roll_back(self) -> bool:
        if self._stream:
            self._stream.close()  # This cancels a read whose rows are still arriving.
        return super().roll_back()

    def explain(self, error: psycopg.Error) -> tuple[Reason | None, str]:
        said, state = error.diag.message_primary or str(error), error.sqlstate
        if self.connection is None:
            said = said.strip().splitlines()[0].rpartition("failed: ")[2].removeprefix("FATAL:")
            found = (reason for words, reason in _BY_WORDS.items() if re.search(words, str(error)))
            asked = error.pgconn and error.pgconn.needs_password
            return next(found, Reason.AUTH_REJECTED if asked else Reason.CONNECT_FAILED), said
        if state is None:
            lost = isinstance(error, psycopg.OperationalError)
            return None if lost else Reason.BAD_STATEMENT, said
        return _BY_STATE.get(state, _BY_STATE.get(state[:2], Reason.BAD_STATEMENT)), said


def _for_driver(query: Query) -> tuple[str, list[str | None]]:
    # As text of no stated type, an id fits its column whether JSON had it as a number or not.
    texts = [None if value is None else as_text(value) for value in query.values]
    return query.text("${}".format), texts


def _for_tls(tls: Tls) -> dict[str, str]:
    options = {"sslmode": "require"}
    if tls.verify:
        trusted = tls.ca or system_authorities()[0] or "system"
        options = {"sslmode": "verify-full", "sslrootcert": str(trusted)}
    if tls.cert:
        options |= {"sslcert": str(tls.cert), "sslkey": str(tls.key or tls.cert)}
    return options


DATABASE = Postgresql
