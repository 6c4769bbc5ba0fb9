"""The daemon's copy of the ledger, which other processes may change at any time."""

import asyncio
import time
from collections.abc import Mapping

from sqlalchemy import Connection

from watcher.core.incidents import Incident
from watcher.core.muting import Silence, muted
from watcher.core.promises import Proof
from watcher.core.state import Histogram
from watcher.service.recorder import Recorder
from watcher.store import incidents, proofs, silences
from watcher.store.store import Store


class Board:
    def __init__(self, store: Store, recorder: Recorder) -> None:
        self.open: list[Incident] = []
        """Those that probes found."""
        self.detection: Mapping[str, Histogram] = {}
        self.proofs: Mapping[str, Proof] = {}
        self._proofs_read = 0
        self._silences: list[Silence] = []
        self._store, self._recorder = store, recorder
        self._refreshing = asyncio.Lock()

    async def refresh(self) -> None:
        def read(c: Connection) -> tuple[list[Incident], list[Silence], dict[str, Histogram]]:
            found = incidents.found_open(c)
            return found, silences.active(c, time.time()), incidents.detection(c)

        def read_proofs(c: Connection) -> tuple[int, dict[str, Proof]]:
            return proofs.latest_number(c), proofs.every(c, self._proofs_read)

        async with self._refreshing:  # or an older read could overwrite a newer one
            self._proofs_read, newer = await self._store.read(read_proofs)
            self.proofs = {**self.proofs, **newer} if newer else self.proofs
            before = self.open
            self.open, self._silences, self.detection = await self._store.read(read)
        still_open = {each.id for each in self.open}
        for name in {each.probe for each in before if each.probe and each.id not in still_open}:
            # A person who resolved it has changed its probe's row too.
            await self._recorder.change(name, lambda _, row: row)

    def muted(self, now: float) -> dict[str, str]:
        config = self._recorder.config
        windows = config.shared.maintenance
        return muted(config.probes, self._recorder.states, self._silences, windows, now)
