"""`watcher login`: opens a browser for a person, and saves their session for a probe."""

import asyncio
import os
import sys
import threading
from contextlib import aclosing, suppress
from typing import Annotated, Any

import typer
import uvloop
from playwright.async_api import Error, Page

from watcher.cli.inputs import choose, load_config
from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption, UsageError
from watcher.cli.output import say
from watcher.config.loaded import Config
from watcher.kinds.chat_page import session_files
from watcher.kinds.chat_page.page_reader import PageReader, shows
from watcher.kinds.chat_page.settings import ChatProbe
from watcher.model.evidence import Request
from watcher.service.serve import on_stop_signal
from watcher.transports.browser.chromium import Chromium, error_message
from watcher.transports.browser.tab import new_tab
from watcher.transports.clock import RunClock
from watcher.transports.failures import Stopped
from watcher.transports.session import Network, Session
from watcher.transports.settings import NO_TARGET

_TO_OPEN = 30.0


def login(
    pattern: Annotated[str, typer.Argument(metavar="PROBE")],
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
) -> int:
    config = load_config(path)
    probes = [config.probes[name] for name in choose(config.probes, [pattern])]
    if len(probes) > 1:
        raise UsageError(f"{len(probes)} probes match {pattern!r}; name one")
    if not isinstance(probe := probes[0], ChatProbe) or probe.session is None:
        advice = "it needs `kind: chat_page` and `session: FILE`"
        raise UsageError(f"{probe.name} has nowhere to keep a login; {advice}")
    screen = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if sys.platform == "linux" and not screen:
        advice = f"run this on a desktop, and copy the file to {probe.session}"
        raise UsageError(f"there is no screen here; {advice}")
    try:
        state = uvloop.run(_let_a_person_log_in(config, probe))
        if state is None:
            say(f"Nothing was saved: the page showed a wall, or no {probe.selectors.composer}.")
            return 1
        session_files.write_session(probe.session, state)
    except Stopped as stop:
        raise UsageError(stop.failure.message) from None
    except Error as error:
        raise UsageError(f"the page could not be opened: {error_message(error)}") from None
    except OSError as error:
        raise UsageError(f"cannot write {probe.session}: {error.strerror}") from None
    say(f"Saved {probe.session}, readable by you alone. Whoever has it is logged in as you.")
    return 0


async def _let_a_person_log_in(config: Config, probe: ChatProbe) -> Any:
    """The session if the page last showed its composer and no wall, or None."""
    loop, entered, abandoned = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()

    def wait_for_enter() -> None:
        with suppress(OSError, RuntimeError):
            if os.read(0, 1024):
                loop.call_soon_threadsafe(entered.set)

    on_stop_signal(abandoned.set)
    target = config.targets[probe.target] if probe.target else NO_TARGET
    earlier = None
    with suppress(Stopped):  # a damaged file is what a new login is for
        earlier = session_files.read_session(probe.session)
    network = Network()
    network.chromium = Chromium(headless=False)
    session = Session(
        network=network,
        target=target,
        clock=RunClock(network.stalls),
        timeout=probe.page_timeout,
        browser=config.shared.browser,
    )
    async with aclosing(network), new_tab(session, earlier) as tab:
        opened, _ = await tab.open(Request("PAGE", probe.url), _TO_OPEN, [])
        if opened.failure and not opened.reply:
            raise Stopped.by(opened.failure, "the page could not be opened: ")
        page = tab.page
        say("Log in in the browser window. Then press Enter here, or close the window.")
        threading.Thread(target=wait_for_enter, daemon=True).start()
        state = None
        while not page.is_closed() and not abandoned.is_set():
            last = entered.is_set()
            with suppress(Error):
                state = await _session_of(page, probe, whole=last)
            if last:
                break
            await asyncio.sleep(0.5)
        if state is not None and page.is_closed():
            with suppress(Error):
                state = await page.context.storage_state(indexed_db=True)
        return None if abandoned.is_set() else state


async def _session_of(page: Page, probe: ChatProbe, *, whole: bool) -> Any:
    """Reading the whole of it opens further tabs, so until the end it is the cookies alone."""
    walled = await PageReader(page, probe.selectors, probe.prompt).is_walled()
    # Many a step of a login shows no wall that is known: only the composer shows that it is over.
    if walled or not await shows(page, probe.selectors.composer):
        return None
    if whole:
        return await page.context.storage_state(indexed_db=True)
    return {"cookies": await page.context.cookies(), "origins": []}
