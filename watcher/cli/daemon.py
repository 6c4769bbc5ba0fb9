"""What `serve` and `worker` share: their options, and the start of a long-lived process."""

import logging
import os
import signal
import socket
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from watcher.base.defaults import DEFAULT_QUEUE
from watcher.base.fields import suggest
from watcher.cli.inputs import load_config
from watcher.config.loaded import Config
from watcher.service import log_output
from watcher.service.fleet.options import WorkerOptions
from watcher.service.serve import tune_process
from watcher.store import postgres
from watcher.store.database import StoreError

FOR_A_FLEET = "for a fleet, which needs --db postgresql://…; on SQLite, `serve` runs everything"

log = logging.getLogger(__name__)


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


InFlight = Annotated[int, typer.Option(min=1, help="Requests at once, at most.")]
Queues = Annotated[
    list[str] | None,
    typer.Option("--queue", help="In a fleet: a queue to work; may be repeated. Default: default."),
]
Name = Annotated[
    str | None,
    typer.Option(envvar="WATCHER_NAME", help="In a fleet: where runs ran. Default: HOST:PID."),
]
Concurrency = Annotated[int, typer.Option(min=1, help="In a fleet: runs at once, at most.")]
Logs = Annotated[LogFormat, typer.Option(envvar="WATCHER_LOG_FORMAT", case_sensitive=False)]
CONCURRENCY = 200


def worker_options(
    config: Config, queues: list[str] | None, name: str | None, concurrency: int
) -> WorkerOptions:
    used = {probe.queue for probe in config.probes.values()}
    for queue in set(queues or ()) - used - {DEFAULT_QUEUE}:
        log.warning("no probe has the queue %r; %s", queue, suggest(queue, used))
    name = name or f"{socket.gethostname()}:{os.getpid()}"
    return WorkerOptions(name, tuple(queues or [DEFAULT_QUEUE]), concurrency)


def prepare_process(path: Path, db: str, log_format: LogFormat) -> Config:
    """Loads the config, starts the log, and waits until a shared database is up."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something to reload
    config = load_config(path, logging.INFO)
    log_output.as_json(log_format is LogFormat.JSON)
    if "://" in db:
        with suppress(StoreError):  # opening it says what is wrong with the URL
            postgres.from_url(db).wait_until_up()
    tune_process()
    return config
