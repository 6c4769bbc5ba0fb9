"""Retention: what goes first when history is too old or too large."""

from sqlalchemy import ColumnElement, Connection, case, delete, func, insert, or_, select

from watcher.model.reasons import Cause, Outcome
from watcher.monitoring.retention import Retention
from watcher.store import pings, totals
from watcher.store.database import used_bytes
from watcher.store.runs import NEVER_PRUNED
from watcher.store.tables import UNUSUAL, evidence, horizons, misses, runs, uptimes

_BATCH = 500
_OWN_RECORD_KEPT = 366 * 86400
_HELD = evidence.c.hold.in_([hold.value for hold in NEVER_PRUNED])
_LOOSE = or_(evidence.c.hold.is_(None), ~_HELD)
_SPARED = 0.1
"""The share of the size in which the newest evidence outlasts passes."""


def prune_some(connection: Connection, retention: Retention, now: float) -> bool:
    """Remove one small batch, so that runs can commit in between. False when nothing is due."""
    if _drop_runs(connection, runs.c.started_at < now - retention.age):
        return True
    if pings.prune(connection, now - retention.age, _BATCH):
        return True
    connection.execute(delete(uptimes).where(uptimes.c.seen_at < now - _OWN_RECORD_KEPT))
    connection.execute(delete(misses).where(misses.c.hour < int(now - _OWN_RECORD_KEPT) // 3600))
    if used_bytes(connection) <= retention.size:
        return False
    # A busy watcher is always full, and would otherwise lose each failure's evidence at once.
    loose = connection.scalar(select(func.sum(func.length(evidence.c.data))).where(_LOOSE)) or 0
    return (
        (loose > retention.size * _SPARED and _drop_evidence(connection))
        or pings.prune(connection, now - 3600, _BATCH // 10)  # long since judged
        or _drop_passes(connection)
        or _drop_evidence(connection)
    )


def _drop_evidence(connection: Connection) -> bool:
    oldest = select(evidence.c.run_id).where(_LOOSE).order_by(evidence.c.run_id).limit(10)
    return bool(connection.execute(delete(evidence).where(evidence.c.run_id.in_(oldest))).rowcount)


def _drop_passes(connection: Connection) -> bool:
    """Drop old passes, from where it last stopped so as not to walk over older failures."""
    since = connection.scalar(select(horizons.c.at).filter_by(name="passes")) or 0.0
    passed = runs.c.outcome == Outcome.PASS.value
    dropped = _drop_runs(connection, passed, runs.c.started_at >= since)
    connection.execute(delete(horizons).filter_by(name="passes"))
    if dropped:
        connection.execute(insert(horizons).values(name="passes", at=max(dropped)))
    return bool(dropped or since)


def _drop_runs(connection: Connection, *conditions: ColumnElement[bool]) -> list[float]:
    """Drop a batch of runs into the daily totals, and return when each began."""
    held = select(evidence.c.run_id).where(evidence.c.run_id == runs.c.id, _HELD).exists()
    columns = [column for column in runs.c if column.name != "record"]
    unusual_record = case((UNUSUAL, runs.c.record)).label("record")
    query = select(*columns, unusual_record).where(*conditions, ~held)
    rows = connection.execute(query.order_by(runs.c.started_at).limit(_BATCH)).all()
    counted = []
    slots: list[tuple[str, Cause, float]] = []
    for row in rows:
        if row.manual:
            continue
        record = totals.parse_record(row.record) if row.record else None
        if record:
            slots += ((row.probe, *each) for each in totals.slots_of(record, row.started_at))
        if not record or record["conclusive"]:
            sort = totals.Sort(row.probe, row.outcome, totals.traits_of(record) if record else 0)
            counted.append((sort, row.reason or "", row.layer or "", row.started_at))
    totals.add_runs(connection, counted)
    totals.add_slots(connection, slots)
    ids = [row.id for row in rows]
    connection.execute(delete(evidence).where(evidence.c.run_id.in_(ids)))
    connection.execute(delete(runs).where(runs.c.id.in_(ids)))
    return [row.started_at for row in rows]
