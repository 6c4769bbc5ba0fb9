"""The guard in front of every route: credentials, and protection from pages on other sites."""

import ipaddress
import time
from dataclasses import dataclass
from html import escape
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from watcher.settings.access import AccessSettings
from watcher.web.backend import Backend
from watcher.web.callers import ANYONE, Caller, identify
from watcher.web.inbox import inbox_at
from watcher.web.pings import is_ping, is_ping_by_token
from watcher.web.refused_pings import RefusedPings

_HEALTH_CHECKS = ("/healthz", "/readyz")
_READING = ("GET", "HEAD")
_SAFE = {
    "x-content-type-options": "nosniff",
    # With no referrer at all, a browser would send `Origin: null` with our own forms.
    "referrer-policy": "same-origin",
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
}
_REFUSAL_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{title} · watcher</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<body style="font: 16px/1.5 system-ui, sans-serif; max-width: 36em; margin: 2em auto; padding: 1em">
<h1>{title}</h1><p>{sentence}.</p></body></html>"""


@dataclass(frozen=True)
class Access:
    """What the command line and the environment say about who may ask."""

    token: str | None = None
    beyond_loopback: bool = False
    needs_credentials: bool = False
    """If a reload removes the config's `access` block, the watcher must not open up to everyone."""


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
    """Middleware that finds out who is asking, and refuses strangers and other sites' pages.

    Each route then checks the caller's role.
    """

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
        """Return the answer to a request that may not pass. One that may gets its `caller`."""
        path, headers, config = scope["path"], Headers(scope=scope), self._backend.config
        if path in _HEALTH_CHECKS or inbox_at(config, path):
            return None
        by_token = is_ping_by_token(config, path)
        changing = is_ping(config, path) or scope["method"] not in _READING
        if changing and _from_another_site(headers, by_token=by_token):
            return _refused(scope, 403, "a page on another site may not change anything here")
        if by_token:
            return None
        if config.shared.access or self._access.token or self._access.needs_credentials:
            caller = scope["caller"] = identify(headers, config.shared.access, self._access.token)
            return _refusal_of(scope, caller, config.shared.access)
        # With no token, a site that points its own name at this address would count as this site.
        by_name = _is_browser(headers) or not (self._access.beyond_loopback or path == "/metrics")
        if by_name and not self._is_own(headers.get("host", "")):
            return _refused(scope, 403, "this host name is not the watcher's; set external_url")
        scope["caller"] = ANYONE
        return None

    def _is_own(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or "localhost"
            external = urlsplit(self._backend.config.shared.external_url or "").hostname
            return name in ("localhost", external) or bool(ipaddress.ip_address(name))
        except ValueError:
            return False


def _refusal_of(
    scope: Scope, caller: Caller | None, settings: AccessSettings | None
) -> Response | None:
    if caller is None:
        token = "a token from the config's `access` block" if settings else "WATCHER_TOKEN"
        advice = f"send {token} as a bearer token or a basic-auth password"
        if settings and settings.proxy:
            advice = f"log in through the SSO proxy, or {advice}"
            if settings.proxy.user_header in Headers(scope=scope):
                advice = "this request names a user, but lacks the right `access.proxy.secret`"
                advice += "; check that the proxy sends it, and that it sends one user header"
        response = _refused(scope, 401, advice)
        response.headers["www-authenticate"] = 'Basic realm="watcher"'
        return response
    if not caller.roles:
        problem = f"you are logged in as {caller.identity}, but none of your groups has a role here"
        return _refused(scope, 403, f"{problem}; ask an admin to add one under `access.groups`")
    return None


def _refused(scope: Scope, status: int, message: str) -> Response:
    """A browser gets a page that needs no style sheet, since that would be refused too."""
    if not wants_a_page(Request(scope)):
        return JSONResponse({"error": message}, status)
    title = "Please log in" if status == 401 else "This is not allowed"
    sentence = escape(message[0].upper() + message[1:])
    return HTMLResponse(_REFUSAL_PAGE.format(title=title, sentence=sentence), status)


def wants_a_page(request: Request) -> bool:
    is_api = request.scope["path"].startswith("/api/")
    return "text/html" in request.headers.get("accept", "") and not is_api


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
