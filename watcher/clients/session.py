"""One run's dealings with one target: credentials, cookies, redirects and pages."""

import asyncio
from collections.abc import Collection
from dataclasses import replace
from importlib.metadata import version

import httpx

from watcher.clients.bodies import ACCEPT_ENCODING
from watcher.clients.clock import RunClock
from watcher.clients.network import Network
from watcher.clients.tokens import token_request
from watcher.core import requests, secrets
from watcher.core.captures import capture, read
from watcher.core.evidence import NOT_JSON, Exchange, Failure, Purpose, Reply, Request, Visit
from watcher.core.expect import Expect, describe_status, examine
from watcher.core.reasons import Reached, Reason, reason_for_status
from watcher.core.steps import SAFE_METHODS, Paginate, Step
from watcher.core.targets import OAuth2, Origin, Target, origin
from watcher.core.templates import Unusable, Values, as_text, is_identifier
from watcher.core.verdict import shown

MAX_REDIRECTS = 10
_USUAL_HEADERS = {
    "user-agent": f"watcher/{version('latency-watcher')}",
    "accept": "*/*",
    "accept-encoding": ACCEPT_ENCODING,
}


class _Stopped(Exception):
    """The visit cannot go on."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Session:
    def __init__(
        self,
        network: Network,
        target: Target,
        clock: RunClock,
        *,
        timeout: float,
        probe: str,
        found_secrets: set[str],
    ) -> None:
        self._network, self._target, self._clock = network, target, clock
        self._timeout = timeout
        self._pool = probe if target.reuse_connections else None
        self._secrets = found_secrets
        self._jars: dict[Origin, httpx.Cookies] = {}
        self._credentials: dict[str, str] | None = None
        self._token: str | None = None
        self._authorising = asyncio.Lock()

    async def visit(self, name: str, step: Step, values: Values, links: Collection[str]) -> Visit:
        """Perform a step. Whatever goes wrong is in the result."""
        at, failure = self._clock.elapsed(), None
        seen: list[Exchange] = []
        try:
            request = requests.build(step, self._target.base_url, values, links)
            await self._pages(request, step, values, seen)
        except Unusable as error:
            failure = Failure(Reason.PROBE_ERROR, str(error))
        except _Stopped as stop:
            failure = stop.failure
        return Visit(name, round(at, 6), tuple(seen), failure, dict(values))

    async def _pages(
        self, request: Request, step: Step, values: Values, seen: list[Exchange]
    ) -> None:
        for _ in range(step.requests):
            reply = await self._authorised(request, step.expect, seen)
            if not step.paginate or not reply.ok:
                return
            following = _next_page(step.paginate, request, seen[-1].request.url, reply, values)
            if following is None:
                return
            request = following
        message = f"there are more than {step.requests} pages; narrow the query or raise max_pages"
        raise _Stopped(Failure(Reason.TOO_LARGE, message))

    async def _authorised(self, request: Request, expect: Expect, seen: list[Exchange]) -> Reply:
        if not self._target.owns(request.url):
            return await self._follow(request, expect, seen)
        used = await self._authorise(seen)
        before, auth = len(seen), self._target.auth
        reply = await self._follow(request, expect, seen)
        # A 401 to a request that a redirect led to says nothing of the write before it.
        refused = reply.status == 401 and (
            len(seen) == before + 1 or request.method in SAFE_METHODS
        )
        if refused and auth and (auth.oauth2 or auth.login) and not expect.accepts(401):
            seen[-1] = replace(seen[-1], purpose=Purpose.RETRIED)
            await self._authorise(seen, refused=used)
            reply = await self._follow(request, expect, seen)
        return reply

    async def _authorise(
        self, seen: list[Exchange], refused: dict[str, str] | None = None
    ) -> dict[str, str]:
        """The target's headers, obtained once for the run and again when they are refused."""
        async with self._authorising:
            if self._credentials is not None and self._credentials is not refused:
                return self._credentials
            self._credentials = None
            auth, start = self._target.auth, len(seen)
            headers: dict[str, str] = {}
            captured: Values = {}
            try:
                if auth and auth.bearer:
                    headers["authorization"] = f"Bearer {auth.bearer}"
                elif auth and auth.basic:
                    headers["authorization"] = requests.basic(
                        auth.basic.username, auth.basic.password
                    )
                elif auth and auth.oauth2:
                    headers["authorization"] = f"Bearer {await self._oauth2(auth.oauth2, seen)}"
                elif auth and auth.login:
                    captured = await self._log_in(auth.login, seen)
            except _Stopped as stop:
                message = f"could not log in: {stop.failure.message}"
                raise _Stopped(replace(stop.failure, message=message)) from None
            finally:
                seen[start:] = [replace(each, purpose=Purpose.LOGIN) for each in seen[start:]]
            self._credentials = headers | requests.render_headers(self._target.headers, captured)
            return self._credentials

    async def _oauth2(self, client: OAuth2, seen: list[Exchange]) -> str:
        request = token_request(client)
        token = self._network.tokens[request]
        # Runs share a new token, but do not queue for long behind an endpoint that hangs.
        try:
            await asyncio.wait_for(token.asking.acquire(), 1.0)
            first = True
        except TimeoutError:
            first = False
        try:
            if not token.usable(self._clock.now(), refused=self._token):
                reply = await self._send(request, seen, identify=True)
                if not token.take(reply, self._clock.now()):
                    raise _Stopped(_no_token(reply))
        finally:
            if first:
                token.asking.release()
        assert token.value
        self._token = token.value
        self._secrets.add(token.value)
        return token.value

    async def _log_in(self, login: Step, seen: list[Exchange]) -> Values:
        start = len(seen)
        request = requests.build(login, self._target.base_url, {}, ())
        if self._target.owns(request.url):
            fixed = {k.lower(): v for k, v in self._target.headers.items() if "{{" not in v}
            request = replace(request, headers=tuple((fixed | dict(request.headers)).items()))
        await self._follow(request, login.expect, seen)
        visit = Visit("", seen[start].began, tuple(seen[start:]))
        captured = capture(login.capture, visit)
        for name, value in captured.values.items():
            if login.capture[name].secret or len(as_text(value)) >= secrets.INCIDENTAL:
                self._secrets.add(as_text(value))
        # A login's reply is not quoted for a failed capture: it may hold the token elsewhere.
        if found := next((f.fault for f in examine(login.expect, visit) if f.fault), None):
            raise _Stopped(Failure(Reason[found.reason.upper()], found.message, found.excused))
        if missing := [name for name in login.capture if name not in captured.values]:
            message = f"its reply has no single value for {', '.join(missing)}"
            raise _Stopped(Failure(Reason.AUTH_REJECTED, message))
        return captured.values

    async def _follow(self, request: Request, expect: Expect, seen: list[Exchange]) -> Reply:
        spent = 0.0
        for _ in range(MAX_REDIRECTS + 1):
            reply = await self._send(request, seen, spent=spent)
            following = requests.redirected(request, reply)
            if not following or not self._target.follow_redirects or expect.accepts(reply.status):
                return reply
            seen[-1] = replace(seen[-1], purpose=Purpose.REDIRECT)
            request, spent = following, spent + seen[-1].ended - seen[-1].began
        message = f"more than {MAX_REDIRECTS} redirects, the last with {describe_status(reply)}"
        raise _Stopped(Failure(Reason.UNEXPECTED_STATUS, message))

    async def _send(
        self, request: Request, seen: list[Exchange], *, spent: float = 0.0, identify: bool = False
    ) -> Reply:
        ours = self._target.owns(request.url)
        headers = _USUAL_HEADERS | (self._credentials or {} if ours else {}) | dict(request.headers)
        if cookies := self._cookies_for(request.url):
            headers["cookie"] = "; ".join(filter(None, [headers.get("cookie"), cookies]))
        request = replace(request, headers=tuple(headers.items()))
        self._secrets.update(s for pair in request.headers for s in secrets.in_header(*pair))
        # A write gets a connection of its own: on a kept one it could be lost as the server
        # closes it, and could not be sent again.
        for pool in (self._pool if request.method in SAFE_METHODS else None, None):
            exchange = await self._network.http.send(
                request,
                self._target,
                self._clock,
                self._timeout,
                spent=spent,
                pool=pool,
                identify=identify or ours,
            )
            if pool is None or not _lost_on_kept_connection(exchange):
                break
            seen.append(replace(exchange, purpose=Purpose.RETRIED))
            spent += exchange.ended - exchange.began
        seen.append(exchange)
        if exchange.reply:
            self._secrets.update(secrets.in_reply(exchange.reply))
            self._keep_cookies(request.url, exchange.reply)
        if exchange.failure:
            raise _Stopped(exchange.failure)
        assert exchange.reply
        return exchange.reply

    def _cookies_for(self, url: str) -> str | None:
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


