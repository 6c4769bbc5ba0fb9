"""The daemon: its parts wired together, reload, and a shutdown that finishes the clean-up."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from watcher.config.load import load
from watcher.config.model import Config
from watcher.config.problems import ConfigError
from watcher.core.runs import Run
from watcher.reports.snapshot import Snapshot
from watcher.runner import Runner
from watcher.service import logs
from watcher.service.dispatch import Dispatcher
from watcher.service.sweeper import Sweeper
from watcher.service.tasks import Tasks
from watcher.service.uptime import PULSE, Uptime
from watcher.store.database import StoreError
from watcher.store.pruning import prune_some

log = logging.getLogger(__name__)


class Daemon:
    def __init__(
        self,
        runner: Runner,
        path: Path,
        config: Config,
        on_run: Callable[[Run], None] = lambda _: None,
    ) -> None:
        self.config, self.store = config, runner.store
        self.tasks = Tasks()
        self._runner, self._path = runner, path
        self._uptime = Uptime(self.store)
        self._dispatcher = Dispatcher(runner, config, self._uptime, on_run)
        self._sweeper = Sweeper(runner)
        self._started_at = self._reloaded_at = time.time()
        self._reload_ok = True
        self._reloading = asyncio.Lock()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            await self._uptime.pulse()
            await self._dispatcher.adopt(self.config, restarted=True)
            self.tasks.repeat(PULSE, self._uptime.pulse)
            self.tasks.repeat(0.5, self._attend)
            self.tasks.repeat(60, self._prune)
            yield
        finally:
            await self.stop()

    async def stop(self) -> None:
        """Returns once every run under way has cleaned up and been stored."""
        if not self._runner.stopping:
            self._runner.interrupt()
            await self._dispatcher.finish()
            await self._sweeper.tasks.finish()
            await self.tasks.cancel()

    async def reload(self) -> list[str]:
        async with self._reloading:
            try:
                config = await asyncio.to_thread(load, self._path)
                await self._dispatcher.adopt(config)
            except (ConfigError, StoreError) as error:
                self._reload_ok = False
                log.error("the new config is refused, and the old one stays in use:\n%s", error)
                return str(error).splitlines()
            self.config, self._reload_ok, self._reloaded_at = config, True, time.time()
            logs.hide(config.redactor)
            log.info("reloaded: %d probes", len(config.probes))
            return []

    def not_ready(self) -> str | None:
        if self._runner.stopping:
            return "stopping"
        return "the store cannot commit" if self.store.error else None

    def snapshot(self) -> Snapshot:
        network = self._runner.network
        return Snapshot(
            now=time.time(),
            config=self.config,
            states=dict(self._dispatcher.states),
            leftovers=self._sweeper.leftovers,
            started_at=self._started_at,
            reload_ok=self._reload_ok,
            reloaded_at=self._reloaded_at,
            store_ok=self.store.error is None,
            lateness=self._dispatcher.lateness,
            stalled_seconds=network.stalls.seconds,
            in_flight=network.http.gate.in_flight,
        )

    async def _attend(self) -> None:
        """Pick up what other processes have written."""
        if not self._runner.stopping:
            self._dispatcher.timetable.look_again()
            await self._dispatcher.take_triggers()
            await self._sweeper.look(self.config)

    async def _prune(self) -> None:
        await self._runner.network.http.close(keep={*self.config.probes, *self._dispatcher.busy})
        retention = self.config.shared.retention
        while await self.store.write(lambda c: prune_some(c, retention, time.time())):
            await asyncio.sleep(0.05)
