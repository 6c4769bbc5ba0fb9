"""Notifications: each is sent again and again until it has arrived."""

import asyncio
import logging
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from watcher.config.loaded import Config
from watcher.monitoring import own_network
from watcher.monitoring.messages import Composer
from watcher.monitoring.muting import Muting
from watcher.monitoring.notices import Audience, News, Notice, Outbox, plan
from watcher.service.outboxes import OutboxStore
from watcher.service.tasks import Tasks
from watcher.transports import notifications
from watcher.transports.notifications import Message, Recipient
from watcher.transports.notifications.settings import NotifyEntry

GATHER = 2.0
"""Faults that open within this long of each other arrive as one message."""
_LONGEST_WAIT = 60.0
_MOST_IN_A_TURN = 200
_FAILURES_IN_A_ROW = 3
"""A service may refuse one message and take the next. After this many, the turn ends."""
_THREADS = ThreadPoolExecutor(64, "notifier")
"""Its own, so that no other work can hold up a page."""

T = TypeVar("T")
log = logging.getLogger(__name__)


@dataclass
class _Channel:
    """How sending to one recipient stands."""

    sending: bool = False
    problem: str | None = None
    send_at: float | None = None
    wait: float = 1.0
    warned_at: float = 0.0
    """When it was told that the watcher's own network is suspect."""
    failed: dict[tuple[str, News], float] = field(default_factory=dict)
    """The notices that have been tried in vain, and when each was last tried by itself."""

    def is_due(self, notices: list[Notice]) -> bool:
        """A new notice does not wait for the next retry of one that has failed."""
        now = time.monotonic()
        self.failed = {key: self.failed[key] for key in map(_key, notices) if key in self.failed}
        if not notices:
            self.send_at, self.problem, self.wait = None, None, 1.0
        elif self.send_at is None or len(self.failed) < len(notices):
            self.send_at = min(self.send_at or math.inf, now + GATHER)
        return self.send_at is not None and self.send_at <= now

    def turn(self, notices: list[Notice]) -> tuple[list[Notice], list[Notice]]:
        """Return the new notices, and apart from them the failed ones, which take turns to lead."""
        ranked = sorted(notices, key=lambda n: (n.news is not News.OPENED, -n.topic.opened_at))
        new = [each for each in ranked if _key(each) not in self.failed]
        again = [each for each in ranked if _key(each) in self.failed]
        again.sort(key=lambda each: self.failed[_key(each)])
        return new[:_MOST_IN_A_TURN], again[:_MOST_IN_A_TURN]

    def note_failure(self, batch: list[Notice], *, alone: bool) -> None:
        for key in map(_key, batch):
            self.failed[key] = time.monotonic() if alone else self.failed.get(key, 0.0)


def _key(notice: Notice) -> tuple[str, News]:
    return notice.topic.id, notice.news


def audiences(destinations: Sequence[NotifyEntry]) -> dict[Recipient, Audience]:
    entries: defaultdict[Recipient, list[NotifyEntry]] = defaultdict(list)
    for destination in destinations:
        for recipient in notifications.recipients(destination.url, destination):
            entries[recipient].append(destination)
    strays = all(each.labels for each in destinations)
    return {
        who: Audience(who.key, its, who.keeps_alerts, strays, who.takes_reminders)
        for who, its in entries.items()
    }


