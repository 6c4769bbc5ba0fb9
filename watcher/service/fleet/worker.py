"""The worker: it runs a fleet's jobs, each at most once and only while its lease holds."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy import Connection

from watcher.config.load import load
from watcher.config.loaded import Config
from watcher.config.problems import ConfigError
from watcher.model.reasons import Reason
from watcher.model.run import Trigger, new_id
from watcher.monitoring import slots
from watcher.monitoring.state import ProbeState, after_run
from watcher.runner import Finished, Runner
from watcher.service import log_output
from watcher.service.dispatch import AFTER_TROUBLE, look_again_in, settle_hand_over
from watcher.service.fleet.options import WorkerOptions
from watcher.service.recorder import Recorder, record_quiet_look, record_run
from watcher.service.sweeper import Sweeper
from watcher.service.tasks import Tasks
from watcher.settings.probe import Probe
from watcher.store import claims, queue, runs, states
from watcher.store.claims import LEASE_SECONDS, Claim
from watcher.store.database import StoreError
from watcher.store.runs import Batch

_RENEW_EVERY = LEASE_SECONDS / 5
_TRUSTED_FOR = LEASE_SECONDS - 2
_REREAD_AFTER = 10.0

log = logging.getLogger(__name__)


@dataclass
class _Lease:
    until: float
    """On this process's monotonic clock, from before the database's was read."""

    @property
    def holds(self) -> bool:
        return time.monotonic() < self.until


class Worker:
    """Takes the jobs of some queues, runs their probes and stores the results."""

    def __init__(
        self, runner: Runner, recorder: Recorder, path: Path, options: WorkerOptions
    ) -> None:
        self._runner, self._store, self._recorder = runner, runner.store, recorder
        self._path, self._options = path, options
        self._consuming, self._running, self._renewing = Tasks(), Tasks(), Tasks()
        self._leases: dict[str, _Lease] = {}
        self._on_disk: Config | None = None
        self._read_at = -_REREAD_AFTER
        self._complain_at = 0.0
        self._reading = asyncio.Lock()

    @property
    def latest_config(self) -> Config:
        return self._on_disk or self._recorder.config

    async def start(self) -> None:
        await self._store.write(queue.install)
        asyncio.get_running_loop().set_exception_handler(_unless_the_queues)
        self._consuming.repeat(1, self._consume)
        self._renewing.repeat(_RENEW_EVERY, self._renew)

    async def finish(self) -> None:
        await self._consuming.cancel()
        await self._running.finish()
        await self._renewing.cancel()

    async def _consume(self) -> None:
        queues, concurrency = self._options.queues, self._options.concurrency
        try:
            await self._store.read(lambda _: None)  # the queue would wait ever longer between tries
            await queue.consume(self._store.database, queues, concurrency, self._take)
        except StoreError as error:
            if time.monotonic() >= self._complain_at:
                self._complain_at = time.monotonic() + 60
                log.error("no job can be taken, until this is over: %s", error)
        finally:
            # The queue loses a cancellation that comes while it is in trouble.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError

    async def _take(self, probe: str, run_id: str) -> None:
        """Run a job. The run goes on if the queue gives up on it, as when the database is away."""
        if not self._runner.stopping:
            await asyncio.wait([self._running.start(self._perform(probe, run_id))])

    async def _renew(self) -> None:
        if leases := dict(self._leases):
            worker, until = self._options.name, time.monotonic() + _TRUSTED_FOR
            still_open = await self._store.write(lambda c: claims.renew(c, worker, leases))
            for run_id, lease in leases.items():
                lease.until = until if lease.holds and run_id in still_open else 0.0

    async def _perform(self, name: str, run_id: str) -> None:
        def begin(connection: Connection) -> tuple[_Lease, Claim | None, ProbeState]:
            lease = _Lease(time.monotonic() + _TRUSTED_FOR)
            claim = claims.start(connection, name, run_id, self._options.name, self._options.queues)
            return lease, claim, states.get(connection, name)

        lease, claim, state = await self._store.write(begin)
        if claim is None:
            return
        self._leases[run_id] = lease
        try:
            if state.schedule is None:  # paused or removed since
                await self._store.write(lambda c: claims.close(c, claim))
            elif config := await self._config_for(claim):
                probe = config.probes[name]

                def held() -> bool:
                    return lease.holds and not (probe.costly and self._store.error)

                finished = await self._runner.run(
                    config, probe, claim.trigger, run_id, state, held=held
                )
                await self._record(claim, probe, finished, state)
            else:
                await self._refuse(claim, state)
        finally:
            del self._leases[run_id]

    async def _config_for(self, claim: Claim) -> Config | None:
        """A config with the scheduler's settings for the probe: the loaded one, or that on disk."""

        def fits(config: Config | None) -> bool:
            probe = config and config.probes.get(claim.probe)
            return bool(config and probe and config.fingerprint(probe) == claim.fingerprint)

        if fits(self._recorder.config):
            return self._recorder.config
        async with self._reading:
            if not fits(self._on_disk) and time.monotonic() - self._read_at >= _REREAD_AFTER:
                with suppress(ConfigError):
                    self._on_disk = await asyncio.to_thread(load, self._path)
                    log_output.hide(self._on_disk.redactor)
                self._read_at = time.monotonic()
        return self._on_disk if fits(self._on_disk) else None

    def forget_disk(self) -> None:
        """Drop the config read from disk, after a reload that may have brought new secrets."""
        self._on_disk = None

    async def _refuse(self, claim: Claim, state: ProbeState) -> None:
        why = (
            f"not run: the config of the worker {claim.worker} differs from the scheduler's for "
            "this probe; give both the same files, at the same path, and the same variables"
        )
        run = claim.inconclusive_run(state.kind or "", Reason.PROBE_ERROR, why)

        def change(batch: Batch, row: ProbeState) -> ProbeState | None:
            if not claims.close(batch.connection, claim):
                return None
            runs.add(batch.connection, run)
            if claim.slot is None and claim.trigger is Trigger.SCHEDULE:  # no slot will follow it
                queue.enqueue(batch.connection, _another_look(claim), wait=AFTER_TROUBLE)
            return slots.after_result(after_run(row, run), conclusive=False)

        await self._recorder.record(run, change, state)

    async def _record(
        self, claim: Claim, probe: Probe, finished: Finished, before: ProbeState
    ) -> None:
        run = replace(finished.run, details=finished.run.details | claim.run_details)
        finished = replace(finished, run=run)
        quiet_look = finished.quiet and claim.trigger is Trigger.SCHEDULE

        def change(batch: Batch, state: ProbeState) -> ProbeState | None:
            connection = batch.connection
            if not claims.close(connection, claim):
                if not quiet_look:
                    _keep_as_history(connection, finished)
                return None
            if (wait := look_again_in(probe, finished)) is not None:
                queue.enqueue(connection, _another_look(claim), wait=wait)
            if quiet_look:
                return record_quiet_look(state, finished)
            slot = claim.slot if claim.trigger is Trigger.SCHEDULE else None
            return settle_hand_over(record_run(batch, state, probe, finished, slot), finished, slot)

        if quiet_look:
            await self._recorder.change(probe.name, change)
        else:
            await self._recorder.record(run, change, before)


