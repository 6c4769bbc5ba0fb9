"""The kept objects that were found lost or changed, until that is over or a person accepts it."""

from collections.abc import Collection
from dataclasses import asdict

from sqlalchemy import Connection, delete, insert, select

from watcher.model.debt import Loss
from watcher.model.reasons import Layer
from watcher.monitoring.incidents import Resolver
from watcher.monitoring.people import Actor
from watcher.store import events, incidents
from watcher.store.tables import losses


def of_probe(connection: Connection, probe: str) -> list[Loss]:
    rows = connection.execute(select(losses).filter_by(probe=probe).order_by(losses.c.age))
    return [Loss(row.reason, row.age, row.marker, row.created_at, row.message) for row in rows]


def probes(connection: Connection) -> set[str]:
    return set(connection.scalars(select(losses.c.probe)))


def add(connection: Connection, probe: str, loss: Loss) -> None:
    """A newer loss replaces one of the same reason and age."""
    connection.execute(delete(losses).filter_by(probe=probe, reason=loss.reason, age=loss.age))
    connection.execute(insert(losses).values(probe=probe, **asdict(loss)))


def clear(connection: Connection, probe: str, ages: Collection[float]) -> None:
    connection.execute(delete(losses).where(losses.c.probe == probe, losses.c.age.in_(ages)))


def accept(connection: Connection, probe: str, by: Actor, now: float) -> list[Loss]:
    """Forget a probe's losses and return them. An incident about nothing else is resolved."""
    accepted = of_probe(connection, probe)
    clear(connection, probe, [loss.age for loss in accepted])
    for loss in accepted:
        text = f"Accepted the loss of the kept object {loss.marker}: {loss.message}"
        events.add_action(connection, by, now, "accept", text, probe)
    incident = incidents.latest_in(connection, probe, Layer.SERVICE) if accepted else None
    if incident and all(alert.is_about_lost_data for alert in incident.open_alerts):
        incidents.resolve(connection, incident.id, by, now, Resolver.ACCEPT)
    return accepted
