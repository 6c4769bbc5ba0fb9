"""A daemon with its web server, and the signals and tuning of a long-running process."""

import asyncio
import gc
import logging
import os
import resource
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from watcher.base.defaults import DEFAULT_IN_FLIGHT
from watcher.config.loaded import Config
from watcher.model.run import Run
from watcher.runner import Runner
from watcher.service.daemon import Daemon
from watcher.service.fleet.options import WorkerOptions
from watcher.store.database import Database
from watcher.web.access import Access
from watcher.web.app import application
from watcher.web.routes import RoleRoute
from watcher.web.server import serving, url_of

if TYPE_CHECKING:
    from watcher.service.fleet.worker import WorkerProcess

log = logging.getLogger(__name__)


@asynccontextmanager
async def running_daemon(
    path: Path,
    config: Config,
    database: Database,
    listener: socket.socket,
    access: Access,
    *,
    max_in_flight: int = DEFAULT_IN_FLIGHT,
    on_run: Callable[[Run], None] = lambda _: None,
    routes: Sequence[RoleRoute] = (),
    worker_options: WorkerOptions | None = None,
) -> AsyncIterator[Daemon]:
    url = url_of(listener)
    async with Runner.on(database, max_in_flight) as runner:
        daemon = Daemon(runner, path, config, on_run, worker_options)
        async with daemon.running(), serving(application(daemon, access, routes), listener):
            log.info("watching %d probes; metrics at %s/metrics", len(config.probes), url)
            try:
                yield daemon
            finally:
                log.info("stopping: finishing clean-up first")
                await daemon.stop()  # while the routes still answer


def on_stop_signal(stop: Callable[[], None]) -> None:
    """SIGTERM or SIGINT calls `stop`. A second one ends the process, leaving debts to the next."""
    loop = asyncio.get_running_loop()
    asked_at: float | None = None

    def handle(number: int) -> None:
        nonlocal asked_at
        if asked_at is None:
            asked_at = loop.time()
            stop()
        elif loop.time() - asked_at > 0.5:  # a terminal and a parent may both pass on one Ctrl-C
            os._exit(128 + number)

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, handle, number)


def reload_on_hangup(daemon: "Daemon | WorkerProcess") -> None:
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGHUP, lambda: daemon.tasks.start(daemon.reload()))


def tune_process() -> None:
    """Tune the interpreter and limits for a long run. Call it once the config is loaded."""
    gc.freeze()  # or each full collection would stand still over the whole config
    gc.set_threshold(20_000)
    # Names are looked up on these threads; with the usual four, one dead domain holds up all.
    os.environ.setdefault("UV_THREADPOOL_SIZE", "64")
    # After each call on a socket, the loop waits this long for a thread that is computing.
    sys.setswitchinterval(0.00025)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = 65536 if hard == resource.RLIM_INFINITY else min(hard, 65536)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
