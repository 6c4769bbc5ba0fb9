"""Asking for a name before a browser's first action, when no SSO proxy says who it is."""

from collections.abc import Sequence
from urllib.parse import parse_qsl, quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Send

from watcher.monitoring.people import valid_name
from watcher.web.callers import COOKIE_SECONDS, NAME_COOKIE, caller_of, given_name
from watcher.web.entries import MAX_FORM, body_of

NAME_FIELD = "your_name"


class NameNeeded(Exception):
    """A form came without a usable name, so nothing was done. The page that asks carries it on."""

    def __init__(self, fields: Sequence[tuple[str, str]], problem: str | None = None) -> None:
        self.fields, self.problem = fields, problem


def is_asked_for_a_name(request: Request) -> bool:
    """Return whether this POST is a form from a person who is not logged in through SSO."""
    # The guard lets a browser's POST in only with one of these headers. Scripts send neither.
    is_browser = "origin" in request.headers or "sec-fetch-site" in request.headers
    wants_a_page = "text/html" in request.headers.get("accept", "")
    return is_browser and wants_a_page and not caller_of(request).is_logged_in


async def handle_with_a_name(request: Request, send: Send, handler: ASGIApp) -> None:
    """Pass a form to its handler once its sender has a name, and remember a newly typed name."""
    text = (await body_of(request, MAX_FORM)).decode(errors="replace")
    pairs = parse_qsl(text, keep_blank_values=True)
    fields = [(field, value) for field, value in pairs if field != NAME_FIELD]
    cookie = None
    if (typed := dict(pairs).get(NAME_FIELD)) is not None:
        try:
            cookie = f"{NAME_COOKIE}={quote(valid_name(typed), safe='')}"
        except ValueError as error:
            raise NameNeeded(fields, str(error)) from None
        # Of two cookies with the same name, the later one counts.
        cookies = [*request.headers.getlist("cookie"), cookie]
        MutableHeaders(scope=request.scope)["cookie"] = "; ".join(cookies)
    elif not given_name(request):
        raise NameNeeded(fields)

    unread: list[Message] = [{"type": "http.request", "body": urlencode(fields).encode()}]

    async def receive_again() -> Message:
        return unread.pop() if unread else await request.receive()

    async def send_with_cookie(message: Message) -> None:
        if cookie and message["type"] == "http.response.start":
            lasting = f"{cookie}; Max-Age={COOKIE_SECONDS}; Path=/; HttpOnly; SameSite=Lax"
            MutableHeaders(scope=message).append("set-cookie", lasting)
        await send(message)

    await handler(request.scope, receive_again, send_with_cookie)
