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

from watcher.store.database import QUICK_TO_VACUUM, Damaged, Database, NoRoom, StoreError

_BUSY_SECONDS = 5
_LARGEST_WAL = 16_000_000
_WAL_INDEX = 32_768
_PAGES_AT_ONCE = 2000
_SHRINKABLE = "PRAGMA auto_vacuum = INCREMENTAL"
"""It takes effect on an empty file, or with the next VACUUM."""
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
        self._wal_limit = _LARGEST_WAL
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
            if connection.info.get("wal_limit") != (limit := self._wal_limit):
                connection.exec_driver_sql(f"PRAGMA journal_size_limit = {limit}").close()
                pages = max(1, min(1000, limit // 2 // _pragma(connection, "page_size")))
                connection.exec_driver_sql(f"PRAGMA wal_autocheckpoint = {pages}").close()
                connection.info["wal_limit"] = limit
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")

    def _trouble(self, error: DBAPIError) -> StoreError:
        primary_code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
        sort, advice = _TROUBLES.get(primary_code, (StoreError, ""))
        return sort("; ".join(filter(None, [str(super()._trouble(error)), advice])))

    def clock(self, connection: Connection) -> float:
        return time.time()

    def used_bytes(self, connection: Connection) -> int:
        pages = _pragma(connection, "page_count") - _pragma(connection, "freelist_count")
        return pages * _pragma(connection, "page_size") - _empty_bytes(connection)

    def room_for_rows(self, connection: Connection, size: int) -> int:
        return _largest_file(size) - _empty_bytes(connection)

    def compact(self, size: int) -> None:
        """Hold the WAL to its share, and give back some of the free pages that exceed the rest."""
        self._wal_limit = _wal_limit(size)
        with self._connected() as connection:
            pages, free, page = (
                _pragma(connection, name) for name in ("page_count", "freelist_count", "page_size")
            )
            if (surplus := min(free, pages - _largest_file(size) // page)) <= 0:
                return
            self._check_file()
            if _pragma(connection, "auto_vacuum"):
                with self.writing() as writing:
                    # Python's driver takes one step of the statement, which frees one page.
                    for _ in range(min(surplus, _PAGES_AT_ONCE)):
                        writing.exec_driver_sql("PRAGMA incremental_vacuum(1)").close()
            elif (pages - free) * page <= QUICK_TO_VACUUM:
                connection.exec_driver_sql(_SHRINKABLE)
                connection.exec_driver_sql("VACUUM")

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


def _pragma(connection: Connection, name: str) -> int:
    return int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())


def _empty_bytes(connection: Connection) -> int:
    """A page for each table and index, however few rows it has."""
    trees = connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").scalar_one()
    return int(trees) * _pragma(connection, "page_size")


def _wal_limit(size: int) -> int:
    return min(_LARGEST_WAL, size // 10)


def _largest_file(size: int) -> int:
    return size - _wal_limit(size) - _WAL_INDEX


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
            if connection.execute("PRAGMA page_count").fetchall() == [(0,)]:
                connection.execute(_SHRINKABLE)
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if not attempts_left or error.sqlite_errorname != "SQLITE_BUSY":
                raise
            time.sleep(0.02)
    connection.execute("PRAGMA synchronous = FULL")