def _no_token(reply: Reply) -> Failure:
    if reply.ok:
        return Failure(Reason.AUTH_REJECTED, "the token endpoint's reply has no access_token")
    reason = reason_for_status(401 if reply.status == 400 else reply.status)
    return Failure(reason, f"the token endpoint gave {describe_status(reply)}")


def _next_page(
    paging: Paginate, request: Request, url: str, reply: Reply, values: Values
) -> Request | None:
    if paging.next.json_ and reply.json is NOT_JSON:
        raise _Stopped(
            Failure(Reason.EXPECTATION_FAILED, f"a page is not JSON: {shown(reply.text)}")
        )
    found = read(paging.next, reply, values)
    if not found or (len(found) == 1 and (found[0] is False or found[0] in (None, ""))):
        return None
    if len(found) > 1 or not is_identifier(found[0]):
        raise Unusable(f"paginate.next gave {shown(found)}; it must select one URL or cursor")
    reference = as_text(found[0])
    if paging.param:
        return replace(request, url=requests.with_parameter(request.url, paging.param, reference))
    try:
        if "/" not in reference and "?" not in reference:
            raise ValueError(reference)
        return requests.moved(request, str(httpx.URL(url).join(reference)))
    except (ValueError, httpx.InvalidURL):
        raise Unusable(
            f"the next page is {shown(reference)}, which is no URL; "
            "for a cursor, set paginate.param"
        ) from None
