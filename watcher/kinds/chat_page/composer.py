"""The text box: finding it, leaving someone's draft alone, typing, and sending once."""

import re
import unicodedata
from collections.abc import Collection

from playwright.async_api import Locator, Page
from playwright.async_api import TimeoutError as PageTimeout

from watcher.base.text import counted
from watcher.kinds.chat_page.page_reader import poll_until, visible
from watcher.kinds.chat_page.settings import Selectors
from watcher.model.reasons import Reason
from watcher.transports.failures import Stopped

_IS_A_TEXT_BOX = """elements => elements.map(each => each.isContentEditable
    ? !each.parentElement?.isContentEditable && each.tagName !== "CANVAS"
    : each.matches("textarea, input:not([type]), input[type=text], input[type=search]")
        && each.matches(":read-write"))"""
_CONTENT = """each => {
    if (!each.isContentEditable) return each.value;
    // Some editors keep their placeholder among the text.
    const hints = [...each.querySelectorAll("[contenteditable=false]")]
        .filter(one => getComputedStyle(one).pointerEvents === "none");
    return hints.reduce((text, hint) => text.replace(hint.innerText, ""), each.innerText)
        + (each.querySelector("img[src]") ? "[image]" : "");
}"""
_CARET_TO_THE_END = """each => {
    each.focus();
    if (each.isContentEditable) getSelection().collapse(each, each.childNodes.length);
    else each.setSelectionRange(each.value.length, each.value.length);
    return each.getRootNode().activeElement === each;
}"""
_MARKUP = re.compile(
    r"(^ *\d+[.)] |^ *```\w+|\[[xX]\]|\]\([^)]*\)|:\w+:|\((?i:c|r|tm)\)|(?<=\d) ?x ?(?=\d))", re.M
)
"""What an editor may turn into a list, a block of code, a tick, a link or a sign."""
_TO_TAKE_IT = 3.0


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def _shows_whole(text: str, prompt: str) -> bool:
    """Whether all the prompt's words are there, however an editor has formatted them."""
    parts = [_letters(each) for each in _MARKUP.split(prompt)]
    if not any(parts[::2]):
        return _plain(prompt) in text
    pattern = "".join(f"(?:{each})?" if n % 2 else each for n, each in enumerate(parts))
    return bool(re.search(pattern, _letters(text)))


def _plain(text: str) -> str:
    return " ".join(text.replace("\u200b", "").replace("\ufeff", "").split())


class Composer:
    """The page's text box, and what this run has typed into it."""

    def __init__(self, page: Page, selectors: Selectors) -> None:
        self.problem = ""
        """Why it was not found at the last look."""
        self._page, self._selectors = page, selectors
        self._ours: set[str] = set()
        """What this run has caused the box to hold."""

    async def find(self) -> Locator | None:
        shown = visible(self._page, self._selectors.composer)
        editable = await shown.evaluate_all(_IS_A_TEXT_BOX)
        if editable.count(True) == 1:
            return shown.nth(editable.index(True))
        self.problem = (
            f"selects {counted(len(editable), 'visible element')}, "
            f"with {sum(editable)} editable text boxes among them"
        )
        return None

    async def box(self) -> Locator:
        if box := await self.find():
            return box
        raise self.missing()

    def missing(self) -> Stopped:
        message = f"the composer {self._selectors.composer} {self.problem} (expected one)"
        return Stopped(Reason.COMPOSER_MISSING, message)

    async def text(self) -> str:
        return _plain(await (await self.box()).evaluate(_CONTENT))

    async def refuse_a_draft(self, tool_names: Collection[str] = ()) -> None:
        """Stop if the box holds someone's text. Give `tool_names` only once it was seen empty."""
        text = await self.text()
        if text in map(_plain, tool_names):
            self._ours.add(text)
        elif text and text not in self._ours:
            # Its words are someone's own, and stay out of pages and notifications.
            draft = f"a draft of {len(text)} characters, which was left as it is"
            raise Stopped(Reason.DRAFT_PRESENT, f"the composer holds {draft}; send or clear it")

    async def accept_uploads(self) -> None:
        """Count as ours the uploads that a rich composer shows inside itself."""
        text = await self.text()
        if _plain(text.removesuffix("[image]")) in {"", *self._ours}:
            self._ours.add(text)

    async def type(self, prompt: str) -> None:
        await self.refuse_a_draft()  # one may have been restored since the last look
        box, held = await self.box(), await self.text()
        typed = f" {prompt}" if held else prompt
        self._ours.add(expected := _plain(held + typed))
        if await box.evaluate(_CARET_TO_THE_END):
            await self._page.keyboard.insert_text(typed)  # a line break must not press Enter

        async def took_it() -> bool:  # an editor may draw its text a moment later
            now = await self.text()
            whole = _shows_whole(now, prompt)
            if whole or expected.startswith(now):  # anything else is not ours to erase
                self._ours.add(now)
            return whole

        if not await poll_until(took_it, _TO_TAKE_IT):
            message = f"the composer {self._selectors.composer} did not take the prompt"
            raise Stopped(Reason.COMPOSER_MISSING, message)

    async def ready_to_send(self) -> None:
        """Check the send button. After this, a failure no longer shows that nothing was sent."""
        if self._selectors.send:
            try:
                await visible(self._page, self._selectors.send).click(trial=True)
            except PageTimeout:
                message = f"the send button {self._selectors.send} cannot be clicked"
                raise Stopped(Reason.COMPOSER_MISSING, message) from None

    async def send(self) -> None:
        if self._selectors.send:
            # Forced, because Playwright would otherwise click again if the first seemed to miss.
            await visible(self._page, self._selectors.send).click(force=True)
        else:
            await (await self.box()).press("Enter")

    async def take_back(self) -> None:
        """Erase what this run left in the box, which would be a draft to the next."""
        box = await self.find() if self._ours else None
        if box and (text := await self.text()) and text in self._ours:
            await box.fill("")
