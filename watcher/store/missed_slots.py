"""Missed slots by the hour. Those that are counted together stand at the last one's time."""

from collections.abc import Iterable

from sqlalchemy import Connection, text

from watcher.monitoring.state import ProbeState

# One statement for all: an overloaded watcher must find a miss cheaper than a run.
_ADD = text(
    "INSERT INTO misses (hour, probe, cause, slots) VALUES (:hour, :probe, :cause, :slots) "
    "ON CONFLICT (hour, probe, cause) DO UPDATE SET slots = misses.slots + excluded.slots"
)


def follow(connection: Connection, changes: Iterable[tuple[str, ProbeState, ProbeState]]) -> None:
    """Enter what has been added to the counters of each probe, from its row before and after."""
    rows = [
        {"hour": int(last // 3600), "probe": probe, "cause": cause.value, "slots": added}
        for probe, before, after in changes
        if (last := after.last_missed_at)
        for cause, count in after.missed.items()
        if (added := count - before.missed.get(cause, 0)) > 0
    ]
    if rows:
        connection.execute(_ADD, rows)
