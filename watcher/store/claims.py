"""Claims: how a fleet keeps to one open run for each probe."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from pydantic import JsonValue
from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, update

from watcher.model.reasons import Outcome, Reached, Reason
from watcher.model.run import RecordedFault, Run, Trigger, new_id
from watcher.store.database import clock
from watcher.store.leases import Leases
from watcher.store.tables import claims

LEASE_SECONDS = 15.0
"""Shorter than a debt's, so that a run has stopped writing before its object is swept."""

_OF = select(claims).where(claims.c.probe == bindparam("name"))
_THIS = (claims.c.probe == bindparam("name")) & (claims.c.run_id == bindparam("run"))
_ADD, _CLOSE = insert(claims), delete(claims).where(_THIS)
_WAITING = claims.c.worker.is_(None)
_LEASES = Leases(claims.c.worker, LEASE_SECONDS)


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A probe's open run: waiting for a worker, or leased to one."""

    probe: str
    run_id: str = field(default_factory=lambda: new_id(time.time()))
    trigger: Trigger = Trigger.SCHEDULE
    queue: str
    fingerprint: str
    slot: float | None = None
    off_schedule: bool = False
    """It did not begin at a slot, and can stand for the next one."""
    worker: str | None = None
    started_at: float | None = None
    lease_until: float | None = None

    @property
    def run_details(self) -> dict[str, JsonValue]:
        """What its run records of where it ran."""
        return {"worker": self.worker, "queue": self.queue}

    def inconclusive_run(self, kind: str, reason: Reason, message: str) -> Run:
        """A failed run that says nothing about the target, and so opens no incident."""
        return Run(
            id=self.run_id,
            probe=self.probe,
            kind=kind,
            trigger=self.trigger,
            started_at=self.started_at or time.time(),
            duration_seconds=0.0,
            outcome=Outcome.FAIL,
            reason=reason.value,
            layer=reason.layer,
            reached=Reached.NOT_SENT if reason is Reason.PROBE_ERROR else Reached.SENT,
            summary=message,
            complete=False,
            conclusive=False,
            faults=(RecordedFault(reason.value, reason.layer, message),),
            details=self.run_details,
        )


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
    return where(connection, _LEASES.lapsed(connection))


def add(connection: Connection, claim: Claim) -> None:
    connection.execute(_ADD, vars(claim))


def stand_for(connection: Connection, claim: Claim, slot: float) -> None:
    """Have an open run stand for a slot."""
    taken_up = {"off_schedule": False} | ({} if claim.worker else {"slot": slot})
    connection.execute(update(claims).filter_by(probe=claim.probe), taken_up)


def start(
    connection: Connection, probe: str, run_id: str, worker: str, queues: Collection[str]
) -> Claim | None:
    """Lease a waiting claim to a worker. It succeeds once, however often the job is delivered."""
    this = claims.c.probe == probe, claims.c.run_id == run_id, claims.c.queue.in_(queues)
    rows = _LEASES.grant(connection, worker, *this, _WAITING, started_at=clock(connection))
    return _claim(rows[0]) if rows else None


def renew(connection: Connection, worker: str, run_ids: Collection[str]) -> set[str]:
    """Extend the leases of a worker's runs, and return the ids of those that are still open."""
    return {row.run_id for row in _LEASES.renew(connection, worker, claims.c.run_id.in_(run_ids))}


def close(connection: Connection, claim: Claim) -> bool:
    """Delete a claim. False if someone else has."""
    return bool(connection.execute(_CLOSE, {"name": claim.probe, "run": claim.run_id}).rowcount)
