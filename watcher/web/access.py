"""Who may ask: the token, and protection from pages on other sites."""

import base64
import hmac
import ipaddress
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from watcher.web.backend import Backend
from watcher.web.inbox import inbox_at
from watcher.web.pings import is_ping, parse_address
from watcher.web.refused_pings import RefusedPings

_OPEN = ("/healthz", "/readyz")
_READING = ("GET", "HEAD")
_SAFE = {
    "x-content-type-options": "nosniff",
    # With no referrer at all, a browser would send `Origin: null` with our own forms.
    "referrer-policy": "same-origin",
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
}


@dataclass(frozen=True)
class Access:
    token: str | None = None
    beyond_loopback: bool = False


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class SafeHeaders:
    """Middleware for headers by which a reply runs no script, loads nothing and is not framed."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SAFE.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._app(scope, receive, send_safely)


class Guard:
    """Middleware that refuses a request without the token, or from another site's page."""

    def __init__(self, app: ASGIApp, access: Access, backend: Backend) -> None:
        self._app, self._access, self._backend = app, access, backend
        self._refused_pings = RefusedPings()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_and_note(message: Message) -> None:
            if (status := message.get("status", 0)) >= 400:
                self._refused_pings.note(self._backend.config, scope, status, time.monotonic())
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_and_note)

    def _refusal(self, scope: Scope) -> Response | None:
        path, headers = scope["path"], Headers(scope=scope)
        if path in _OPEN or inbox_at(self._backend.config, path):
            return None
        pinging = is_ping(self._backend.config, path)
        address = parse_address(self._backend.config, path)
        by_token = pinging and (address is None or address.probe.ping_is_secret)
        changing = pinging or scope["method"] not in _READING
        if changing and _from_another_site(headers, by_token=by_token):
            return _refused(403, "a page on another site may not change anything here")
        if by_token:
            return None
        if self._access.token:
            if hmac.compare_digest(_offered(headers), self._access.token.encode()):
                return None
            advice = "send WATCHER_TOKEN as a bearer token or a basic-auth password"
            response = _refused(401, advice)
            response.headers["www-authenticate"] = 'Basic realm="watcher"'
            return response
        # With no token, a site that points its own name at this address would count as this site.
        by_name = _is_browser(headers) or not (self._access.beyond_loopback or path == "/metrics")
        if by_name and not self._is_own(headers.get("host", "")):
            return _refused(403, "this host name is not the watcher's; set external_url")
        return None

    def _is_own(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or "localhost"
            external = urlsplit(self._backend.config.shared.external_url or "").hostname
            return name in ("localhost", external) or bool(ipaddress.ip_address(name))
        except ValueError:
            return False


def _refused(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)


def _offered(headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").partition(" ")
    offered = value.strip().encode("latin-1")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(offered).partition(b":")[2]
        except ValueError:
            return b""
    return offered if scheme.lower() == "bearer" else b""


def _is_browser(headers: Headers) -> bool:
    """Over plain HTTP a browser may send no Sec-Fetch header, but it always names a language."""
    if "origin" in headers or "sec-fetch-site" in headers:
        return True
    language = headers.get("accept-language")
    mozilla = headers.get("user-agent", "").startswith("Mozilla")
    return language is not None and (language != "*" or mozilla)


def _from_another_site(headers: Headers, *, by_token: bool) -> bool:
    """A browser must show that it is not, unless it has a ping's token, which no page can guess."""
    # What a page has the browser load in advance is marked like an address that a person typed.
    if "sec-purpose" in headers:
        return True
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    if origin := headers.get("origin"):
        return origin.partition("://")[2] != headers.get("host")
    if by_token:
        referrer = headers.get("referer", "").partition("://")[2].partition("/")[0]
        return _is_browser(headers) and referrer not in ("", headers.get("host"))
    return _is_browser(headers)
