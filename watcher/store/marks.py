"""Stored marks."""

import sys
from dataclasses import replace

from sqlalchemy import Connection, bindparam, insert, select

from watcher.monitoring.entries import MarkEntry
from watcher.monitoring.marks import Mark
from watcher.store.tables import marks

MOST = 1000
_BETWEEN = (
    select(marks)
    .where(marks.c.at.between(bindparam("since"), bindparam("until")))
    .order_by(marks.c.at.desc(), marks.c.id.desc())
    .limit(bindparam("most"))
)


def add(connection: Connection, entry: MarkEntry, now: float) -> Mark:
    mark = Mark(at=entry.at or now, text=entry.text, probe=entry.probe, url=entry.url)
    row = {name: value for name, value in vars(mark).items() if name != "id"}
    number = connection.execute(insert(marks).values(row).returning(marks.c.id)).scalar_one()
    return replace(mark, id=number)


def between(connection: Connection, since: float, until: float, limit: int = MOST) -> list[Mark]:
    """The newest first."""
    rows = connection.execute(_BETWEEN, {"since": since, "until": until, "most": limit})
    return [Mark(**row) for row in rows.mappings()]


def latest(connection: Connection, limit: int = 100) -> list[Mark]:
    return between(connection, 0, sys.float_info.max, limit)
