"""What all runs of one process share on their way out."""

from collections import defaultdict

from watcher.clients.browser import Chromium
from watcher.clients.clock import StallMeter
from watcher.clients.http import Http
from watcher.clients.tokens import Token
from watcher.core.evidence import Request
from watcher.core.flight import DEFAULT_IN_FLIGHT


class Network:
    """It must be made inside the event loop."""

    def __init__(self, max_in_flight: int = DEFAULT_IN_FLIGHT) -> None:
        self.http = Http(max_in_flight)
        self.chromium = Chromium()
        self.stalls = StallMeter()
        self.tokens: defaultdict[Request, Token] = defaultdict(Token)
        """By the request that obtains them."""

    async def aclose(self) -> None:
        self.stalls.close()
        await self.http.close()
        await self.chromium.aclose()
