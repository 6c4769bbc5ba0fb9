"""Retention: what goes when history is too old, and in which order when it is too large.

Each call removes one small batch, so that runs can commit in between.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, delete, func, insert, or_, select, true

from watcher.model.reasons import Cause, Outcome
from watcher.monitoring.incidents import Finder
from watcher.store import debts, inbox, pings, states, tables, totals
from watcher.store import incidents as stored_incidents
from watcher.store.database import room_for_rows, used_bytes
from watcher.store.runs import Hold
from watcher.store.tables import UNUSUAL, evidence, horizons, incidents, runs, signals
from watcher.store.totals import DAY

_BATCH = 500
_BATCH_BYTES = 20_000_000
_OWN_RECORD_KEPT = 366 * DAY
_TOTALS_SPARED = 35 * DAY
_AWAITED = 5.0
"""Seconds after its end in which someone who asked for a run may still be looking for it."""
_SLACK = 0.05
"""The share of the room that a round leaves free, so that rounds are few."""

_LENGTH = func.length(evidence.c.data)
_NEEDED = evidence.c.hold.in_([Hold.PASS.value, Hold.INCIDENT.value])
_PAST = evidence.c.hold == Hold.PAST_INCIDENT.value
_LOOSE = or_(evidence.c.hold.is_(None), evidence.c.hold == Hold.LATEST.value)
_UNHELD = ~select(evidence.c.run_id).where(evidence.c.run_id == runs.c.id, _NEEDED | _PAST).exists()
_other = runs.alias()
_LATEST_START = select(func.max(_other.c.started_at)).where(_other.c.probe == runs.c.probe)
_SUPERSEDED = runs.c.started_at < _LATEST_START.scalar_subquery()


def expire_some(connection: Connection, age: float, now: float) -> bool:
    """Remove a batch of what is too old. False when nothing is."""
    if _drop_runs(connection, runs.c.started_at < now - age):
        return True
    debts.expire_revisits(connection, now)
    inbox.prune(connection)
    long_ago = now - _OWN_RECORD_KEPT
    connection.execute(delete(tables.uptimes).where(tables.uptimes.c.seen_at < long_ago))
    connection.execute(delete(tables.misses).where(tables.misses.c.hour < int(long_ago) // 3600))
    events = tables.events.c
    of_no_incident = ~select(incidents.c.id).where(incidents.c.id == events.incident).exists()
    _drop_events(connection, events.is_action == true(), events.at < long_ago, of_no_incident)
    return pings.prune(connection, now - age, _BATCH)


@dataclass(frozen=True)
class Round:
    """How far one round of pruning for size has got."""

    stage: int = 0
    cursor: Any = None
    """Where the stage goes on, so as not to walk again over what it has spared."""
    over: float = math.inf
    """The bytes too many. What arrives meanwhile is left to the next round, or it would cost
    something more useful than itself."""
    fits: bool = False
    exhausted: bool = False
    """What must stay does not fit."""
    lost_needed: bool = False
    """The evidence of an open incident, or a kept pass, had to go."""


def is_too_large(connection: Connection, size: int) -> bool:
    return used_bytes(connection) > room_for_rows(connection, size)


def shrink_some(connection: Connection, size: int, now: float, so_far: Round) -> Round:
    """Remove a batch of the least useful rows. A round ends when it `fits` or is `exhausted`."""
    room, used = room_for_rows(connection, size), used_bytes(connection)
    over = min(so_far.over, used - room)
    # What is needed does not go merely to make rounds fewer.
    excess = over + (abs(room) * _SLACK if so_far.stage < _STAGES.index(_needed_evidence) else 0)
    if excess <= 0:
        return replace(so_far, fits=True)
    if so_far.stage == len(_STAGES):
        return replace(so_far, exhausted=True)
    batch = _Batch(connection, now, room, excess, so_far.cursor)
    cursor = _STAGES[so_far.stage](batch)
    return Round(
        stage=so_far.stage + 1 if cursor is None else so_far.stage,
        cursor=cursor,
        over=over - (used - used_bytes(connection)),
        lost_needed=so_far.lost_needed or batch.lost_needed,
    )


@dataclass
class _Batch:
    """What a stage works with. It returns its next cursor, or None when it has done its part."""

    connection: Connection
    now: float
    room: int
    excess: float
    cursor: Any
    lost_needed: bool = False

    @property
    def rows(self) -> int:
        """About as many runs or incidents as take up the excess."""
        return int(min(_BATCH, 5 + self.excess / 2000))

    def beyond(self, share: float, length: ColumnElement[int], *where: Any) -> float:
        """The bytes to remove of rows that may keep this share of the room."""
        total = self.connection.scalar(select(func.sum(length)).where(*where)) or 0
        return min(self.excess, total - share * max(0, self.room), _BATCH_BYTES)


def _first_bytes(rows: list[Any], wanted: float) -> list[Any]:
    """The first rows, as many as it takes for their `length` to add up to that."""
    for count, row in enumerate(rows):
        if wanted <= 0:
            return rows[:count]
        wanted -= row.length
    return rows


def _drop_evidence(batch: _Batch, sort: Any, wanted: float, *order: Any) -> bool | None:
    query = select(evidence.c.run_id, _LENGTH.label("length"), _NEEDED.label("needed")).where(sort)
    rows = list(batch.connection.execute(query.order_by(*order, evidence.c.run_id).limit(_BATCH)))
    going = _first_bytes(rows, wanted)
    ids = [row.run_id for row in going]
    batch.connection.execute(delete(evidence).where(evidence.c.run_id.in_(ids)))
    batch.lost_needed = any(row.needed for row in going)
    return True if 0 < len(going) < len(rows) or len(going) == _BATCH else None


def _oversized_evidence(batch: _Batch) -> object:
    """All history would go to make room for it, and most likely in vain."""
    return _drop_evidence(batch, batch.room // 2 < _LENGTH, min(batch.excess, _BATCH_BYTES))


def _oldest_evidence(sort: ColumnElement[bool], share: float, batch: _Batch) -> object:
    return _drop_evidence(batch, sort, batch.beyond(share, _LENGTH, sort))


def _needed_evidence(batch: _Batch) -> object:
    """First the passes that have served their self-test, and then the largest."""
    proofs = tables.proofs
    proven = select(proofs.c.probe).where(proofs.c.probe == evidence.c.probe, proofs.c.ok).exists()
    served = (evidence.c.hold == Hold.PASS.value) & proven
    wanted = min(batch.excess, _BATCH_BYTES)
    return _drop_evidence(batch, _NEEDED, wanted, served.desc(), _LENGTH.desc())


def _mark_past_incidents(batch: _Batch) -> object:
    """Tell the evidence of incidents that are over from that of the open ones."""
    held = select(runs.c.id, runs.c.probe, runs.c.started_at).where(
        evidence.c.run_id == runs.c.id,
        evidence.c.hold == Hold.INCIDENT.value,
        evidence.c.run_id > (batch.cursor or ""),
    )
    rows = batch.connection.execute(held.order_by(evidence.c.run_id).limit(_BATCH)).all()
    since: dict[str | None, float] = {}
    openers = set()
    for each in stored_incidents.latest(
        batch.connection, probes={row.probe for row in rows}, is_open=True
    ):
        if each.run_id:
            began = min(each.first_bad_at, each.last_good_at or each.first_bad_at)
            since[each.probe] = min(began, since.get(each.probe, began))
            openers.add(each.run_id)
    past = {r.id for r in rows if r.probe not in since or r.started_at < since[r.probe]} - openers
    marked = evidence.update().where(evidence.c.run_id.in_(past))
    batch.connection.execute(marked.values(hold=Hold.PAST_INCIDENT.value))
    return rows[-1].id if len(rows) == _BATCH else None


def _judged_pings(share: float, batch: _Batch) -> object:
    connection, length = batch.connection, func.length(signals.c.body) + 100
    query = select(signals.c.number, signals.c.probe, signals.c.at, length.label("length"))
    query = query.where(signals.c.number > (batch.cursor or 0)).order_by(signals.c.number)
    if (wanted := batch.beyond(share, length)) <= 0:
        return None
    rows = connection.execute(query.limit(_BATCH)).all()
    judged = {
        probe: number
        for probe, state in states.some(connection, {row.probe for row in rows}).items()
        if isinstance(state.memory, dict)
        and isinstance(number := state.memory.get("last_number"), int)
    }
    free = [row for row in rows if row.number <= judged.get(row.probe, 0)]
    going = _first_bytes(free, wanted)
    connection.execute(delete(signals).where(signals.c.number.in_([row.number for row in going])))
    # For each probe: the horizon of all pings would excuse the missed slots of slower jobs.
    for probe, at in {row.probe: row.at for row in going}.items():
        connection.execute(delete(horizons).filter_by(name=f"signals {probe}"))
        connection.execute(insert(horizons).values(name=f"signals {probe}", at=at))
    if len(going) < len(free):
        return going[-1].number
    return rows[-1].number if len(rows) == _BATCH else None


def _oldest_runs(outcomes: Collection[Outcome], batch: _Batch) -> object:
    """But not a probe's latest. In one query, PostgreSQL could ask that of every run."""
    at, last_id = batch.cursor or (0.0, "")
    query = select(runs.c.started_at, runs.c.id).where(
        runs.c.outcome.in_([each.value for each in outcomes]),
        runs.c.started_at >= at,
        (runs.c.started_at > at) | (runs.c.id > last_id),
    )
    rows = batch.connection.execute(query.order_by(runs.c.started_at, runs.c.id).limit(batch.rows))
    places = [tuple(row) for row in rows]
    _drop_runs(batch.connection, runs.c.id.in_([run_id for _, run_id in places]), _SUPERSEDED)
    return places[-1] if len(places) == batch.rows else None


