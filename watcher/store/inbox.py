"""The webhooks that runs are waiting for, and which inboxes the daemons serve."""

import json
import math
import time
from collections.abc import Collection

from sqlalchemy import Connection, delete, func, insert, select

from watcher.model.evidence import Reply
from watcher.model.inbox import InboxContents
from watcher.store import uptimes
from watcher.store.async_store import AsyncStore
from watcher.store.database import StoreError, clock
from watcher.store.tables import debts, horizons, inbox_refusals, webhooks

MOST_A_RUN = 100
MOST_BYTES_A_RUN = 20_000_000
_SERVED = "inbox "
_LIVE_MARKERS = select(debts.c.marker).where(~debts.c.outlived)


def serve(connection: Connection, inboxes: Collection[str]) -> None:
    """Note since when each of these inboxes is served, and that no other is."""
    wanted = {_SERVED + inbox for inbox in inboxes}
    known = set(connection.scalars(select(horizons.c.name).where(horizons.c.name.like("inbox %"))))
    for name in known - wanted:
        connection.execute(delete(horizons).filter_by(name=name))
    for name in wanted - known:
        connection.execute(insert(horizons).values(name=name, at=clock(connection)))


def keep(connection: Connection, inbox: str, markers: Collection[str], message: Reply) -> None:
    """Keep a message for each run under way whose marker it holds."""
    for marker in connection.scalars(_LIVE_MARKERS.where(debts.c.marker.in_(markers))).all():
        so_far = select(func.count(), func.sum(func.length(webhooks.c.body)))
        count, size = connection.execute(so_far.filter_by(inbox=inbox, marker=marker)).one()
        if count >= MOST_A_RUN or (size or 0) + len(message.body) > MOST_BYTES_A_RUN:
            most = f"{MOST_A_RUN} requests or {MOST_BYTES_A_RUN // 1_000_000} MB"
            note_refusal(connection, inbox, f"went beyond the limit of {most} for one run")
            continue
        row = {"inbox": inbox, "marker": marker, "position": count, "body": message.body}
        connection.execute(insert(webhooks), row | {"headers": json.dumps(message.headers)})


def note_refusal(connection: Connection, inbox: str, why: str) -> None:
    connection.execute(delete(inbox_refusals).filter_by(inbox=inbox))
    connection.execute(insert(inbox_refusals).values(inbox=inbox, at=clock(connection), why=why))


def prune(connection: Connection) -> None:
    """Remove the messages of the runs that have ended. Their evidence has its own copy."""
    connection.execute(delete(webhooks).where(webhooks.c.marker.not_in(_LIVE_MARKERS)))


def contents(connection: Connection, inbox: str, marker: str, began_at: float) -> InboxContents:
    # This is read first, so that every message of the time that it vouches for has been stored.
    stretches = uptimes.stretches(connection, began_at, math.inf)
    ends = [stretch.ended_at - began_at for stretch in stretches if stretch.began_at <= began_at]
    served_at = connection.scalar(select(horizons.c.at).filter_by(name=_SERVED + inbox))
    refusals = select(inbox_refusals.c.why).where(inbox_refusals.c.at >= began_at)
    rows = select(webhooks).filter_by(inbox=inbox, marker=marker).order_by(webhooks.c.position)
    messages = tuple(
        Reply(headers=tuple((name, value) for name, value in json.loads(r.headers)), body=r.body)
        for r in connection.execute(rows)
    )
    return InboxContents(
        messages,
        is_served=served_at is not None and served_at <= began_at,
        listened_until=max(ends, default=None),
        refusal=connection.scalar(refusals.filter_by(inbox=inbox)),
    )


class StoredWebhooks:
    """The `InboxReader` of any process that shares the daemon's database."""

    def __init__(self, store: AsyncStore) -> None:
        self._store = store

    async def contents(self, inbox: str, marker: str, run_seconds: float) -> InboxContents | None:
        def read(connection: Connection) -> InboxContents:
            # Daemons go by the database's clock, which may differ from this machine's.
            waited = time.monotonic() - asked_at
            return contents(connection, inbox, marker, clock(connection) - waited - run_seconds)

        asked_at = time.monotonic()
        try:
            return await self._store.read(read)
        except StoreError:
            return None
