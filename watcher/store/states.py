"""Each probe's row of state. Its version lets another process read only what has changed."""

from collections.abc import Collection, Mapping

from pydantic import TypeAdapter
from sqlalchemy import Connection, bindparam, insert, select, update

from watcher.monitoring.state import ProbeState
from watcher.store.tables import probe_states, state_version

_JSON = TypeAdapter(ProbeState)
_ROWS = select(probe_states.c.probe, probe_states.c.state)
_NAMED = probe_states.c.probe.in_(bindparam("names", expanding=True))
_SOME = _ROWS.where(_NAMED)
_UPDATE = update(probe_states).where(probe_states.c.probe == bindparam("name"))
_VERSION = select(state_version.c.number)
_NEXT_VERSION = (
    update(state_version).values(number=state_version.c.number + 1).returning(*state_version.c)
)


def get(connection: Connection, probe: str) -> ProbeState:
    return some(connection, [probe]).get(probe) or ProbeState()


def some(connection: Connection, probes: Collection[str]) -> dict[str, ProbeState]:
    rows = connection.execute(_SOME, {"names": list(probes)}).all()
    return {probe: _JSON.validate_json(state) for probe, state in rows}


def every(connection: Connection, after: int = -1) -> dict[str, ProbeState]:
    """The rows by probe, or only those that have changed since the `version` `after`."""
    query = _ROWS.where(probe_states.c.version > after).order_by(probe_states.c.probe)
    return {probe: _JSON.validate_json(state) for probe, state in connection.execute(query).all()}


def version(connection: Connection) -> int:
    return connection.scalar(_VERSION) or 0


def put(connection: Connection, probe: str, state: ProbeState) -> None:
    put_all(connection, {probe: state})


def put_all(connection: Connection, changed: Mapping[str, ProbeState]) -> int:
    """Write rows, and return the version that they now have."""
    number: int = connection.execute(_NEXT_VERSION).scalar_one()
    dumped = {name: _JSON.dump_json(row, exclude_defaults=True) for name, row in changed.items()}
    rows = [{"name": name, "version": number, "state": dumped[name].decode()} for name in dumped]
    if rows and connection.execute(_UPDATE, rows).rowcount < len(rows):
        there = set(connection.scalars(select(probe_states.c.probe).filter_by(version=number)))
        new = [{"probe": row.pop("name"), **row} for row in rows if row["name"] not in there]
        connection.execute(insert(probe_states), new)
    return number
