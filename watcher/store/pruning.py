"""Retention: what goes first when history is too old or too large."""

from collections import Counter

from sqlalchemy import ColumnElement, Connection, delete, insert, or_, select, update

from watcher.core.reasons import Outcome
from watcher.core.retention import Retention
from watcher.store import signals
from watcher.store.database import used_bytes
from watcher.store.runs import NEVER_PRUNED
from watcher.store.tables import daily_totals, evidence, runs, uptimes

_BATCH = 500
_HELD = evidence.c.hold.in_([hold.value for hold in NEVER_PRUNED])


def prune_some(connection: Connection, retention: Retention, now: float) -> bool:
    """Remove one small batch, so that runs can commit in between. False when nothing is due."""
    if _drop_runs(connection, runs.c.started_at < now - retention.age):
        return True
    if signals.prune(connection, now - retention.age, _BATCH):
        return True
    connection.execute(delete(uptimes).where(uptimes.c.seen_at < now - 366 * 86400))
    if used_bytes(connection) <= retention.size:
        return False
    loose = select(evidence.c.run_id).where(or_(evidence.c.hold.is_(None), ~_HELD))
    oldest = list(connection.scalars(loose.order_by(evidence.c.run_id).limit(10)))
    if oldest:
        connection.execute(delete(evidence).where(evidence.c.run_id.in_(oldest)))
        return True
    if signals.prune(connection, now - 3600, _BATCH // 10):  # long since judged
        return True
    return _drop_runs(connection, runs.c.outcome == Outcome.PASS.value)


def _drop_runs(connection: Connection, condition: ColumnElement[bool]) -> bool:
    """What is dropped lives on in the daily totals."""
    held = select(evidence.c.run_id).where(evidence.c.run_id == runs.c.id, _HELD).exists()
    columns = [column for column in runs.c if column.name != "record"]
    query = select(*columns).where(condition, ~held).order_by(runs.c.started_at).limit(_BATCH)
    rows = connection.execute(query).all()
    totals = Counter(
        (row.probe, int(row.started_at // 86400), row.outcome, row.reason or "", row.layer or "")
        for row in rows
        if not row.manual
    )
    for values, count in totals.items():
        key = dict(zip(("probe", "day", "outcome", "reason", "layer"), values, strict=True))
        more = update(daily_totals).filter_by(**key).values(runs=daily_totals.c.runs + count)
        if not connection.execute(more).rowcount:
            connection.execute(insert(daily_totals).values(**key, runs=count))
    ids = [row.id for row in rows]
    connection.execute(delete(evidence).where(evidence.c.run_id.in_(ids)))
    connection.execute(delete(runs).where(runs.c.id.in_(ids)))
    return bool(rows)
