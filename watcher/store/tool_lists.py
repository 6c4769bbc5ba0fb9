"""The list of tools that each probe has accepted, and the one that it last saw."""

import json

from sqlalchemy import Connection, insert, select, update

from watcher.monitoring.people import Actor
from watcher.store import events
from watcher.store.async_store import AsyncStore
from watcher.store.tables import tool_lists
from watcher.transports.mcp.tool_list import Tools


def compare(connection: Connection, probe: str, seen: Tools) -> Tools:
    text = json.dumps(seen, sort_keys=True)
    row = connection.execute(select(tool_lists).filter_by(probe=probe)).first()
    if row is None:
        connection.execute(insert(tool_lists).values(probe=probe, accepted=text, seen=text))
    elif row.seen != text:
        connection.execute(update(tool_lists).filter_by(probe=probe).values(seen=text))
    return json.loads(row.accepted) if row else seen


def probes(connection: Connection) -> list[str]:
    return list(connection.scalars(select(tool_lists.c.probe)))


def accept(connection: Connection, probe: str, by: Actor, now: float) -> tuple[Tools, Tools]:
    """Accept the list that was last seen. Returns the one accepted before, and that one."""
    row = connection.execute(select(tool_lists).filter_by(probe=probe)).one()
    connection.execute(update(tool_lists).filter_by(probe=probe).values(accepted=row.seen))
    events.add_action(
        connection, by, now, "accept", f"Accepted the tools that {probe} lists.", probe
    )
    return json.loads(row.accepted), json.loads(row.seen)


class StoredToolLists:
    def __init__(self, store: AsyncStore) -> None:
        self._store = store

    async def compare(self, probe: str, seen: Tools) -> Tools:
        return await self._store.write(lambda c: compare(c, probe, seen))
