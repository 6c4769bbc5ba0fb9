"""`demo`: the practice site and a real watcher on it, with a few words on what is happening."""

import asyncio
import logging
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

import uvloop

from watcher.cli.inputs import duration_of, load_config, open_database
from watcher.cli.options import UsageError
from watcher.cli.output import say, say_verdict, styled
from watcher.cli.serving import access_for
from watcher.core.reasons import Outcome, Reason
from watcher.core.runs import Run
from watcher.demo import site as practice
from watcher.service.serve import on_stop_signal, watching
from watcher.store.database import Database
from watcher.web.server import CannotListen, listen, parse_address, serving, url_of

_TTL = 5.0


def demo(address: str | None, duration: str | None) -> int:
    seconds = duration_of("--for", duration) if duration else None
    with (
        tempfile.TemporaryDirectory(prefix="watcher-demo-") as folder,
        listen("127.0.0.1", 0) as site_listener,
        _listener(address) as listener,
        open_database(str(Path(folder, "watcher.db")), create=True) as database,
        database.serving(),
    ):
        path = Path(folder, "watcher.yaml")
        template = Path(practice.__file__).with_name("watcher.yaml").read_text()
        path.write_text(template.replace("${PRACTICE_URL}", url_of(site_listener)))
        uvloop.run(_Tour(path, database, site_listener, listener).give(seconds))
    return 0


def _listener(address: str | None) -> socket.socket:
    try:
        host, port = parse_address(address or "127.0.0.1:9810")
        access_for(host, no_auth=False)
        return listen(host, port)
    except CannotListen as error:
        if address:
            raise UsageError(str(error)) from None
        return listen("127.0.0.1", 0)


class _Tour:
    def __init__(
        self, path: Path, database: Database, site_listener: socket.socket, listener: socket.socket
    ) -> None:
        self._path, self._database = path, database
        self._site_listener, self._listener = site_listener, listener
        self._site_url, self._url = url_of(site_listener), url_of(listener)
        self._site = practice.Site(ttl=_TTL)
        self._last: dict[str, tuple[Outcome, str | None]] = {}
        self._switched = self._explained = self._stopping = False

    async def give(self, seconds: float | None) -> None:
        stop = asyncio.Event()
        on_stop_signal(stop.set)
        config = load_config(self._path, logging.ERROR)
        access = access_for(self._listener.getsockname()[0], no_auth=False)
        say(styled("Practice site  ", "bold"), f"{self._site_url}  (a CMS with a {_TTL:g} s cache)")
        say(styled("Metrics        ", "bold"), f"{self._url}/metrics")
        say(styled("Config         ", "bold"), str(self._path))
        say()
        say("A cycle creates an article, reads it twice, deletes it, and reads again. All is well:")
        async with (
            serving(self._site.app, self._site_listener),
            watching(self._path, config, self._database, self._listener, access, on_run=self._tell),
        ):
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), seconds)
            self._stopping = True

    def _tell(self, run: Run) -> None:
        if self._stopping or self._last.get(run.probe) == (run.outcome, run.reason):
            return
        self._last[run.probe] = (run.outcome, run.reason)
        say_verdict(run, with_id=False)
        if not self._switched and len(self._last) == 3:
            self._switched = True
            self._site.faults.switch("stale-read", True)
            say()
            say("Now deletes stop clearing the cache. Every reply is still a 200. Measuring…")
        elif run.reason == Reason.STALE_READ and not self._explained:
            self._explained = True
            self._explain(run)

    def _explain(self, run: Run) -> None:
        say()
        say("An uptime check stays green through that. While this runs, in another terminal:")
        say(f"  watcher show {run.id} --db {self._database.path}")
        say(f"  curl -s {self._url}/metrics | grep stale_reads")
        say(f"  curl -s {self._site_url}/faults")
        say(f"  curl -X DELETE {self._site_url}/faults/stale-read    # PUT switches a fault on")
        say()
        say("Each change of verdict is printed below. Ctrl-C stops the demo.")
