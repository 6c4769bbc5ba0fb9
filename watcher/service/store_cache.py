"""The daemon's copy of the ledger, which other processes may change at any time."""

import asyncio
import time
from collections.abc import Mapping

from sqlalchemy import Connection

from watcher.monitoring.incidents import Incident
from watcher.monitoring.muting import Silence, muted
from watcher.monitoring.promises import Proof
from watcher.monitoring.state import Histogram
from watcher.service.recorder import Recorder
from watcher.store import incidents, selftests, silences
from watcher.store.async_store import AsyncStore


class StoreCache:
    def __init__(self, store: AsyncStore, recorder: Recorder) -> None:
        self.open: list[Incident] = []
        """Those that probes found."""
        self.detection: Mapping[str, Histogram] = {}
        self.proofs: Mapping[str, Proof] = {}
        self._proofs_read = 0
        self._silences: list[Silence] = []
        self._store, self._recorder = store, recorder
        self._refreshing = asyncio.Lock()

    async def refresh(self) -> None:
        def read(c: Connection):  # type: ignore[no-untyped-def]
            ledger = (
                incidents.found_open(c),
                silences.active(c, time.time()),
                incidents.detection(c),
            )
            latest = selftests.latest_number(c)
            newer = selftests.every(c, self._proofs_read) if latest != self._proofs_read else {}
            return ledger, latest, newer, self._recorder.newer(c)

        async with self._refreshing:  # or an older read could overwrite a newer one
            ledger, self._proofs_read, newer, rows = await self._store.read(read)
            self.open, self._silences, self.detection = ledger
            self.proofs = {**self.proofs, **newer} if newer else self.proofs
            self._recorder.catch_up(*rows)

    def muted(self, now: float) -> dict[str, str]:
        config = self._recorder.config
        windows = config.shared.maintenance
        return muted(config.probes, self._recorder.states, self._silences, windows, now)
