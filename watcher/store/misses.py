"""Missed slots by the hour. Those that are counted together stand at the last one's time."""

from sqlalchemy import Connection, insert, update

from watcher.core.state import ProbeState
from watcher.store.tables import misses


def follow(connection: Connection, probe: str, before: ProbeState, after: ProbeState) -> None:
    """Enter what a change of the probe's row has added to its counters."""
    for cause, count in after.missed.items():
        if (added := count - before.missed.get(cause, 0)) > 0 and after.last_missed_at:
            key = {"hour": int(after.last_missed_at // 3600), "probe": probe, "cause": cause.value}
            more = update(misses).filter_by(**key).values(slots=misses.c.slots + added)
            if not connection.execute(more).rowcount:
                connection.execute(insert(misses).values(**key, slots=added))
