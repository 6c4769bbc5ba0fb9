"""The cap on requests in flight, which targets that hang cannot fill."""

import asyncio
import resource
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from watcher.base.urls import Origin

STEPS_ASIDE_AFTER = 1.0
_ASIDE_FOR_EACH_PLACE = 10


class InFlightCap:
    """Admits requests up to a limit, of which one origin gets half at most.

    A request that is only waiting costs a socket and no work, so it soon gives its place to the
    next. It still counts for its origin.
    """

    def __init__(self, limit: int) -> None:
        self._all = asyncio.Semaphore(limit)
        self._share = max(1, limit // 2)
        self._origins: WeakValueDictionary[Origin, asyncio.Semaphore] = WeakValueDictionary()
        self._room_aside = _ASIDE_FOR_EACH_PLACE * limit
        if (files := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) != resource.RLIM_INFINITY:
            self._room_aside = min(self._room_aside, files // 2 - limit)
        self.in_flight = 0

    @asynccontextmanager
    async def admit(self, to: Origin) -> AsyncIterator[None]:
        share = self._origins.get(to) or self._origins.setdefault(
            to, asyncio.Semaphore(self._share)
        )
        aside = False

        def step_aside() -> None:
            nonlocal aside
            if self._room_aside > 0:
                aside = True
                self._room_aside -= 1
                self._all.release()

        async with share:
            await self._all.acquire()
            timer = asyncio.get_running_loop().call_later(STEPS_ASIDE_AFTER, step_aside)
            self.in_flight += 1
            try:
                yield
            finally:
                timer.cancel()
                self.in_flight -= 1
                if aside:
                    self._room_aside += 1
                else:
                    self._all.release()
