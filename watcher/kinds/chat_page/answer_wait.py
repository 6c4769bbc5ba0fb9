"""Waiting for the answer to one prompt, until it is finished or the time is up."""

import asyncio
from dataclasses import dataclass, replace

from playwright.async_api import Error

from watcher.base.templates import Values
from watcher.base.text import shown
from watcher.base.time import spoken
from watcher.kinds.chat_page.downloads import MediaFetcher
from watcher.kinds.chat_page.page_polling import PAUSE, is_navigating
from watcher.kinds.chat_page.page_reader import PageBefore, PageNews, PageReader
from watcher.kinds.chat_page.settings import ChatProbe
from watcher.kinds.llm.answer import Answer, Ending
from watcher.kinds.llm.assessment import assess, output_visit
from watcher.kinds.llm.refusal_phrases import says_limit, says_unavailable
from watcher.model.evidence import Failure
from watcher.model.reasons import Reason
from watcher.transports.clock import RunClock
from watcher.transports.failures import STALL_SHARE, Stopped

WALL = "the page shows a login wall or a captcha; a person must run `watcher login`"
MOST_MEDIA = 8
_MEDIA_MAY_FOLLOW = (Reason.MEDIA_MISSING, Reason.MEDIA_NOT_NEW, Reason.MEDIA_INVALID)


@dataclass
class AnswerSoFar:
    """What has been seen of an answer. It is kept outside the wait, to outlive a shutdown."""

    answer: Answer
    answered: float | None = None
    finished: float | None = None
    media_ready: float | None = None
    old_media: tuple[bytes, ...] = ()


class AnswerWait:
    """The wait for one answer: it ends when the answer stands still, fails, or is too late."""

    def __init__(
        self,
        probe: ChatProbe,
        reader: PageReader,
        fetcher: MediaFetcher,
        clock: RunClock,
        values: Values,
    ) -> None:
        self._probe, self._reader, self._fetcher, self._clock = probe, reader, fetcher, clock
        self._visit = output_visit("", values)

    async def wait(
        self,
        before: PageBefore,
        progress: AnswerSoFar,
        inputs: tuple[bytes, ...],
        old_sources: list[str],
    ) -> None:
        probe, clock = self._probe, self._clock
        deadline, stalled = clock.elapsed() + probe.timeout, clock.stalled()
        last, since, judged = PageNews(), clock.elapsed(), None
        while True:
            now = clock.elapsed()
            try:
                if await self._reader.is_walled():
                    progress.answer = Answer(
                        failure=Failure(Reason.NEEDS_HUMAN, WALL), text=last.text
                    )
                    return
                current = await self._reader.since(before)
            except Error as error:
                if not is_navigating(error):
                    raise
                current = replace(last, busy=True)
            if current != last:
                last, since, judged = current, clock.elapsed(), None
                progress.finished = progress.media_ready = None
                progress.answer = Answer(ending=Ending.PENDING, text=last.text)
                progress.answered = progress.answered or (since if last.has_answer else None)
            still = not last.busy and now - since >= probe.stable_for
            # An error is often a toast, which would be gone before it had stood still.
            if last.error and not (probe.want.is_media and last.media):
                progress.answer = Answer(failure=self._page_error(last.error), text=last.text)
                return
            if still and last.has_answer and last != judged:
                judged, progress.finished = last, since
                if await self._is_final(last, progress, inputs, old_sources):
                    return
            if now >= deadline:
                if last != judged:
                    excused = clock.stalled() - stalled >= STALL_SHARE * probe.timeout
                    progress.answer, progress.finished = _unfinished(probe, last, excused), None
                return
            await asyncio.sleep(PAUSE)

    async def _is_final(
        self,
        last: PageNews,
        progress: AnswerSoFar,
        inputs: tuple[bytes, ...],
        old_sources: list[str],
    ) -> bool:
        """False while media may yet follow its announcement, a placeholder, or an old picture."""
        probe, media, failure = self._probe, [], None
        for medium in [each for each in last.media if each.kind == probe.want][-MOST_MEDIA:]:
            try:
                media.append(await self._fetcher.bytes_of(medium.source))
            except Stopped as stop:
                failure = stop.failure
        if media:
            # However far back it stood, an address that is offered again is old.
            again = [each.source for each in last.media if each.source in old_sources]
            old = await self._fetcher.still_available(
                [*old_sources[-MOST_MEDIA:], *again[-MOST_MEDIA:]]
            )
            progress.old_media = inputs + old
        answer = Answer(
            ending=Ending.FINISHED,
            text=last.text,
            media=tuple(media),
            failure=None if media else failure,
        )
        progress.answer = answer
        assessment = await asyncio.to_thread(assess, probe, answer, progress.old_media, self._visit)
        progress.media_ready = progress.finished if media and assessment.output else None
        return not any(each.reason in _MEDIA_MAY_FOLLOW for each in assessment.faults)

    def _page_error(self, text: str) -> Failure:
        reason = Reason.UNCLASSIFIED
        if says_limit(text, self._probe.quota_phrases):
            reason = Reason.QUOTA_EXHAUSTED
        elif self._probe.want.is_media and says_unavailable(text, self._probe.unavailable_phrases):
            reason = Reason.MEDIA_UNAVAILABLE
        return Failure(reason, f"the page shows an error: {shown(text)}")


def _unfinished(probe: ChatProbe, last: PageNews, excused: bool) -> Answer:
    seen = (
        "the answer was still being made"
        if last.has_answer or last.busy
        else "no new answer appeared"
    )
    said = f": {shown(last.text)}" if last.text else ""
    message = f"{seen} after {spoken(probe.timeout)}, and the prompt was not sent again{said}"
    return Answer(failure=Failure(Reason.TIMEOUT, message, excused), text=last.text)
