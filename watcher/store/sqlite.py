"""All that is SQLite's own."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, StaticPool, create_engine, event
from sqlalchemy.exc import DBAPIError

from watcher.store.database import Database, StoreError

_BUSY_SECONDS = 5
_ADVICE = {
    "SQLITE_CORRUPT": "restore a backup, or see `.recover` in the sqlite3 program",
    "SQLITE_NOTADB": "check --db; if this was the watcher's, restore a backup",
    "SQLITE_FULL": "free some space, or lower `retention`",
    "SQLITE_BUSY": "another program holds its write lock",
}


def at(location: str, create: bool) -> "Sqlite":
    path = Path(location).expanduser()
    try:
        if create and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)  # evidence is other people's data
        return Sqlite(path if path.exists() else None)
    except OSError as error:
        raise StoreError(f"cannot create {path}: {error.strerror}; choose another --db") from None


class Sqlite(Database):
    def __init__(self, path: Path | None) -> None:
        """With no path, an empty database in memory."""
        self.path, self.exists = path, path is not None
        pool: dict[str, Any] = {"max_overflow": -1} if path else {"poolclass": StaticPool}
        engine = create_engine(
            URL.create("sqlite", database=str(path) if path else None),
            connect_args={"timeout": _BUSY_SECONDS, "check_same_thread": False},
            **pool,
        )
        event.listen(engine, "connect", _prepare)
        super().__init__(str(path), engine)

    def _begin(self, connection: Connection, *, writing: bool) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")

    def _trouble(self, error: DBAPIError) -> StoreError:
        advice = _ADVICE.get(getattr(error.orig, "sqlite_errorname", ""))
        return StoreError("; ".join(filter(None, [str(super()._trouble(error)), advice])))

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
        """The lock goes with the process, however that ends."""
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

    def turn(self, name: str) -> AbstractContextManager[bool]:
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
