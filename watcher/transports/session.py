"""What transports share: the network between runs, and a session between one run's steps."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Self, TypeVar

from watcher.base.defaults import DEFAULT_IN_FLIGHT
from watcher.base.templates import Unusable, Values
from watcher.model.evidence import Exchange, Failure, Request, Visit
from watcher.model.inbox import InboxReader
from watcher.model.reasons import Reached, Reason
from watcher.settings.locations import ProxyLocation
from watcher.settings.target import BaseTarget
from watcher.transports.browser.chromium import Chromium
from watcher.transports.browser.masking import Screenshot
from watcher.transports.browser.settings import BrowserSettings
from watcher.transports.clock import RunClock, StallMeter, Stopwatch
from watcher.transports.failures import Stopped
from watcher.transports.http.exchange import HttpSender
from watcher.transports.offload import AT_ONCE, LOGS_AT_ONCE

T = TypeVar("T", bound=BaseTarget, covariant=True)
K = TypeVar("K")

_BEFORE_SENDING = (Reason.PROBE_ERROR, Reason.DNS_FAILED, Reason.CONNECT_FAILED, Reason.TLS_FAILED)


class Network:
    """What all runs share: connections, the browser and tokens. Make it inside the event loop."""

    def __init__(self, max_in_flight: int = DEFAULT_IN_FLIGHT) -> None:
        self.http = HttpSender(max_in_flight)
        self.chromium = Chromium()
        self.stalls = StallMeter()
        self.children = asyncio.Semaphore(AT_ONCE)
        self.log_readers = asyncio.Semaphore(LOGS_AT_ONCE)
        self.tokens: dict[Request, Any] = {}
        """By the request that obtains them."""

    async def aclose(self) -> None:
        self.stalls.close()
        await self.http.close()
        await self.chromium.aclose()


@dataclass
class Draft:
    """A visit while it is being made."""

    name: str
    values: Values
    links: Collection[str] = ()
    """The names among `values` that hold a `Location`."""
    server: str | None = None
    """Of a step that is spread over several, the one that is to be asked."""
    own_words: Collection[str] = ()
    """For a cycle's write: what it touches holds one of these, if that is the cycle's own."""
    seen: list[Exchange] = field(default_factory=list)


@dataclass(kw_only=True)
class Session(Generic[T]):
    """One run's dealings with one target."""

    network: Network
    target: T
    clock: RunClock
    timeout: float
    """Of each request."""
    secrets: set[str] = field(default_factory=set)
    """Those met during the run. A transport adds to them."""
    browser: BrowserSettings | None = None
    locations: Mapping[str, ProxyLocation] = field(default_factory=dict)
    inbox: InboxReader | None = None
    screenshots: dict[str, Screenshot | None] = field(default_factory=dict)
    """By step, of its latest visit."""
    closers: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    """Called when the run ends."""
    _opened: dict[object, Any] = field(default_factory=dict)

    def open(self, make: Callable[[Self], K]) -> K:
        """What `make` gives, such as a connection. It is made once, at its first use."""
        if make not in self._opened:
            self._opened[make] = make(self)
        return self._opened[make]  # type: ignore[no-any-return]

    async def record(self, draft: Draft, work: Awaitable[object]) -> Visit:
        """The visit that `work` makes of a draft. Whatever goes wrong is in the result."""
        watch, failure = Stopwatch(self.clock), None
        try:
            await work
        except Unusable as error:
            failure = Failure(Reason.PROBE_ERROR, str(error))
        except RecursionError:
            failure = Failure(Reason.PROBE_ERROR, "a captured value is nested too deeply to use")
        except Stopped as stop:
            failure = stop.failure
            if not draft.seen and failure.reason not in _BEFORE_SENDING:  # it may have arrived
                draft.seen.append(watch.exchange(Request("", ""), Reached.SENT, failure=failure))
        began, seen, values = round(watch.began, 6), tuple(draft.seen), dict(draft.values)
        return Visit(draft.name, began, seen, failure, values, address=draft.server)
