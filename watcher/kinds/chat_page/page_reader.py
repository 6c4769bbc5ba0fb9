"""What the page shows. Nothing here changes it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from playwright.async_api import Error, FloatRect, Frame, Locator, Page

from watcher.kinds.chat_page.evidence import Position
from watcher.kinds.chat_page.settings import Selectors
from watcher.transports.browser.navigation import same_origin
from watcher.transports.browser.scripts import with_dom

T = TypeVar("T")
PAUSE = 0.15
_READING, _MEDIA = (
    with_dom(Path(__file__).with_name(name).read_text()) for name in ("reading.js", "media.js")
)
_TEXTS = with_dom("elements => elements.map(each => textOf(each))")
_A_WALL = (
    'input[type="password"], iframe[src*="captcha"]:not([src*="size=invisible"]), '
    'iframe[src*="challenges.cloudflare.com"], #challenge-form'
)


def visible(page: Page | Frame, selector: str) -> Locator:
    return page.locator(selector).filter(visible=True)


async def shows(page: Page, selector: str | None) -> bool:
    return selector is not None and await visible(page, selector).count() > 0


@dataclass(frozen=True)
class Medium:
    """An image or a video on the page; `fresh` if it came after the prompt."""

    source: str
    kind: str
    fresh: bool


@dataclass(frozen=True)
class PageBefore:
    """The conversation just before a prompt was sent."""

    place: Position
    likenesses: tuple[str, ...] | None = None
    """None for a conversation that is opened again."""
    errors: tuple[str, ...] = ()


@dataclass(frozen=True)
class PageNews:
    """What has appeared on the page since the prompt."""

    text: str = ""
    media: tuple[Medium, ...] = ()
    busy: bool = False
    error: str = ""

    @property
    def has_answer(self) -> bool:
        return bool(self.text or self.media)


class PageReader:
    """Reads a page's answers, media and errors."""

    def __init__(self, page: Page, selectors: Selectors, prompt: str) -> None:
        self.composer_box: FloatRect | None = None
        self._page, self._selectors, self._prompt = page, selectors, prompt

    async def is_walled(self) -> bool:
        """Whether a login or captcha is in the way. Common ones count only with no composer."""
        page, selectors = self._page, self._selectors
        if await shows(page, selectors.needs_human):
            return True
        return not await shows(page, selectors.composer) and await shows(page, _A_WALL)

    async def before(self) -> PageBefore:
        found = await self._answers(None)
        place = Position(len(found["likenesses"]), found["echoes"])
        return PageBefore(place, tuple(found["likenesses"]), tuple(await self._errors()))

    async def since(self, before: PageBefore) -> PageNews:
        # Busy is read first: text that was read after it went is the final text.
        busy = await shows(self._page, self._selectors.busy)
        text = (await self._answers(before))["text"]
        errors = await self._errors()
        for old in before.errors:
            if old in errors:
                errors.remove(old)
        fresh = tuple(each for each in await self.media() if each.fresh)
        return PageNews(text, fresh, busy, " ".join(errors))

    async def media(self) -> list[Medium]:
        """Every image and video but icons and avatars, or those that `media` selects."""
        chosen = self._selectors.media
        elements = self._page.locator(chosen or "img, video")
        found = await elements.evaluate_all(_MEDIA, {"anywhere": bool(chosen)})
        return list(dict.fromkeys(Medium(**each) for each in found))

    async def _answers(self, before: PageBefore | None) -> dict[str, Any]:
        known = {
            "prompt": self._prompt,
            "composerBox": self.composer_box,
            "before": list(before.likenesses) if before and before.likenesses is not None else None,
            "place": before and vars(before.place),
        }
        return await self._page.locator(self._selectors.answer).evaluate_all(_READING, known)  # type: ignore[no-any-return]

    async def _errors(self) -> list[str]:
        if self._selectors.error is None:
            return []
        page = self._page
        texts = await visible(page, self._selectors.error).evaluate_all(_TEXTS)
        for frame in page.main_frame.child_frames:
            if frame.url == "about:srcdoc" or same_origin(frame.url, page.url):
                with suppress(Error):  # it may be gone by now
                    if await (await frame.frame_element()).is_visible():
                        texts += await visible(frame, self._selectors.error).evaluate_all(_TEXTS)
        return [" ".join(text.split()) for text in texts if text.strip()]


def is_navigating(error: Error) -> bool:
    return "context was destroyed" in error.message or "navigat" in error.message.partition("\n")[0]


async def poll_until(look: Callable[[], Awaitable[T]], seconds: float) -> T | None:
    """The first true value. The last look begins after the time is up, so a stall hides nothing."""
    clock = asyncio.get_running_loop().time
    give_up = clock() + seconds
    while True:
        last = clock() >= give_up
        try:
            if value := await look():
                return value
        except Error as error:
            if not is_navigating(error):
                raise
        if last:
            return None
        await asyncio.sleep(PAUSE)
