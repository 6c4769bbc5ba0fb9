"""The daemon's copy of what other processes may change in the store at any time."""

import asyncio
import time
from collections.abc import Mapping

from sqlalchemy import Connection

from watcher.monitoring.incidents import Incident
from watcher.monitoring.marks import Mark
from watcher.monitoring.muting import Muting, Silence
from watcher.monitoring.promises import Proof
from watcher.monitoring.state import Histogram
from watcher.service.recorder import Recorder
from watcher.store import incidents, marks, outbox, scrapes, selftests, silences
from watcher.store.async_store import AsyncStore

_MARKS = 20


class StoreCache:
    """Open incidents, silences, marks and self-tests. `refresh` reads the probes' rows too."""

    def __init__(self, store: AsyncStore, recorder: Recorder) -> None:
        self.open: list[Incident] = []
        """The open incidents that probes found."""
        self.detection: Mapping[str, Histogram] = {}
        self.proofs: Mapping[str, Proof] = {}
        self.marks: list[Mark] = []
        self.scraped_at = 0.0
        """When /metrics was last scraped, here or at another replica."""
        self.failing_keys: frozenset[str] = frozenset()
        """The keys of the recipients whose latest delivery failed."""
        self._open_incidents = incidents.OpenIncidents()
        self._proofs_read = 0
        self._made_at = time.time()
        self._silences: list[Silence] = []
        self._store, self._recorder = store, recorder
        self._refreshing = asyncio.Lock()

    async def refresh(self) -> None:
        def read(c: Connection):  # type: ignore[no-untyped-def]
            now = time.time()
            silenced = silences.with_predecessors(c, now)
            current = (
                self._open_incidents.read(c),
                silenced,
                incidents.detection(c),
                marks.latest(c, _MARKS),
                outbox.failing(c),
            )
            latest = selftests.latest_number(c)
            newer = selftests.every(c, self._proofs_read) if latest != self._proofs_read else {}
            return current, latest, newer, self._recorder.newer(c), scrapes.latest(c)

        async with self._refreshing:  # or an older read could overwrite a newer one
            current, self._proofs_read, newer, rows, scraped_at = await self._store.read(read)
            self.scraped_at = max(scraped_at, self.scraped_at)
            self.open, self._silences, self.detection, self.marks, self.failing_keys = current
            self.proofs = {**self.proofs, **newer} if newer else self.proofs
            self._recorder.learn(*rows, all_of_them=True)

    def muting(self, now: float) -> Muting:
        config, states = self._recorder.config, dict(self._recorder.states)
        windows, deadline = config.shared.maintenance, config.deadline
        return Muting(config.probes, states, self._silences, windows, now, deadline, self._made_at)
