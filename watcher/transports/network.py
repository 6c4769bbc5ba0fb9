"""What all runs of one process share on their way out."""

from typing import Any

from watcher.base.defaults import DEFAULT_IN_FLIGHT
from watcher.model.evidence import Request
from watcher.transports.browser.chromium import Chromium
from watcher.transports.clock import StallMeter
from watcher.transports.http.exchange import HttpSender


class Network:
    """Connections, the browser and OAuth2 tokens. It must be made inside the event loop."""

    def __init__(self, max_in_flight: int = DEFAULT_IN_FLIGHT) -> None:
        self.http = HttpSender(max_in_flight)
        self.chromium = Chromium()
        self.stalls = StallMeter()
        self.tokens: dict[Request, Any] = {}
        """By the request that obtains them."""

    async def aclose(self) -> None:
        self.stalls.close()
        await self.http.close()
        await self.chromium.aclose()
