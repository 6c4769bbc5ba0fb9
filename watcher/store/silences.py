"""Stored silences. One that has ended stays, as history. `silencing.py` starts and ends them."""

from dataclasses import replace

from sqlalchemy import Connection, insert, select, update

from watcher.monitoring.muting import Silence
from watcher.store.tables import silences


def save(connection: Connection, silence: Silence) -> Silence:
    row = {name: value for name, value in vars(silence).items() if name != "id"}
    if silence.id:
        connection.execute(update(silences).filter_by(id=silence.id).values(row))
        return silence
    number = connection.execute(insert(silences).values(row).returning(silences.c.id)).scalar_one()
    return replace(silence, id=number)


def active(connection: Connection, now: float) -> list[Silence]:
    query = select(silences).where(silences.c.ends_at > now).order_by(silences.c.ends_at)
    return [Silence(**row) for row in connection.execute(query).mappings()]


def in_force(connection: Connection, number: int, now: float) -> Silence | None:
    """Return the silence with this id, unless there is none or it has ended."""
    return next((silence for silence in active(connection, now) if silence.id == number), None)


def with_predecessors(connection: Connection, now: float) -> list[Silence]:
    """The active ones, and those that have ended but may have led into them without a break."""
    found = active(connection, now)
    while found and len(more := active(connection, min(s.starts_at for s in found))) > len(found):
        found = more
    return found
