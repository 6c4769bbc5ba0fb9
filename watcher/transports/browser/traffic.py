"""What a page is waiting for. Playwright's `networkidle` comes once, and not after a click."""

import asyncio
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from playwright.async_api import Error, Request, Response

from watcher.model.evidence import Failure
from watcher.transports.browser.navigation import EMPTY_ERROR, same_origin
from watcher.transports.browser.tab import Tab

QUIET = 0.3
_GLANCE = 0.02
_TO_BEGIN = 5.0
"""For a navigation that a page has announced. Some come to nothing, and say no more."""
_CONTENT = ("document", "script", "xhr", "fetch")


class Traffic:
    def __init__(self, tab: Tab) -> None:
        self.failure: Failure | None = None
        """Of a navigation, unless a later one has been answered."""
        self._tab, self._page, self._changes = tab, tab.page, 0
        self._pending: set[Request] = set()
        self._now = asyncio.get_running_loop().time
        self._frame, self._announced_until = "", 0.0
        self._page.on("request", self._began)
        self._page.on("requestfinished", self._ended)
        self._page.on("requestfailed", self._ended)
        self._page.on("response", self._answered)

    async def expect_actions(self) -> None:
        """On a busy machine, a page asks to navigate long before its request is heard of."""
        devtools = self._tab.devtools
        self._frame = (await devtools.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        devtools.on("Page.frameRequestedNavigation", self._announced)
        for event in ("Page.frameStoppedLoading", "Page.navigatedWithinDocument"):
            devtools.on(event, self._called_off)
        await devtools.send("Page.enable")

    def _announced(self, event: dict[str, Any]) -> None:
        if event["frameId"] == self._frame and event["disposition"] == "currentTab":
            self._announced_until = self._now() + _TO_BEGIN

    def _called_off(self, event: dict[str, Any]) -> None:
        if event["frameId"] == self._frame:
            self._announced_until = 0.0

    def _is_navigation(self, request: Request) -> bool:
        with suppress(Error):  # a frame that is still being made
            return request.is_navigation_request() and request.frame == self._page.main_frame
        return False

    def _began(self, request: Request) -> None:
        if self._is_navigation(request):
            self._announced_until = 0.0
            self._pending.clear()  # the end of an old document's requests is not always told
        if request.resource_type in _CONTENT:
            self._pending.add(request)
            self._changes += 1

    def _answered(self, response: Response) -> None:
        if self._is_navigation(response.request):
            self.failure = None
        # A fetch may be a stream, and one whose body is never read never finishes.
        elif response.request.resource_type in ("xhr", "fetch"):
            self._ended(response.request)

    def _ended(self, request: Request) -> None:
        self._changes += request in self._pending
        self._pending.discard(request)
        # A navigation is aborted by the next one, by a download and by a 204.
        code = request.failure or ""
        failed = code and not re.search(f"ERR_ABORTED|{EMPTY_ERROR}", code)
        if failed and self._is_navigation(request):
            self.failure = self._tab.not_loaded(code, request.url)[0]

    def awaited(self) -> list[str]:
        """The paths of unanswered requests to the page's own origin, and of its navigation."""
        return sorted(
            urlsplit(each.url).path
            for each in self._pending
            if self._is_navigation(each) or same_origin(each.url, self._page.url)
        )

    async def arrive(self) -> None:
        """Wait until any navigation that has been begun has its document, or has failed."""
        while not self._page.is_closed():
            # Round trips, so that a busy page has run what was due, and has told of it.
            with suppress(Error):
                await self._page.evaluate("0")
                await self._page.evaluate("0")
            under_way = any(map(self._is_navigation, self._pending))
            if not under_way and self._now() >= self._announced_until:
                if not self.failure:
                    await self._page.wait_for_load_state("domcontentloaded")
                return
            await asyncio.sleep(_GLANCE)

    async def settle(self, patience: float) -> None:
        give_up = self._now() + patience
        while not self._page.is_closed() and not self.failure:
            changes = self._changes
            await asyncio.sleep(QUIET)
            await self.arrive()
            quiet = changes == self._changes and not self._pending
            if quiet or (self._now() >= give_up and not self.awaited()):
                return
