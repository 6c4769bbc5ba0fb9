"""Which of the demo's probes this machine cannot run."""

from contextlib import aclosing

from watcher.demo.models.media import video
from watcher.transports.browser.chromium import Chromium
from watcher.transports.browser.settings import BrowserSettings
from watcher.transports.failures import Stopped
from watcher.transports.settings import Target


async def unrunnable_probes() -> dict[str, str]:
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
