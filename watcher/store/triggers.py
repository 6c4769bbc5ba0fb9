"""Requests for a run now, left by the command line for the daemon."""

from sqlalchemy import Connection, delete, insert, select

from watcher.model.run import new_id
from watcher.monitoring.people import Actor
from watcher.store import events
from watcher.store.tables import triggers


def ask(connection: Connection, probe: str, by: Actor, now: float) -> str:
    """Ask for a run, and return the id that it will have. A waiting request is not doubled."""
    run_id: str | None = connection.scalar(select(triggers.c.run_id).filter_by(probe=probe))
    if not run_id:
        run_id = new_id(now)
        connection.execute(insert(triggers).values(run_id=run_id, probe=probe))
    events.add_action(connection, by, now, "trigger", f"Asked for a run of {probe}.", probe)
    return run_id


def waiting(connection: Connection) -> dict[str, str]:
    """The probe of each waiting request, by run id."""
    return {row.run_id: row.probe for row in connection.execute(select(triggers))}


def take(connection: Connection, run_id: str) -> bool:
    return bool(connection.execute(delete(triggers).filter_by(run_id=run_id)).rowcount)


def clear(connection: Connection) -> None:
    connection.execute(delete(triggers))
