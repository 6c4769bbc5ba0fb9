"""PostgreSQL, through psycopg."""

import math
import re
from collections.abc import Iterable, Sequence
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
from watcher.transports.servers.sql.database import Database
from watcher.transports.servers.sql.statement import Statement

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


class _TimeOrText(Loader):
    """Python has no time for `infinity`, or for a year before 1."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        usual = psycopg.adapters.get_loader(oid, self.format)
        assert usual
        self._usual = usual(oid, context)

    def load(self, data: Buffer) -> Any:
        try:
            return self._usual.load(data)
        except psycopg.DataError:
            return bytes(data).decode()


class Postgresql(Database):
    errors = (psycopg.Error,)
    connection = None

    def connect(self, url: str, tls: Tls | None) -> None:
        # With no password at all, libpq would send this server the watcher's own PGPASSWORD.
        options: dict[str, Any] = {"password": "", "application_name": "watcher"}
        options |= conninfo_to_dict(url) | (_for_tls(tls) if tls else {})
        options |= {"connect_timeout": math.ceil(self.line.timeout) + 1, "client_encoding": "utf8"}
        made = psycopg.connect(**options, prepare_threshold=None, cursor_factory=psycopg.RawCursor)
        self.connection = self.line.held.enter_context(closing(made))
        for name in ("date", "timestamp", "timestamptz"):
            made.adapters.register_loader(name, _TimeOrText)
        self.cursor = made.cursor()
        self.line.watch(made.fileno())

    def begin(self) -> None:
        assert self.connection
        self.connection.read_only = self.statement.only_reads or None
        if self.own_words:  # a lock on the rows would need the privilege to update them
            self.connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        limit = min(math.ceil(self.line.timeout * 1000), 2**31 - 1)
        self.cursor.execute(
            f"set local statement_timeout = {limit};"
            f"set local idle_in_transaction_session_timeout = {limit}"
        )

    def execute(self, statement: Statement, values: list[Any]) -> Iterable[Sequence[Any]]:
        # As text of no stated type, an id fits its column whether JSON had it as a number or not.
        texts = [None if each is None else as_text(each) for each in values]
        text = statement.with_placeholders("${}".format)
        if self.statement.only_reads:
            return self.line.held.enter_context(closing(self.cursor.stream(text, texts)))  # type: ignore[no-any-return]
        self.cursor.execute(text, texts)
        return self.cursor.fetchall() if self.cursor.description else ()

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


def _for_tls(tls: Tls) -> dict[str, str]:
    options = {"sslmode": "require"}
    if tls.verify:
        trusted = tls.ca or system_authorities()[0] or "system"
        options = {"sslmode": "verify-full", "sslrootcert": str(trusted)}
    if tls.cert:
        options |= {"sslcert": str(tls.cert), "sslkey": str(tls.key or tls.cert)}
    return options


DATABASE = Postgresql
