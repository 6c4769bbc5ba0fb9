"""One visit to a chat page: open it, choose, send each prompt once, and wait for its answer."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from playwright.async_api import Error
from playwright.async_api import TimeoutError as PageTimeout

from watcher.base.templates import render
from watcher.base.text import shown
from watcher.kinds.chat_page.answer_wait import MOST_MEDIA, WALL, AnswerWait
from watcher.kinds.chat_page.composer import Composer
from watcher.kinds.chat_page.downloads import MediaFetcher
from watcher.kinds.chat_page.evidence import ChatEvidence, Position, Turn
from watcher.kinds.chat_page.menus import MenuChooser
from watcher.kinds.chat_page.page_reader import PageBefore, PageReader, poll_until, shows
from watcher.kinds.chat_page.settings import CHOICES, ChatProbe
from watcher.kinds.context import Context
from watcher.kinds.llm.assessment import assess
from watcher.kinds.payment import Payment
from watcher.model.evidence import Exchange, Reply, Request, Visit
from watcher.model.reasons import Reached, Reason, reason_for_status
from watcher.transports.browser.navigation import browser_trouble
from watcher.transports.browser.scripts import page_text
from watcher.transports.browser.tab import Tab
from watcher.transports.clock import Stopwatch
from watcher.transports.failures import Stopped
from watcher.transports.settings import Target

_SETTLING = 5.0
_MOST_OF_AN_ERROR_PAGE = 20_000


class Conversation:
    """One run's use of the page. Whatever stops it before a prompt is sent raises Stopped."""

    def __init__(
        self, tab: Tab, probe: ChatProbe, target: Target, context: Context, evidence: ChatEvidence
    ) -> None:
        self.evidence, self._tab, page = evidence, tab, tab.page
        self.composer = Composer(page, probe.selectors)
        self.is_open = False
        """The page loaded, and let the watcher in."""
        self.page, self._probe, self._context = page, probe, context
        self._values = {"marker": evidence.marker}
        self._prompt = render(probe.prompt, self._values)
        self._reader = PageReader(page, probe.selectors, self._prompt)
        self._fetcher = MediaFetcher(page, probe, target, context)
        self._chooser = MenuChooser(page, probe)
        page.set_default_timeout(probe.page_timeout * 1000)

    async def ask(self, inputs: tuple[bytes, ...]) -> None:
        probe = self._probe
        await self._open(probe.url)
        await self._await_composer()
        await self.composer.refuse_a_draft()
        await self._choose()
        for _ in range(1 + probe.retries):
            turn = await self._take_turn(inputs)
            answer, old_media = turn.answer, turn.old_media
            assessment = assess(probe, answer, old_media, turn.visit)
            if not assessment.may_retry or answer.failure:
                return

    async def reread(self, url: str, place: Position, inputs: tuple[bytes, ...]) -> None:
        await self._open(url)
        if box := await self.composer.find():
            self._reader.composer_box, self.is_open = await box.bounding_box(), True
        await self._reader.since(before := PageBefore(place))
        old = [each.source for each in await self._reader.media() if not each.fresh]
        await self._await_answer(before, inputs, old, send=False)

    async def _open(self, url: str) -> None:
        page, context, began = self.page, self._context, self._context.clock.elapsed()
        seen: list[Exchange] = []
        try:
            exchange, _ = await self._tab.open(Request("PAGE", url), self._probe.page_timeout, seen)
        except Stopped as stop:
            context.visits.append(Visit("open", began, tuple(seen), stop.failure))
            raise
        if exchange.reply and not exchange.failure and not exchange.reply.ok:
            with suppress(Error):
                body = (await page_text(page, _MOST_OF_AN_ERROR_PAGE)).encode(errors="replace")
                exchange = replace(exchange, reply=replace(exchange.reply, body=body))
        context.visits.append(Visit("open", began, (*seen, exchange), exchange.failure))
        if failure := exchange.failure:
            raise Stopped.by(failure)
        assert exchange.reply
        if not exchange.reply.ok:
            if await poll_until(self._reader.is_walled, 1.0):
                raise Stopped(Reason.NEEDS_HUMAN, WALL)
            message = f"the page gave status {exchange.reply.status}: {shown(exchange.reply.text)}"
            raise Stopped(reason_for_status(exchange.reply.status), message)
        # History, drafts and handlers often arrive after the page; some lose a prompt until then.
        with suppress(PageTimeout):
            await page.wait_for_load_state("networkidle", timeout=_SETTLING * 1000)

    async def _await_composer(self) -> None:
        ready, walled_looks = self._probe.selectors.ready, 0

        async def look() -> bool:
            nonlocal walled_looks
            # A wall may flash up while a page checks its session.
            walled_looks = walled_looks + 1 if await self._reader.is_walled() else 0
            if walled_looks:
                return walled_looks > 10
            box = await self.composer.find()
            return bool(box) and (not ready or await shows(self.page, ready))

        found = await poll_until(look, self._probe.page_timeout)
        if walled_looks:
            raise Stopped(Reason.NEEDS_HUMAN, WALL)
        box = await self.composer.box()
        if not found:
            message = f"the page never showed {ready}, and so was not ready"
            raise Stopped(Reason.COMPOSER_MISSING, message)
        self._reader.composer_box, self.is_open = await box.bounding_box(), True

    async def _choose(self) -> None:
        wanted = [choice for choice in CHOICES if choice in self._probe.choose]
        for choice in wanted:
            try:
                await self._chooser.choose(choice)
            finally:
                with suppress(Stopped):  # so that a tool's name is taken back whatever follows
                    await self.composer.refuse_a_draft(self._probe.choose.values())
        for choice in wanted[:-1]:  # a later choice may have undone it
            await self._chooser.confirm(choice)
        if wanted:
            chosen = {str(choice): self._probe.choose[choice] for choice in wanted}
            now = self._context.clock.elapsed()
            self.evidence = replace(self.evidence, chosen=chosen, chosen_at=now)

    async def _take_turn(self, inputs: tuple[bytes, ...]) -> Turn:
        probe, composer = self._probe, self.composer
        await self._chooser.settle_dialog()
        await poll_until(composer.find, probe.page_timeout)
        await composer.refuse_a_draft(probe.choose.values())
        payment = Payment(probe.name, probe.budget, self._context)
        if held_back := await payment.make():
            raise Stopped.by(held_back)
        try:
            # Fetched now: afterwards a blob may be revoked, or its file hold the new result.
            earlier = await self._old_sources()
            await self._fetcher.still_available(earlier[-MOST_MEDIA:])
            await self._upload()
            await composer.type(self._prompt)
            await composer.ready_to_send()
            before = await self._reader.before()
            old = await self._old_sources()
        except BaseException:
            await payment.refund()
            raise
        return await self._await_answer(before, inputs, old, send=True)

    async def _old_sources(self) -> list[str]:
        return [each.source for each in await self._reader.media() if each.kind == self._probe.want]

    async def _upload(self) -> None:
        if not self._probe.input_media:
            return
        selector = self._probe.selectors.upload
        assert selector
        try:
            await self.page.locator(selector).first.set_input_files(self._probe.input_media)
        except PageTimeout:
            message = f"the page has no file input {selector} for input_media"
            raise Stopped(Reason.COMPOSER_MISSING, message) from None
        await asyncio.sleep(1.0)  # a page shows nothing general when an upload is done
        await self.composer.accept_uploads()

    async def _await_answer(
        self, before: PageBefore, inputs: tuple[bytes, ...], old: list[str], *, send: bool
    ) -> Turn:
        context, page = self._context, self.page
        watch = Stopwatch(context.clock)
        waiting = AnswerWait(self._probe, self._fetcher, self._values, inputs, old)
        try:
            if send:
                await self.composer.send()
            await waiting.wait(self._reader, before, context.clock)
        except Error as error:
            waiting.answer = replace(waiting.answer, failure=browser_trouble(error))
        finally:
            answer = waiting.answer
            said = answer.text
            if not said and answer.failure and answer.failure.reason is Reason.UNCLASSIFIED:
                said = answer.failure.message
            prompt = self._prompt.encode(errors="replace")
            request = Request("SEND", page.url, (), prompt) if send else Request("READ", page.url)
            reply = Reply(body=said.encode(errors="replace")) if waiting.answered or said else None
            reached = Reached.ANSWERED if waiting.answered else Reached.SENT
            exchange = watch.exchange(request, reached, reply=reply)
            exchange = replace(exchange, ended=round(waiting.finished or exchange.ended, 6))
            visit = Visit("prompt", exchange.began, (exchange,), values={**self._values})
            context.visits.append(visit)
            turn = Turn(
                visit=visit,
                answer=answer,
                place=before.place,
                old_media=waiting.old_media,
                answered=waiting.answered,
                media_ready=waiting.media_ready,
            )
            turns = (*self.evidence.turns, turn)
            self.evidence = replace(self.evidence, turns=turns, conversation_url=page.url)
        return turn
