"""Who may use the API: a fixed token, and expiring ones from the client-credentials grant."""

import base64
import secrets
from collections.abc import Callable
from urllib.parse import parse_qsl, unquote_plus

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from watcher.demo.bodies import read_body
from watcher.demo.faults import Faults

CLIENT_ID = "practice"
CLIENT_SECRET = "practice-secret"
MAX_TOKENS = 10_000


class ApiAccess:
    def __init__(self, fixed_token: str, faults: Faults, clock: Callable[[], float]) -> None:
        self._fixed_token, self._faults, self._clock = fixed_token, faults, clock
        self._expiries: dict[str, float] = {}

    def guard(self, app: ASGIApp) -> ASGIApp:
        """Wrap `app` so that it needs a live token, as a bearer or as a Gemini key."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] == "http" and not self._accepts(Request(scope)):
                why = "the bearer token is missing, unknown or expired; get one at /oauth/token"
                raise HTTPException(401, why, {"WWW-Authenticate": "Bearer"})
            await app(scope, receive, send)

        return guarded

    async def grant(self, request: Request) -> Response:
        """The token endpoint. Its error codes are those of RFC 6749, section 5.2."""
        form = dict(parse_qsl((await read_body(request)).decode(errors="replace")))
        if _client(request, form) != (CLIENT_ID, CLIENT_SECRET):
            raise HTTPException(401, "invalid_client", {"WWW-Authenticate": 'Basic realm="oauth"'})
        if "grant_type" not in form:
            raise HTTPException(400, "invalid_request")
        if form["grant_type"] != "client_credentials":
            raise HTTPException(400, "unsupported_grant_type")

        lifetime = 300 if "short-token" in self._faults else 3600
        if len(self._expiries) >= MAX_TOKENS:
            del self._expiries[next(iter(self._expiries))]
        token = secrets.token_urlsafe(24)
        self._expiries[token] = self._clock() + lifetime
        granted = {"access_token": token, "token_type": "Bearer", "expires_in": lifetime}
        return JSONResponse(granted, headers={"Cache-Control": "no-store"})

    def _accepts(self, request: Request) -> bool:
        token = _credentials(request, "bearer") or request.headers.get("X-Goog-Api-Key", "")
        if token in self._expiries:
            return self._clock() < self._expiries[token]
        return token == self._fixed_token


def _credentials(request: Request, scheme: str) -> str:
    given, _, credentials = request.headers.get("Authorization", "").partition(" ")
    return credentials.strip() if given.lower() == scheme else ""


def _client(request: Request, form: dict[str, str]) -> tuple[str, str] | None:
    basic = _credentials(request, "basic")
    if not basic:
        return form.get("client_id", ""), form.get("client_secret", "")
    try:
        name, _, secret = base64.b64decode(basic, validate=True).decode().partition(":")
    except ValueError:
        return None
    return unquote_plus(name), unquote_plus(secret)
