"""Stored events: incidents' timelines, and everything that people did. No row is ever changed."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, TypeAdapter
from sqlalchemy import ColumnElement, Connection, insert, select, true

from watcher.monitoring.event_words import event_record, kind_of
from watcher.monitoring.events import Action, Event, IncidentEvent, Silenced
from watcher.monitoring.people import Actor
from watcher.store.tables import events

_JSON: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="kind")])
_IDS_AT_ONCE = 1000


@dataclass(frozen=True)
class AuditEntry:
    """One thing that a person did."""

    id: int
    event: Event
    probe: str | None
    """A name or a glob."""
    incident: int | None

    def record(self) -> dict[str, Any]:
        """The public JSON form."""
        about = {"probe": self.probe, "incident": self.incident}
        return {"id": self.id, **event_record(self.event), **about}


def add(
    connection: Connection, added: Iterable[Event], probe: str | None, incident: int | None = None
) -> None:
    rows = [
        {
            "at": event.at,
            "incident": incident,
            "probe": probe,
            "kind": kind_of(event),
            # A silence is listed once as an action, however many incidents it covers.
            "is_action": event.by is not None and not isinstance(event, Silenced),
            "event": _JSON.dump_json(event).decode(),
        }
        for event in added
    ]
    if rows:
        connection.execute(insert(events), rows)


def add_action(
    connection: Connection, by: Actor, now: float, name: str, text: str, probe: str | None = None
) -> None:
    """Record what a person did, in the transaction that does it. `Action` explains the fields."""
    add(connection, [Action(at=now, by=by, name=name, text=text, probe=probe)], probe)


def timelines(connection: Connection, numbers: Collection[int]) -> dict[int, list[IncidentEvent]]:
    """Return the events of these incidents, each one's in the order in which they were added."""
    found: dict[int, list[IncidentEvent]] = {number: [] for number in numbers}
    wanted = list(found)
    for start in range(0, len(wanted), _IDS_AT_ONCE):
        ours = events.c.incident.in_(wanted[start : start + _IDS_AT_ONCE])
        query = select(events.c.incident, events.c.event).where(ours).order_by(events.c.id)
        for number, stored in connection.execute(query):
            event = _JSON.validate_json(stored)
            assert not isinstance(event, Action)
            found[number].append(event)
    return found


def audit(connection: Connection, limit: int, *, before: int | None = None) -> list[AuditEntry]:
    """Return what people did, newest first."""
    conditions: list[ColumnElement[bool]] = [events.c.is_action == true()]
    if before is not None:
        conditions.append(events.c.id < before)
    query = select(events).where(*conditions).order_by(events.c.id.desc()).limit(limit)
    return [
        AuditEntry(row.id, _JSON.validate_json(row.event), row.probe, row.incident)
        for row in connection.execute(query)
    ]
