"""Background work, of which no piece can end the daemon or vanish in silence."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from watcher.store.database import StoreError

log = logging.getLogger(__name__)


class Tasks:
    """A group of asyncio tasks whose errors are logged."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[None]:
        task = asyncio.create_task(_guarded(work))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: work.close())  # it may be cancelled before it begins
        return task

    def repeat(self, seconds: float, work: Callable[[], Awaitable[object]]) -> None:
        async def forever() -> None:
            while True:
                await _guarded(work())
                await asyncio.sleep(seconds)

        self.start(forever())

    async def finish(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()
        await self.finish()


async def _guarded(work: Awaitable[object]) -> None:
    try:
        await work
    except StoreError as error:
        log.debug("put off until the store is back: %s", error)
    except Exception:
        log.exception("a background task crashed, which is a bug")
