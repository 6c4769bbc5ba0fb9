"""The daemon: its parts wired together, reload, and a shutdown that finishes the clean-up."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from watcher.config.load import load
from watcher.config.loaded import Config
from watcher.config.problems import ConfigError
from watcher.model.run import Run
from watcher.model.signals import Signal
from watcher.reports.snapshot import Snapshot
from watcher.runner import Runner
from watcher.service import log_output
from watcher.service.coverage_log import LOG_EVERY, log_coverage
from watcher.service.deadman import DeadmanPinger
from watcher.service.dispatch import TICK, Dispatcher, Launcher
from watcher.service.fleet.options import WorkerOptions
from watcher.service.local_launcher import LocalLauncher
from watcher.service.notifier import Notifier
from watcher.service.outboxes import StoredOutbox
from watcher.service.own_alerts import OwnAlerts
from watcher.service.pruner import Pruner
from watcher.service.recorder import Recorder
from watcher.service.reviewer import Reviewer
from watcher.service.selftests import SelfTester
from watcher.service.store_alarm import ATTEND_EVERY, StoreAlarm
from watcher.service.store_cache import StoreCache
from watcher.service.sweeper import Sweeper
from watcher.service.tasks import Tasks
from watcher.store import daemons, inbox, pings, scrapes, triggers
from watcher.store.database import StoreError
from watcher.store.uptimes import PULSE, Uptime
from watcher.web.ping_limit import Limiter

if TYPE_CHECKING:
    from watcher.service.fleet.worker import Worker

_PING_PATIENCE = 10.0
_STORE_SCRAPES_EVERY = 60.0

log = logging.getLogger(__name__)


class Daemon:
    """What `serve` runs. In a fleet it runs probes itself only if it has `worker_options`."""

    def __init__(
        self,
        runner: Runner,
        path: Path,
        config: Config,
        on_run: Callable[[Run], None] = lambda _: None,
        worker_options: WorkerOptions | None = None,
    ) -> None:
        self.config, self.store = config, runner.store
        self.tasks, self.limiter = Tasks(), Limiter()
        self._runner, self._path = runner, path
        self._uptime = Uptime(self.store)
        self._recorder = Recorder(runner, config, on_run)
        self._in_a_fleet = self.store.database.shared
        self._launcher: Launcher = LocalLauncher(runner, self._recorder, self._uptime)
        self._worker: Worker | None = None
        if self._in_a_fleet:
            from watcher.service.fleet import launcher, worker  # they need the `fleet` extra

            self._launcher = launcher.QueueLauncher(self.store, self._recorder, self._uptime)
            if worker_options:
                self._worker = worker.Worker(runner, self._recorder, path, worker_options)
        self._dispatcher = Dispatcher(runner, self._recorder, self._launcher)
        sweeps = worker_options.sweeps if worker_options else lambda *_: not self._in_a_fleet
        self._sweeper = Sweeper(runner, sweeps)
        self._cache = StoreCache(self.store, self._recorder)
        stored = StoredOutbox(self.store, self._cache, lambda: runner.stopping)
        self._notifier = Notifier(stored, self._cache.muting, lambda: runner.stopping)
        self._store_alarm = StoreAlarm(self.store)
        self._alarm = Notifier(self._store_alarm, self._cache.muting, lambda: runner.stopping)
        self._own_alerts = OwnAlerts(self.store, self._uptime, self.snapshot, self.refresh)
        self._tester = SelfTester(self.store, self._recorder, self._cache)
        self._reviewer = Reviewer(self.store)
        self._pruner = Pruner(self.store)
        self._deadman = DeadmanPinger(runner.network, self.snapshot)
        self._started_at = self._reloaded_at = time.time()
        self._pings_seen: int | None = None
        self._scrape_stored_at = 0.0
        self._database_id = ""
        self._reload_ok = True
        self._next_config: Config | None = None
        """A config that was reloaded, and waits for the database to come back."""
        self._reloading = asyncio.Lock()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            await self._uptime.pulse()
            await self._store_alarm.attend(self.config)
            self._database_id = await self.store.write(daemons.database_id)
            await self._launcher.start(self.tasks)
            await self._adopt(self.config, restarted=True)
            # Before the first scrape, in which a missing series would look like a recovery.
            await self._cache.refresh()
            await self._own_alerts.load()
            await self._sweeper.tick(self.config)
            if self._worker:
                await self._worker.start()
            self.tasks.repeat(PULSE, self._uptime.pulse)
            self.tasks.repeat(TICK, self._dispatcher.tick)
            self.tasks.repeat(0.5, self._follow_other_processes)
            self.tasks.repeat(0.5, lambda: self._notifier.tick(self.config))
            self.tasks.repeat(ATTEND_EVERY, lambda: self._store_alarm.attend(self.config))
            self.tasks.repeat(1, lambda: self._alarm.tick(self.config))
            self.tasks.repeat(1, self._own_alerts.tick)
            self.tasks.repeat(0.5, lambda: self._deadman.tick(self.config))
            self.tasks.repeat(1, lambda: self._tester.tick(self.config))
            self.tasks.repeat(1, lambda: self._reviewer.tick(self.config))
            self.tasks.repeat(1, self._finish_reload)
            self.tasks.repeat(LOG_EVERY, lambda: log_coverage(self.store, self.snapshot()))
            self.tasks.repeat(60, self._prune)
            self.tasks.repeat(1, lambda: self._pruner.keep_within(self.config.shared.retention))
            yield
        finally:
            await self.stop()

    async def stop(self) -> None:
        """Stop, and return once every run under way has cleaned up and been stored."""
        if not self._runner.stopping:
            self._runner.interrupt()
            self._dispatcher.timetable.stop()
            await self._dispatcher.tasks.finish()
            await self._launcher.finish()
            await self._sweeper.tasks.finish()
            await self._notifier.tasks.finish()
            await self._alarm.tasks.finish()
            if self._worker:
                await self._worker.finish()
            await self.tasks.cancel()
            await self._store_alarm.leave()

    async def _adopt(self, config: Config, *, restarted: bool) -> None:
        await self._recorder.adopt(config, restarted=restarted and not self._in_a_fleet)
        self.config = config
        log_output.hide(config.redactor)
        await self.store.write(lambda connection: inbox.serve(connection, config.inboxes))
        self._dispatcher.follow_config(restarted=restarted)
        if self._worker:
            self._worker.forget_disk()

    async def reload(self) -> list[str]:
        """Load the config again. Returns its problems, if it is refused.

        If the database is away, this raises `StoreError`, and the config is used once it is back.
        """
        async with self._reloading:
            try:
                self._next_config = await asyncio.to_thread(load, self._path)
            except ConfigError as error:
                self._reload_ok = False
                log.error("the new config is refused, and the old one stays in use:\n%s", error)
                return str(error).splitlines()
            self._reload_ok = True
        try:
            await self._finish_reload()
        except StoreError as error:
            log.warning("the new config will be used when the database is back: %s", error)
            raise
        return []

    async def _finish_reload(self) -> None:
        async with self._reloading:
            if self._next_config and not self._runner.stopping:
                await self._adopt(self._next_config, restarted=False)
                self._next_config, self._reloaded_at = None, time.time()
                log.info("reloaded: %d probes", len(self.config.probes))

    async def ping(self, probe: str, ping: Signal) -> None:
        try:
            await asyncio.wait_for(self._runner.pings.receive(probe, ping), _PING_PATIENCE)
        except TimeoutError:
            raise StoreError("the store does not answer") from None
        self._dispatcher.poke(probe)

    async def asked_runs(self, probe: str) -> list[str]:
        # In the order in which a request moves, so that it cannot slip between the two.
        waiting = await self.store.read(triggers.waiting)
        begun = await self._launcher.asked_run(probe)
        asked = [run_id for run_id, name in waiting.items() if name == probe]
        return [*asked, begun] if begun else asked

    async def refresh(self) -> None:
        await self._cache.refresh()

    def scraped(self) -> None:
        now = self._cache.scraped_at = time.time()
        if abs(now - self._scrape_stored_at) >= _STORE_SCRAPES_EVERY:
            self._scrape_stored_at = now
            self.tasks.start(self._store_scrape(now))

    async def _store_scrape(self, now: float) -> None:
        await self.store.write(lambda c: scrapes.note(c, now))

    def not_ready(self) -> str | None:
        """Why `/readyz` fails, if it does."""
        if self._runner.stopping:
            return "stopping"
        return "the store cannot commit" if self.store.error else None

    def snapshot(self) -> Snapshot:
        network, now = self._runner.network, time.time()
        muting, failing = self._cache.muting(now), self._notifier.failing
        return Snapshot(
            now=now,
            config=self.config,
            states=muting.states,
            leftovers=self._sweeper.leftovers,
            kept=self._sweeper.kept,
            database_id=self._database_id,
            started_at=self._started_at,
            reload_ok=self._reload_ok,
            reloaded_at=self._reloaded_at,
            store_ok=self.store.error is None,
            lateness=self._dispatcher.lateness,
            stalled_seconds=network.stalls.seconds,
            in_flight=network.http.gate.in_flight,
            incidents=self._cache.open,
            muting=muting,
            detection=self._cache.detection,
            notifications_pending=self._notifier.pending,
            notifications_refused=self._notifier.refused,
            notification_failures=self._notifier.failures,
            failing_recipients=[f"{who.service}: {why}" for who, why in failing.items()],
            deadman_trouble=self._deadman.trouble,
            deadman_counted=self._deadman.counted,
            own_alerts=self._own_alerts.open,
            own_alerts_current=self._own_alerts.is_current(now),
            scraped_at=self._cache.scraped_at,
            failing_keys=self._cache.failing_keys,
            pings_refused=dict(self.limiter.refused),
            proofs=self._cache.proofs,
            marks=self._cache.marks,
            review_deadline=self._reviewer.deadline,
        )

    async def _follow_other_processes(self) -> None:
        """Pick up what other processes have written."""
        if not self._runner.stopping:
            self._dispatcher.timetable.wake()
            if self._dispatcher.timetable.set_back():
                async with self._reloading:
                    await self._adopt(self.config, restarted=False)
                log.warning("the clock was set back; probes follow the new time")
            await self._cache.refresh()
            for run_id, name in (await self.store.read(triggers.waiting)).items():
                if not self._runner.stopping:
                    self._launcher.trigger(self.config, name, run_id)
            if self._in_a_fleet:
                seen = self._pings_seen
                pinged, self._pings_seen = await self.store.read(lambda c: pings.pinged(c, seen))
                for name in pinged:  # the replica that took the ping may have died since
                    self._dispatcher.poke(name)
            await self._sweeper.tick(self.config)

    async def _prune(self) -> None:
        await self._pruner.expire(self.config.shared.retention)
