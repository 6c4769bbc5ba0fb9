"""Pings in the Healthchecks protocol."""

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Match
from starlette.types import Scope

from watcher.base.redaction import secrets_in_reply
from watcher.base.text import CUT
from watcher.config.loaded import Config
from watcher.model.signals import Event, Signal
from watcher.settings.access import Role
from watcher.settings.probe import Probe
from watcher.web.api import backend_of
from watcher.web.routes import Open, RoleRoute

_BODY_SECONDS = 10.0
_OUR_OWN = {
    *("api", "metrics", "healthz", "readyz", "-", "static", "demo"),
    *("probes", "runs", "incidents", "silences", "coverage", "review", "runbooks", "audit"),
    "name",
}
"""No token can take these paths, and with them their need for credentials."""
_ACTION = re.compile(r"start|fail|log|[0-9]{1,9}")


@dataclass(frozen=True)
class PingAddress:
    """What a ping's path says: its probe, and `start`, `fail`, `log`, an exit status or nothing."""

    probe: Probe
    action: str


def parse_address(config: Config, path: str) -> PingAddress | None:
    """None for no probe's path. A token works without `/ping`, as on the hosted Healthchecks."""
    if path.removeprefix("/").partition("/")[0] in _OUR_OWN:
        return None
    key = path.removeprefix("/ping/").strip("/")
    shorter, _, action = key.rpartition("/")
    for name, asked in ((key, ""), (shorter, action)):
        probe = config.by_ping_path.get(name)
        if probe and (not asked or _ACTION.fullmatch(asked)):
            is_reachable = probe.ping_is_secret or path.startswith("/ping/")
            return PingAddress(probe, asked) if is_reachable else None
    return None


def _answer(text: str, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return PlainTextResponse(text, status, {"cache-control": "no-store"} | (headers or {}))


async def _ping(request: Request) -> Response:
    backend = backend_of(request)
    address = parse_address(backend.config, request.scope["path"])
    if address is None:
        return _answer("not found", 404)
    status = int(address.action) if address.action.isdigit() else None
    rid = request.query_params.get("rid") or None
    if (status or 0) > 255:
        return _answer("an exit status is 0 to 255", 400)
    if rid and not re.fullmatch(r"[\w.-]{1,64}", rid, re.ASCII):
        return _answer("rid must be a UUID, or up to 64 letters and digits", 400)
    event = Event.FAIL if status else Event.SUCCESS
    event = Event(address.action) if address.action.isalpha() else event
    if backend.store.error:  # first, so that retries in an outage use up none of the rate
        return _answer("the store cannot commit", 503)
    if not backend.limiter.admits(address.probe.name, event, time.monotonic()):
        return _answer("too many pings", 429, {"retry-after": "1"})
    limit = address.probe.max_ping_body
    body, unread = await _body(request, limit)
    body = backend.config.redactor.including(secrets_in_reply((), body)).data(body)
    signal = Signal(0.0, event, 0, status, rid and rid.lower(), body=body, unread=unread)
    await backend.ping(address.probe.name, signal)
    return _answer("OK", headers={"ping-body-limit": str(limit)})


async def _body(request: Request, limit: int) -> tuple[bytes, str | None]:
    """With why it is not whole. The rest of a long one is read, so that its sender is answered."""
    body, ended = bytearray(), False
    with suppress(TimeoutError, ClientDisconnect):
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk[: limit + 1 - len(body)]
            ended = True
    if ended and len(body) <= limit:
        return bytes(body), None
    why = f"broke off after {len(body):,} bytes, or took over {_BODY_SECONDS:g} s"
    if len(body) > limit:
        why = f"is larger than the limit of {limit:,} bytes; have the job send a summary"
    return bytes(body[: limit - len(CUT.encode())]) + CUT.encode(), why


def is_ping(config: Config, path: str) -> bool:
    return path.startswith("/ping/") or parse_address(config, path) is not None


def is_ping_by_token(config: Config, path: str) -> bool:
    """Return whether the path is a ping that needs no other credential, or a mistyped one."""
    address = parse_address(config, path)
    return address.probe.ping_is_secret if address else path.startswith("/ping/")


class _PingRoute(RoleRoute):
    """Takes `/ping/…` and bare tokens, and leaves other paths their own 404 or 405."""

    def __init__(self, role: Role | Open, takes: Callable[[Config, str], bool]) -> None:
        super().__init__("/{path:path}", _ping, role, methods=["GET", "HEAD", "POST", "PUT"])
        self._takes = takes

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        config, path = scope["app"].state.backend.config, scope["path"]
        return super().matches(scope) if self._takes(config, path) else (Match.NONE, {})


ROUTES = [_PingRoute(Open.OWN_TOKEN, is_ping_by_token), _PingRoute(Role.PING, is_ping)]
