"""Notifications of incidents: each is sent again and again until it has arrived."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from watcher.config.loaded import Config
from watcher.monitoring.notices import Delivery, Destination, News, Notice, compose, news_owed
from watcher.runner import Runner
from watcher.service.store_cache import StoreCache
from watcher.service.tasks import Tasks
from watcher.store import outbox
from watcher.store.async_store import until_stored
from watcher.store.outbox import Announcement
from watcher.transports import notifications

GATHER = 2.0
"""Faults that open within this long of each other arrive as one message."""
_LONGEST_WAIT = 60.0
_MOST_IN_A_MESSAGE = 200

log = logging.getLogger(__name__)


@dataclass
class _Channel:
    """How sending to one destination stands."""

    sending: bool = False
    failing: bool = False
    send_at: float | None = None
    wait: float = 1.0

    def is_due(self, notices: list[Notice]) -> bool:
        now = time.monotonic()
        if not notices:
            self.send_at = None
        elif self.send_at is None:
            self.send_at = now + GATHER
        return self.send_at is not None and self.send_at <= now


class Notifier:
    """Sends each destination what it has not yet been told of the incidents."""

    def __init__(self, runner: Runner, cache: StoreCache) -> None:
        self.pending = self.refused = self.failures = 0
        self.tasks = Tasks()
        self._runner, self._store, self._cache = runner, runner.store, cache
        self._channels: defaultdict[str, _Channel] = defaultdict(_Channel)

    async def tick(self, config: Config) -> None:
        # What a send under way is about to mark as delivered would look owed in this read.
        sending = {key for key, channel in self._channels.items() if channel.sending}
        announcements = await self._store.read(outbox.unfinished)
        if not announcements:
            self.pending = self.refused = 0
            return
        await self._cache.refresh()  # a silence entered before the fault must be known by now
        now = time.time()
        muted = self._cache.muted(now)
        entries: defaultdict[str, list[Destination]] = defaultdict(list)
        for destination in config.shared.notify:
            entries[destination.key].append(destination)
        due = {
            key: [n for each in announcements if (n := _notice(each, alike, config, muted, now))]
            for key, alike in entries.items()
        }
        self.pending = sum(map(len, due.values()))
        self.refused = sum(len(due[key]) for key in due if self._channels[key].failing)
        for key in due.keys() - sending:
            if self._channels[key].is_due(due[key]) and not self._runner.stopping:
                self._channels[key].sending = True
                seen = _told(announcements, key)
                self.tasks.start(self._send_under_lock(entries[key][0], due[key], seen, config))
        waiting = {notice.incident.id for notices in due.values() for notice in notices}
        ended = {a.incident.id for a in announcements if a.incident.resolved_at is not None}
        changed = {
            each.incident.id: not each.was_muted
            for each in announcements
            if each.incident.id not in ended and each.was_muted != (each.incident.probe in muted)
        }
        finished = set() if sending else ended - waiting
        if changed or finished:
            await self._store.write(lambda c: outbox.update_progress(c, changed, finished))

    async def _send_under_lock(
        self,
        destination: Destination,
        notices: list[Notice],
        seen: Mapping[int, Delivery | None],
        config: Config,
    ) -> None:
        """Of several replicas, one sends; and only what no other has sent since its read."""
        channel, lock, key = self._channels[destination.key], ExitStack(), destination.key
        try:
            if await asyncio.to_thread(lock.enter_context, self._store.database.try_lock(key)):
                now = _told(await self._store.read(outbox.unfinished), key)
                unsent = {number for number, _ in now.items() & seen.items()}
                if notices := [each for each in notices if each.incident.id in unsent]:
                    await self._send(destination, channel, notices[-_MOST_IN_A_MESSAGE:], config)
        finally:
            channel.sending = False
            await asyncio.to_thread(lock.close)

    async def _send(
        self, destination: Destination, channel: _Channel, notices: list[Notice], config: Config
    ) -> None:
        texts = compose(notices, config.probes, config.promises_of, config.shared.external_url)
        title, body = map(config.redactor.text, texts)
        good_news = all(each.news is News.RESOLVED for each in notices)
        channel.send_at = time.monotonic() + channel.wait
        channel.wait = min(2 * channel.wait, _LONGEST_WAIT)
        message = notifications.Message(title, body, good_news)
        problem = None
        for recipient in notifications.recipients(destination.url):
            problem = await asyncio.to_thread(notifications.send, recipient, message) or problem
        channel.failing = problem is not None
        if problem is None:
            mark = partial(
                outbox.mark_delivered, destination=destination.key, notices=notices, now=time.time()
            )
            # It waits for a store that is away, since the message would otherwise be sent again.
            await until_stored(lambda: self._store.write(mark), lambda: self._runner.stopping)
            channel.send_at, channel.wait = None, 1.0
        else:
            self.failures += 1
            service = destination.url.partition(":")[0]
            log.warning("could not notify %s, and will try again: %s", service, problem)


def _told(announcements: list[Announcement], destination: str) -> dict[int, Delivery | None]:
    return {each.incident.id: each.told.get(destination) for each in announcements}


def _notice(
    announcement: Announcement,
    entries: list[Destination],
    config: Config,
    muted: Mapping[str, str],
    now: float,
) -> Notice | None:
    """What a destination is owed of an incident. `entries` are the config's for its URL."""
    incident, told = announcement.incident, announcement.told.get(entries[0].key)
    probe = config.probes.get(incident.probe or "")
    severity, labels = (probe.severity, probe.labels) if probe else (incident.severity, {})
    wanting = [each for each in entries if each.wants(severity, labels)]
    if not wanting and not told:
        return None
    ended_muted = incident.resolved_at is not None and announcement.was_muted
    repeat = min((each.repeat for each in wanting if each.repeat), default=None)
    news = news_owed(incident, told, repeat, now, muted=incident.probe in muted or ended_muted)
    return Notice(incident, news) if news else None
