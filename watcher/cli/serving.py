"""`serve`."""

import asyncio
import logging
import os
import signal
from pathlib import Path

import uvloop

from watcher.cli.inputs import load_config, open_database
from watcher.cli.options import UsageError
from watcher.service.serve import on_stop_signal, reload_on_hangup, watching
from watcher.web.guard import Access, is_loopback
from watcher.web.server import CannotListen, listen, parse_address


def access_for(host: str, no_auth: bool) -> Access:
    token = os.environ.get("WATCHER_TOKEN", "").strip() or None
    if not is_loopback(host) and not token and not no_auth:
        raise UsageError(
            f"on {host}, anyone could read evidence and start runs; "
            "set WATCHER_TOKEN, or pass --no-auth"
        )
    return Access(token, beyond_loopback=not is_loopback(host))


def serve(path: Path, db: str, address: str, no_auth: bool, max_in_flight: int) -> None:
    async def until_stopped() -> None:
        stop = asyncio.Event()
        on_stop_signal(stop.set)
        async with watching(
            path, config, database, listener, access, max_in_flight=max_in_flight
        ) as daemon:
            reload_on_hangup(daemon)
            await stop.wait()

    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something to reload
    try:
        host, port = parse_address(address)
        access = access_for(host, no_auth)
        config = load_config(path, logging.INFO)
        with (
            open_database(db, create=True) as database,
            database.serving(),
            listen(host, port) as listener,
        ):
            uvloop.run(until_stopped())
    except CannotListen as error:
        raise UsageError(str(error)) from None
