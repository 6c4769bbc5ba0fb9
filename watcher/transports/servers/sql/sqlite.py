"""SQLite, on a file that exists."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

from watcher.model.reasons import Reason
from watcher.transports.failures import Stopped
from watcher.transports.http.connection import Tls
from watcher.transports.servers.line import OVERHEAD
from watcher.transports.servers.sql.database import Database, Row
from watcher.transports.servers.sql.query import Query, quoted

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
_WITHOUT_WAL_FILES = (
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY_CANTINIT,
    sqlite3.SQLITE_READONLY_DIRECTORY,
    sqlite3.SQLITE_READONLY_RECOVERY,
)
_NO_LIMIT = 2**31 - 1
_STEPS_BETWEEN_LOOKS = 100_000
_WOULD_LOCK_OUT_ITS_OWNER = (
    "{file} was not opened, because it is in WAL mode and belongs to another user. The watcher "
    "could create -wal and -shm files beside it, and its owner could then no longer write. "
    "Run the watcher as that user, or take away its permission to write in {file.parent}."
)
_LACKS_ITS_WAL_FILES = (
    "{file} cannot be opened, because it is in WAL mode and the watcher can neither read nor "
    "create its -wal and -shm files. They exist only while the application has the database open. "
    "Have the application keep it open, or run the watcher as the application's user."
)


class Sqlite(Database):
    errors = (sqlite3.Error,)
    _file: Path
    _relies_on_existing_wal_files = False

    def connect(self, url: str, tls: Tls | None) -> None:
        path, timeout = url.removeprefix("sqlite:///"), self.line.timeout
        self._check_wal_files(path)
        made = sqlite3.connect(f"file:{path}?mode=rw", timeout, isolation_level=None, uri=True)
        self.connection = self.line.held.enter_context(closing(made))
        made.text_factory = lambda data: data.decode(errors="backslashreplace")
        self.cursor, deadline = made.cursor(), time.monotonic() + timeout
        made.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_LOOKS)

    def _check_wal_files(self, path: str) -> None:
        """Raise Stopped if opening a database in WAL mode could lock its owner out.

        Even a read creates the -wal and -shm files if they are missing. They belong to the reader,
        unless that is root, whose files SQLite hands to the database's owner. It is no help to see
        that they exist, because the application removes them whenever it closes the database.
        """
        self._file = file = Path(os.path.realpath(unquote(path)))
        try:
            owner = file.stat().st_uid
        except OSError:
            return  # SQLite will report that it cannot open the file.
        if not os.access(file.parent, os.W_OK, effective_ids=True):
            self._relies_on_existing_wal_files = _is_in_wal_mode(path)
        elif os.geteuid() not in (0, owner) and _is_in_wal_mode(path):
            raise Stopped(Reason.PROBE_ERROR, _WOULD_LOCK_OUT_ITS_OWNER.format(file=file))

    def begin(self) -> None:
        pragma = "query_only" if self.statement.only_reads else "foreign_keys"
        self.cursor.execute(f"pragma {pragma} = on")

    def read(self, query: Query) -> Iterator[Row]:
        return self._execute(query, is_limited=True)

    def write(self, query: Query) -> Iterator[Row]:
        # It starts only now: it locks the whole file, and a wait for that lock is a timeout.
        self.cursor.execute("begin immediate")
        return self._execute(query, is_limited=self.statement.returns_rows)

    def _execute(self, query: Query, *, is_limited: bool) -> Iterator[Row]:
        """SQLite runs in the watcher's own memory, so it is told not to load a value too large."""
        longest = min(self.line.max_body + OVERHEAD, _NO_LIMIT) if is_limited else _NO_LIMIT
        self.connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, longest)
        self.cursor.execute(query.text(lambda _: "?"), query.values)
        return iter(self.cursor.fetchone, None)

    def inspect_table(self) -> list[str]:
        list(self.read(Query("select * from ", self.statement.table, " limit 0")))
        return [f"lower({quoted(column[0])})" for column in self.cursor.description]

    def changed(self) -> int:
        """A write to a view counts nothing of its own."""
        return int(max(self.cursor.rowcount, 0) or self.connection.total_changes)

    def explain(self, error: sqlite3.Error) -> tuple[Reason | None, str]:
        exact_code = getattr(error, "sqlite_errorcode", 0)
        if self._relies_on_existing_wal_files and exact_code in _WITHOUT_WAL_FILES:
            return Reason.PROBE_ERROR, _LACKS_ITS_WAL_FILES.format(file=self._file)
        code = exact_code & 0xFF
        if code == sqlite3.SQLITE_TOOBIG:
            limit = f"max_body ({self.line.max_body:,} bytes)"
            return Reason.TOO_LARGE, f"the statement needs a value that is larger than {limit}"
        return _BY_CODE.get(code, Reason.BAD_STATEMENT), str(error)


def _is_in_wal_mode(path: str) -> bool:
    """WAL mode needs locks, so without them SQLite refuses such a database and creates nothing.

    The file's header must not be read directly. Closing a file drops every lock that the process
    has on it, including those of a write in another thread.
    """
    with closing(sqlite3.connect(f"file:{path}?mode=ro&nolock=1", uri=True)) as connection:
        try:
            connection.execute("pragma schema_version")
        except sqlite3.Error as error:
            return error.sqlite_errorcode == sqlite3.SQLITE_CANTOPEN
    return False


DATABASE = Sqlite
