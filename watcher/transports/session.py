"""One run's dealings with one target: a step becomes a visit, over all its pages."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from functools import cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING

from watcher.base.templates import Unusable, Values
from watcher.checks.expect import Expect
from watcher.model.evidence import Exchange, Failure, Request, Visit
from watcher.model.reasons import Reason
from watcher.settings.step import Step
from watcher.settings.target import Target
from watcher.transports.browser.settings import BrowserSettings
from watcher.transports.clock import RunClock
from watcher.transports.failures import Stopped
from watcher.transports.http.auth.authorisation import Authorisation
from watcher.transports.http.client import HttpClient
from watcher.transports.http.pagination import next_page
from watcher.transports.http.request import build
from watcher.transports.network import Network

if TYPE_CHECKING:
    from watcher.transports.browser.visit import Visitor
    from watcher.transports.mcp.calls import Caller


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
        browser: BrowserSettings | None = None,
    ) -> None:
        self._target, self._clock = target, clock
        client = HttpClient(
            network.http, target, clock, timeout=timeout, probe=probe, found_secrets=found_secrets
        )
        self._authorisation = Authorisation(client, network.tokens)
        self._chromium, self._browser = network.chromium, browser or BrowserSettings()
        self._timeout, self._secrets = timeout, found_secrets
        self._client, self._gate = client, network.http.gate
        self._caller: Caller | None = None
        self.screenshots: dict[str, bytes] = {}
        """By step, of its latest visit."""

    async def _mcp(self) -> "Caller":
        # The SDK takes seconds to import, for which no other probe should stand still.
        await asyncio.to_thread(import_module, "watcher.transports.mcp.calls")
        from watcher.transports.mcp.calls import Caller
        from watcher.transports.mcp.http_bridge import holds_an_answer

        if self._caller is None:
            self._client.enough = holds_an_answer
            self._caller = Caller(
                self._target, self._authorisation, self._gate, self._clock, self._timeout
            )
        return self._caller

    async def aclose(self) -> None:
        if self._caller:
            await self._caller.aclose()

    async def list_tools(self) -> Visit:
        return await self._recorded("tools", {}, (await self._mcp()).list_tools)

    @cached_property
    def _visitor(self) -> "Visitor":
        from watcher.transports.browser.visit import Visitor  # Playwright is slow to import

        return Visitor(
            self._chromium, self._browser, self._target, self._clock, self._timeout, self._secrets
        )

    async def visit(self, name: str, step: Step, values: Values, links: Collection[str]) -> Visit:
        """Perform a step. Whatever goes wrong is in the result."""

        async def perform(seen: list[Exchange]) -> None:
            if step.tool:
                await (await self._mcp()).call(step, values, seen)
                return
            request = build(step, self._target.base_url, values, links)
            if step.page is None:
                await self._pages(request, step, values, seen)
                return
            credentials = await self._authorisation.headers_for(request.url, seen)
            exchange, self.screenshots[name] = await self._visitor.visit(
                request, credentials, step.actions, values
            )
            seen.append(exchange)
            if failure := exchange.failure:
                raise Stopped.by(failure)

        return await self._recorded(name, values, perform)

    async def send(self, name: str, request: Request, values: Values) -> Visit:
        """Like `visit`, for a request that is already built."""
        return await self._recorded(
            name, values, partial(self._authorisation.send, request, Expect())
        )

    async def _recorded(
        self, name: str, values: Values, perform: Callable[[list[Exchange]], Awaitable[object]]
    ) -> Visit:
        at, failure = self._clock.elapsed(), None
        seen: list[Exchange] = []
        try:
            await perform(seen)
        except Unusable as error:
            failure = Failure(Reason.PROBE_ERROR, str(error))
        except RecursionError:
            failure = Failure(Reason.PROBE_ERROR, "a captured value is nested too deeply to use")
        except Stopped as stop:
            failure = stop.failure
        return Visit(name, round(at, 6), tuple(seen), failure, dict(values))

    async def _pages(
        self, request: Request, step: Step, values: Values, seen: list[Exchange]
    ) -> None:
        asked = set()
        for page in range(1, step.requests + 1):
            asked.add(request.url)
            reply = await self._authorisation.send(request, step.expect, seen)
            if not step.paginate or not reply.ok:
                return
            following = next_page(step.paginate, request, seen[-1].request.url, reply, values)
            if following is None:
                return
            # A read may repeat, since a scrolling cursor keeps its name. A write never does.
            if not step.is_safe and following.url in asked:
                message = f"page {page} leads back to a {step.method} that was already sent"
                raise Stopped(Reason.EXPECTATION_FAILED, f"{message} (expected a new page)")
            request = following
        message = f"there are more than {step.requests} pages; narrow the query or raise max_pages"
        raise Stopped(Reason.TOO_LARGE, message)
