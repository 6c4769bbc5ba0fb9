"""One run's HTTP client for one target: it adds headers and cookies, and follows redirects."""

from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import httpx

from watcher.base import redaction
from watcher.base.urls import Origin, origin
from watcher.checks.expect import Expect, describe_status
from watcher.model.evidence import Exchange, Purpose, Reply, Request
from watcher.model.reasons import Reached, Reason
from watcher.transports.failures import Stopped
from watcher.transports.http.body import ACCEPT_ENCODING
from watcher.transports.http.connection import HttpConnection
from watcher.transports.http.exchange import Enough
from watcher.transports.http.request import redirected
from watcher.transports.http.step import SAFE_METHODS
from watcher.transports.session import Session

Sign = Callable[[Request], Request]

MAX_REDIRECTS = 10
_USUAL_HEADERS = {
    "user-agent": f"watcher/{version('latency-watcher')}",
    "accept": "*/*",
    "accept-encoding": ACCEPT_ENCODING,
}


class HttpClient:
    """Each exchange is added to `seen`. One that gives no whole reply raises Stopped."""

    def __init__(self, session: Session[Any]) -> None:
        self.target: HttpConnection = session.target
        self.clock, self.secrets = session.clock, session.secrets
        self.tokens = session.network.tokens
        self._http, self._timeout = session.network.http, session.timeout
        self._pool = session.probe if self.target.reuse_connections else None
        self.enough: Enough | None = None
        self._jars: dict[Origin, httpx.Cookies] = {}

    async def follow(
        self, request: Request, sign: Sign, expect: Expect, seen: list[Exchange]
    ) -> Reply:
        """A request and its redirects, under one deadline. `sign` sees those to the own origin."""
        start = len(seen)
        for _ in range(MAX_REDIRECTS + 1):
            spent = sum(map(_spent_on, seen[start:]))
            signed = sign(request) if self.target.owns(request.url) else request
            reply = await self.send(signed, seen, spent=spent)
            if not self.target.follow_redirects or expect.accepts(reply.status):
                return reply
            following = redirected(request, reply)
            if not following or not can_be_sent(following.url):
                return reply
            seen[-1] = replace(seen[-1], purpose=Purpose.REDIRECT)
            request = following
        message = f"more than {MAX_REDIRECTS} redirects, the last with {describe_status(reply)}"
        raise Stopped(Reason.UNEXPECTED_STATUS, message)

    async def send(
        self, request: Request, seen: list[Exchange], *, spent: float = 0.0, identify: bool = False
    ) -> Reply:
        """Only the target's own origin is shown its certificate, unless `identify` is set."""
        ours = self.target.owns(request.url)
        headers = {**_USUAL_HEADERS, **dict(request.headers)}
        if cookies := self.cookies_for(request.url):
            headers["cookie"] = "; ".join(filter(None, [headers.get("cookie"), cookies]))
        request = replace(request, headers=tuple(headers.items()))
        self.secrets.update(s for pair in request.headers for s in redaction.in_header(*pair))
        # A write gets a connection of its own: on a kept one it could be lost as the server
        # closes it, and could not be sent again.
        for pool in (self._pool if request.method in SAFE_METHODS else None, None):
            exchange = await self._http.send(
                request,
                self.target,
                self.clock,
                self._timeout,
                spent=spent,
                pool=pool,
                identify=identify or ours,
                enough=self.enough,
            )
            if pool is None or not _lost_on_kept_connection(exchange):
                break
            seen.append(replace(exchange, purpose=Purpose.RETRIED))
            spent += _spent_on(exchange)
        seen.append(exchange)
        if exchange.reply:
            self.secrets.update(redaction.in_reply(exchange.reply.headers, exchange.reply.body))
            self._keep_cookies(request.url, exchange.reply)
        if failure := exchange.failure:
            raise Stopped.by(failure)
        assert exchange.reply
        return exchange.reply

    def cookies_for(self, url: str) -> str | None:
        if not self._jars or not (jar := self._jars.get(origin(url))):
            return None
        try:
            return httpx.Request("GET", url, cookies=jar).headers.get("cookie")  # type: ignore[no-any-return]
        except (ValueError, httpx.InvalidURL):
            return None

    def _keep_cookies(self, url: str, reply: Reply) -> None:
        if cookies := [
            pair for pair in reply.headers if pair[0] == "set-cookie" and pair[1].isascii()
        ]:
            response = httpx.Response(200, headers=cookies, request=httpx.Request("GET", url))
            self._jars.setdefault(origin(url), httpx.Cookies()).extract_cookies(response)


def _lost_on_kept_connection(exchange: Exchange) -> bool:
    lost = exchange.failure is not None and exchange.failure.reason is Reason.CONNECTION_LOST
    return lost and exchange.connect_seconds is None and exchange.reached is Reached.SENT


def _spent_on(exchange: Exchange) -> float:
    """The watcher's own stall during one exchange is not charged to the next."""
    return max(0.0, exchange.ended - exchange.began - exchange.stalled_seconds)


def can_be_sent(url: str) -> bool:
    """For an address that a reply gave: if it is broken, the fault is not the probe's."""
    try:
        return bool(httpx.URL(url).host)
    except (ValueError, httpx.InvalidURL):
        return False
