"""Delivering what the ledger owes to each destination, again and again until it has arrived."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass

from watcher.config.loaded import Config
from watcher.monitoring.notices import Delivery, Destination, News, Notice, compose, owed
from watcher.service.store_cache import StoreCache
from watcher.service.tasks import Tasks
from watcher.store import outbox
from watcher.store.async_store import AsyncStore
from watcher.store.database import StoreError
from watcher.store.outbox import Announcement
from watcher.transports import notifications

GATHER = 2.0
"""Faults that open within this long of each other arrive as one message."""
_LONGEST_WAIT = 60.0
_MOST_IN_A_MESSAGE = 200

log = logging.getLogger(__name__)


@dataclass
class _Line:
    """The way to one destination."""

    sending: bool = False
    failing: bool = False
    send_at: float | None = None
    wait: float = 1.0


class Notifier:
    def __init__(self, store: AsyncStore, board: StoreCache) -> None:
        self.pending = self.refused = self.failures = 0
        self.tasks = Tasks()
        self.stopping = False
        self._store, self._board = store, board
        self._lines: defaultdict[str, _Line] = defaultdict(_Line)

    async def look(self, config: Config) -> None:
        # What a send under way is about to mark as delivered would look owed in this read.
        sending = {key for key, line in self._lines.items() if line.sending}
        announcements = await self._store.read(outbox.unfinished)
        if not announcements:
            self.pending = self.refused = 0
            return
        await self._board.refresh()  # a silence entered before the fault must be known by now
        now = time.time()
        muted = self._board.muted(now)
        entries: defaultdict[str, list[Destination]] = defaultdict(list)
        for destination in config.shared.notify:
            entries[destination.key].append(destination)
        due = {
            key: [n for each in announcements if (n := _notice(each, alike, config, muted, now))]
            for key, alike in entries.items()
        }
        self.pending = sum(map(len, due.values()))
        self.refused = sum(len(due[key]) for key in due if self._lines[key].failing)
        for key in due.keys() - sending:
            if self._is_due(self._lines[key], due[key]):
                self._lines[key].sending = True
                seen = _told(announcements, key)
                self.tasks.start(self._send_in_turn(entries[key][0], due[key], seen, config))
        waiting = {notice.incident.id for notices in due.values() for notice in notices}
        changed = {
            each.incident.id: not each.was_muted
            for each in announcements
            if each.incident.resolved_at is None
            and each.was_muted != (each.incident.probe in muted)
        }
        ended = {
            each.incident.id for each in announcements if each.incident.resolved_at is not None
        }
        finished = set() if sending else ended - waiting
        if changed or finished:
            await self._store.write(lambda c: outbox.update_progress(c, changed, finished))

    def _is_due(self, line: _Line, notices: list[Notice]) -> bool:
        now = time.monotonic()
        if not notices:
            line.send_at = None
        elif line.send_at is None:
            line.send_at = now + GATHER
        return line.send_at is not None and line.send_at <= now and not self.stopping

    async def _send_in_turn(
        self,
        destination: Destination,
        notices: list[Notice],
        seen: Mapping[int, Delivery | None],
        config: Config,
    ) -> None:
        """Of several replicas, one sends; and only what no other has sent since it looked."""
        line, turn, key = self._lines[destination.key], ExitStack(), destination.key
        try:
            if await asyncio.to_thread(turn.enter_context, self._store.database.turn(key)):
                now = _told(await self._store.read(outbox.unfinished), key)
                unsent = {number for number, _ in now.items() & seen.items()}
                if notices := [each for each in notices if each.incident.id in unsent]:
                    await self._send(destination, line, notices[-_MOST_IN_A_MESSAGE:], config)
        finally:
            line.sending = False
            await asyncio.to_thread(turn.close)

    async def _send(
        self, destination: Destination, line: _Line, notices: list[Notice], config: Config
    ) -> None:
        title, body = map(
            config.redactor.text,
            compose(notices, config.probes, config.promises_of, config.shared.external_url),
        )
        good_news = all(each.news is News.RESOLVED for each in notices)
        line.send_at, line.wait = time.monotonic() + line.wait, min(2 * line.wait, _LONGEST_WAIT)
        problem = await asyncio.to_thread(
            notifications.send, destination.url, title, body, good_news=good_news
        )
        line.failing = problem is not None
        if problem is None:
            await self._mark(destination, notices, time.time())
            line.send_at, line.wait = None, 1.0
        else:
            self.failures += 1
            service = destination.url.partition(":")[0]
            log.warning("could not notify %s, and will try again: %s", service, problem)

    async def _mark(self, destination: Destination, notices: list[Notice], now: float) -> None:
        """It waits for a store that is away, since the message would otherwise be sent again."""
        while True:
            try:
                await self._store.write(
                    lambda c: outbox.delivered(c, destination.key, notices, now)
                )
                return
            except StoreError:
                if self.stopping:
                    raise
                await asyncio.sleep(1)


def _told(announcements: list[Announcement], destination: str) -> dict[int, Delivery | None]:
    return {each.incident.id: each.told.get(destination) for each in announcements}


def _notice(
    announcement: Announcement,
    entries: list[Destination],
    config: Config,
    muted: Mapping[str, str],
    now: float,
) -> Notice | None:
    """`entries` are those of the config that share one URL."""
    incident, told = announcement.incident, announcement.told.get(entries[0].key)
    probe = config.probes.get(incident.probe or "")
    severity, labels = (probe.severity, probe.labels) if probe else (incident.severity, {})
    wanting = [each for each in entries if each.wants(severity, labels)]
    if not wanting and not told:
        return None
    is_muted = incident.probe in muted or (
        incident.resolved_at is not None and announcement.was_muted
    )
    repeat = min((each.repeat for each in wanting if each.repeat), default=None)
    news = owed(incident, told, repeat, now, muted=is_muted)
    return Notice(incident, news) if news else None
