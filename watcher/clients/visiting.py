"""A `page` step: a browser's visit, whose text is what the page shows."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from playwright.async_api import Error, Page, Route
from playwright.async_api import TimeoutError as PageTimeout

from watcher.clients.browser import Chromium
from watcher.clients.clock import RunClock
from watcher.clients.failures import STALL_SHARE, Stopped
from watcher.clients.navigation import browser_trouble, documents, open_page
from watcher.core.actions import Action
from watcher.core.browsing import BrowserSettings
from watcher.core.durations import spoken
from watcher.core.evidence import Exchange, Failure, Reply, Request
from watcher.core.reasons import Reached, Reason
from watcher.core.secrets import INCIDENTAL
from watcher.core.targets import Target, origin
from watcher.core.templates import Values, render

_SETTLING = 2.0
_PARTING = 10.0
_TEXT = "limit => (document.body ?? document.documentElement).innerText?.slice(0, limit + 1) ?? ''"


class Visitor:
    """One run's visits to one target.

    Each has a context of its own, so that the browser's cache cannot pass for the site's. Turning
    that cache off would add cache-busting headers. Cookies are carried from one to the next.
    """

    def __init__(
        self,
        chromium: Chromium,
        settings: BrowserSettings,
        target: Target,
        clock: RunClock,
        timeout: float,
        secrets: set[str],
    ) -> None:
        self._chromium, self._settings, self._target = chromium, settings, target
        self._clock, self._timeout, self._secrets = clock, timeout, secrets
        self._storage: Any = None

    async def visit(
        self, request: Request, credentials: dict[str, str], actions: list[Action], values: Values
    ) -> tuple[Exchange, bytes]:
        """With a screenshot, which is empty if none could be taken."""
        async with self._chromium.page(self._settings, self._target, self._storage) as page:
            clock = self._clock
            if headers := credentials | dict(request.headers):
                await page.route(
                    lambda url: _same_origin(url, request.url), lambda route: _with(route, headers)
                )
            stalled = clock.stalled()
            exchange = await open_page(page, request.url, clock, self._timeout)
            if exchange.failure:
                return exchange, b""
            screenshot = b""
            exchange = await self._act_and_read(page, exchange, actions, values, stalled)
            with suppress(Error, TimeoutError):
                async with asyncio.timeout(_PARTING):
                    self._storage = await page.context.storage_state()
                    cookies = (each["value"] for each in self._storage["cookies"])
                    self._secrets.update(each for each in cookies if len(each) >= INCIDENTAL)
                    screenshot = await page.screenshot()
            return exchange, screenshot

    async def _act_and_read(
        self,
        page: Page,
        opened: Exchange,
        actions: list[Action],
        values: Values,
        stalled_before: float,
    ) -> Exchange:
        assert opened.reply
        clock, doing, text, failure = self._clock, None, "", None
        deadline = opened.began + self._timeout
        with documents(page) as heard:
            try:
                async with asyncio.timeout(max(deadline - clock.elapsed(), 0.0) + _SETTLING):
                    page.set_default_timeout(0)
                    for doing in actions if opened.reply.ok else ():
                        await _do(page, doing, values)
                    waited, doing = bool(doing and doing.wait_for), None
                    if not waited:  # many a page fetches what it shows
                        with suppress(PageTimeout):
                            await page.wait_for_load_state("networkidle", timeout=_SETTLING * 500)
                    text = await page.evaluate(_TEXT, self._target.max_body)
            except TimeoutError:
                excused = clock.stalled() - stalled_before >= STALL_SHARE * self._timeout
                failure = _out_of_time(doing, self._timeout, excused)
            except Error as error:
                failure = browser_trouble(error)
        reply = Reply(heard[-1].status, tuple(heard[-1].headers.items())) if heard else opened.reply
        if len(body := text.encode(errors="replace")) > self._target.max_body:
            failure, body = (
                Failure(Reason.TOO_LARGE, "the page's text is larger than max_body"),
                b"",
            )
        return replace(
            opened,
            ended=round(clock.elapsed(), 6),
            reached=Reached.ANSWERED,
            reply=replace(reply, body=body),
            failure=failure,
            stalled_seconds=round(max(0.0, clock.stalled() - stalled_before), 6),
        )


def _out_of_time(action: Action | None, timeout: float, excused: bool) -> Failure:
    if action is None:
        return Failure(
            Reason.TIMEOUT, f"the page did not respond within {spoken(timeout)}", excused
        )
    return Failure(
        Reason.EXPECTATION_FAILED, f"could not {action} within {spoken(timeout)}", excused
    )


async def _do(page: Page, action: Action, values: Values) -> None:
    def located(selector: str) -> Any:
        return page.locator(render(selector, values, _in_a_selector)).filter(visible=True)

    if action.click:
        await located(action.click).click()
    elif action.wait_for:
        await located(action.wait_for).first.wait_for()
    elif action.press:
        await page.keyboard.press(action.press)
    for selector, text in action.fill.items():
        await located(selector).fill(render(text, values))


def _in_a_selector(text: str) -> str:
    """A captured value stays a name, and cannot widen what is clicked."""
    if not re.fullmatch(r"[\w .:/@-]*", text):
        raise Stopped(
            Reason.PROBE_ERROR, "a captured value holds signs that would change a selector"
        )
    return text


def _same_origin(url: str, other: str) -> bool:
    return url.startswith("http") and origin(url) == origin(other)


async def _with(route: Route, headers: dict[str, str]) -> None:
    """Headers given to a request as such would follow it through a redirect to any other site."""
    try:
        own = {
            name: value
            for name, value in route.request.headers.items()
            if name not in ("cache-control", "pragma")
        }
        await route.fulfill(
            response=await route.fetch(headers=own | headers, max_redirects=0, timeout=0)
        )
    except Error as error:
        with suppress(Error):
            await route.abort("connectionrefused" if "ECONNREFUSED" in error.message else "failed")