class WorkerProcess:
    """What `watcher worker` runs: a `Worker` and a sweeper, and no other part of a daemon."""

    def __init__(self, runner: Runner, path: Path, config: Config, options: WorkerOptions) -> None:
        self.tasks = Tasks()
        self._runner, self._path = runner, path
        self._recorder = Recorder(runner, config, lambda _: None)
        self._worker = Worker(runner, self._recorder, path, options)
        self._sweeper = Sweeper(runner, options.sweeps)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._worker.start()
        self.tasks.repeat(1, lambda: self._sweeper.tick(self._worker.latest_config))
        try:
            yield
        finally:
            self._runner.interrupt()
            await self._worker.finish()
            await self._sweeper.tasks.finish()
            await self.tasks.cancel()

    async def reload(self) -> list[str]:
        try:
            self._recorder.config = config = await asyncio.to_thread(load, self._path)
        except ConfigError as error:
            log.error("the new config is refused, and the old one stays in use:\n%s", error)
            return str(error).splitlines()
        self._worker.forget_disk()
        log_output.hide(config.redactor)
        log.info("reloaded: %d probes", len(config.probes))
        return []


def _another_look(claim: Claim) -> Claim:
    return Claim(probe=claim.probe, queue=claim.queue, fingerprint=claim.fingerprint)


def _keep_as_history(connection: Connection, finished: Finished) -> None:
    """Store a result that came after its run was closed. It changes no state."""
    run = finished.run
    stored = runs.starting_with(connection, run.id)
    if stored and stored[0].summary != run.summary:  # else only the answer to a commit was lost
        details = run.details | {"late_for": run.id}
        late = replace(run, id=new_id(run.started_at), conclusive=False, details=details)
        runs.add_uncounted(connection, replace(finished, run=late))


def _unless_the_queues(loop: asyncio.AbstractEventLoop, context: dict[str, object]) -> None:
    if not queue.is_its_error(context.get("exception")):
        loop.default_exception_handler(context)
