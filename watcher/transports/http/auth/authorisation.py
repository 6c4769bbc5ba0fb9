"""A target's credentials for one run: obtained once, and renewed when they are refused."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

from watcher.base import redaction
from watcher.base.templates import Values, as_text
from watcher.checks.captures import capture
from watcher.checks.expect import Expect, describe_status, examine
from watcher.checks.login_pages import asks_for_a_password
from watcher.model.evidence import Exchange, Purpose, Reply, Request, Visit
from watcher.model.reasons import Reason, reason_for_status
from watcher.settings.step import SAFE_METHODS, Step
from watcher.settings.target import OAuth2
from watcher.transports.failures import Stopped
from watcher.transports.http.auth.oauth2 import Token, token_request
from watcher.transports.http.client import HttpClient
from watcher.transports.http.request import basic, build, render_headers

_WAIT_FOR_SHARED_TOKEN = 1.0
"""Runs share a new token, but do not queue for long behind an endpoint that hangs."""


class Authorisation:
    def __init__(self, client: HttpClient, tokens: Mapping[Request, Token]) -> None:
        self._client, self._target, self._tokens = client, client.target, tokens
        self._credentials: dict[str, str] | None = None
        self._token: str | None = None
        self._obtaining = asyncio.Lock()
        self._renewal_is_futile = False
        """New credentials were refused too: a login for each poll could get the account locked.

        A write still renews, since it may be the clean-up.
        """

    async def send(self, request: Request, expect: Expect, seen: list[Exchange]) -> Reply:
        """The request with credentials, and once more with new ones if they had expired."""
        if not self._target.owns(request.url):
            return await self._client.follow(request, self._credentials or {}, expect, seen)
        used = await self._obtain(seen)
        start = len(seen)
        reply = await self._client.follow(request, used, expect, seen)
        if reply.status == 401 and not expect.accepts(401) and self._renews(request, seen[start:]):
            seen[-1] = replace(seen[-1], purpose=Purpose.RETRIED)
            renewed = await self._obtain(seen, refused=used)
            reply = await self._client.follow(request, renewed, expect, seen)
            self._renewal_is_futile = reply.status == 401
        elif reply.status != 401:
            self._renewal_is_futile = False
        return reply

    async def headers_for(self, url: str, seen: list[Exchange]) -> dict[str, str]:
        """For a client that sends its own requests."""
        if not self._target.owns(url):
            return {}
        headers = dict(await self._obtain(seen))
        if cookies := self._client.cookies_for(url):
            headers["cookie"] = "; ".join(filter(None, [headers.get("cookie"), cookies]))
        self._client.secrets.update(
            s for pair in headers.items() for s in redaction.in_header(*pair)
        )
        return headers

    def _renews(self, request: Request, exchanges: list[Exchange]) -> bool:
        """Whether the 401 that ends these exchanges is about credentials that can be renewed."""
        auth = self._target.auth
        if not auth or not (auth.oauth2 or auth.login):
            return False
        if "authorization" in dict(request.headers):
            return False  # the step's own were refused, and it would send the same again
        if request.method in SAFE_METHODS:
            return not self._renewal_is_futile and self._target.owns(exchanges[-1].request.url)
        # A 401 to a request that a redirect led to says nothing of the write before it.
        return len(exchanges) == 1

    async def _obtain(
        self, seen: list[Exchange], refused: dict[str, str] | None = None
    ) -> dict[str, str]:
        async with self._obtaining:
            if self._credentials is None or self._credentials is refused:
                self._credentials, start = None, len(seen)
                try:
                    self._credentials = await self._headers(seen)
                except Stopped as stop:
                    raise Stopped.by(stop.failure, "could not log in: ") from None
                finally:
                    seen[start:] = [replace(each, purpose=Purpose.LOGIN) for each in seen[start:]]
            return self._credentials

    async def _headers(self, seen: list[Exchange]) -> dict[str, str]:
        auth = self._target.auth
        headers: dict[str, str] = {}
        captured: Values = {}
        if auth and auth.bearer:
            headers["authorization"] = f"Bearer {auth.bearer}"
        elif auth and auth.basic:
            headers["authorization"] = basic(auth.basic.username, auth.basic.password)
        elif auth and auth.oauth2:
            headers["authorization"] = f"Bearer {await self._oauth2(auth.oauth2, seen)}"
        elif auth and auth.login:
            captured = await self._log_in(auth.login, seen)
        return headers | render_headers(self._target.headers, captured)

    async def _oauth2(self, client: OAuth2, seen: list[Exchange]) -> str:
        request, clock = token_request(client), self._client.clock
        token = self._tokens[request]
        try:
            await asyncio.wait_for(token.asking.acquire(), _WAIT_FOR_SHARED_TOKEN)
            first = True
        except TimeoutError:
            first = False
        try:
            if not token.usable(clock.now(), refused=self._token):
                reply = await self._client.send(request, {}, seen, identify=True)
                if not token.take(reply, clock.now()):
                    raise _no_token(reply)
        finally:
            if first:
                token.asking.release()
        assert token.value
        self._token = token.value
        self._client.secrets.add(token.value)
        return token.value

    async def _log_in(self, login: Step, seen: list[Exchange]) -> Values:
        start = len(seen)
        request = build(login, self._target.base_url, {}, ())
        fixed = {k.lower(): v for k, v in self._target.headers.items() if "{{" not in v}
        await self._client.follow(request, fixed, login.expect, seen)
        visit = Visit("", seen[start].began, tuple(seen[start:]))
        captured = capture(login.capture, visit)
        for name, value in captured.values.items():
            if login.capture[name].secret or len(as_text(value)) >= redaction.INCIDENTAL:
                self._client.secrets.add(as_text(value))
        if found := next((f.fault for f in examine(login.expect, visit) if f.fault), None):
            raise Stopped(Reason[found.reason.upper()], found.message, found.excused)
        if not (login.expect.reads_body or login.capture) and asks_for_a_password(
            visit.replies[-1]
        ):
            raise Stopped(Reason.AUTH_REJECTED, "its reply asks for the password again")
        # A login's reply is not quoted for a failed capture: it may hold the token elsewhere.
        if missing := [name for name in login.capture if name not in captured.values]:
            message = f"its reply has no single value for {', '.join(missing)}"
            raise Stopped(Reason.AUTH_REJECTED, message)
        return captured.values


def _no_token(reply: Reply) -> Stopped:
    if reply.ok:
        return Stopped(Reason.AUTH_REJECTED, "the token endpoint's reply has no access_token")
    reason = reason_for_status(401 if reply.status == 400 else reply.status)
    return Stopped(reason, f"the token endpoint gave {describe_status(reply)}")
