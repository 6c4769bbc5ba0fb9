"""The pruner, which holds the database to `retention`."""

import asyncio
import logging
import time
from functools import partial

from sqlalchemy import Connection

from watcher.monitoring.retention import Retention
from watcher.store.async_store import AsyncStore
from watcher.store.pruning import Round, expire_some, is_too_large, shrink_some

_BETWEEN_BATCHES = 0.05
_SHARE = 0.05
"""How much of the time measuring the database may take."""
_LONGEST_REST = 60.0

log = logging.getLogger(__name__)


class Pruner:
    """Removes history in small transactions, and says once when the size is too small."""

    def __init__(self, store: AsyncStore) -> None:
        self._store = store
        # The sizes that have been reported as exceeded, and as too tight.
        self._exceeded: int | None = None
        self._tight: int | None = None

    async def expire(self, retention: Retention) -> None:
        age = retention.age
        while await self._store.write(partial(expire_some, age=age, now=time.time())):
            await asyncio.sleep(_BETWEEN_BATCHES)

    async def keep_within(self, retention: Retention) -> None:
        size = retention.size

        def measure(connection: Connection) -> tuple[bool, float]:
            began = time.monotonic()
            return is_too_large(connection, size), time.monotonic() - began

        too_large, seconds = await self._store.read(measure)
        so_far = Round(fits=not too_large)
        while not (so_far.fits or so_far.exhausted):
            shrink = partial(shrink_some, size=size, now=time.time(), so_far=so_far)
            before, so_far = so_far, await self._store.write(shrink)
            await asyncio.sleep(_BETWEEN_BATCHES if so_far.stage == before.stage else 0)
        self._report(size, so_far)
        await asyncio.to_thread(self._store.database.compact, size)
        await asyncio.sleep(min(seconds / _SHARE, _LONGEST_REST))

    def _report(self, size: int, ended: Round) -> None:
        if ended.exhausted and self._exceeded != size:
            self._exceeded = self._tight = size
            log.warning(
                "what must be kept, such as the probes' state and open incidents, exceeds "
                "retention.size (%s bytes), so no history or evidence is kept; raise it",
                f"{size:,}",
            )
        elif ended.lost_needed and self._tight != size:
            self._tight = size
            log.warning(
                "retention.size (%s bytes) leaves no room for some evidence of open incidents, "
                "or for passes that self-tests need; raise it",
                f"{size:,}",
            )
