"""What SQLite and PostgreSQL have in common: blocking transactions, migration and errors."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, insert, inspect, text
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError

from watcher.kinds.stores import StoreUnavailable
from watcher.store.tables import REVISION, metadata, state_version

QUICK_TO_VACUUM = 64_000_000


class StoreError(StoreUnavailable):
    """The database cannot be opened, read or written."""


class NoRoom(StoreError):
    """The disk is full or failing. A smaller write may succeed all the same."""


class Damaged(StoreError):
    """The file is corrupt or gone. It does not heal, though some queries may succeed."""


class Database(ABC):
    """A connection pool with its transactions. Code on the event loop uses `AsyncStore`."""

    shared = False
    """Several daemons may serve it."""
    exists = True

    def __init__(self, name: str, engine: Engine) -> None:
        self.name, self._engine = name, engine.execution_options(database=self)

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one moment of the database."""
        return self._transaction(writing=False)

    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction that takes the write lock first, so that its reads stay true."""
        return self._transaction(writing=True)

    @contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                self._begin(connection, writing=writing)
                yield connection
        except (IntegrityError, DataError):
            raise
        except DBAPIError as error:
            raise self._trouble(error) from None

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            raise self._trouble(error) from None

    def _trouble(self, error: DBAPIError) -> StoreError:
        return StoreError(f"{self.name}: {' '.join(str(error.orig).split())}")

    def migrate(self) -> None:
        with self.reading() as connection:
            found = self._revision(connection)
        if found is None:
            with self.writing() as connection:
                found = self._revision(connection) or _create(connection)
        if found == REVISION:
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
                    f"{self.name} has format {found}, which this watcher does not know (its own "
                    f"is {REVISION}); upgrade the watcher, or choose another --db"
                ) from None

    def _revision(self, connection: Connection) -> str | None:
        names = inspect(connection).get_table_names()
        if "alembic_version" in names:
            return connection.scalar(text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]
        if names:
            raise StoreError(f"{self.name} belongs to another program; choose another --db")
        return None

    def close(self) -> None:
        self._engine.dispose()

    @abstractmethod
    def _begin(self, connection: Connection, *, writing: bool) -> None: ...

    @abstractmethod
    def clock(self, connection: Connection) -> float: ...

    @abstractmethod
    def used_bytes(self, connection: Connection) -> int:
        """What the rows take, which falls when some are deleted."""

    def room_for_rows(self, connection: Connection, size: int) -> int:
        """How much of a size is left for `used_bytes`."""
        return size

    @abstractmethod
    def compact(self, size: int) -> None:
        """Keep the files from growing beyond this size, as far as the rows allow."""

    @abstractmethod
    def serving(self) -> AbstractContextManager[None]:
        """Mark it as served by a daemon. A file refuses a second one."""

    @abstractmethod
    def is_served(self) -> bool: ...

    @abstractmethod
    def try_lock(self, name: str) -> AbstractContextManager[bool]:
        """Hold a named lock: True for one daemon at a time, and False at once for the others."""


def _create(connection: Connection) -> str:
    """Build the current format. A test checks that the migrations end in the same tables."""
    metadata.create_all(connection, checkfirst=False)
    connection.execute(insert(state_version).values(number=0))
    connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)"))
    connection.execute(text("INSERT INTO alembic_version VALUES (:now)"), {"now": REVISION})
    return REVISION


def _of(connection: Connection) -> Database:
    return connection.get_execution_options()["database"]  # type: ignore[no-any-return]


def clock(connection: Connection) -> float:
    """The time by which leases run out: one clock for every process on this database."""
    return _of(connection).clock(connection)


def used_bytes(connection: Connection) -> int:
    return _of(connection).used_bytes(connection)


def room_for_rows(connection: Connection, size: int) -> int:
    return _of(connection).room_for_rows(connection, size)
