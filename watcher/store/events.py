"""Stored events. No row is ever changed."""

from collections.abc import Iterable

from pydantic import TypeAdapter
from sqlalchemy import Connection, insert

from watcher.monitoring.events import Action, Event
from watcher.monitoring.people import Actor
from watcher.store.tables import events

_JSON: TypeAdapter[Event] = TypeAdapter(Event)


def add(
    connection: Connection, added: Iterable[Event], probe: str | None, incident: int | None = None
) -> None:
    rows = [
        {
            "at": event.at,
            "incident": incident,
            "probe": probe,
            "is_action": event.by is not None,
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
