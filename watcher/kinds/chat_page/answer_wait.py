"""Waiting for the answer to one prompt, until it is finished or the time is up."""

import asyncio
from dataclasses import dataclass, field, replace

from playwright.async_api import Error

from watcher.base.templates import Values
from watcher.base.text import shown
from watcher.base.time import spoken
from watcher.kinds.chat_page.downloads import MediaFetcher
from watcher.kinds.chat_page.page_reader import (
    PAUSE,
    PageBefore,
    PageNews,
    PageReader,
    is_navigating,
)
from watcher.kinds.chat_page.settings import ChatProbe
from watcher.kinds.llm.answer import Answer, Ending
from watcher.kinds.llm.assessment import assess, output_visit
from watcher.kinds.llm.refusals.recognise import says_limit, says_unavailable
from watcher.kinds.llm.thinking import without_thinking
from watcher.model.evidence import Failure
from watcher.model.reasons import Reason
from watcher.transports.clock import RunClock
from watcher.transports.failures import STALL_SHARE, Stopped

WALL = "the page shows a login wall or a captcha; a person must run `watcher login`"
MOST_MEDIA = 8
_MEDIA_MAY_FOLLOW = (Reason.MEDIA_MISSING, Reason.MEDIA_NOT_NEW, Reason.MEDIA_INVALID)


@dataclass
class AnswerWait:
    """The wait for one answer, and what has been seen of it so far, which outlives a shutdown."""

    probe: ChatProbe
    fetcher: MediaFetcher
    values: Values
    inputs: tuple[bytes, ...]
    old_sources: list[str]
    answer: Answer = field(default_factory=lambda: Answer(ending=Ending.PENDING))
    answered: float | None = None
    finished: float | None = None
    media_ready: float | None = None
    old_media: tuple[bytes, ...] = ()

    async def wait(self, reader: PageReader, before: PageBefore, clock: RunClock) -> None:
        """Return when the answer stands still, fails, or is too late."""
        probe = self.probe
        deadline, stalled = clock.elapsed() + probe.timeout, clock.stalled()
        last, since, judged = PageNews(), clock.elapsed(), None
        while True:
            now = clock.elapsed()
            try:
                if await reader.is_walled():
                    self.answer = Answer(failure=Failure(Reason.NEEDS_HUMAN, WALL), text=last.text)
                    return
                current = await reader.since(before)
            except Error as error:
                if not is_navigating(error):
                    raise
                current = replace(last, busy=True)
            if current != last:
                last, since, judged = current, clock.elapsed(), None
                self.finished = self.media_ready = None
                self.answer = Answer(ending=Ending.PENDING, text=last.text)
                self.answered = self.answered or (since if last.has_answer else None)
            still = not last.busy and now - since >= probe.stable_for
            # An error is often a toast, which would be gone before it had stood still.
            if last.error and not (probe.want.is_media and last.media):
                self.answer = Answer(failure=self._page_error(last.error), text=last.text)
                return
            if still and last.has_answer and last != judged:
                judged, self.finished = last, since
                if await self._is_final(last):
                    return
            if now >= deadline:
                if last != judged:
                    excused = clock.stalled() - stalled >= STALL_SHARE * probe.timeout
                    self.answer, self.finished = _unfinished(probe, last, excused), None
                return
            await asyncio.sleep(PAUSE)

    async def _is_final(self, last: PageNews) -> bool:
        """False while media may yet follow its announcement, a placeholder, or an old picture."""
        probe, media, failure = self.probe, [], None
        for medium in [each for each in last.media if each.kind == probe.want][-MOST_MEDIA:]:
            try:
                media.append(await self.fetcher.bytes_of(medium.source))
            except Stopped as stop:
                failure = stop.failure
        if media:
            # However far back it stood, an address that is offered again is old.
            again = [each.source for each in last.media if each.source in self.old_sources]
            sources = [*self.old_sources[-MOST_MEDIA:], *again[-MOST_MEDIA:]]
            self.old_media = self.inputs + await self.fetcher.still_available(sources)
            failure = None
        text = without_thinking(last.text)
        answer = Answer(ending=Ending.FINISHED, text=text, media=tuple(media), failure=failure)
        self.answer, visit = answer, output_visit("", self.values)
        assessment = assess(probe, answer, self.old_media, visit)
        self.media_ready = self.finished if media and assessment.output else None
        return not any(each.reason in _MEDIA_MAY_FOLLOW for each in assessment.faults)

    def _page_error(self, text: str) -> Failure:
        reason = Reason.UNCLASSIFIED
        if says_limit(text, self.probe.quota_phrases):
            reason = Reason.QUOTA_EXHAUSTED
        elif self.probe.want.is_media and says_unavailable(text, self.probe.unavailable_phrases):
            reason = Reason.MEDIA_UNAVAILABLE
        return Failure(reason, f"the page shows an error: {shown(text)}")


def _unfinished(probe: ChatProbe, last: PageNews, excused: bool) -> Answer:
    began = last.has_answer or last.busy
    seen = "the answer was still being made" if began else "no new answer appeared"
    said = f": {shown(last.text)}" if last.text else ""
    message = f"{seen} after {spoken(probe.timeout)}, and the prompt was not sent again{said}"
    return Answer(failure=Failure(Reason.TIMEOUT, message, excused), text=last.text)
