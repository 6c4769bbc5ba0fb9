"""The SQLite database: its file, locks, settings and errors."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, StaticPool, create_engine, event
from sqlalchemy.exc import DBAPIError

from watcher.store.database import Damaged, Database, NoRoom, StoreError

_BUSY_SECONDS = 5
_TROUBLES: dict[int, tuple[type[StoreError], str]] = {
    sqlite3.SQLITE_CORRUPT: (Damaged, "restore a backup, or see `.recover` in the sqlite3 program"),
    sqlite3.SQLITE_NOTADB: (Damaged, "check --db; if this was the watcher's, restore a backup"),
    sqlite3.SQLITE_FULL: (NoRoom, "free some space, or lower `retention`"),
    sqlite3.SQLITE_IOERR: (NoRoom, "check the disk, its free space and any quota"),
    sqlite3.SQLITE_BUSY: (StoreError, "another program holds its write lock"),
}


def from_path(location: str, create: bool) -> "Sqlite":
    path = Path(location).expanduser()
    try:
        if create and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)  # evidence is other people's data
        return Sqlite(path if path.exists() else None)
    except OSError as error:
        raise StoreError(f"cannot create {path}: {error.strerror}; choose another --db") from None


class Sqlite(Database):
    """A database in one file; with no path, an empty one in memory."""

    def __init__(self, path: Path | None) -> None:
        self.path, self.exists = path, path is not None
        pool: dict[str, Any] = {"max_overflow": -1} if path else {"poolclass": StaticPool}
        engine = create_engine(
            URL.create("sqlite", database=str(path) if path else None),
            connect_args={"timeout": _BUSY_SECONDS, "check_same_thread": False},
            **pool,
        )
        event.listen(engine, "connect", _prepare)
        event.listen(engine, "do_connect", lambda *_: self._check_file())
        self._file = path.stat() if path and path.exists() else None
        super().__init__(str(path), engine)

    def _check_file(self) -> None:
        """SQLite would go on writing to a file that has no name, and make an empty one to read."""
        with suppress(FileNotFoundError):
            if not (self.path and self._file) or os.path.samestat(self._file, self.path.stat()):
                return
        raise Damaged(
            f"{self.path} was deleted or replaced while in use; "
            "stop the watcher, restore a backup, and start it again"
        )

    def _begin(self, connection: Connection, *, writing: bool) -> None:
        if writing:
            self._check_file()
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")

    def _trouble(self, error: DBAPIError) -> StoreError:
        primary_code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
        sort, advice = _TROUBLES.get(primary_code, (StoreError, ""))
        return sort("; ".join(filter(None, [str(super()._trouble(error)), advice])))

    def clock(self, connection: Connection) -> float:
        return time.time()

    def used_bytes(self, connection: Connection) -> int:
        pages, free, size = (
            connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
            for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * size)

    @contextmanager
    def serving(self, patience: float = 1.0) -> Iterator[None]:
        """Hold the lock file, which goes with the process, however that ends."""
        assert self.path
        lock = os.open(f"{self.path.resolve()}.lock", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            give_up = time.monotonic() + patience  # `is_served` holds it for an instant
            while not _locked(lock):
                if time.monotonic() >= give_up:
                    raise StoreError(
                        f"another `watcher serve` is using {self.path}; "
                        "stop it, or choose another --db"
                    )
                time.sleep(0.05)
            yield
        finally:
            os.close(lock)

    def is_served(self) -> bool:
        if self.path is None:
            return False
        try:
            with self.serving(patience=0.1):
                return False
        except StoreError:
            return True

    def try_lock(self, name: str) -> AbstractContextManager[bool]:
        return nullcontext(True)


def _locked(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _prepare(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # transactions are begun by hand
    # Changing the journal does not wait for locks, and two processes may open a new file at once.
    for attempts_left in reversed(range(50)):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if not attempts_left or error.sqlite_errorname != "SQLITE_BUSY":
                raise
            time.sleep(0.02)
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA journal_size_limit = 16000000")
