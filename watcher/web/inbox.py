"""`/inbox/TOKEN`, at which cycles receive the webhooks that their writes cause."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import Connection
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Match
from starlette.types import Scope

from watcher.base.redaction import secrets_in_reply
from watcher.config.loaded import Config
from watcher.model.debt import ANY_MARKER
from watcher.model.evidence import Reply
from watcher.model.inbox import inbox_id
from watcher.store import inbox as stored
from watcher.store.database import StoreError
from watcher.web.api import backend_of
from watcher.web.ping_limit import TokenBuckets
from watcher.web.routes import Open, RoleRoute

LARGEST = 5_000_000
BURST, A_SECOND = 1000, 100
_MOST_MARKERS = 500
_SECONDS = 10.0
"""The longest wait for a request's body, and again for the database."""


def inbox_at(config: Config, path: str) -> str | None:
    """Return the id of the inbox that this path is the address of."""
    if not path.startswith("/inbox/"):
        return None
    inbox = inbox_id(path.removeprefix("/inbox/").removesuffix("/"))
    return inbox if inbox in config.inboxes else None


class _Receiver:
    """The route's state: how fast requests have come, and when a refusal was last noted."""

    def __init__(self) -> None:
        self._rates = TokenBuckets[str](BURST, A_SECOND)
        self._refusals = TokenBuckets[str](1, 1)

    async def receive(self, request: Request) -> Response:
        config = backend_of(request).config
        inbox = str(inbox_at(config, request.scope["path"]))
        if request.headers.get("content-encoding", "identity").lower() != "identity":
            return await self._refuse(request, inbox, 415, "was compressed")
        if (body := await _body_of(request)) is None:
            return await self._refuse(request, inbox, 400, f"broke off or took over {_SECONDS:g} s")
        if len(body) > LARGEST:
            return await self._refuse(request, inbox, 413, f"was over {LARGEST // 1_000_000} MB")
        markers = set(ANY_MARKER.findall(body.decode("latin-1").lower()))
        if not markers:
            return PlainTextResponse("OK")
        if len(markers) > _MOST_MARKERS:
            return await self._refuse(request, inbox, 413, f"held over {_MOST_MARKERS} markers")
        if not self._rates.admits(inbox, time.monotonic()):
            return await self._refuse(request, inbox, 429, f"came faster than {A_SECOND} a second")
        headers = tuple(request.headers.items())
        redactor = config.redactor.including(secrets_in_reply(headers, body))
        message = await asyncio.to_thread(redactor.data, Reply(headers=headers, body=body))
        await _write(request, lambda connection: stored.keep(connection, inbox, markers, message))
        return PlainTextResponse("OK")

    async def _refuse(self, request: Request, inbox: str, status: int, why: str) -> Response:
        """Runs that are under way learn of it, so that they do not blame the sender."""
        if self._refusals.admits(inbox, time.monotonic()):
            await _write(request, lambda connection: stored.note_refusal(connection, inbox, why))
        return PlainTextResponse(f"This request was not kept, because it {why}.\n", status)


async def _write(request: Request, work: Callable[[Connection], None]) -> None:
    try:
        await asyncio.wait_for(backend_of(request).store.write(work), _SECONDS)
    except TimeoutError:
        raise StoreError("the store does not answer") from None


async def _body_of(request: Request) -> bytes | None:
    """Return None if it does not arrive whole. Reading stops once it is too large."""
    body = bytearray()
    with suppress(TimeoutError, ClientDisconnect):
        async with asyncio.timeout(_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > LARGEST:
                    break
            return bytes(body)
    return None


class _InboxRoute(RoleRoute):
    """Takes only the addresses of the config's inboxes, since a ping's token may begin alike."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        is_ours = inbox_at(scope["app"].state.backend.config, scope["path"])
        return super().matches(scope) if is_ours else (Match.NONE, {})


def route() -> RoleRoute:
    methods = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]
    return _InboxRoute("/inbox/{token:path}", _Receiver().receive, Open.OWN_TOKEN, methods=methods)
