"""The scheduled reviews, each written and sent on its own schedule."""

import asyncio
import hashlib
import itertools
import logging
import os
import re
import secrets
import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from sqlalchemy import Connection

from watcher.base.time import clock_time
from watcher.config.loaded import Config
from watcher.reports.review.figures import build
from watcher.reports.review.formats import as_html, as_message
from watcher.reports.review.period import Period
from watcher.settings.label_filter import LabelFilter
from watcher.store import reviews, states
from watcher.store.async_store import AsyncStore, until_stored
from watcher.store.database import StoreError
from watcher.store.reviews import PendingReview, ReviewSlot
from watcher.transports.notifications import HtmlAttachment, Message, Recipient, recipients, send
from watcher.transports.notifications.settings import ReviewSettings

GRACE = 900.0
"""A review that has not arrived everywhere this long after its slot is overdue."""
_SETTLING = 300.0
"""How long a review waits for runs that began in its period."""
_SHORTEST_WAIT, _LONGEST_WAIT = 2.0, 120.0

log = logging.getLogger(__name__)


class Reviewer:
    """Runs the scheduled reviews of the config side by side. One that fails stops no other."""

    def __init__(self, store: AsyncStore, clock: Callable[[], float] = time.time) -> None:
        self._store, self._clock = store, clock
        self._config: Config | None = None
        self._reviews: dict[LabelFilter, _ScheduledReview] = {}
        self._building = asyncio.Lock()

    @property
    def deadline(self) -> float | None:
        """The earliest time at which a review is overdue, if any is scheduled."""
        return min(filter(None, (each.deadline for each in self._reviews.values())), default=None)

    async def tick(self, config: Config) -> None:
        """Work on the reviews that are owed. It is cancelled at shutdown."""
        if config is not self._config:
            teams = [settings.team for settings in config.shared.review]
            await self._store.write(partial(reviews.keep_only, teams=teams))
            new = partial(_ScheduledReview, self._store, self._clock, self._building)
            self._reviews = {team: self._reviews.get(team) or new(team) for team in teams}
            self._config = config
        ticks = (self._reviews[each.team].tick(config, each) for each in config.shared.review)
        for result in await asyncio.gather(*ticks, return_exceptions=True):
            if isinstance(result, BaseException):
                raise result


