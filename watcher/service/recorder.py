"""The recorder: how a daemon or a worker changes the probes' rows."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection

from watcher.config.loaded import Config
from watcher.kinds.table import KINDS
from watcher.model.reasons import Cause, Layer, Outcome
from watcher.model.run import Run, Trigger
from watcher.monitoring import slots
from watcher.monitoring.state import ProbeState, after_misses, after_run, under_promises
from watcher.monitoring.troubles import DAY
from watcher.runner import Finished, Runner
from watcher.settings.probe import Probe
from watcher.store import baselines, drifts, incidents, missed_slots, runs, states, triggers
from watcher.store.async_store import until_stored
from watcher.store.database import StoreError

log = logging.getLogger(__name__)


Change = Callable[[runs.Batch, ProbeState], ProbeState | None]
"""From a probe's row to its new row, inside a transaction. It declines by returning None."""
_Changed = tuple[ProbeState, int] | None


def _apply(connection: Connection, changes: list[tuple[str, Change]]) -> list[_Changed]:
    names = {name for name, _ in changes}
    batch, rows = runs.Batch(connection, names), states.some(connection, names)
    changed: dict[str, ProbeState] = {}
    results = []
    for name, change in changes:
        before = changed.get(name) or rows.get(name) or ProbeState()
        if after := change(batch, before):
            changed[name] = after
        results.append(name if after else None)
    batch.write()
    version = _put(connection, rows, changed) if changed else 0
    return [(changed[name], version) if name else None for name in results]


def _put(
    connection: Connection, before: Mapping[str, ProbeState], changed: Mapping[str, ProbeState]
) -> int:
    steps = ((name, before.get(name) or ProbeState(), row) for name, row in changed.items())
    missed_slots.follow(connection, steps)
    return states.put_all(connection, changed)


def record_run(
    batch: runs.Batch, state: ProbeState, probe: Probe, finished: Finished, slot: float | None
) -> ProbeState:
    """Store a run and what it does to incidents, and return its probe's new row."""
    if finished.overloaded and slot is not None:
        return replace(after_misses(state, Cause.OVERLOAD, 1, slot), running=False)
    run = drifts.without_host_delays(batch, probe, finished)
    if run is not finished.run:
        finished = replace(finished, run=run)
    if run.trigger is Trigger.TRIGGER:
        batch.keep(finished)
    has_media = KINDS[probe.kind].wanted_media(probe) is not None
    state = after_run(batch.add(finished, state, has_media=has_media), run)
    for each in finished.misses:
        state = after_misses(state, each.cause, each.count, each.last)
    if finished.memory is not None:
        state = replace(state, memory=finished.memory)
    if not state.configured:  # removed while it ran: nothing could resolve an incident
        return state
    now, changes = time.time(), partial(drifts.changes_to, batch, finished)
    had_incidents = _layers_with_incidents(state)
    state = incidents.follow(batch.connection, probe, run, state, now, changes)
    if had_incidents - _layers_with_incidents(state):
        batch.keep(finished)
    return drifts.follow(batch, probe, finished, state, now)


def _layers_with_incidents(state: ProbeState) -> set[Layer]:
    return {layer for layer, trouble in state.health.troubles.items() if trouble.alerted}


def _is_long_gone(row: ProbeState, now: float) -> bool:
    """A probe that is out of the config by mistake must not lose what it has learnt."""
    return (row.last_run_at or now) < now - 28 * DAY


def record_quiet_look(state: ProbeState, finished: Finished) -> ProbeState | None:
    """The row after a look that found no news, of which no run is stored. None if unchanged."""
    return None if finished.memory == state.memory else replace(state, memory=finished.memory)


class Recorder:
    """Commits changes to the probes' rows, and keeps the config and the rows as last committed."""

    def __init__(self, runner: Runner, config: Config, on_run: Callable[[Run], None]) -> None:
        self.config = config
        self.states: dict[str, ProbeState] = {}
        self._runner, self._store, self._on_run = runner, runner.store, on_run
        self._versions: dict[str, int] = {}
        self._known = -1
        """Every change up to this version is in `states`."""

    async def adopt(self, config: Config, *, restarted: bool) -> None:
        """Bring the rows in line with a config. If `restarted`, no earlier run is under way."""
        now, promised = time.time(), config.promise_names
        every_promise = {promise.name for promise in config.shared.promises}

        def work(connection: Connection) -> tuple[dict[str, ProbeState], int]:
            incidents.resolve_orphans(connection, config.probes, now)
            rows, changed = states.every(connection), {}
            for name in rows.keys() | config.probes.keys():
                before = rows.get(name) or ProbeState()
                after = under_promises(before, promised.get(name, ()), every_promise, now)
                after = slots.adopt(after, config.probes.get(name), now, restarted=restarted)
                if after != before:
                    changed[name] = after
            gone = (
                n for n, row in rows.items() if n not in config.probes and _is_long_gone(row, now)
            )
            baselines.forget(connection, list(gone))
            if restarted:
                triggers.clear(connection)
            return rows | changed, _put(connection, rows, changed)

        self.learn(*await self._store.write(work), all_of_them=True)
        self.config = config

    def newer(self, connection: Connection) -> tuple[dict[str, ProbeState], int]:
        """What other processes have committed, for `learn`."""
        known, version = self._known, states.version(connection)
        return states.every(connection, known) if version != known else {}, version

    def learn(self, rows: Mapping[str, ProbeState], version: int, *, all_of_them: bool) -> None:
        for name, row in rows.items():
            if version >= self._versions.get(name, 0):
                self.states[name], self._versions[name] = row, version
        if all_of_them or version == self._known + 1:
            self._known = max(version, self._known)

    def change_later(self, name: str, change: Change, linger: float) -> asyncio.Future[_Changed]:
        def on_commit(done: asyncio.Future[_Changed]) -> None:
            if done.cancelled():
                return
            if (error := done.exception()) is None and (result := done.result()):
                self.learn({name: result[0]}, result[1], all_of_them=False)
            elif error and not isinstance(error, StoreError):
                log.error("%s could not be stored, which is a bug", name, exc_info=error)

        done = self._store.write_in_batch(_apply, (name, change), linger=linger)
        done.add_done_callback(on_commit)
        return done

    async def change(self, name: str, change: Change, *, linger: float = 0.0) -> bool:
        """Commit a change to a row. False if `change` declined."""
        return await self.change_later(name, change, linger) is not None

    async def record(
        self, run: Run, change: Change, before: ProbeState, *, linger: float = 0.0
    ) -> None:
        """Like `change`, for a run: it waits for a store that is away, and tells of any news."""
        write = partial(self.change, run.probe, change, linger=linger)
        try:
            if not await until_stored(write, lambda: self._runner.stopping):
                return
        except StoreError:
            log.error("%s: not stored: %s: %s", run.probe, run.outcome, run.summary)
            return
        if (run.outcome, run.reason) != (before.outcome or Outcome.PASS, before.reason):
            level = logging.WARNING if run.outcome is Outcome.FAIL else logging.INFO
            verdict = f"{run.outcome} ({run.reason})" if run.reason else run.outcome
            about = {"probe": run.probe, "run": run.id, "outcome": run.outcome}
            about |= {"reason": run.reason, "layer": run.layer} if run.reason and run.layer else {}
            told = run.probe, verdict, run.summary, run.id
            log.log(level, "%s: %s: %s [run %s]", *told, extra={"fields": about})
        self._on_run(run)
