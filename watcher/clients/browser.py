"""One shared Chromium, started when it is needed and again when it has crashed."""

from __future__ import annotations

import asyncio
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from watcher.clients.failures import Stopped
from watcher.core.browsing import BrowserSettings
from watcher.core.reasons import Reason
from watcher.core.targets import Target
from watcher.core.verdict import clip

if TYPE_CHECKING:
    from playwright.async_api import Browser, Page, Playwright

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
_TO_INSTALL = "install it (`apt-get install chromium`, or `playwright install chromium`), or set browser.executable"
_CLOSE_SECONDS = 10.0


def said(error: Exception) -> str:
    """Playwright's message, without its call log."""
    return clip(str(error).partition("\n")[0])


def _executable(settings: BrowserSettings, playwright: Playwright) -> str:
    if named := str(settings.executable or os.environ.get("WATCHER_CHROMIUM", "")):
        if found := shutil.which(named):
            return found
        raise Stopped(Reason.PROBE_ERROR, f"there is no Chromium at {named}; {_TO_INSTALL}")
    if found := next(filter(None, map(shutil.which, _NAMES)), None):
        return found
    if Path(own := playwright.chromium.executable_path).is_file():
        return own
    raise Stopped(Reason.PROBE_ERROR, f"Chromium was not found; {_TO_INSTALL}")


class Chromium:
    def __init__(self, *, headless: bool = True) -> None:
        self._headless = headless
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._starting = asyncio.Lock()
        self._room = asyncio.Condition()
        self.open_pages = 0

    @asynccontextmanager
    async def page(
        self, settings: BrowserSettings, target: Target, storage: Any = None
    ) -> AsyncIterator[Page]:
        """A page in a fresh context, once there is room for one. Raises Stopped if there is none."""
        async with self._room:
            await self._room.wait_for(lambda: self.open_pages < settings.max_pages)
            self.open_pages += 1
        context = None
        try:
            from playwright.async_api import Error

            try:
                browser = await self._started(settings)
                context = await browser.new_context(storage_state=storage, **_carriage(target))
                page = await context.new_page()
            except Error as error:
                raise Stopped(
                    Reason.PROBE_ERROR, f"the browser gave no page: {said(error)}"
                ) from None
            yield page
        finally:
            if context:
                with suppress(Exception):
                    await asyncio.wait_for(context.close(), _CLOSE_SECONDS)
            self.open_pages -= 1
            async with self._room:
                self._room.notify_all()

    async def _started(self, settings: BrowserSettings) -> Browser:
        from playwright.async_api import async_playwright

        async with self._starting:
            if self._browser is None or not self._browser.is_connected():
                await self._stop()
                self._playwright = await async_playwright().start()
                self._browser = await self._playwright.chromium.launch(
                    executable_path=_executable(settings, self._playwright),
                    headless=self._headless,
                    args=[*_QUIET, *settings.args],
                    # The watcher closes it, after runs have finished with it.
                    handle_sigint=False,
                    handle_sigterm=False,
                    handle_sighup=False,
                )
            return self._browser

    async def _stop(self) -> None:
        browser, playwright, self._browser, self._playwright = (
            self._browser,
            self._playwright,
            None,
            None,
        )
        for close in (browser and browser.close, playwright and playwright.stop):
            if close:
                with suppress(Exception):
                    await asyncio.wait_for(close(), _CLOSE_SECONDS)

    async def aclose(self) -> None:
        async with self._starting:
            await self._stop()


def _carriage(target: Target) -> dict[str, Any]:
    options: dict[str, Any] = {
        "ignore_https_errors": not target.tls.verify,
        "accept_downloads": False,
    }
    if target.proxy:
        proxy = urlsplit(target.proxy)
        options["proxy"] = {
            "server": f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}",
            "username": unquote(proxy.username or ""),
            "password": unquote(proxy.password or ""),
        }
    return options
