"""A page's navigations. The browser's errors become reasons here."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.async_api import Page, Response

from watcher.base.urls import origin
from watcher.model.evidence import Failure
from watcher.model.reasons import Reached, Reason
from watcher.transports.browser.chromium import error_message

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


def same_origin(url: str, other: str) -> bool:
    return url.startswith("http") and origin(url) == origin(other)
