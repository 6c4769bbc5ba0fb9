"""One HTTP exchange under a total deadline. Nothing here sends a request twice."""

import asyncio
import ssl
from collections.abc import Callable, Container
from contextlib import aclosing
from functools import lru_cache
from typing import Any

import httpx

from watcher.clients import tls
from watcher.clients.bodies import BodyReader
from watcher.clients.clock import RunClock
from watcher.clients.failures import Phase, Stopped, timed_out, translate
from watcher.clients.gate import Gate
from watcher.clients.sockets import Direct
from watcher.core.evidence import Certificate, Exchange, Failure, Reply, Request
from watcher.core.reasons import Reached, Reason
from watcher.core.steps import URLS_REMEMBERED
from watcher.core.targets import Target, origin

DEFAULT_IN_FLIGHT = 200
Enough = Callable[[bytearray], bool]
"""Says when an event stream holds all that is wanted of it."""
_FINE_ARRIVALS = 50
_KEEP_ALIVE = httpx.Limits(max_connections=None, max_keepalive_connections=4, keepalive_expiry=600)
_REACHED = {Phase.SENT: Reached.SENT, Phase.ANSWERING: Reached.ANSWERED}
_url = lru_cache(maxsize=URLS_REMEMBERED)(httpx.URL)


class _Progress:
    """Follows httpcore's trace, which is the only witness of how far a failed request got."""

    def __init__(self, clock: RunClock) -> None:
        self._clock = clock
        self.began = self._mark = clock.elapsed()
        self.phase = Phase.CONNECTING
        self.socket: Any = None
        self.connect_seconds: float | None = None
        self.tls_seconds: float | None = None
        self.first_byte_seconds: float | None = None
        self.certificate: Certificate | None = None
        self.head: Reply | None = None
        self.body: BodyReader | None = None
        self.arrivals: list[tuple[int, float]] = []

    async def trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith("connect_tcp.complete"):
            self.socket = info["return_value"]
            self.connect_seconds = self._lap()
        elif event.endswith("start_tls.started"):
            self.phase = Phase.HANDSHAKE
        elif event.endswith("start_tls.complete"):
            self.tls_seconds = self._lap()
        elif event.endswith("send_request_headers.started"):
            self.phase = Phase.CONNECTING if info["request"].method == b"CONNECT" else Phase.SENT

    def answered(self, response: httpx.Response, host: str) -> Reply:
        self.phase = Phase.ANSWERING
        self.first_byte_seconds = self._lap()
        self.head = Reply(response.status_code, tuple(response.headers.multi_items()))
        secured = response.extensions["network_stream"].get_extra_info("ssl_object")
        if secured and host and (expires_at := tls.expiry(secured)):
            self.certificate = Certificate(host, expires_at, self._clock.now())
        return self.head

    def arrived(self, size: int) -> None:
        """Finely at first, where a stream's first token is, and then ever more coarsely."""
        now = self._clock.elapsed()
        if (
            len(self.arrivals) < _FINE_ARRIVALS
            or now - self.arrivals[-1][1] > (now - self.began) / 100
        ):
            self.arrivals.append((size, round(now, 6)))

    def _lap(self) -> float:
        before, self._mark = self._mark, self._clock.elapsed()
        return round(self._mark - before, 6)