def _latest_runs(batch: _Batch) -> object:
    query = select(runs.c.id, runs.c.started_at, runs.c.record).order_by(runs.c.id)
    query = query.where(_UNHELD, runs.c.id > (batch.cursor or "")).limit(batch.rows)
    rows = batch.connection.execute(query).all()
    ends = {r.id: r.started_at + totals.parse_record(r.record)["duration_seconds"] for r in rows}
    going = [run_id for run_id, at in ends.items() if at < batch.now - _AWAITED]
    _drop_runs(batch.connection, runs.c.id.in_(going))
    return rows[-1].id if len(rows) == batch.rows else None


def _oldest_totals(batch: _Batch) -> object:
    """One day of them."""
    day = batch.connection.scalar(select(func.min(tables.daily_totals.c.day)))
    if day is None or (day + 1) * DAY > batch.now - _TOTALS_SPARED:
        return None
    for table in (tables.daily_totals, tables.daily_slots, tables.spending):
        batch.connection.execute(delete(table).where(table.c.day <= day))
    batch.connection.execute(delete(tables.misses).where(tables.misses.c.hour < (day + 1) * 24))
    return day


def _drop_events(connection: Connection, *conditions: ColumnElement[bool]) -> None:
    connection.execute(delete(tables.events).where(*conditions))


