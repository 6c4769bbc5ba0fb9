"""The database for code on the event loop, which must not block on it."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from typing import Any, TypeVar

from sqlalchemy import Connection

from watcher.store.database import Damaged, Database, NoRoom, StoreError

T = TypeVar("T")
Item = TypeVar("Item")
_IN_ONE_COMMIT = 500
_STUCK = 15
ROOM_PROVEN_AFTER = 3.0
"""Writes that failed are tried again each second, so this long without a failure is a recovery."""

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Write:
    handle: Callable[[Connection, list[Any]], Sequence[Any]]
    item: Any
    done: asyncio.Future[Any]


def _each(connection: Connection, works: list[Callable[[Connection], T]]) -> list[T]:
    return [work(connection) for work in works]


class AsyncStore:
    """Runs a `Database`'s transactions on threads. Writes that wait together commit together."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.error: str | None = None
        """Why commits fail, or cannot be relied on."""
        self.failed_at = -math.inf
        """When `error` was last set or cleared, by the wall clock."""
        self._doubted_until = 0.0
        self._writer = ThreadPoolExecutor(1, "store-writer")
        self._readers = ThreadPoolExecutor(4, "store-reader")
        self._waiting: list[_Write] = []
        self._draining: asyncio.Task[None] | None = None
        self._urgent = False
        self._timer: tuple[float, asyncio.TimerHandle] | None = None

    async def read(self, work: Callable[[Connection], T]) -> T:
        def transaction() -> T:
            with self.database.reading() as connection:
                return work(connection)

        try:
            return await asyncio.get_running_loop().run_in_executor(self._readers, transaction)
        except Damaged as error:
            self._failed(error)
            raise

    def write(self, work: Callable[[Connection], T]) -> asyncio.Future[T]:
        """Done when the work is on disk. Writes happen in the order of these calls.

        The work may be run again after a rollback, so it must change nothing but the database.
        """
        return self.write_in_batch(_each, work)

    def write_in_batch(
        self,
        handle: Callable[[Connection, list[Item]], Sequence[T]],
        item: Item,
        *,
        linger: float = 0.0,
    ) -> asyncio.Future[T]:
        """Like `write`, with neighbouring items handled in one call, which gives each its result.

        The item may wait for `linger` seconds, for others to share its statements and its commit.
        """
        loop = asyncio.get_running_loop()
        done: asyncio.Future[T] = loop.create_future()
        self._waiting.append(_Write(handle, item, done))
        if linger <= 0:
            self.flush()
        elif self._timer is None or loop.time() + linger < self._timer[0]:
            self._stop_timer()
            self._timer = loop.time() + linger, loop.call_later(linger, self.flush)
        return done

    def flush(self) -> None:
        self._stop_timer()
        self._urgent = True
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer[1].cancel()
            self._timer = None

    async def _drain(self) -> None:
        while self._urgent and self._waiting:
            batch, self._waiting = self._waiting[:_IN_ONE_COMMIT], self._waiting[_IN_ONE_COMMIT:]
            self._urgent = bool(self._waiting)
            await self._commit(batch)

    async def _commit(self, batch: list[_Write]) -> None:
        def transaction() -> list[Any]:
            with self.database.writing() as connection:
                return [
                    result
                    for handle, alike in groupby(batch, lambda each: each.handle)
                    for result in handle(connection, [each.item for each in alike])
                ]

        loop = asyncio.get_running_loop()
        stuck = loop.call_later(_STUCK, self._report, f"a commit has hung for {_STUCK} s")
        try:
            committing = loop.run_in_executor(self._writer, transaction)
            committing.add_done_callback(lambda _: stuck.cancel())
            results = await committing
        except Exception as error:
            if isinstance(error, StoreError):
                self._failed(error)
            elif len(batch) > 1:  # one piece of work is at fault, and must not sink the others
                for each in batch:
                    await self._commit([each])
                return
            for each in batch:
                if not each.done.done():
                    each.done.set_exception(error)
            return
        if time.monotonic() >= self._doubted_until:
            self._report(None)
        for each, result in zip(batch, results, strict=True):
            if not each.done.done():
                each.done.set_result(result)

    def _failed(self, error: StoreError) -> None:
        if self._doubted_until < math.inf:
            self._report(str(error))
            if isinstance(error, Damaged):
                self._doubted_until = math.inf
            elif isinstance(error, NoRoom):
                self._doubted_until = time.monotonic() + ROOM_PROVEN_AFTER

    def _report(self, error: str | None) -> None:
        if error and error != self.error:
            log.error("the store cannot commit: %s", error)
        elif self.error and not error:
            log.info("the store commits again")
        if error or self.error:
            self.failed_at = time.time()
        self.error = error

    async def aclose(self) -> None:
        self.flush()
        assert self._draining
        await self._draining
        self._writer.shutdown()
        self._readers.shutdown()


async def until_stored(
    write: Callable[[], Awaitable[T]], give_up: Callable[[], bool] = lambda: False
) -> T:
    """Repeat a write each second while the store is away, or raise its error on `give_up`."""
    while True:
        try:
            return await write()
        except StoreError:
            if give_up():
                raise
            await asyncio.sleep(1)
