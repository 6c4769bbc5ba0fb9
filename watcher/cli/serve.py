"""`serve` and `worker`."""

import asyncio
import logging
import os
import signal
import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import uvloop

from watcher.base.defaults import DEFAULT_QUEUE
from watcher.base.fields import suggest
from watcher.cli.inputs import load_config, open_database
from watcher.cli.options import LogFormat, UsageError
from watcher.config.loaded import Config
from watcher.runner import Runner
from watcher.service import log_output
from watcher.service.fleet.options import WorkerOptions
from watcher.service.fleet.worker_process import WorkerProcess
from watcher.service.serve import on_stop_signal, reload_on_hangup, running_daemon, tune_process
from watcher.store import postgres
from watcher.store.database import StoreError
from watcher.web.access import Access, is_loopback
from watcher.web.server import CannotListen, listen, parse_address

_FOR_A_FLEET = "for a fleet, which needs --db postgresql://…; on SQLite, `serve` runs everything"

log = logging.getLogger(__name__)


def access_for(host: str, no_auth: bool) -> Access:
    token = os.environ.get("WATCHER_TOKEN", "").strip() or None
    if not is_loopback(host) and not token and not no_auth:
        raise UsageError(
            f"on {host}, anyone could read evidence and start runs; "
            "set WATCHER_TOKEN, or pass --no-auth"
        )
    return Access(token, beyond_loopback=not is_loopback(host))


@dataclass(frozen=True)
class Work:
    """The options on running probes."""

    max_in_flight: int
    queues: list[str]
    name: str | None
    concurrency: int

    def duty(self, config: Config) -> WorkerOptions:
        used = {probe.queue for probe in config.probes.values()}
        for queue in set(self.queues) - used - {DEFAULT_QUEUE}:
            log.warning("no probe has the queue %r; %s", queue, suggest(queue, used))
        name = self.name or f"{socket.gethostname()}:{os.getpid()}"
        return WorkerOptions(name, tuple(self.queues or [DEFAULT_QUEUE]), self.concurrency)


def _prepared(path: Path, db: str, log_format: LogFormat) -> Config:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something to reload
    config = load_config(path, logging.INFO)
    log_output.as_json(log_format is LogFormat.JSON)
    if "://" in db:
        with suppress(StoreError):  # opening it says what is wrong with the URL
            postgres.at(db).wait_until_up()
    tune_process()
    return config


def serve(
    path: Path,
    db: str,
    address: str,
    work: Work,
    log_format: LogFormat,
    *,
    no_auth: bool,
    no_worker: bool,
) -> None:
    async def until_stopped() -> None:
        stop = asyncio.Event()
        on_stop_signal(stop.set)
        duty = work.duty(config) if database.shared and not no_worker else None
        async with running_daemon(
            path,
            config,
            database,
            listener,
            access,
            max_in_flight=work.max_in_flight,
            worker_options=duty,
        ) as daemon:
            reload_on_hangup(daemon)
            await stop.wait()

    if (no_worker or work.queues) and "://" not in db:
        raise UsageError(f"--no-worker and --queue are {_FOR_A_FLEET}")
    if no_worker and work.queues:
        raise UsageError("with --no-worker it works no queue; remove that, or --queue")
    try:
        host, port = parse_address(address)
        access = access_for(host, no_auth)
        config = _prepared(path, db, log_format)
        with (
            open_database(db, create=True) as database,
            database.serving(),
            listen(host, port) as listener,
        ):
            uvloop.run(until_stopped())
    except CannotListen as error:
        raise UsageError(str(error)) from None


def worker(path: Path, db: str, work: Work, log_format: LogFormat) -> None:
    async def until_stopped() -> None:
        stop = asyncio.Event()
        on_stop_signal(stop.set)
        duty = work.duty(config)
        async with Runner.on(database, work.max_in_flight) as runner:
            hand = WorkerProcess(runner, path, config, duty)
            async with hand.running():
                reload_on_hangup(hand)
                log.info("%s is working on the queues: %s", duty.name, ", ".join(duty.queues))
                await stop.wait()
                log.info("stopping: finishing clean-up first")

    if "://" not in db:
        raise UsageError(f"a worker is {_FOR_A_FLEET}")
    config = _prepared(path, db, log_format)
    with open_database(db) as database:
        uvloop.run(until_stopped())
