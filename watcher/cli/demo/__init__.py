"""`watcher demo`: the practice site, a real watcher on it, and a page that switches its faults."""

import asyncio
import logging
import socket
import tempfile
import time
from contextlib import aclosing, suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer
import uvloop

from watcher.base.time import parse_duration
from watcher.cli.demo.narrator import Narrator
from watcher.cli.demo.switchboard import Switchboard
from watcher.cli.demo.trials import Trials
from watcher.cli.inputs import load_config, open_database
from watcher.cli.options import UsageError
from watcher.cli.output import say, styled
from watcher.cli.serve import access_for
from watcher.demo.back_office import Office
from watcher.demo.cases import CASES, DEPLOY, DEPLOY_MARK, TTL, WEBHOOK_PROBES
from watcher.demo.config_file import write_config
from watcher.demo.models.media import video
from watcher.demo.site import Site
from watcher.demo.webhooks import INBOX_TOKEN, NotLoopback
from watcher.model.run import Run
from watcher.monitoring.entries import MarkEntry
from watcher.monitoring.people import Actor
from watcher.service.serve import on_stop_signal, running_daemon
from watcher.store import marking
from watcher.store.database import Database
from watcher.transports.browser.chromium import Chromium
from watcher.transports.browser.settings import BrowserSettings
from watcher.transports.failures import Stopped
from watcher.web.server import CannotListen, listen, parse_address, serving, url_of

_ROLLOUT_SECONDS = 5.0
"""The deploy is marked this long before it takes effect, as a pipeline marks a rollout's start.

It is longer than the probe's timeout, so even a run that was under way began after the mark.
"""


def demo(
    address: Annotated[
        str | None, typer.Option("--listen", help="Default: 127.0.0.1:9810, or any free port.")
    ] = None,
    duration: Annotated[
        str | None, typer.Option("--for", help="Stop after this long, such as 30s.")
    ] = None,
) -> None:
    try:
        seconds = parse_duration(duration) if duration else None
    except ValueError as error:
        raise UsageError(f"--for: {error}") from None
    with (
        tempfile.TemporaryDirectory(prefix="watcher-demo-") as folder,
        listen("127.0.0.1", 0) as site_listener,
        _listener(address) as listener,
        open_database(str(Path(folder, "watcher.db")), create=True) as database,
        database.serving(),
    ):
        uvloop.run(_run_demo(Path(folder), database, site_listener, listener, seconds))


def _listener(address: str | None) -> socket.socket:
    try:
        host, port = parse_address(address or "127.0.0.1:9810")
        access_for(host, no_auth=False)
        return listen(host, port)
    except CannotListen as error:
        if address:
            raise UsageError(str(error)) from None
        return listen("127.0.0.1", 0)


def _inbox_url(watcher_url: str) -> str:
    """Return the inbox's URL, on loopback if the watcher listens on every address."""
    url = watcher_url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
    return f"{url}/inbox/{INBOX_TOKEN}"


async def _unrunnable_probes() -> dict[str, str]:
    """The probes of the demo that this machine cannot run, and why."""
    found = {}
    try:
        video()
    except ImportError:
        found["video"] = "PyAV was not found; install the `video` extra"
    try:
        # A Chromium that is there may still be unable to start.
        async with aclosing(Chromium()) as chromium, chromium.page(BrowserSettings(), {}):
            pass
    except Stopped as error:
        found["chat"] = error.failure.message
    return found


async def _run_demo(
    folder: Path,
    database: Database,
    site_listener: socket.socket,
    listener: socket.socket,
    seconds: float | None,
) -> None:
    stop = asyncio.Event()
    on_stop_signal(stop.set)
    url, site_url = url_of(listener), url_of(site_listener)
    say(styled("Open           ", "bold"), f"{url}/demo  to switch faults on and see them caught")
    say(styled("Metrics        ", "bold"), f"{url}/metrics")
    say(styled("Practice site  ", "bold"), site_url)
    say(styled("Alerts         ", "bold"), f"{site_url}/pager")
    site, left_out = Site(ttl=TTL), await _unrunnable_probes()
    try:
        site.bookings.send_webhooks_to(_inbox_url(url))
    except NotLoopback:
        why = "the practice site sends webhooks only to loopback; change --listen"
        left_out |= dict.fromkeys(WEBHOOK_PROBES, why)
    path = write_config(folder, site_url, without=left_out, paged=True)
    say(styled("Config         ", "bold"), str(path))
    for case in (case for case in CASES if case.probe in left_out):
        say(styled("Left out       ", "bold"), f"{case.title}: {left_out[case.probe]}")

    # The site shares this process, and would stand still for so slow an import in mid-run.
    import_module("watcher.transports.mcp.calls")
    config = load_config(path, logging.ERROR)
    access = access_for(listener.getsockname()[0], no_auth=False)
    office, trials = Office(site, folder, url), Trials(site.faults)
    narrator = Narrator(trials, config, url)

    def on_run(run: Run) -> None:
        trials.add_run(run)
        if not stop.is_set():
            narrator.tell(run)

    routes = Switchboard(trials, left_out).routes()
    async with (
        serving(site.app, site_listener),
        running_daemon(
            path, config, database, listener, access, on_run=on_run, routes=routes
        ) as daemon,
        office.working(),
    ):
        deploy = MarkEntry(text=DEPLOY_MARK, probe=trials.by_fault[DEPLOY].case.probe)

        def mark_it() -> None:
            began_at = time.time() - _ROLLOUT_SECONDS
            daemon.store.write(lambda c: marking.set_mark(c, deploy, Actor("the demo"), began_at))

        site.faults.when_switched_on(DEPLOY, mark_it)
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), seconds)
        stop.set()
