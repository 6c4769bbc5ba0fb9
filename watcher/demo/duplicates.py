"""Two collections in which one create can make two objects."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from watcher.demo.collection import Collection
from watcher.demo.faults import Faults
from watcher.demo.store import Article, ArticleStore, Full, Status

MOST_IDEMPOTENCY_KEYS = 1000


class Doubling(ArticleStore):
    """A faulty proxy repeats each create. Its copies are removed when the fault is switched off."""

    def __init__(self, *, faults: Faults, clock: Callable[[], float]) -> None:
        super().__init__((), faults=faults, ttl=0, clock=clock)
        self._copy_ids: set[int] = set()
        faults.when_switched_off("create-doubled", self._remove_copies)

    def create(self, title: str, body: str = "", status: Status | None = None) -> Article:
        original = super().create(title, body, status)
        if "create-doubled" in self.faults:
            with suppress(Full):
                self._copy_ids.add(super().create(title, body, status).id)
        return original

    def delete(self, id: int) -> None:
        super().delete(id)
        self._copy_ids.discard(id)

    def _remove_copies(self) -> None:
        for id in list(self._copy_ids):
            self.delete(id)


class Orders(Collection):
    """A create that repeats an earlier one's Idempotency-Key gets the earlier order back."""

    def __init__(self, faults: Faults, lag: float, clock: Callable[[], float]) -> None:
        super().__init__(ArticleStore((), faults=faults, ttl=0, clock=clock))
        self._faults, self._lag = faults, lag
        self._orders_by_key: dict[str, Article] = {}
        self._rival_arrived: dict[str, asyncio.Event] = {}
        """An event for each key whose first request is between its look-up and its insert."""

    async def _create(self, request: Request) -> Response:
        key = request.headers.get("Idempotency-Key")
        if not key:
            return await super()._create(request)
        new = await self._creation_in(request)
        if key in self._orders_by_key:
            return JSONResponse(asdict(self._orders_by_key[key]))
        if "idempotency-race" in self._faults:
            await self._wait_for_rival(key)
        order = self._orders_by_key[key] = self._store.create(new.title, new.body, new.status)
        if len(self._orders_by_key) > MOST_IDEMPOTENCY_KEYS:
            del self._orders_by_key[next(iter(self._orders_by_key))]
        return self._created(request, order)

    async def _wait_for_rival(self, key: str) -> None:
        """Delay the insert until another request has looked up the same key, or `lag` has passed.

        A short, fixed delay would make the race depend on the speed of the machine.
        """
        if key in self._rival_arrived:
            self._rival_arrived[key].set()
            return
        arrived = self._rival_arrived[key] = asyncio.Event()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(arrived.wait(), self._lag)
        finally:
            del self._rival_arrived[key]
