"""A `page` step: a browser's visit, whose text is what the page shows."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urljoin, urlsplit

from playwright.async_api import Error, Locator, Page, Response
from playwright.async_api import Request as PageRequest

from watcher.base.redaction import INCIDENTAL
from watcher.base.templates import Values, render
from watcher.base.text import clip
from watcher.base.time import spoken
from watcher.base.urls import origin
from watcher.model.evidence import Exchange, Failure, Reply, Request
from watcher.model.reasons import Reached, Reason
from watcher.transports.browser.navigation import (
    EMPTY_ERROR,
    browser_trouble,
    navigation_replies,
    not_loaded,
    open_page,
)
from watcher.transports.browser.settings import Action, BrowserSettings
from watcher.transports.clock import Stopwatch
from watcher.transports.failures import STALL_SHARE, Stopped
from watcher.transports.http.connection import HttpConnection
from watcher.transports.session import Session

_QUIET = 0.3
_PATIENCE = 5.0
"""For other sites' requests, and for a page that polls and so is never quiet."""
_PARTING = 10.0
_CONTENT = ("document", "script", "xhr", "fetch")
# Chromium's own error page quotes the URL, and with it the marker.
_TEXT = """limit => location.protocol === "chrome-error:" ? ""
    : (document.body ?? document.documentElement)?.innerText?.slice(0, limit + 1) ?? ""
"""


class _Traffic:
    """What a page is waiting for. Playwright's `networkidle` comes once, and not after a click."""

    def __init__(self, page: Page) -> None:
        self.failure: Failure | None = None
        """Of the latest navigation."""
        self._page, self._changes = page, 0
        self._pending: set[PageRequest] = set()
        page.on("request", self._began)
        page.on("requestfinished", self._ended)
        page.on("requestfailed", self._ended)
        page.on("response", self._answered)

    def _is_navigation(self, request: PageRequest) -> bool:
        with suppress(Error):  # a frame that is still being made
            return request.is_navigation_request() and request.frame == self._page.main_frame
        return False

    def _began(self, request: PageRequest) -> None:
        if self._is_navigation(request):
            self.failure = None
            self._pending.clear()  # the end of an old document's requests is not always told
        if request.resource_type in _CONTENT:
            self._pending.add(request)
            self._changes += 1

    def _answered(self, response: Response) -> None:
        # A fetch may be a stream, and one whose body is never read never finishes.
        if response.request.resource_type in ("xhr", "fetch"):
            self._ended(response.request)

    def _ended(self, request: PageRequest) -> None:
        self._changes += request in self._pending
        self._pending.discard(request)
        # A navigation is aborted by the next one, by a download and by a 204.
        code = request.failure or ""
        if (
            code
            and self._is_navigation(request)
            and not re.search(f"ERR_ABORTED|{EMPTY_ERROR}", code)
        ):
            self.failure = not_loaded(code)[0]

    def awaited(self) -> list[str]:
        """The paths of unanswered requests to the page's own origin, and of its navigation."""
        return sorted(
            urlsplit(each.url).path
            for each in self._pending
            if self._is_navigation(each) or _same_origin(each.url, self._page.url)
        )

    async def settle(self, patience: float) -> None:
        clock = asyncio.get_running_loop().time
        give_up = clock() + patience
        while True:
            changes = self._changes
            await asyncio.sleep(_QUIET)
            # A round trip, so that a busy page has told of all that it has begun.
            with suppress(Error):
                await self._page.evaluate("0")
            quiet = changes == self._changes and not self._pending
            if quiet or self._page.is_closed() or (clock() >= give_up and not self.awaited()):
                return