class Notifier:
    """Sends each recipient what it has not yet been told of the alerts in one outbox."""

    def __init__(
        self, outbox: OutboxStore, muting: Callable[[float], Muting], stopping: Callable[[], bool]
    ) -> None:
        self.pending = self.refused = self.failures = 0
        self.failing: dict[Recipient, str] = {}
        """Why the last attempt failed, for each recipient that is still owed something."""
        self.tasks = Tasks()
        self._outbox, self._muting, self._stopping = outbox, muting, stopping
        self._channels: defaultdict[Recipient, _Channel] = defaultdict(_Channel)

    async def tick(self, config: Config) -> None:
        # What a send under way is about to mark as delivered would look owed in this read.
        sending = {who for who, channel in self._channels.items() if channel.sending}
        outbox = await self._outbox.read()
        if not outbox.topics:
            self.pending, self.refused, self.failing = 0, 0, {}
            for who in self._channels.keys() - sending:
                del self._channels[who]
            return
        await self._outbox.refresh()
        everyone, muting = audiences(config.shared.notify), self._muting(time.time())
        planned = plan(outbox, list(everyone.values()), muting)
        scene = outbox.topics, muting.probes, muting.states, muting.now
        suspicion = own_network.suspicion(*scene) if any(planned.due.values()) else None
        recovering = any(planned.due.values()) and own_network.is_recovering(*scene)
        for who in everyone.keys() - sending:
            channel, notices = self._channels[who], planned.due[who.key]
            warned = bool(suspicion and suspicion.growing and channel.warned_at >= suspicion.since)
            held = (own_network.can_wait(n, warned=warned, recovering=recovering) for n in notices)
            if not who.keeps_alerts and all(held):
                notices = []
            if channel.is_due(notices) and not self._stopping():
                channel.sending = True
                self.tasks.start(self._send_under_lock(who, notices, outbox, config, suspicion))
        problems = ((who, self._channels[who].problem) for who in everyone)
        self.failing = {who: problem for who, problem in problems if problem}
        self.pending = sum(map(len, planned.due.values()))
        self.refused = sum(len(planned.due[who.key]) for who in self.failing)
        await self._outbox.tidy(planned.withheld, [] if sending else planned.finished)

    async def _send_under_lock(
        self,
        who: Recipient,
        notices: list[Notice],
        seen: Outbox,
        config: Config,
        suspicion: own_network.Suspicion | None,
    ) -> None:
        """Of several replicas, one sends; and only what no other has sent since its read."""
        channel, lock = self._channels[who], ExitStack()
        try:
            if await _in_a_thread(lambda: lock.enter_context(self._outbox.lock(who.key))):
                now = await self._outbox.read()
                there = {each.id for each in now.topics}
                unsent = [
                    each
                    for each in notices
                    for key in [(each.topic.id, who.key)]
                    if key[0] in there and now.deliveries.get(key) == seen.deliveries.get(key)
                ]
                if unsent:
                    await self._send(who, channel, unsent, config, suspicion)
        finally:
            channel.sending = False
            await _in_a_thread(lock.close)

    async def _send(
        self,
        who: Recipient,
        channel: _Channel,
        notices: list[Notice],
        config: Config,
        suspicion: own_network.Suspicion | None,
    ) -> None:
        # If it is cut short, by an error or a shutdown, the next turn still comes later.
        channel.send_at = time.monotonic() + channel.wait
        composer, warning = _composer(who, config), suspicion.text if suspicion else ""
        queue: deque[list[Notice]] = deque()
        for group in channel.turn(notices):
            alone = [[each] for each in group]
            queue += alone if who.keeps_alerts else composer.batches(group, warning)
        failures_in_a_row, problem = 0, None
        while queue and failures_in_a_row < _FAILURES_IN_A_ROW:
            batch = queue.popleft()
            lost = any(own_network.origin_of(n.topic) and n.news is News.OPENED for n in batch)
            preface = warning if lost else ""
            message = _message(composer, batch, preface, config, keyed=who.keeps_alerts)
            receipt = await _in_a_thread(partial(notifications.send, who, message))
            if receipt.delivered:
                failures_in_a_row = 0
                channel.warned_at = time.time() if preface else channel.warned_at
                await self._outbox.mark(who, batch, time.time())
            else:
                failures_in_a_row, self.failures = failures_in_a_row + 1, self.failures + 1
                channel.note_failure(batch, alone=len(batch) == 1)
                if receipt.refused and len(batch) > 1:
                    _divide(batch, queue)
                else:
                    problem = problem or receipt.said
            if self._stopping():
                break
        if problem or (queue and failures_in_a_row):
            for batch in queue:
                channel.note_failure(batch, alone=False)
            await self._put_off(who, channel, problem or receipt.said)
        else:
            channel.send_at, channel.problem, channel.wait = None, None, 1.0

    async def _put_off(self, who: Recipient, channel: _Channel, problem: str) -> None:
        log.warning("could not notify %s, and will try again: %s", who.service, problem)
        channel.send_at = time.monotonic() + channel.wait
        channel.problem, channel.wait = problem, min(2 * channel.wait, _LONGEST_WAIT)
        await self._outbox.mark_failing(who.key, time.time())


def _divide(batch: list[Notice], queue: deque[list[Notice]]) -> None:
    """Queue a refused message in parts, in case its size or one of its alerts was the reason.

    The first alert goes next and alone, which shows whether the service takes anything at all.
    """
    middle = len(batch) // 2 + 1
    queue.appendleft(batch[:1])
    queue.extend(filter(None, [batch[1:middle], batch[middle:]]))


def _composer(who: Recipient, config: Config) -> Composer:
    def size(text: str) -> int:
        return notifications.size_at(who, config.redactor.text(text))

    return Composer(config.probes, config.promises_of, config.shared.external_url, who.room, size)


def _message(
    composer: Composer, notices: list[Notice], preface: str, config: Config, *, keyed: bool
) -> Message:
    title, body = map(config.redactor.text, composer.compose(notices, preface))
    good_news = all(each.news is News.RESOLVED for each in notices)
    if not keyed:
        return Message(title, body, good_news, link=config.redactor.text(composer.link(notices)))
    return Message(title, body, good_news, notices[0].topic.key, composer.severity(notices[0]))


async def _in_a_thread(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, work)
