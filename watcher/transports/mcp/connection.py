"""One open session with a server. The SDK must be entered and left in one task, which is here."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

import anyio
from mcp import Client, types

# What goes wrong is in the verdict. The SDK's own account of it could hold a secret.
for _name in ("mcp", "client", "httpx2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)

_TO_CLOSE = 5.0


class McpConnection:
    def __init__(self, transport: AbstractAsyncContextManager[Any]) -> None:
        self.last_result: Any = None
        """As the server sent it, for when the SDK refuses it."""
        self._opened: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._scope = anyio.CancelScope()
        self._closing = asyncio.Event()
        self._error: Exception | None = None
        self._holder = asyncio.create_task(self._hold(transport))

    async def client(self) -> Client:
        either: list[asyncio.Future[Any]] = [self._opened, self._holder]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not self._opened.done():
            raise self._error or ConnectionError("the session ended before it began")
        return self._opened.result()

    @property
    def is_open(self) -> bool:
        return self._opened.done() and not self._holder.done()

    async def _hold(self, transport: AbstractAsyncContextManager[Any]) -> None:
        try:
            with self._scope:
                async with Client(
                    self._overheard(transport),
                    cache=None,  # it would pass for the server's
                    validate_tool_results=False,  # it can raise after a call has run
                    input_required_max_rounds=0,  # each round is the call again
                    client_info=types.Implementation(name="watcher", version="1"),
                ) as client:
                    self._opened.set_result(client)
                    await self._closing.wait()
        except Exception as error:
            self._error = error

    @asynccontextmanager
    async def _overheard(self, transport: AbstractAsyncContextManager[Any]) -> AsyncIterator[Any]:
        async with transport as (read, write), anyio.create_task_group() as tasks:
            to_sdk, passed_on = anyio.create_memory_object_stream[Any](0)

            async def pump() -> None:
                with to_sdk, suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                    async for item in read:
                        if isinstance(
                            message := getattr(item, "message", None), types.JSONRPCResponse
                        ):
                            self.last_result = message.result
                        await to_sdk.send(item)

            tasks.start_soon(pump)
            try:
                with to_sdk, passed_on:
                    yield passed_on, write
            finally:
                tasks.cancel_scope.cancel()

    async def aclose(self) -> None:
        self._closing.set()
        await asyncio.wait([self._holder], timeout=_TO_CLOSE if self._opened.done() else 0)
        if not self._holder.done():
            self._scope.cancel()
            await asyncio.wait([self._holder])