def _oldest_requests_for_runs(batch: _Batch) -> object:
    """A script can ask for runs without end, so these entries of the audit log go with the runs."""
    events = tables.events.c
    query = select(events.id).filter_by(is_action=True, kind="trigger").order_by(events.id)
    ids = batch.connection.scalars(query.limit(batch.rows)).all()
    _drop_events(batch.connection, events.id.in_(ids))
    return True if len(ids) == batch.rows else None


def _resolved_incidents(batch: _Batch) -> object:
    """But not what a person wrote on, nor a probe's latest in a layer, which may open again."""
    later, ours = incidents.alias(), incidents.c
    alike = [later.c[name] == ours[name] for name in ("probe", "layer", "found_by")]
    query = select(ours.id).where(
        ours.id > (batch.cursor or 0),
        ours.found_by == Finder.PROBE.value,
        ours.resolved_at.is_not(None),
        ~stored_incidents.ANNOUNCING,
        select(later.c.id).where(*alike, later.c.id > ours.id).exists(),
    )
    ids = batch.connection.scalars(query.order_by(ours.id).limit(batch.rows)).all()
    found = stored_incidents.where(batch.connection, ours.id.in_(ids))
    going = [each.id for each in found if not (each.notes or each.ticket or each.cause_layer)]
    _drop_events(batch.connection, tables.events.c.incident.in_(going), ~tables.events.c.is_action)
    batch.connection.execute(delete(incidents).where(ours.id.in_(going)))
    return ids[-1] if len(ids) == batch.rows else None


_STAGES: tuple[Callable[[_Batch], object], ...] = (
    _oversized_evidence,
    _mark_past_incidents,
    # A busy watcher is always full, and without these shares would lose all that is new at once.
    partial(_oldest_evidence, _LOOSE, 0.1),
    partial(_judged_pings, 0.1),
    partial(_oldest_evidence, _PAST, 0.25),
    partial(_oldest_runs, [Outcome.PASS]),
    partial(_oldest_runs, list(Outcome)),
    partial(_judged_pings, 0.0),
    partial(_oldest_evidence, _PAST, 0.0),
    partial(_oldest_evidence, _LOOSE, 0.0),
    partial(_oldest_runs, list(Outcome)),  # those that their evidence has held until now
    _oldest_requests_for_runs,
    _oldest_totals,
    _resolved_incidents,
    _latest_runs,
    _needed_evidence,
    _latest_runs,
)


def _drop_runs(connection: Connection, *conditions: ColumnElement[bool]) -> bool:
    """Drop a batch of runs into the daily totals, and return whether there were any."""
    columns = [column for column in runs.c if column.name != "record"]
    unusual_record = case(
        (UNUSUAL, runs.c.record), (totals.LEFT_A_READER_ALONE, runs.c.record)
    ).label("record")
    query = select(*columns, unusual_record).where(*conditions, _UNHELD)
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
    return bool(rows)
