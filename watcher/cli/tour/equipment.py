"""Which of the tour's probes this machine cannot run."""

from contextlib import aclosing

from watcher.clients.browser import Chromium
from watcher.clients.failures import Stopped
from watcher.core.browsing import BrowserSettings
from watcher.core.targets import Target
from watcher.demo.models.media import video


async def lacking() -> dict[str, str]:
    """Each such probe's name, and why."""
    found = {}
    try:
        video()
    except ImportError:
        found["video"] = "PyAV was not found; install the `video` extra"
    try:
        # A Chromium that is there may still be unable to start.
        async with aclosing(Chromium()) as chromium, chromium.page(BrowserSettings(), Target()):
            pass
    except Stopped as error:
        found["chat"] = error.failure.message
    return found
