"""Requests for a run now, left by the command line for the daemon."""

from sqlalchemy import Connection, delete, insert, select

from watcher.model.run import new_id
from watcher.monitoring.events import Action
from watcher.monitoring.people import Actor
from watcher.store import events
from watcher.store.tables import triggers


def ask(
    connection: Connection, probe: str, by: Actor, now: float, sending: str | None = None
) -> str:
    """Ask for a run, and return the id that it will have. A waiting request is not doubled."""
    run_id: str | None = connection.scalar(select(triggers.c.run_id).filter_by(probe=probe))
    if not run_id:
        run_id = new_id(now)
        connection.execute(insert(triggers).values(run_id=run_id, probe=probe))
    text = f"Asked for a run of {probe}."
    asked = Action(
        at=now, by=by, name="trigger", text=text, probe=probe, run_id=run_id, sending=sending
    )
    events.add(connection, [asked], probe)
    return run_id


def waiting(connection: Connection) -> dict[str, str]:
    """The probe of each waiting request, by run id."""
    return {row.run_id: row.probe for row in connection.execute(select(triggers))}


def take(connection: Connection, run_id: str) -> bool:
    return bool(connection.execute(delete(triggers).filter_by(run_id=run_id)).rowcount)


def clear(connection: Connection) -> None:
    connection.execute(delete(triggers))
