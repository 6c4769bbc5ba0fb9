"""The incidents that may still need announcing, and who has been told what."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select, update

from watcher.monitoring.incidents import Incident
from watcher.monitoring.notices import Delivery, News, Notice
from watcher.store import incidents as stored
from watcher.store.tables import deliveries, incidents


@dataclass(frozen=True)
class Announcement:
    """An incident, and what each destination has been told of it."""

    incident: Incident
    was_muted: bool
    """When it was last seen open."""
    told: dict[str, Delivery]
    """By destination."""


def unfinished(connection: Connection) -> list[Announcement]:
    told: defaultdict[int, dict[str, Delivery]] = defaultdict(dict)
    for row in connection.execute(select(deliveries)):
        told[row.incident_id][row.destination] = Delivery(row.at, row.resolution)
    query = select(incidents.c.id).where(stored.ANNOUNCING, incidents.c.muted)
    muted = set(connection.scalars(query))
    return [
        Announcement(each, each.id in muted, told[each.id])
        for each in stored.where(connection, stored.ANNOUNCING)
    ]


def mark_delivered(
    connection: Connection, destination: str, notices: Iterable[Notice], now: float
) -> None:
    for notice in notices:
        key = {"incident_id": notice.incident.id, "destination": destination}
        connection.execute(delete(deliveries).filter_by(**key))
        resolution = notice.news is News.RESOLVED
        connection.execute(insert(deliveries).values(**key, at=now, resolution=resolution))
        stored.mark_notified(connection, notice.incident.id, now)


def update_progress(
    connection: Connection, muted: dict[int, bool], finished: Collection[int]
) -> None:
    for number, is_muted in muted.items():
        connection.execute(update(incidents).filter_by(id=number).values(muted=is_muted))
    for number in finished:
        connection.execute(update(incidents).filter_by(id=number).values(announcing=False))
        connection.execute(delete(deliveries).filter_by(incident_id=number))