class _ScheduledReview:
    """Builds one team's review once for each slot, and delivers it until it has arrived."""

    def __init__(
        self,
        store: AsyncStore,
        clock: Callable[[], float],
        building: asyncio.Lock,
        team: LabelFilter,
    ) -> None:
        self.deadline: float | None = None
        """When its next review is overdue."""
        self._store, self._clock, self._building, self._team = store, clock, building, team
        self._holder = secrets.token_hex(8)
        self._config: Config | None = None
        self._tick_at, self._wait = 0.0, _SHORTEST_WAIT

    async def tick(self, config: Config, settings: ReviewSettings) -> None:
        now, schedule = self._clock(), settings.schedule
        if config is self._config and now < self._tick_at:
            return
        current = await self._store.write(lambda c: reviews.advance(c, schedule, now, self._team))
        self._config, following = config, schedule.next(current.slot)
        if current.owed_since:
            self.deadline = current.owed_since + GRACE
            self._tick_at = min(now + self._wait, following)
            self._wait = min(2 * self._wait, _LONGEST_WAIT)
            if not await self._work_on(current, config, settings):
                return
        self.deadline, self._tick_at, self._wait = following + GRACE, following, _SHORTEST_WAIT

    async def _work_on(self, current: ReviewSlot, config: Config, settings: ReviewSettings) -> bool:
        """Build and deliver a slot's review. True once it has arrived everywhere."""
        slot, team, finished = current.slot, self._team, False
        if await self._unsettled(config, slot) or not await self._claim(slot):
            return False
        try:
            made = await self._store.read(lambda c: reviews.progress(c, team))
            if made is None:
                async with self._building:  # or many teams would take all the threads at once
                    made = await asyncio.to_thread(self._make, config, Period(current.since, slot))
            finished = await self._deliver(slot, made, settings, _link(config, team))
            return finished
        finally:
            with suppress(StoreError):  # it must not stand in for a cancellation; the lease ends
                await self._store.write(
                    lambda c: reviews.release(c, slot, self._holder, team, finished=finished)
                )

    async def _unsettled(self, config: Config, slot: float) -> bool:
        """Whether a run from before the slot is still going, and would be in no review."""
        if self._clock() >= slot + _SETTLING:
            return False
        rows = await self._store.read(states.every)
        running = {
            name for name, row in rows.items() if row.running and (row.last_slot or 0) < slot
        }
        return not running.isdisjoint(config.probes_with(self._team))

    async def _claim(self, slot: float) -> bool:
        return await self._store.write(lambda c: reviews.claim(c, slot, self._holder, self._team))

    def _make(self, config: Config, period: Period) -> PendingReview:
        with self._store.database.reading() as connection:
            review = build(connection, config, period, self._clock(), self._team, served=True)
        url = config.shared.external_url
        return PendingReview(*as_message(review, url), as_html(review, url))

    async def _deliver(
        self, slot: float, made: PendingReview, settings: ReviewSettings, link: str
    ) -> bool:
        """Deliver to each place that lacks it. One that fails holds up no other."""
        name = f"{_file_prefix(self._team)}-{datetime.fromtimestamp(slot, UTC):%Y-%m-%dT%H%M%SZ}"
        page = HtmlAttachment(f"{name}.html", made.html)
        if not await self._save(slot, made):
            return False
        if not made.written:
            try:
                path = await asyncio.to_thread(_write_once, Path(settings.folder), name, made.html)
            except OSError as error:
                self._log_failure(slot, f"written to {settings.folder}", error.strerror)
            else:
                log.info("wrote the review to %s", path)
                await self._save(slot, made := replace(made, written=True))
        message = Message(made.title, made.body, good_news=None, page=page, link=link)
        for recipient in _untold(settings, made):
            if not await self._claim(slot):
                return False
            sending = asyncio.ensure_future(asyncio.to_thread(send, recipient, message))
            told = replace(made, told=(*made.told, recipient.key))
            try:
                problem = (await asyncio.shield(sending)).problem
            except asyncio.CancelledError:
                if (await sending).delivered:  # or the next start would send it again
                    mark = self._saving(slot, told)
                    with suppress(StoreError):
                        await self._store.write(mark)
                raise
            if problem is None:
                await self._save(slot, made := told)
            else:
                self._log_failure(slot, f"sent to {recipient.service}", problem)
        return made.written and not _untold(settings, made)

    async def _save(self, slot: float, made: PendingReview) -> bool:
        """It waits for a store that is away, since a message would otherwise be sent again."""
        return await until_stored(lambda: self._store.write(self._saving(slot, made)))

    def _saving(self, slot: float, made: PendingReview) -> Callable[[Connection], bool]:
        return partial(reviews.save, slot=slot, holder=self._holder, made=made, team=self._team)

    def _log_failure(self, slot: float, what: str, why: str | None) -> None:
        when = clock_time(slot) + (f" for {self._team}" if self._team.is_set else "")
        log.warning("the review of %s was not %s; trying again: %s", when, what, why)


def _link(config: Config, team: LabelFilter) -> str:
    if not (url := config.shared.external_url):
        return "watcher review" + (f" --label {shlex.quote(str(team))}" if team.is_set else "")
    query = "?" + urlencode({"label": str(team)}) if team.is_set else ""
    return f"{url.rstrip('/')}/review{query}"


def _file_prefix(team: LabelFilter) -> str:
    """Return `review`, or for a team something like `review-team-pay`."""
    return "-".join(["review", *re.findall(r"\w+", str(team)[:50])])


def _untold(settings: ReviewSettings, made: PendingReview) -> list[Recipient]:
    """Those who lack the review. Older databases note a whole `notify` string as told."""
    texts = (
        text
        for text in settings.notify
        if hashlib.sha256(text.encode()).hexdigest()[:16] not in made.told
    )
    everyone = dict.fromkeys(each for text in texts for each in recipients(text, settings))
    return [each for each in everyone if each.key not in made.told]


def _write_once(folder: Path, name: str, html: str) -> Path:
    """Write a file whole or not at all, and never in place of one that holds something else."""
    folder.mkdir(0o700, parents=True, exist_ok=True)  # a review quotes the targets' replies
    data = html.encode()
    paths = (folder / (f"{name}-{n}.html" if n > 1 else f"{name}.html") for n in itertools.count(1))
    path = next(each for each in paths if not each.exists() or each.read_bytes() == data)
    if not path.exists():
        draft = folder / f".{name}.{secrets.token_hex(4)}.part"
        try:
            with open(draft, "xb", opener=partial(os.open, mode=0o600)) as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    return path
