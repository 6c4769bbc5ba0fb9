"""Notifications: each is sent again and again until it has arrived."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from watcher.config.loaded import Config
from watcher.monitoring import own_network
from watcher.monitoring.destinations import Destination
from watcher.monitoring.messages import Composer
from watcher.monitoring.muting import Muting
from watcher.monitoring.notices import Audience, News, Notice, Outbox, plan
from watcher.service.outboxes import OutboxStore
from watcher.service.tasks import Tasks
from watcher.transports import notifications
from watcher.transports.notifications import Message, Recipient

GATHER = 2.0
"""Faults that open within this long of each other arrive as one message."""
_LONGEST_WAIT = 60.0
_MOST_IN_A_MESSAGE = 200
_FAILURES_IN_A_TURN = 3
"""A pager may refuse one alert and take the next."""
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

    def is_due(self, notices: list[Notice]) -> bool:
        now = time.monotonic()
        if not notices:
            self.send_at, self.problem, self.wait = None, None, 1.0
        elif self.send_at is None:
            self.send_at = now + GATHER
        return self.send_at is not None and self.send_at <= now


def audiences(destinations: Sequence[Destination]) -> dict[Recipient, Audience]:
    entries: defaultdict[Recipient, list[Destination]] = defaultdict(list)
    for destination in destinations:
        for recipient in notifications.recipients(destination.url):
            entries[recipient].append(destination)
    strays = all(each.labels for each in destinations)
    return {who: Audience(who.key, its, who.keeps_alerts, strays) for who, its in entries.items()}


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
        ranked = sorted(notices, key=lambda n: (n.news is not News.OPENED, -n.topic.opened_at))
        turn = ranked[:_MOST_IN_A_MESSAGE]
        problems: list[str] = []
        for batch in [[each] for each in turn] if who.keeps_alerts else [turn]:
            lost = any(own_network.origin_of(n.topic) and n.news is News.OPENED for n in batch)
            preface = suspicion.text if suspicion and lost else ""
            message = _message(batch, preface, config, keyed=who.keeps_alerts)
            if problem := await _in_a_thread(partial(notifications.send, who, message)):
                self.failures += 1
                problems.append(problem)
            else:
                channel.warned_at = time.time() if preface else channel.warned_at
                await self._outbox.mark(who.key, batch, time.time())
            if len(problems) >= _FAILURES_IN_A_TURN or self._stopping():
                break
        if problems:
            log.warning("could not notify %s, and will try again: %s", who.service, problems[0])
            channel.send_at = time.monotonic() + channel.wait
            channel.problem, channel.wait = problems[0], min(2 * channel.wait, _LONGEST_WAIT)
        else:
            channel.send_at, channel.problem, channel.wait = None, None, 1.0


def _message(notices: list[Notice], preface: str, config: Config, *, keyed: bool) -> Message:
    composer = Composer(config.probes, config.promises_of, config.shared.external_url)
    title, body = map(config.redactor.text, composer.compose(notices, preface))
    good_news = all(each.news is News.RESOLVED for each in notices)
    if not keyed:
        return Message(title, body, good_news)
    return Message(title, body, good_news, notices[0].topic.key, composer.severity(notices[0]))


async def _in_a_thread(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, work)
