"""`watcher worker`: runs probes from the shared queue of a fleet."""

import asyncio
import logging

import uvloop

from watcher.base.defaults import DEFAULT_IN_FLIGHT
from watcher.cli import daemon
from watcher.cli.inputs import open_database
from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption, UsageError
from watcher.runner import Runner
from watcher.service.serve import on_stop_signal, reload_on_hangup

log = logging.getLogger(__name__)


def worker(
    queues: daemon.Queues = None,
    name: daemon.Name = None,
    concurrency: daemon.Concurrency = daemon.CONCURRENCY,
    max_in_flight: daemon.InFlight = DEFAULT_IN_FLIGHT,
    log_format: daemon.Logs = daemon.LogFormat.TEXT,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
) -> None:
    async def until_stopped() -> None:
        stop = asyncio.Event()
        on_stop_signal(stop.set)
        options = daemon.worker_options(config, queues, name, concurrency)
        async with Runner.on(database, max_in_flight) as runner:
            from watcher.service.fleet.worker import WorkerProcess  # it needs the `fleet` extra

            process = WorkerProcess(runner, path, config, options)
            async with process.running():
                reload_on_hangup(process)
                log.info("%s is working on the queues: %s", options.name, ", ".join(options.queues))
                await stop.wait()
                log.info("stopping: finishing clean-up first")

    if "://" not in db:
        raise UsageError(f"a worker is {daemon.FOR_A_FLEET}")
    config = daemon.prepare_process(path, db, log_format)
    with open_database(db) as database:
        uvloop.run(until_stopped())
