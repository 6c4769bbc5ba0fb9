"""Choosing a mode, model, power or feature. Only what the page confirms counts as chosen."""

from functools import partial

from playwright.async_api import Dialog, Locator, Page
from playwright.async_api import TimeoutError as PageTimeout

from watcher.base.text import shown
from watcher.kinds.chat_page.page_reader import poll_until, shows, visible
from watcher.kinds.chat_page.settings import ChatProbe, Choice
from watcher.model.reasons import Reason
from watcher.transports.browser.scripts import with_dom
from watcher.transports.failures import Stopped

_BY_ARIA = (
    '[aria-checked="true"], [aria-selected="true"], [aria-pressed="true"], [aria-current="true"]'
)
_NAMES = with_dom("""elements => elements.map(each => {
    const plain = text => (text ?? "").replace(/\\s+/g, " ").trim();
    // An option often has a line of description under its name.
    return [textOf(each).trim().split("\\n")[0], textOf(each), each.ariaLabel].map(plain);
})""")
_REACTION = 2.0
"""Seconds for a menu to open, or for a page to show what was chosen."""


class MenuChooser:
    """Makes a probe's choices in the page's menus, and answers the dialogs that follow."""

    def __init__(self, page: Page, probe: ChatProbe) -> None:
        self._page, self._probe = page, probe
        self._native_refusal = False
        self._choosing = False
        page.on("dialog", self._answer_native_dialog)

    async def choose(self, choice: Choice) -> None:
        self._choosing = True
        try:
            if not await self._label_names_it(choice):
                option = await self._option(choice)
                if not await self._is_selected(choice):
                    await option.click()
                    await self._await_effect(choice)
                await self.confirm(choice)
        except PageTimeout:
            message = f"{self._named(choice)} is there, but it or its menu cannot be clicked"
            raise Stopped(Reason.OPTION_MISSING, message) from None
        finally:
            self._choosing = False

    async def confirm(self, choice: Choice) -> None:
        """Check that the page shows the choice, opening its menu again if that hid the sign."""
        if not await self._is_selected(choice):
            await self._option(choice)
        confirmed = await poll_until(lambda: self._is_selected(choice), _REACTION)
        await self._close(choice)
        if not confirmed:
            message = f"the page does not show {self._named(choice)} as chosen"
            raise Stopped(Reason.OPTION_UNCONFIRMED, f"{message}; check menus.{choice}.selected")

    async def settle_dialog(self) -> bool:
        """Whether a new-chat dialog was there, and was confirmed."""
        page, selectors = self._page, self._probe.selectors
        confirm, cancel = selectors.new_chat_confirm, selectors.new_chat_cancel
        if not self._native_refusal:
            if not await shows(page, confirm) and not await shows(page, cancel):
                return False
            if self._probe.allow_new_chat and confirm:
                await visible(page, confirm).first.click()
                return True
            if cancel:
                await visible(page, cancel).first.click()
            else:
                await page.keyboard.press("Escape")
        message = "the page asked to start a new chat, which was cancelled"
        raise Stopped(Reason.NEW_CHAT_REQUIRED, f"{message}; `allow_new_chat: true` would agree")

    async def _answer_native_dialog(self, dialog: Dialog) -> None:
        about_a_choice = self._choosing and dialog.type == "confirm"
        if about_a_choice and self._probe.allow_new_chat:
            await dialog.accept()
        else:
            self._native_refusal |= about_a_choice
            await dialog.dismiss()

    async def _await_effect(self, choice: Choice) -> None:
        async def took_effect() -> bool:
            return not await self.settle_dialog() and await self._is_selected(choice)

        await poll_until(took_effect, _REACTION)

    def _named(self, choice: Choice) -> str:
        return f"the {choice} {shown(self._probe.choose[choice])}"

    async def _matching(self, elements: Locator, choice: Choice) -> list[int]:
        wanted = " ".join(self._probe.choose[choice].split())
        offered = await elements.evaluate_all(_NAMES)
        return [index for index, names in enumerate(offered) if wanted in names]

    async def _label_names_it(self, choice: Choice) -> bool:
        """Whether something outside the menu, such as its button, shows it to be chosen."""
        menu = self._probe.menus[choice]
        if not menu.selected or await self._matching(visible(self._page, menu.option), choice):
            return False
        return bool(await self._matching(visible(self._page, menu.selected), choice))

    async def _is_selected(self, choice: Choice) -> bool:
        page, menu = self._page, self._probe.menus[choice]
        marked = page.locator(menu.option).and_(page.locator(menu.selected or _BY_ARIA))
        labels = visible(page, menu.selected) if menu.selected else marked
        return bool(await self._matching(marked, choice) or await self._matching(labels, choice))

    async def _option(self, choice: Choice) -> Locator:
        page, menu = self._page, self._probe.menus[choice]
        options = visible(page, menu.option)
        found = await self._matching(options, choice)
        for button in (menu.open, menu.more):
            if not found and button and await poll_until(partial(shows, page, button), _REACTION):
                await visible(page, button).first.click()
                found = await poll_until(lambda: self._matching(options, choice), _REACTION) or []
        if len(found) == 1:
            return options.nth(found[0])
        offered = [names[0] or names[2] for names in await options.evaluate_all(_NAMES)]
        await self._close(choice)
        if found:
            message = f"{len(found)} options fit {self._named(choice)}"
            raise Stopped(Reason.OPTION_AMBIGUOUS, f"{message}; narrow menus.{choice}.option")
        message = f"{self._named(choice)} is not offered; the page has {shown(offered)}"
        raise Stopped(Reason.OPTION_MISSING, message)

    async def _close(self, choice: Choice) -> None:
        page, menu = self._page, self._probe.menus[choice]

        async def closed() -> bool:
            return not await shows(page, menu.option)

        if menu.open and not await closed():
            await page.keyboard.press("Escape")
            if not await poll_until(closed, 0.5) and await shows(page, menu.open):
                await visible(page, menu.open).first.click(force=True)
