"""In a fleet, each probe's one open run: waiting for a worker, or leased to one."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, update

from watcher.model.run import Trigger
from watcher.store.database import clock
from watcher.store.tables import claims

LEASE_SECONDS = 15.0
"""Shorter than a debt's, so that a run has stopped writing before its object is swept."""

_OF = select(claims).where(claims.c.probe == bindparam("name"))
_THIS = (claims.c.probe == bindparam("name")) & (claims.c.run_id == bindparam("run"))
_ADD, _CLOSE = insert(claims), delete(claims).where(_THIS)
_WAITING = claims.c.worker.is_(None)
_IN_REACH = claims.c.queue.in_(bindparam("queues", expanding=True))
_START = update(claims).where(_THIS, _WAITING, _IN_REACH).returning(*claims.c)


@dataclass(frozen=True, kw_only=True)
class Claim:
    probe: str
    run_id: str
    trigger: Trigger
    queue: str
    fingerprint: str
    slot: float | None = None
    off_schedule: bool = False
    """It did not begin at a slot, and can stand for the next one."""
    worker: str | None = None
    started_at: float | None = None
    lease_until: float | None = None


def _claim(row: Any) -> Claim:
    return Claim(**row._asdict() | {"trigger": Trigger(row.trigger)})


def of(connection: Connection, probe: str) -> Claim | None:
    row = connection.execute(_OF, {"name": probe}).first()
    return _claim(row) if row else None


def where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Claim]:
    return [_claim(row) for row in connection.execute(select(claims).where(*conditions))]


def waiting(connection: Connection) -> list[Claim]:
    return where(connection, _WAITING)


def lapsed(connection: Connection) -> list[Claim]:
    return where(connection, claims.c.lease_until < clock(connection))


def add(connection: Connection, claim: Claim) -> None:
    connection.execute(_ADD, vars(claim))


def stand_for(connection: Connection, claim: Claim, slot: float) -> None:
    taken_up = {"off_schedule": False} | ({} if claim.worker else {"slot": slot})
    connection.execute(update(claims).filter_by(probe=claim.probe), taken_up)


def start(
    connection: Connection, probe: str, run_id: str, worker: str, queues: Collection[str]
) -> Claim | None:
    """It succeeds once, however often the job is delivered."""
    now = clock(connection)
    lease = {"worker": worker, "started_at": now, "lease_until": now + LEASE_SECONDS}
    row = connection.execute(
        _START, {"name": probe, "run": run_id, "queues": list(queues), **lease}
    ).first()
    return _claim(row) if row else None


def renew(connection: Connection, run_ids: Collection[str]) -> set[str]:
    """Those that are still open."""
    ours = update(claims).where(claims.c.run_id.in_(run_ids)).returning(claims.c.run_id)
    return set(connection.scalars(ours.values(lease_until=clock(connection) + LEASE_SECONDS)))


def close(connection: Connection, claim: Claim) -> bool:
    """False if someone else has."""
    return bool(connection.execute(_CLOSE, {"name": claim.probe, "run": claim.run_id}).rowcount)