class Visitor:
    """One run's visits to one target.

    Each has a context of its own, so that the browser's cache cannot pass for the site's. Turning
    that cache off would add cache-busting headers. Cookies and local storage are carried on.
    """

    def __init__(self, session: Session[HttpConnection]) -> None:
        self._chromium, self._target = session.network.chromium, session.target
        self._settings = session.browser or BrowserSettings()
        self._clock, self._timeout, self._secrets = session.clock, session.timeout, session.secrets
        self._storage: Any = None

    async def visit(
        self, request: Request, credentials: dict[str, str], actions: list[Action], values: Values
    ) -> tuple[Exchange, bytes]:
        """With a screenshot, which is empty if none could be taken."""
        # Before anything is sent, so that a value that cannot be used leaves nothing half done.
        actions = [_rendered(action, values) for action in actions]
        async with self._chromium.page(self._settings, self._target, self._storage) as page:
            try:
                if headers := credentials | dict(request.headers):
                    await _add_headers(page, request.url, headers)
            except Error as error:
                raise Stopped(Reason.PROBE_ERROR, browser_trouble(error).message) from None
            traffic, watch, screenshot = _Traffic(page), Stopwatch(self._clock), b""
            exchange = await open_page(page, request.url, watch, self._timeout)
            if exchange.failure:
                return exchange, screenshot
            exchange = await self._act_and_read(page, traffic, exchange, actions, watch)
            with suppress(Error, TimeoutError):
                async with asyncio.timeout(_PARTING):
                    # First, since a hung page gives nothing else.
                    cookies = [each["value"] for each in await page.context.cookies()]
                    self._secrets.update(each for each in cookies if len(each) >= INCIDENTAL)
                    self._storage = await page.context.storage_state()
                    screenshot = await page.screenshot()
            return exchange, screenshot

    async def _act_and_read(
        self,
        page: Page,
        traffic: _Traffic,
        opened: Exchange,
        actions: list[Action],
        watch: Stopwatch,
    ) -> Exchange:
        assert opened.reply
        clock, doing, text, failure = self._clock, None, "", None
        deadline = opened.began + self._timeout
        with navigation_replies(page) as heard:
            try:
                # The grace is for seeing that a page which was just in time is quiet.
                async with asyncio.timeout(max(deadline - clock.elapsed(), 0.0) + 3 * _QUIET):
                    page.set_default_timeout(0)
                    for doing in actions if opened.reply.ok else ():
                        await _do(page, doing)
                    waited, doing = bool(doing and doing.wait_for), None
                    if not waited:  # many a page fetches what it shows
                        await traffic.settle(min(_PATIENCE, (deadline - clock.elapsed()) / 2))
                    text = await self._text(page)
            except TimeoutError:
                excused = watch.stalled >= STALL_SHARE * self._timeout
                failure = _out_of_time(doing, traffic.awaited(), self._timeout, excused)
            except Error as error:
                failure = browser_trouble(error)
        failure = traffic.failure or failure
        reply = Reply(heard[-1].status, tuple(heard[-1].headers.items())) if heard else opened.reply
        if len(body := text.encode(errors="replace")) > self._target.max_body:
            failure = Failure(Reason.TOO_LARGE, "the page's text is larger than max_body")
            body = b""
        reply = replace(reply, body=body)
        return watch.exchange(opened.request, Reached.ANSWERED, reply=reply, failure=failure)

    async def _text(self, page: Page) -> str:
        while True:
            try:
                return str(await page.evaluate(_TEXT, self._target.max_body))
            except Error as error:
                if "context was destroyed" not in error.message:
                    raise


def _out_of_time(
    action: Action | None, awaited: list[str], timeout: float, excused: bool
) -> Failure:
    limit = spoken(timeout)
    if action:
        return Failure(Reason.EXPECTATION_FAILED, f"could not {action} within {limit}", excused)
    if awaited:
        seen = f"the page was still waiting for {clip(awaited[0])} after {limit}"
        return Failure(Reason.TIMEOUT, f"{seen}; if it always does, end with `wait_for`", excused)
    return Failure(Reason.TIMEOUT, f"the page did not respond within {limit}", excused)


def _rendered(action: Action, values: Values) -> Action:
    def selector(text: str | None) -> str | None:
        return text and render(text, values, _in_a_selector)

    rendered = {
        "click": selector(action.click),
        "wait_for": selector(action.wait_for),
        "press": action.press and render(action.press, values),
        "fill": {selector(box): render(text, values) for box, text in action.fill.items()},
    }
    return action.model_copy(update=rendered)


async def _do(page: Page, action: Action) -> None:
    def located(selector: str) -> Locator:
        return page.locator(selector).filter(visible=True)

    if action.click:
        await located(action.click).click()
    elif action.wait_for:
        await located(action.wait_for).first.wait_for()
    elif action.press:
        await page.keyboard.press(action.press)
    for selector, text in action.fill.items():
        await located(selector).fill(text)


def _in_a_selector(text: str) -> str:
    """A captured value stays a name, and cannot widen what is clicked."""
    if not re.fullmatch(r"[\w .:/@-]*", text):
        message = "a captured value holds signs that would change a selector"
        raise Stopped(Reason.PROBE_ERROR, message)
    return text


def _same_origin(url: str, other: str) -> bool:
    return url.startswith("http") and origin(url) == origin(other)


async def _add_headers(page: Page, url: str, headers: dict[str, str]) -> None:
    """To each request for that URL's origin, a redirect's hops being judged one by one.

    Playwright's own routing would carry them through a redirect to any other site, and would add
    cache-busting headers.
    """
    added = {name.lower(): value for name, value in headers.items()}
    # Chromium puts its own cookies in place of a header's as soon as it has any.
    pairs = [each.strip().partition("=") for each in added.pop("cookie", "").split(";")]
    home = urljoin(url, "/")
    await page.context.add_cookies([{"name": k, "value": v, "url": home} for k, _, v in pairs if k])
    devtools = await page.context.new_cdp_session(page)

    async def resume(paused: dict[str, Any]) -> None:
        request, order = paused["request"], {"requestId": paused["requestId"]}
        if _same_origin(request["url"], url):
            own = {name.lower(): value for name, value in request["headers"].items()}
            order["headers"] = [{"name": k, "value": v} for k, v in (own | added).items()]
        with suppress(Error):  # the page has gone on, or is closed
            await devtools.send("Fetch.continueRequest", order)

    devtools.on("Fetch.requestPaused", resume)
    await devtools.send("Fetch.enable")
