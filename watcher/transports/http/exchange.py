"""One HTTP exchange under a total deadline. Nothing here sends a request twice."""

import asyncio
import ssl
from collections.abc import Callable, Container
from contextlib import aclosing
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import httpx

from watcher.base.defaults import DEFAULT_IN_FLIGHT
from watcher.base.urls import URLS_REMEMBERED, Origin, origin
from watcher.model.evidence import Certificate, Exchange, Failure, Reply, Request
from watcher.model.reasons import Reached, Reason
from watcher.transports.clock import RunClock, Stopwatch
from watcher.transports.failures import RequestPhase, Stopped, timed_out, translate
from watcher.transports.http import tls
from watcher.transports.http.body import BodyReader
from watcher.transports.http.connection import HttpConnection
from watcher.transports.http.sockets import DirectTransport
from watcher.transports.in_flight import InFlightCap

Enough = Callable[[bytearray], bool]
"""Says when an event stream holds all that is wanted of it."""
_IN_SHORT_STALLS = 1.0
"""The most that they can take from a request: it waits for the loop some ten times."""
_FINE_ARRIVALS = 50
_PIECES_AT_A_STRETCH = 50
_KEPT_FOR, _KEPT_AT_MOST = 600.0, 4
_REACHED = {RequestPhase.SENT: Reached.SENT, RequestPhase.ANSWERING: Reached.ANSWERED}
_url = lru_cache(maxsize=URLS_REMEMBERED)(httpx.URL)


class _Route(NamedTuple):
    pool: str | None
    to: Origin
    context: ssl.SSLContext
    proxy: str | None


class _Progress(Stopwatch):
    """Follows httpcore's trace, which is the only witness of how far a failed request got."""

    def __init__(self, clock: RunClock) -> None:
        super().__init__(clock)
        self._mark = self.began
        self.phase = RequestPhase.CONNECTING
        self.socket: Any = None
        self.laps: dict[str, float] = {}
        self.certificate: Certificate | None = None
        self.head: Reply | None = None
        self.body: BodyReader | None = None
        self.arrivals: list[tuple[int, float]] = []

    async def trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith("connect_tcp.complete"):
            self.socket = info["return_value"]
            self._lap("connect_seconds")
        elif event.endswith("start_tls.started"):
            self.phase = RequestPhase.HANDSHAKE
        elif event.endswith("start_tls.complete"):
            self._lap("tls_seconds")
        elif event.endswith("send_request_headers.started"):
            tunnelling = info["request"].method == b"CONNECT"
            self.phase = RequestPhase.CONNECTING if tunnelling else RequestPhase.SENT

    def answered(self, response: httpx.Response, host: str) -> Reply:
        self.phase = RequestPhase.ANSWERING
        self._lap("first_byte_seconds")
        self.head = Reply(response.status_code, tuple(response.headers.multi_items()))
        secured = response.extensions["network_stream"].get_extra_info("ssl_object")
        if secured and host and (expires_at := tls.expiry(secured)):
            self.certificate = Certificate(host, expires_at, self.clock.now())
        return self.head

    def arrived(self, size: int) -> None:
        """Finely at first, where a stream's first token is, and then ever more coarsely."""
        now, fine = round(self.clock.elapsed(), 6), len(self.arrivals) < _FINE_ARRIVALS
        if not fine and now - self.arrivals[-1][1] <= (now - self.began) / 100:
            now = self.arrivals.pop()[1]  # it counts as part of the piece before
        self.arrivals.append((size, now))

    def result(self, request: Request, reply: Reply | None, failure: Failure | None) -> Exchange:
        if reply is None and self.head and self.body is not None:
            reply = replace(self.head, body=self.body.start())
        return self.exchange(
            request,
            _REACHED.get(self.phase, Reached.NOT_SENT),
            reply=reply,
            failure=failure,
            certificate=self.certificate,
            arrivals=tuple(self.arrivals),
            **self.laps,
        )

    def _lap(self, name: str) -> None:
        before, self._mark = self._mark, self.clock.elapsed()
        self.laps[name] = round(self._mark - before, 6)


class HttpSender:
    """Sends requests: each on a new connection, unless its target asks to reuse them."""

    def __init__(self, max_in_flight: int = DEFAULT_IN_FLIGHT) -> None:
        self.gate = InFlightCap(max_in_flight)
        self._idle: dict[_Route, list[httpx.AsyncHTTPTransport]] = {}

    async def send(
        self,
        request: Request,
        target: HttpConnection,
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
        except (ValueError, OSError, httpx.InvalidURL) as error:
            unbuilt = Failure(Reason.PROBE_ERROR, f"the request cannot be built: {error}")
            return Stopwatch(clock).exchange(request, Reached.NOT_SENT, failure=unbuilt)
        peer = f"{to[1]}:{to[2]}"
        async with self.gate.admit(to):
            route = _Route(pool, to, context, target.proxy)
            transport = await self._transport(route, wire.url)
            progress, reply, failure = _Progress(clock), None, None
            try:
                async with asyncio.timeout(timeout - spent):
                    reply = await _converse(transport, wire, progress, target.max_body, enough)
            except TimeoutError:
                stalled = progress.stalled
                if progress.phase is not RequestPhase.ANSWERING:
                    # A busy watcher is often a little late, and must still see a target hang.
                    stalled = min(stalled, progress.stalled_long + _IN_SHORT_STALLS)
                failure = timed_out(progress.phase, peer, timeout, stalled)
            except Stopped as error:
                failure = error.failure
            except Exception as error:  # TLS and socket errors also arrive unwrapped
                through = " (through the proxy)" if target.proxy else ""
                failure = translate(error, progress.phase, peer + through)
            finally:
                exchange = progress.result(request, reply, failure)
                if progress.phase is RequestPhase.HANDSHAKE and progress.socket:
                    await progress.socket.aclose()  # httpcore leaves it open when cancelled
                await (self._keep(route, transport) if pool and reply else transport.aclose())
        return exchange

    async def _transport(self, route: _Route, url: httpx.URL) -> httpx.AsyncHTTPTransport:
        """For one request alone, until it is given to `_keep`."""
        while idle := self._idle.get(route):
            kept = idle.pop()
            if not isinstance(kept, DirectTransport) or kept.usable:
                return kept
            await kept.aclose()
        if route.proxy:
            limits = httpx.Limits(keepalive_expiry=_KEPT_FOR)
            return httpx.AsyncHTTPTransport(verify=route.context, proxy=route.proxy, limits=limits)
        return DirectTransport(route.context, url, _KEPT_FOR)

    async def _keep(self, route: _Route, transport: httpx.AsyncHTTPTransport) -> None:
        if len(idle := self._idle.setdefault(route, [])) < _KEPT_AT_MOST:
            idle.append(transport)
        else:
            await transport.aclose()

    async def close(self, keep: Container[str] = ()) -> None:
        """Close the kept connections, except those of the probes named that are still good."""
        for route, idle in list(self._idle.items()):
            if route.pool not in keep or (
                idle and isinstance(idle[-1], DirectTransport) and not idle[-1].usable
            ):
                for transport in self._idle.pop(route, ()):
                    await transport.aclose()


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
        pieces = 0
        async for chunk in response.stream:
            progress.body.feed(chunk)
            if (pieces := pieces + 1) % _PIECES_AT_A_STRETCH == 0:
                await asyncio.sleep(0)  # those that have arrived already need no wait
            progress.arrived(len(progress.body))
            if enough and "event-stream" in (content_type or "") and enough(progress.body.so_far):
                return Reply(head.status, head.headers, bytes(progress.body.so_far))
        return Reply(head.status, head.headers, progress.body.whole())
