"""Opening a page. The browser's errors become reasons here."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from playwright.async_api import Error, Page, Response
from playwright.async_api import TimeoutError as PageTimeout

from watcher.model.evidence import Exchange, Failure, Reply, Request
from watcher.model.reasons import Reached, Reason
from watcher.transports.browser.chromium import error_message
from watcher.transports.clock import Stopwatch
from watcher.transports.failures import RequestPhase, timed_out

_NO_CONNECTION = "REFUSED|UNREACHABLE|CONNECTION_TIMED_OUT|PROXY|TUNNEL|DISCONNECTED"
_HUNG_UP = "EMPTY_RESPONSE|CONNECTION_(RESET|CLOSED|ABORTED)|INCOMPLETE|LENGTH_MISMATCH"
_NETWORK = (
    ("NAME_NOT_RESOLVED|NAME_RESOLUTION", Reason.DNS_FAILED, Reached.NOT_SENT),
    ("CERT_|SSL_", Reason.TLS_FAILED, Reached.NOT_SENT),
    (_NO_CONNECTION, Reason.CONNECT_FAILED, Reached.NOT_SENT),
    (_HUNG_UP, Reason.CONNECTION_LOST, Reached.SENT),
    ("TOO_MANY_REDIRECTS", Reason.UNEXPECTED_STATUS, Reached.ANSWERED),
    ("AUTH_CREDENTIALS", Reason.AUTH_REJECTED, Reached.ANSWERED),
    ("UNSAFE_PORT|INSUFFICIENT_RESOURCES|OUT_OF_MEMORY", Reason.PROBE_ERROR, Reached.NOT_SENT),
    ("", Reason.UNCLASSIFIED, Reached.SENT),
)
EMPTY_ERROR = "HTTP_RESPONSE_CODE_FAILURE"
"""An error status with no body is reported as an error of the network."""
_STOPPING = 2.0


def not_loaded(code: str) -> tuple[Failure, Reached]:
    reason, reached = next(row[1:] for row in _NETWORK if re.search(row[0], code))
    return Failure(reason, f"the page did not load: {code}"), reached


def browser_trouble(error: Exception) -> Failure:
    """A crash, or a selector that is none: nothing that the site is known to have done."""
    return Failure(Reason.PROBE_ERROR, f"the browser could not go on: {error_message(error)}")


@contextmanager
def navigation_replies(page: Page) -> Iterator[list[Response]]:
    """The replies to the page's own navigations meanwhile."""
    heard: list[Response] = []

    def listen(response: Response) -> None:
        if response.request.is_navigation_request() and response.frame == page.main_frame:
            heard.append(response)

    page.on("response", listen)
    try:
        yield heard
    finally:
        page.remove_listener("response", listen)


async def open_page(page: Page, url: str, watch: Stopwatch, timeout: float) -> Exchange:
    """The reply has the document's status and headers, and no body."""
    reply, failure, reached = None, None, Reached.ANSWERED
    try:
        with navigation_replies(page) as heard:
            await page.goto(url, wait_until="domcontentloaded", timeout=timeout * 1000)
    except PageTimeout:
        phase = RequestPhase.ANSWERING if heard else RequestPhase.SENT
        reached = reached if heard else Reached.SENT
        failure = timed_out(phase, urlsplit(url).netloc.rpartition("@")[2], timeout, watch.stalled)
    except Error as error:
        if not (code := re.search(r"net::ERR_\w+", str(error))):
            failure, reached = browser_trouble(error), Reached.NOT_SENT
        elif EMPTY_ERROR not in code[0] or not heard:
            failure, reached = not_loaded(code[0])
    if heard:
        reply = Reply(heard[-1].status, tuple(heard[-1].headers.items()))
    elif not failure:
        failure = Failure(Reason.UNCLASSIFIED, "the page loaded without any reply")
    exchange = watch.exchange(Request("PAGE", url), reached, reply=reply, failure=failure)
    if failure and failure.reason is Reason.TIMEOUT:
        # While a navigation is pending, every look at the page waits for it.
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(_STOPPING):
                await (await page.context.new_cdp_session(page)).send("Page.stopLoading")
    return exchange
