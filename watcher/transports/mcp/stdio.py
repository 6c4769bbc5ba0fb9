"""A server as a child process.

The SDK's own transport buffers a line without limit, and leaves what the server has started.
"""

import asyncio
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from mcp import types
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage

from watcher.base.text import CUT, shown
from watcher.model.evidence import Failure
from watcher.model.reasons import Reason
from watcher.transports.mcp.settings import Mcp

_TO_EXIT = 2.0
_SAID = 4000


class Child:
    def __init__(self, settings: Mcp, limit: int) -> None:
        self.failure: Failure | None = None
        """Why it can answer no more."""
        self._settings, self._limit = settings, limit
        self._noise = 0
        self._said = b""

    @asynccontextmanager
    async def transport(self) -> AsyncIterator[Any]:
        process = await self._start()
        to_sdk, read = anyio.create_memory_object_stream[SessionMessage | Exception](0)
        write, from_sdk = anyio.create_memory_object_stream[SessionMessage](0)
        pumps = [
            asyncio.create_task(each)
            for each in (
                self._read(process, to_sdk),
                self._write(process, from_sdk),
                self._overhear(process),
            )
        ]
        try:
            with to_sdk, read, write, from_sdk:
                yield read, write
        finally:
            with anyio.CancelScope(shield=True):
                await _end(process, pumps)

    async def _start(self) -> asyncio.subprocess.Process:
        command, pipe = self._settings.command, asyncio.subprocess.PIPE
        try:
            return await asyncio.create_subprocess_exec(
                *command,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                cwd=self._settings.cwd,
                env=get_default_environment() | self._settings.env,
                start_new_session=True,
                limit=self._limit,
            )
        except (OSError, ValueError) as error:
            self.failure = Failure(
                Reason.PROBE_ERROR, f"{command[0]} could not be started: {error}"
            )
            raise

    async def _read(self, process: asyncio.subprocess.Process, to_sdk: Any) -> None:
        assert process.stdout
        with to_sdk, suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            try:
                while line := await process.stdout.readline():
                    await self._pass_on(line, to_sdk)
            except ValueError:
                message = f"the server printed over max_body ({self._limit:,} bytes) of no answer"
                self.failure = Failure(Reason.TOO_LARGE, message)
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), 1.0)
            how = (
                "closed its output"
                if process.returncode is None
                else f"exited with {process.returncode}"
            )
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

    async def _write(self, process: asyncio.subprocess.Process, from_sdk: Any) -> None:
        assert process.stdin
        with suppress(OSError, RuntimeError, anyio.ClosedResourceError):
            async for each in from_sdk:
                line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
                process.stdin.write(line.encode() + b"\n")
                await process.stdin.drain()

    async def _overhear(self, process: asyncio.subprocess.Process) -> None:
        assert process.stderr
        while chunk := await process.stderr.read(65536):
            self._keep(chunk)
            await asyncio.sleep(0.01)

    def _keep(self, output: bytes) -> None:
        self._said += output[: _SAID + 1 - len(self._said)]

    def last_words(self) -> str:
        """The start of what it printed besides the protocol."""
        text = self._said[:_SAID].decode(errors="replace").strip() + CUT * (len(self._said) > _SAID)
        return f"; it printed {shown(text)}" if text else ""


async def _end(process: asyncio.subprocess.Process, pumps: list[asyncio.Task[None]]) -> None:
    """Its input is closed first, as the protocol asks, and then its whole group is killed."""
    assert process.stdin
    try:
        for pump in pumps:
            pump.cancel()
        await asyncio.wait(pumps)
        process.stdin.close()
        for number in (None, signal.SIGTERM):
            _signal(process, number)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _TO_EXIT / 2)
                break
    finally:
        _signal(process, signal.SIGKILL)
        process._transport.close()  # type: ignore[attr-defined]  # nothing public closes its pipes
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), _TO_EXIT)


def _signal(process: asyncio.subprocess.Process, number: int | None) -> None:
    if number:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
