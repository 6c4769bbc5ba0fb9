"""Committing to the probes' rows, and keeping the rows as last committed."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import replace

from sqlalchemy import Connection

from watcher.config.model import Config
from watcher.core import slots
from watcher.core.probes import Probe
from watcher.core.reasons import Cause, Outcome
from watcher.core.runs import Run
from watcher.core.state import ProbeState, after_misses, after_run
from watcher.runner import Finished, Runner
from watcher.store import incidents, misses, runs, states, triggers
from watcher.store.database import StoreError

Change = Callable[[Connection, ProbeState], ProbeState | None]
log = logging.getLogger(__name__)


class Recorder:
    def __init__(self, runner: Runner, config: Config, on_run: Callable[[Run], None]) -> None:
        self.config = config
        self.states: dict[str, ProbeState] = {}
        self.busy: set[str] = set()
        """The probes that are running. None runs twice at once."""
        self._runner, self._store, self._on_run = runner, runner.store, on_run

    async def adopt(self, config: Config, *, restarted: bool) -> None:
        now = time.time()

        def work(connection: Connection) -> dict[str, ProbeState]:
            incidents.resolve_orphans(connection, config.probes, now)
            rows = states.every(connection)
            for name in rows.keys() | config.probes.keys():
                before = rows.get(name) or ProbeState()
                rows[name] = slots.adopt(before, config.probes.get(name), now, restarted=restarted)
                if rows[name] != before:
                    states.put(connection, name, rows[name])
                    misses.follow(connection, name, before, rows[name])
            if restarted:
                triggers.clear(connection)
            return rows

        self.states = await self._store.write(work)
        self.config = config

    async def change(self, name: str, change: Change) -> bool:
        """False if `change` declined, by returning None."""

        def work(connection: Connection) -> ProbeState | None:
            before = states.get(connection, name)
            if state := change(connection, before):
                misses.follow(connection, name, before, states.put(connection, name, state))
            return state

        if state := await self._store.write(work):
            self.states[name] = state
        return state is not None

    async def record(self, probe: Probe, finished: Finished, slot: float | None = None) -> None:
        """The run, its probe's row and its incidents commit together, once the store lets them."""
        run, before = finished.run, self.states[probe.name]

        def change(connection: Connection, state: ProbeState) -> ProbeState:
            if finished.overloaded and slot is not None:
                return replace(after_misses(state, Cause.OVERLOAD, 1, slot), running=False)
            state = after_run(runs.add_counted(connection, finished, state), run)
            for each in finished.misses:
                state = after_misses(state, each.cause, each.count, each.last)
            if finished.memory is not None:
                state = replace(state, memory=finished.memory)
            if not state.configured:  # removed while it ran: nothing could resolve an incident
                return state
            return incidents.follow(connection, probe, run, state, time.time())

        while True:
            try:
                await self.change(probe.name, change)
                break
            except StoreError:
                if self._runner.stopping:
                    log.error("%s: not stored: %s: %s", probe.name, run.outcome, run.summary)
                    return
                await asyncio.sleep(1)
        if (run.outcome, run.reason) != (before.outcome or Outcome.PASS, before.reason):
            level = logging.WARNING if run.outcome is Outcome.FAIL else logging.INFO
            verdict = f"{run.outcome} ({run.reason})" if run.reason else run.outcome
            log.log(level, "%s: %s: %s [run %s]", probe.name, verdict, run.summary, run.id)
        self._on_run(run)
