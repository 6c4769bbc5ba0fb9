"""Each probe's row of state."""

from pydantic import TypeAdapter
from sqlalchemy import Connection, bindparam, insert, select, update

from watcher.core.state import ProbeState
from watcher.store.tables import probe_states

_JSON = TypeAdapter(ProbeState)
_ONE = select(probe_states.c.state).where(probe_states.c.probe == bindparam("name"))
_UPDATE = update(probe_states).where(probe_states.c.probe == bindparam("name"))


def get(connection: Connection, probe: str) -> ProbeState:
    stored = connection.scalar(_ONE, {"name": probe})
    return _JSON.validate_json(stored) if stored else ProbeState()


def every(connection: Connection) -> dict[str, ProbeState]:
    rows = connection.execute(select(probe_states).order_by(probe_states.c.probe))
    return {row.probe: _JSON.validate_json(row.state) for row in rows}


def put(connection: Connection, probe: str, state: ProbeState) -> ProbeState:
    stored = _JSON.dump_json(state, exclude_defaults=True).decode()
    if not connection.execute(_UPDATE, {"name": probe, "state": stored}).rowcount:
        connection.execute(insert(probe_states), {"probe": probe, "state": stored})
    return state
