"""Stored marks."""

import sys
from collections.abc import Mapping
from dataclasses import replace

from sqlalchemy import Connection, bindparam, insert, select

from watcher.monitoring.marks import Mark
from watcher.settings.label_filter import Team
from watcher.store.tables import marks

MOST = 1000
_BETWEEN = (
    select(marks)
    .where(marks.c.at.between(bindparam("since"), bindparam("until")))
    .order_by(marks.c.at.desc(), marks.c.id.desc())
    .limit(bindparam("most"))
)


def add(connection: Connection, mark: Mark) -> Mark:
    row = {name: value for name, value in vars(mark).items() if name != "id"}
    number = connection.execute(insert(marks).values(row).returning(marks.c.id)).scalar_one()
    return replace(mark, id=number)


def between(connection: Connection, since: float, until: float, limit: int = MOST) -> list[Mark]:
    """The newest first."""
    rows = connection.execute(_BETWEEN, {"since": since, "until": until, "most": limit})
    return [Mark(**row) for row in rows.mappings()]


def concerning(
    connection: Connection, probe: str, labels: Mapping[str, str], since: float, until: float
) -> list[Mark]:
    return [mark for mark in between(connection, since, until) if mark.concerns(probe, labels)]


def latest(connection: Connection, limit: int = 100, team: Team | None = None) -> list[Mark]:
    """Return the newest marks. A team's are looked for among the newest 1,000."""
    found = between(connection, 0, sys.float_info.max, MOST if team else limit)
    return [mark for mark in found if not team or team.is_hit_by(mark.concerns)][:limit]
