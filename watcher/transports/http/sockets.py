"""httpx over plain non-blocking sockets, which cost far less than its default streams."""

import asyncio
import select
import socket
import ssl
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any, cast

import aiohappyeyeballs
import httpcore
import httpx

_NEXT_ADDRESS_AFTER = 0.25


class _Stream(httpcore.AsyncNetworkStream):
    """It has no timeouts of its own: the caller sets one deadline for a whole exchange."""

    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected
        self._unwatch: Callable[[], object] | None = None

    async def _ready(self, *, to_write: bool = False) -> None:
        loop, descriptor = asyncio.get_running_loop(), self._socket.fileno()
        ready: asyncio.Future[None] = loop.create_future()
        watch = loop.add_writer if to_write else loop.add_reader
        watch(descriptor, lambda: None if ready.done() else ready.set_result(None))
        self._unwatch = partial(loop.remove_writer if to_write else loop.remove_reader, descriptor)
        try:
            await ready
        finally:
            self._stop_watching()

    def _stop_watching(self) -> None:
        """Never after the close, when the descriptor may be another probe's."""
        if self._unwatch:
            self._unwatch()
            self._unwatch = None

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        # Waiting first also keeps a reply that never pauses from holding up every other probe.
        decrypted = isinstance(self._socket, ssl.SSLSocket) and self._socket.pending()
        await (asyncio.sleep(0) if decrypted else self._ready())
        while True:
            try:
                return self._socket.recv(max_bytes)
            except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError) as later:
                await self._ready(to_write=isinstance(later, ssl.SSLWantWriteError))
            except OSError as error:
                raise httpcore.ReadError from error

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        rest = memoryview(buffer)
        while rest:
            try:
                rest = rest[self._socket.send(rest) :]
            except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError) as later:
                await self._ready(to_write=not isinstance(later, ssl.SSLWantReadError))
            except OSError as error:
                raise httpcore.WriteError from error

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> "_Stream":
        self._socket = secured = ssl_context.wrap_socket(
            self._socket, server_hostname=server_hostname, do_handshake_on_connect=False
        )
        while True:
            try:
                secured.do_handshake()
                return self
            except (ssl.SSLWantReadError, ssl.SSLWantWriteError) as later:
                await self._ready(to_write=isinstance(later, ssl.SSLWantWriteError))

    async def aclose(self) -> None:
        self._stop_watching()
        self._socket.close()

    def get_extra_info(self, info: str) -> Any:
        if info == "is_readable":  # of a kept connection, which means that the server has closed it
            poll = select.poll()
            poll.register(self._socket, select.POLLIN)
            return bool(poll.poll(0))
        secured = info == "ssl_object" and isinstance(self._socket, ssl.SSLSocket)
        return self._socket if secured else None


@lru_cache(maxsize=4096)
def _numeric(host: str, port: int) -> list[Any]:
    """Nothing for a name, which is looked up afresh for each connection."""
    try:
        flags = socket.AI_NUMERICHOST
        return socket.getaddrinfo(host.encode(), port, type=socket.SOCK_STREAM, flags=flags)
    except socket.gaierror:
        return []


class _Backend(httpcore.AsyncNetworkBackend):
    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> _Stream:
        addresses = _numeric(host, port) or await asyncio.get_running_loop().getaddrinfo(
            host.encode(), port, type=socket.SOCK_STREAM
        )
        connected = await aiohappyeyeballs.start_connection(
            addresses, happy_eyeballs_delay=_NEXT_ADDRESS_AFTER
        )
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return _Stream(connected)


class DirectTransport(httpx.AsyncHTTPTransport):
    """httpx's own transport, cut down to one connection with no proxy.

    It has no argument for the network backend, and its pool costs more than a new connection.
    """

    def __init__(self, context: ssl.SSLContext, url: httpx.URL, kept_for: float) -> None:
        port = url.port or (443 if url.scheme == "https" else 80)
        to = httpcore.Origin(url.raw_scheme, url.raw_host, port)
        self._connection = httpcore.AsyncHTTPConnection(
            to, context, keepalive_expiry=kept_for, network_backend=_Backend()
        )
        self._pool = cast(httpcore.AsyncConnectionPool, self._connection)

    @property
    def usable(self) -> bool:
        """For another request."""
        return self._connection.is_available() and not self._connection.has_expired()
