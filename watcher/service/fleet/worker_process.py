"""`watcher worker`: a process that only runs the jobs of a fleet."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from watcher.config.load import load
from watcher.config.loaded import Config
from watcher.config.problems import ConfigError
from watcher.runner import Runner
from watcher.service import log_output
from watcher.service.fleet.options import WorkerOptions
from watcher.service.recorder import Recorder
from watcher.service.sweeper import Sweeper
from watcher.service.tasks import Tasks

log = logging.getLogger(__name__)


class WorkerProcess:
    """A `Worker` and a sweeper, without the schedules, routes or notifications of a daemon."""

    def __init__(self, runner: Runner, path: Path, config: Config, options: WorkerOptions) -> None:
        from watcher.service.fleet.worker import Worker  # it needs the `fleet` extra

        self.tasks = Tasks()
        self._runner, self._path = runner, path
        self._recorder = Recorder(runner, config, lambda _: None)
        self._worker = Worker(runner, self._recorder, path, options)
        self._sweeper = Sweeper(runner, options.sweeps)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._worker.start()
        self.tasks.repeat(1, lambda: self._sweeper.tick(self._worker.latest_config))
        self.tasks.repeat(60, self._close_unused)
        try:
            yield
        finally:
            self._runner.interrupt()
            await self._worker.finish()
            await self._sweeper.tasks.finish()
            await self.tasks.cancel()

    async def _close_unused(self) -> None:
        await self._runner.network.http.close(
            keep={*self._worker.latest_config.probes, *self._worker.busy}
        )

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
