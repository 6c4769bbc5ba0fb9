"""`watcher serve`: the daemon that runs probes on their schedules and serves the pages."""

import asyncio
import os
from typing import Annotated

import typer
import uvloop

from watcher.base.defaults import DEFAULT_IN_FLIGHT
from watcher.cli import daemon
from watcher.cli.inputs import open_database
from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption, UsageError
from watcher.service.serve import on_stop_signal, reload_on_hangup, running_daemon
from watcher.web.access import Access, is_loopback
from watcher.web.server import CannotListen, listen, parse_address


def serve(
    address: Annotated[str, typer.Option("--listen", envvar="WATCHER_LISTEN")] = "127.0.0.1:9810",
    no_auth: Annotated[
        bool, typer.Option("--no-auth", help="Listen beyond loopback with no credentials.")
    ] = False,
    max_in_flight: daemon.InFlight = DEFAULT_IN_FLIGHT,
    log_format: daemon.Logs = daemon.LogFormat.TEXT,
    no_worker: Annotated[
        bool, typer.Option("--no-worker", help="In a fleet: leave all runs to others.")
    ] = False,
    queues: daemon.Queues = None,
    name: daemon.Name = None,
    concurrency: daemon.Concurrency = daemon.CONCURRENCY,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
) -> None:
    async def until_stopped() -> None:
        stop = asyncio.Event()
        on_stop_signal(stop.set)
        works = database.shared and not no_worker
        options = daemon.worker_options(config, queues, name, concurrency) if works else None
        async with running_daemon(
            path,
            config,
            database,
            listener,
            access,
            max_in_flight=max_in_flight,
            worker_options=options,
        ) as running:
            reload_on_hangup(running)
            await stop.wait()

    if (no_worker or queues) and "://" not in db:
        raise UsageError(f"--no-worker and --queue are {daemon.FOR_A_FLEET}")
    if no_worker and queues:
        raise UsageError("with --no-worker it works no queue; remove that, or --queue")
    try:
        host, port = parse_address(address)
        config = daemon.prepare_process(path, db, log_format)
        access = access_for(host, no_auth, has_access_block=config.shared.access is not None)
        with (
            open_database(db, create=True) as database,
            database.serving(),
            listen(host, port) as listener,
        ):
            uvloop.run(until_stopped())
    except CannotListen as error:
        raise UsageError(str(error)) from None


def access_for(host: str, no_auth: bool, *, has_access_block: bool = False) -> Access:
    token = os.environ.get("WATCHER_TOKEN", "").strip() or None
    if not (is_loopback(host) or token or has_access_block or no_auth):
        advice = "set WATCHER_TOKEN, add an `access` block to the config, or pass --no-auth"
        raise UsageError(f"on {host}, anyone could read evidence and start runs; {advice}")
    return Access(token, beyond_loopback=not is_loopback(host), needs_credentials=has_access_block)