class Http:
    """Sends requests: each on a new connection, unless its target asks to reuse them."""

    def __init__(self, max_in_flight: int = DEFAULT_IN_FLIGHT) -> None:
        self.gate = Gate(max_in_flight)
        # A pool for each probe: httpcore rescans a whole pool on every request.
        self._pools: dict[tuple[str, ssl.SSLContext, str | None], httpx.AsyncHTTPTransport] = {}

    async def send(
        self,
        request: Request,
        target: Target,
        clock: RunClock,
        timeout: float,
        *,
        spent: float = 0.0,
        pool: str | None = None,
        identify: bool = False,
        enough: Enough | None = None,
    ) -> Exchange:
        """`spent` is the part of the deadline that earlier redirects used."""
        try:
            to = origin(request.url)
            headers = [(name.encode(), value.encode()) for name, value in request.headers]
            wire = httpx.Request(
                request.method, _url(request.url), headers=headers, content=request.body
            )
            secure = to[0] == "https"
            context = tls.context_for(target.tls, identify=identify) if secure else tls.UNUSED
            transport = self._transport(context, target.proxy, pool, wire.url)
        except (ValueError, OSError, httpx.InvalidURL) as error:
            unbuilt = Failure(Reason.PROBE_ERROR, f"the request cannot be built: {error}")
            return Exchange(
                request, clock.elapsed(), clock.elapsed(), Reached.NOT_SENT, None, unbuilt
            )
        peer = f"{to[1]}:{to[2]}"
        async with self.gate.admit(to):
            progress, stalled_before = _Progress(clock), clock.stalled()
            reply, failure = None, None
            try:
                async with asyncio.timeout(timeout - spent):
                    reply = await _converse(transport, wire, progress, target.max_body, enough)
            except TimeoutError:
                stalled = clock.stalled() - stalled_before
                failure = timed_out(progress.phase, peer, timeout, stalled)
            except Stopped as error:
                failure = error.failure
            except Exception as error:  # TLS and socket errors also arrive unwrapped
                through = " (through the proxy)" if target.proxy else ""
                failure = translate(error, progress.phase, peer + through)
            finally:
                ended, stalled = clock.elapsed(), clock.stalled() - stalled_before
                if progress.phase is Phase.HANDSHAKE and progress.socket:
                    await progress.socket.aclose()  # httpcore leaves it open when cancelled
                if pool is None:
                    await transport.aclose()
        if reply is None and progress.head and progress.body is not None:
            reply = Reply(progress.head.status, progress.head.headers, progress.body.start())
        return Exchange(
            request=request,
            began=round(progress.began, 6),
            ended=round(ended, 6),
            reached=_REACHED.get(progress.phase, Reached.NOT_SENT),
            reply=reply,
            failure=failure,
            certificate=progress.certificate,
            arrivals=tuple(progress.arrivals),
            connect_seconds=progress.connect_seconds,
            tls_seconds=progress.tls_seconds,
            first_byte_seconds=progress.first_byte_seconds,
            stalled_seconds=round(max(0.0, stalled), 6),
        )

    def _transport(
        self, context: ssl.SSLContext, proxy: str | None, pool: str | None, url: httpx.URL
    ) -> httpx.AsyncHTTPTransport:
        if pool and (kept := self._pools.get((pool, context, proxy))):
            return kept
        transport = (
            httpx.AsyncHTTPTransport(verify=context, proxy=proxy, limits=_KEEP_ALIVE)
            if proxy
            else Direct(context, _KEEP_ALIVE if pool else url)
        )
        if pool:
            self._pools[pool, context, proxy] = transport
        return transport

    async def close(self, keep: Container[str] = ()) -> None:
        """Close the kept connections, except those of the probes named."""
        for key in [key for key in self._pools if key[0] not in keep]:
            await self._pools.pop(key).aclose()


async def _converse(
    transport: httpx.AsyncHTTPTransport,
    wire: httpx.Request,
    progress: _Progress,
    max_body: int,
    enough: Enough | None,
) -> Reply:
    wire.extensions["trace"] = progress.trace
    async with aclosing(await transport.handle_async_request(wire)) as response:
        head = progress.answered(response, wire.url.host if wire.url.scheme == "https" else "")
        encoding, content_type = head.header("content-encoding"), head.header("content-type")
        progress.body = BodyReader(encoding or "", content_type or "", max_body)
        assert isinstance(response.stream, httpx.AsyncByteStream)
        async for chunk in response.stream:
            progress.body.feed(chunk)
            progress.arrived(len(progress.body))
            if enough and "event-stream" in (content_type or "") and enough(progress.body.so_far):
                return Reply(head.status, head.headers, bytes(progress.body.so_far))
        return Reply(head.status, head.headers, progress.body.whole())
