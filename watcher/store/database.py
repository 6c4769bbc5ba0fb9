"""Opening the database, migrating it, and its transactions. All that is SQLite's own is here."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, StaticPool, create_engine, event, inspect, text
from sqlalchemy.exc import DBAPIError, IntegrityError

from watcher.store.tables import REVISION

_BUSY_SECONDS = 5


class StoreError(Exception):
    """The database cannot be opened, read or written."""


class Database:
    def __init__(self, path: Path | None) -> None:
        """With no path, an empty database in memory."""
        self.path = path
        pool: dict[str, Any] = {"max_overflow": -1} if path else {"poolclass": StaticPool}
        self._engine = create_engine(
            URL.create("sqlite", database=str(path) if path else None),
            connect_args={"timeout": _BUSY_SECONDS, "check_same_thread": False},
            **pool,
        )
        event.listen(self._engine, "connect", _prepare)

    @classmethod
    def open(cls, location: str, *, create: bool = True) -> "Database":
        """Without `create`, a database that does not exist reads as an empty one."""
        if "://" in location:
            raise StoreError("--db takes the path of a SQLite file, not a URL")
        path = Path(location).expanduser()
        try:
            if create and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(0o600)  # evidence is other people's data
            database = cls(path if path.exists() else None)
        except OSError as error:
            raise StoreError(
                f"cannot create {path}: {error.strerror}; choose another --db"
            ) from None
        try:
            database._migrate()
        except StoreError:
            database.close()
            raise
        return database

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """On disk when the block ends. It takes the write lock first, so its reads stay true."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except IntegrityError:
            raise
        except DBAPIError as error:
            raise StoreError(f"{self.path}: {error.orig}") from None

    def _migrate(self) -> None:
        with self.reading() as connection:
            if self._revision(connection) == REVISION:
                return
        from alembic import command, config, util  # slow to import, and seldom needed

        settings = config.Config()
        folder = Path(__file__).with_name("migrations")
        settings.set_main_option("script_location", str(folder).replace("%", "%%"))
        with self.writing() as connection:
            settings.attributes["connection"] = connection
            try:
                command.upgrade(settings, "head")
            except util.CommandError:
                raise StoreError(
                    f"{self.path} has format {self._revision(connection)}, and this watcher knows "
                    f"up to {REVISION}; upgrade the watcher, or choose another --db"
                ) from None

    def _revision(self, connection: Connection) -> str | None:
        names = inspect(connection).get_table_names()
        if "alembic_version" in names:
            return connection.scalar(text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]
        if names:
            raise StoreError(f"{self.path} belongs to another program; choose another --db")
        return None

    @contextmanager
    def serving(self, patience: float = 1.0) -> Iterator[None]:
        """Be the one daemon on this file. The lock goes with the process, however that ends."""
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

    def close(self) -> None:
        self._engine.dispose()


def used_bytes(connection: Connection) -> int:
    pages, free, size = (
        connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)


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
