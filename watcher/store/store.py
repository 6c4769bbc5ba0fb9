"""The database as seen from the event loop: writes that wait together commit together."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from sqlalchemy import Connection

from watcher.store.database import Database, StoreError

T = TypeVar("T")
Work = Callable[[Connection], Any]

log = logging.getLogger(__name__)


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.error: str | None = None
        """Why the last commit failed, if it did."""
        self._writer = ThreadPoolExecutor(1, "store-writer")
        self._readers = ThreadPoolExecutor(2, "store-reader")
        self._waiting: list[tuple[Work, asyncio.Future[Any]]] = []
        self._draining: asyncio.Task[None] | None = None

    async def read(self, work: Callable[[Connection], T]) -> T:
        def transaction() -> T:
            with self.database.reading() as connection:
                return work(connection)

        return await asyncio.get_running_loop().run_in_executor(self._readers, transaction)

    def write(self, work: Callable[[Connection], T]) -> asyncio.Future[T]:
        """Done when the work is on disk. Writes happen in the order of these calls.

        The work may be run again after a rollback, so it must change nothing but the database.
        """
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append((work, done))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return done

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:500], self._waiting[500:]
            await self._commit(batch)

    async def _commit(self, batch: list[tuple[Work, asyncio.Future[Any]]]) -> None:
        def transaction() -> list[Any]:
            with self.database.writing() as connection:
                return [work(connection) for work, _ in batch]

        try:
            results = await asyncio.get_running_loop().run_in_executor(self._writer, transaction)
        except Exception as error:
            if isinstance(error, StoreError):
                self._report(str(error))
            elif len(batch) > 1:  # one piece of work is at fault, and must not sink the others
                for each in batch:
                    await self._commit([each])
                return
            for _, done in batch:
                if not done.done():
                    done.set_exception(error)
            return
        self._report(None)
        for (_, done), result in zip(batch, results, strict=True):
            if not done.done():
                done.set_result(result)

    def _report(self, error: str | None) -> None:
        if error and error != self.error:
            log.error("the store cannot commit: %s", error)
        elif self.error and not error:
            log.info("the store commits again")
        self.error = error

    async def aclose(self) -> None:
        if self._draining:
            await self._draining
        self._writer.shutdown()
        self._readers.shutdown()
