"""The stretches of time in which a daemon was awake and could commit."""

from sqlalchemy import Connection, insert, update

from watcher.store.tables import uptimes


def extend(connection: Connection, stretch: str, began_at: float, now: float) -> None:
    if not connection.execute(update(uptimes).filter_by(id=stretch).values(seen_at=now)).rowcount:
        connection.execute(insert(uptimes).values(id=stretch, began_at=began_at, seen_at=now))
