"""From `--db` to an open database in the current format."""

from watcher.store import postgres, sqlite
from watcher.store.database import Database, StoreError


def connect(location: str, *, create: bool = True) -> Database:
    """Open a SQLite file or a PostgreSQL URL, and migrate it.

    Without `create`, a file that does not exist reads as an empty database.
    """
    is_url = "://" in location
    database = postgres.from_url(location) if is_url else sqlite.from_path(location, create)
    try:
        database.migrate()
    except StoreError:
        database.close()
        raise
    return database
