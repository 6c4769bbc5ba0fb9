"""Silences. One that has ended stays, as history."""

from dataclasses import replace

from sqlalchemy import Connection, insert, select, update

from watcher.monitoring.entries import SilenceEntry
from watcher.monitoring.muting import Silence
from watcher.store.tables import silences


def add(connection: Connection, entry: SilenceEntry, now: float) -> Silence:
    silence = Silence(
        probe=entry.probe, reason=entry.reason, starts_at=now, ends_at=now + entry.for_
    )
    row = {name: value for name, value in vars(silence).items() if name != "id"}
    number = connection.execute(insert(silences).values(row).returning(silences.c.id)).scalar_one()
    return replace(silence, id=number)


def active(connection: Connection, now: float) -> list[Silence]:
    query = select(silences).where(silences.c.ends_at > now).order_by(silences.c.ends_at)
    return [Silence(**row) for row in connection.execute(query).mappings()]


def with_predecessors(connection: Connection, now: float) -> list[Silence]:
    """The active ones, and those that have ended but may have led into them without a break."""
    found = active(connection, now)
    while found and len(more := active(connection, min(s.starts_at for s in found))) > len(found):
        found = more
    return found


def end(connection: Connection, number: int, now: float) -> Silence | None:
    """None if there is no such silence, or it has ended already."""
    silence = next((each for each in active(connection, now) if each.id == number), None)
    if silence is None:
        return None
    connection.execute(update(silences).filter_by(id=number).values(ends_at=now))
    return replace(silence, ends_at=now)
