"""Each change in how a promise is covered, so that a past review can show how it stood then."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, insert, select

from watcher.store.tables import coverage_log


class LoggedCoverage(NamedTuple):
    state: str
    why: str


def latest(connection: Connection, *conditions: ColumnElement[bool]) -> dict[str, LoggedCoverage]:
    """Return the newest entry of each promise, among the entries that meet the conditions."""
    newest = select(func.max(coverage_log.c.id)).where(*conditions).group_by(coverage_log.c.promise)
    rows = connection.execute(select(coverage_log).where(coverage_log.c.id.in_(newest)))
    return {row.promise: LoggedCoverage(row.state, row.why) for row in rows}


def note(connection: Connection, present: Mapping[str, LoggedCoverage], now: float) -> None:
    """Add an entry for each promise whose state differs from its newest entry."""
    known = {promise: entry.state for promise, entry in latest(connection).items()}
    rows = [
        {"at": now, "promise": promise, **entry._asdict()}
        for promise, entry in present.items()
        if known.get(promise) != entry.state
    ]
    if rows:
        connection.execute(insert(coverage_log), rows)


def changed_since(connection: Connection, moment: float) -> dict[str, LoggedCoverage | None]:
    """Return how each promise that has changed since a moment was covered at that moment.

    None means that the promise did not exist yet. Nothing is known of a time before the log began.
    """
    then = latest(connection, coverage_log.c.at < moment)
    changed = latest(connection, coverage_log.c.at >= moment) if then else {}
    return {promise: then.get(promise) for promise in changed}
