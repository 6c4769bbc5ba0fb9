"""An MCP server as a child process.

The SDK's own transport buffers a line without limit, and leaves what the server has started.
"""

import asyncio
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from subprocess import Popen
from typing import Any

import anyio
from mcp import types
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage

from watcher.base.text import CUT, shown
from watcher.model.evidence import Failure
from watcher.model.reasons import Reason
from watcher.transports.mcp.settings import Mcp
from watcher.transports.process import exit_status, kill, signal_group, start

_TO_EXIT = 1.0
_SAID = 4000


class Child:
    """A server that is started for one connection, and spoken to on its standard streams."""

    def __init__(self, settings: Mcp, limit: int) -> None:
        self.failure: Failure | None = None
        """Why it can answer no more."""
        self._settings, self._limit = settings, limit
        self._noise = 0
        self._said = b""

    @asynccontextmanager
    async def transport(self) -> AsyncIterator[Any]:
        to_sdk, read = anyio.create_memory_object_stream[SessionMessage | Exception](0)
        write, from_sdk = anyio.create_memory_object_stream[SessionMessage](0)
        ending = AsyncExitStack()
        try:
            with to_sdk, read, write, from_sdk:
                with ExitStack() as its_ends:
                    (_, stdin, a), (stdout, _, b), (stderr, _, c) = [
                        await self._channel(ending, its_ends) for _ in range(3)
                    ]
                    process = self._start(streams=(a, b, c))
                ending.push_async_callback(kill, process)
                pumps = [
                    asyncio.create_task(self._read(process, stdout, to_sdk)),
                    asyncio.create_task(_write(stdin, from_sdk)),
                    asyncio.create_task(self._overhear(stderr)),
                ]
                ending.push_async_callback(_ask_to_exit, process, stdin, pumps)
                yield read, write
        finally:
            with anyio.CancelScope(shield=True):
                await ending.aclose()

    async def _channel(
        self, ending: AsyncExitStack, its_ends: ExitStack
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter, int]:
        """One standard stream: our end of it, and the descriptor of the server's end."""
        # Sockets, because uvloop closes a pipe twice, and so may close another thread's file.
        ours, theirs = socket.socketpair()
        its_ends.enter_context(theirs)
        reader, writer = await asyncio.open_unix_connection(sock=ours, limit=self._limit)
        ending.callback(writer.close)
        return reader, writer, theirs.fileno()

    def _start(self, streams: tuple[int, int, int]) -> Popen[bytes]:
        command, env = self._settings.command, get_default_environment() | self._settings.env
        try:
            return start(command, self._settings.cwd, env, streams)
        except (OSError, ValueError) as error:
            self.failure = Failure(
                Reason.PROBE_ERROR, f"{command[0]} could not be started: {error}"
            )
            raise

    async def _read(self, process: Popen[bytes], stdout: asyncio.StreamReader, to_sdk: Any) -> None:
        with to_sdk, suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            try:
                while line := await stdout.readline():
                    await self._pass_on(line, to_sdk)
            except ValueError:
                message = f"the server printed over max_body ({self._limit:,} bytes) of no answer"
                self.failure = Failure(Reason.TOO_LARGE, message)
                return
            status = await exit_status(process, _TO_EXIT)
            how = "closed its output" if status is None else f"exited with {status}"
            self.failure = Failure(Reason.CONNECTION_LOST, f"the server {how}{self.last_words()}")

    async def _pass_on(self, line: bytes, to_sdk: Any) -> None:
        try:
            message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
        except ValueError:
            message = None
        if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
            self._noise = 0
        elif (noise := self._noise + len(line)) > self._limit:
            raise ValueError(noise)
        else:
            self._noise = noise
        if message:
            await to_sdk.send(SessionMessage(message))
        else:
            self._keep(line)
            await asyncio.sleep(0)  # a buffer full of noise must not hold up other probes

    async def _overhear(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(65536):
            self._keep(chunk)
            await asyncio.sleep(0.01)

    def _keep(self, output: bytes) -> None:
        self._said += output[: _SAID + 1 - len(self._said)]

    def last_words(self) -> str:
        """The start of what it printed besides the protocol."""
        text = self._said[:_SAID].decode(errors="replace").strip()
        text += CUT if len(self._said) > _SAID else ""
        return f"; it printed {shown(text)}" if text else ""


async def _write(stdin: asyncio.StreamWriter, from_sdk: Any) -> None:
    with suppress(OSError, RuntimeError, anyio.ClosedResourceError):
        async for each in from_sdk:
            line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
            stdin.write(line.encode() + b"\n")
            await stdin.drain()


async def _ask_to_exit(
    process: Popen[bytes], stdin: asyncio.StreamWriter, pumps: list[asyncio.Task[None]]
) -> None:
    """Close its input, and then send SIGTERM, as the protocol asks."""
    for pump in pumps:
        pump.cancel()
    await asyncio.wait(pumps)
    stdin.close()
    if await exit_status(process, _TO_EXIT) is None:
        signal_group(process, signal.SIGTERM)
        await exit_status(process, _TO_EXIT)
