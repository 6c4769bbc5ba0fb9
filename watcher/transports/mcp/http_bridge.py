"""The SDK's HTTP requests, carried by the watcher's own client.

So they get the target's auth, TLS and proxy and the cap on bodies, and a 401, a 429 and a 500 keep
their own reasons, which the SDK folds into one error.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from greenback import with_portal_run
from mcp.client.streamable_http import streamable_http_client

from watcher.checks.expect import Expect
from watcher.checks.statuses import describe_status
from watcher.model.evidence import Exchange, Failure, Request, parse_json
from watcher.model.reasons import reason_for_status
from watcher.transports.failures import Stopped
from watcher.transports.http import sse
from watcher.transports.http.auth.authorisation import Authorisation
from watcher.transports.http.request import with_login

_OF_THE_CONNECTION = ("host", "connection", "content-length", "accept-encoding", "user-agent")
_OF_THE_ENCODING = ("content-encoding", "content-length", "transfer-encoding")
_PIECE = 16_000
_ANY_STATUS = Expect.model_validate({"status": ["2xx", "3xx"]})


def holds_an_answer(body: bytes | bytearray) -> bool:
    """Whether an event stream has brought its answer. Some servers keep it open after that."""
    for blank_line in (b"\r\n\r\n", b"\n\n", b"\r\r"):
        if body.endswith(blank_line):
            # It is asked after each chunk, so only the latest events are parsed.
            start = len(body)
            for _ in range(4):
                start = max(0, body.rfind(blank_line, 0, start))
            latest = bytes(body[start:])
            messages = (parse_json(event.data) for event in sse.events(latest))
            return any(isinstance(m, dict) and m.keys() & {"result", "error"} for m in messages)
    return False


async def _in_pieces(body: bytes) -> AsyncIterator[bytes]:
    """The SDK parses a stream on the event loop, and other probes go on between pieces."""
    for start in range(0, len(body), _PIECE):
        if start:
            await asyncio.sleep(0)
        yield body[start : start + _PIECE]


class Bridge(httpx2.AsyncBaseTransport):
    """The HTTP transport that the MCP SDK is given. It records what it carries."""

    def __init__(self, authorisation: Authorisation) -> None:
        self.seen: list[Exchange] = []
        """Since `begin`: the requests that asked something, with their logins."""
        self.failure: Failure | None = None
        """Of the latest of them."""
        self.under_way = False
        self._authorisation = authorisation

    def begin(self) -> None:
        self.seen, self.failure = [], None

    @asynccontextmanager
    async def transport(self, url: str) -> AsyncIterator[Any]:
        async with (
            httpx2.AsyncClient(transport=self, trust_env=False, timeout=None) as client,
            streamable_http_client(url, http_client=client, max_sse_event_size=None) as streams,
        ):
            yield streams

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        resuming = "last-event-id" in request.headers
        if request.method == "GET" and not resuming:
            return httpx2.Response(405)  # a run has no use for the server's own stream
        body = await request.aread()
        headers = tuple((k, v) for k, v in request.headers.items() if k not in _OF_THE_CONNECTION)
        own = with_login(Request(request.method, str(request.url), headers, body))
        message = parse_json(body)
        asks = resuming or (isinstance(message, dict) and {"id", "method"} <= message.keys())
        seen = self.seen if asks else []
        if asks:
            self.failure, self.under_way = None, True
        try:
            # This is a task of the SDK's, in which a slow check could not wait for its child.
            reply = await with_portal_run(self._authorisation.send, own, _ANY_STATUS, seen)
        except Stopped as stop:
            self.failure = stop.failure if asks else self.failure
            return httpx2.Response(502)
        finally:
            self.under_way &= not asks
        if not reply.ok and asks:
            self.failure = Failure(reason_for_status(reply.status), describe_status(reply))
        # The SDK would follow a redirect, and so send a call a second time.
        status = 502 if 300 <= reply.status < 400 else reply.status
        kept = [(k.encode(), v.encode()) for k, v in reply.headers if k not in _OF_THE_ENCODING]
        return httpx2.Response(status, headers=kept, content=_in_pieces(reply.body))
