"""Pings, from the moment that they are acknowledged until retention removes them."""

import math
import time
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection, delete, func, insert, select

from watcher.model.signals import Event, Heard, Signal
from watcher.store import uptimes
from watcher.store.async_store import AsyncStore
from watcher.store.database import clock
from watcher.store.tables import horizons, signals

_HORIZON = horizons.c.name == "signals"


def add(connection: Connection, probe: str, ping: Signal) -> None:
    row = {"probe": probe, "at": ping.at, "event": ping.event.value, "body": ping.body}
    more = {"exit_status": ping.exit_status, "rid": ping.rid, "unread": ping.unread}
    connection.execute(insert(signals), row | more)


def heard(
    connection: Connection,
    probe: str,
    now: float,
    *,
    since: float,
    after_number: int,
    limit: int | None,
    unbroken: bool = True,
) -> Heard:
    """`unbroken` is false if the watcher may have been away since its last pulse."""
    wanted = (signals.c.probe == probe, signals.c.number > after_number, signals.c.at >= since)
    query = select(signals).where(*wanted).order_by(signals.c.number).limit(limit)
    pings = tuple(
        Signal(r.at, Event(r.event), r.number, r.exit_status, r.rid, body=r.body, unread=r.unread)
        for r in connection.execute(query)
    )
    # Where the pings have been pruned, having listened is no proof that none came.
    # Those that went for size had been judged, so only a look from the beginning misses them.
    pruned = _HORIZON if after_number else _HORIZON | (horizons.c.name == f"signals {probe}")
    horizon = connection.scalar(select(func.max(horizons.c.at)).where(pruned)) or 0.0
    listened = tuple(
        replace(each, began_at=max(each.began_at, horizon))
        for each in uptimes.stretches(
            connection, max(since, horizon), now if unbroken else math.inf
        )
    )
    cut_short = len(pings) == limit
    return Heard(pings[-1].at if cut_short else now, pings, listened, cut_short)


def pinged(connection: Connection, after: int | None) -> tuple[set[str], int]:
    """The probes with a ping after that number, and the latest number."""
    latest = connection.scalar(select(func.max(signals.c.number))) or 0
    if after is None or latest <= after:
        return set(), latest
    return set(connection.scalars(select(signals.c.probe).where(signals.c.number > after))), latest


def prune(connection: Connection, before: float, limit: int) -> bool:
    old = select(signals.c.number).where(signals.c.at < before).order_by(signals.c.at).limit(limit)
    if numbers := connection.scalars(old).all():
        connection.execute(delete(signals).where(signals.c.number.in_(numbers)))
        connection.execute(delete(horizons).where(_HORIZON))
        connection.execute(insert(horizons).values(name="signals", at=before))
    return bool(numbers)


class StoredPings:
    """Pings are stamped and read in commit order, so that none can slip in behind a look."""

    def __init__(self, store: AsyncStore) -> None:
        self._store = store

    async def receive(self, probe: str, ping: Signal) -> None:
        await self._store.write(lambda c: add(c, probe, replace(ping, at=clock(c))))

    async def heard(
        self, probe: str, *, since: float, after_number: int, limit: int | None
    ) -> Heard:
        just_failed = abs(time.time() - self._store.failed_at) <= uptimes.GAP
        unbroken = not (self._store.error or just_failed)
        read = partial(heard, since=since, after_number=after_number, limit=limit)
        return await self._store.write(lambda c: read(c, probe, clock(c), unbroken=unbroken))
