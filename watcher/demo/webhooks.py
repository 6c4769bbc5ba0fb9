"""A collection that sends a webhook for each create and each delete, and only to loopback."""

import ssl
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from ipaddress import ip_address

import httpx
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from watcher.demo.collection import Collection, id_in
from watcher.demo.faults import Faults
from watcher.demo.store import Article, ArticleStore

INBOX_TOKEN = "practice-inbox-token"
"""The token of the inbox in the demo's config."""
_TIMEOUT_SECONDS = 30


class NotLoopback(ValueError):
    def __init__(self, url: str) -> None:
        super().__init__(
            f"the practice site cannot send webhooks to {url!r}. It needs an http:// URL with a "
            "loopback IP address, such as http://127.0.0.1:9810/inbox/TOKEN"
        )


class Bookings(Collection):
    """Each webhook goes out before the reply, so that a busy machine cannot make it late."""

    def __init__(self, faults: Faults, clock: Callable[[], float]) -> None:
        super().__init__(ArticleStore((), faults=faults, ttl=0, clock=clock))
        self._faults = faults
        self._webhook_url: str | None = None

    def send_webhooks_to(self, url: str) -> None:
        if not _is_http_on_loopback(url):
            raise NotLoopback(url)
        self._webhook_url = url

    async def _create(self, request: Request) -> Response:
        new = await self._creation_in(request)
        booking = self._store.create(new.title, new.body, new.status)
        if "webhook-lost" not in self._faults:
            await self._announce("booking.created", booking)
        return self._created(request, booking)

    async def _delete(self, request: Request) -> Response:
        booking = self._store.find(id_in(request))
        self._store.delete(booking.id)
        for _ in range(2 if "webhook-doubled" in self._faults else 1):
            await self._announce("booking.cancelled", booking)
        return JSONResponse({"deleted": True, "id": booking.id})

    async def _announce(self, event: str, booking: Article) -> None:
        if self._webhook_url is None:
            return
        body = {"event": event, "booking": asdict(booking)}
        # No TLS is used, and httpx's own context would load every certificate for each webhook.
        no_certificates = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        async with httpx.AsyncClient(trust_env=False, verify=no_certificates) as http:
            with suppress(httpx.HTTPError):  # A booking succeeds even if its receiver is down.
                await http.post(self._webhook_url, json=body, timeout=_TIMEOUT_SECONDS)


def _is_http_on_loopback(url: str) -> bool:
    try:
        parsed = httpx.URL(url)
        has_valid_port = parsed.port is None or 0 < parsed.port <= 65535
        return parsed.scheme == "http" and has_valid_port and ip_address(parsed.host).is_loopback
    except (httpx.InvalidURL, ValueError):
        return False
