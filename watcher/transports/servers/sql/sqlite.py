"""SQLite, on a file that exists."""

import sqlite3
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any

from watcher.model.reasons import Reason
from watcher.transports.http.connection import Tls
from watcher.transports.servers.sql.database import Database
from watcher.transports.servers.sql.statement import Statement

_TROUBLES = (
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOTADB,
)
_BY_CODE = {
    sqlite3.SQLITE_READONLY: Reason.READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: Reason.CONNECT_FAILED,
    **dict.fromkeys((sqlite3.SQLITE_BUSY, sqlite3.SQLITE_INTERRUPT), Reason.TIMEOUT),
    **dict.fromkeys(_TROUBLES, Reason.SERVER_ERROR),
}
_STEPS_BETWEEN_LOOKS = 100_000


class Sqlite(Database):
    errors = (sqlite3.Error,)

    def connect(self, url: str, tls: Tls | None) -> None:
        file, timeout = f"file:{url.removeprefix('sqlite:///')}?mode=rw", self.line.timeout
        made = sqlite3.connect(file, timeout, isolation_level=None, uri=True)
        self.connection = self.line.held.enter_context(closing(made))
        self.cursor, deadline = made.cursor(), time.monotonic() + timeout
        made.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_LOOKS)

    def begin(self) -> None:
        pragma = "query_only" if self.statement.only_reads else "foreign_keys"
        self.cursor.execute(f"pragma {pragma} = on")

    def execute(self, statement: Statement, values: list[Any]) -> Iterable[Sequence[Any]]:
        if not self.connection.in_transaction:  # only now, since a wait for the lock is a timeout
            self.cursor.execute("begin" if self.statement.only_reads else "begin immediate")
        self.cursor.execute(statement.with_placeholders(lambda _: "?"), values)
        return iter(self.cursor.fetchone, None)

    def changed(self) -> int:
        """A write to a view counts nothing of its own."""
        return int(max(self.cursor.rowcount, 0) or self.connection.total_changes)

    def explain(self, error: sqlite3.Error) -> tuple[Reason | None, str]:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        return _BY_CODE.get(code, Reason.BAD_STATEMENT), str(error)


DATABASE = Sqlite
