"""Serving an application on a socket, inside a loop that someone else owns."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import ClassVar

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

PATIENCE = 30
"""Seconds for a client to send a whole request, or to take any of its answer."""
MOST_WAITING = 500


class CannotListen(Exception):
    """The address is malformed or cannot be bound."""


def parse_address(address: str) -> tuple[str, int]:
    host, _, port = address.strip().rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) <= 65535):
        raise CannotListen(f"{address!r} is not an address; write it like 127.0.0.1:9810")
    every_interface = "0.0.0.0" if address.strip().startswith(":") else "127.0.0.1"
    return host.strip("[]") or every_interface, int(port)


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        message = f"cannot listen on {host}:{port}: {cause}; choose another --listen"
        raise CannotListen(message) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Connection(H11Protocol):
    """A connection that drops a slow client, for which uvicorn alone would wait for ever.

    uvicorn has no public hook for this, so `pyproject.toml` bounds its version.
    """

    _waiting: ClassVar[dict["_Connection", asyncio.TimerHandle]] = {}
    """Those with no whole request, oldest first."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._follow()

    def handle_events(self) -> None:
        super().handle_events()
        self._follow()

    def on_response_complete(self) -> None:
        self._stop_waiting()
        super().on_response_complete()
        self._follow()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def _follow(self) -> None:
        answering = self.cycle and not (self.cycle.more_body or self.cycle.response_complete)
        if answering or self.transport.is_closing():
            self._stop_waiting()
        elif self not in self._waiting:
            self._waiting[self] = self.loop.call_later(PATIENCE, self._give_up)
            if len(self._waiting) > MOST_WAITING:
                next(iter(self._waiting))._give_up()

    def _stop_waiting(self) -> None:
        if timer := self._waiting.pop(self, None):
            timer.cancel()

    def _give_up(self) -> None:
        self._stop_waiting()
        self.transport.close()


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the daemon decides when to stop


@asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # or an answer that no one reads is kept for ever
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, PATIENCE * 1000)
    settings = uvicorn.Config(
        app,
        http=_Connection,
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=3,
    )
    server = _Server(settings)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
