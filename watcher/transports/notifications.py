"""Sending a message through Apprise, which is imported only when there is somewhere to send."""

import logging
import re
from typing import Any, NamedTuple
from urllib.parse import unquote

from watcher.base.redaction import INCIDENTAL, Redactor

_TAKEN_AS_DATA = ("json", "xml", "form", "mailto")
"""Services that act on nothing in a text. A chat would turn a target's `@channel` into a page."""
_ZERO_WIDTH = "\u200b"


class HtmlAttachment(NamedTuple):
    """A page that is attached where the service takes files, and left out elsewhere."""

    name: str
    html: str


def _service(url: str) -> Any:
    import apprise

    logging.getLogger("apprise").propagate = False  # its messages can hold parts of the URL
    return apprise.Apprise.instantiate(url)


def is_usable(url: str) -> bool:
    try:
        return bool((service := _service(url)) is not None and service.enabled)
    except Exception:  # each of its many plugins parses in its own way
        return False


def without_mentions(text: str) -> str:
    """The same to the eye, but with no mention or link markup that a chat would obey."""
    return re.sub(r"@(?=\w)|<(?=[!@#]|\w+:)|\](?=\()", lambda m: m[0] + _ZERO_WIDTH, text)


def send(
    url: str, title: str, body: str, *, good_news: bool | None, page: HtmlAttachment | None = None
) -> str | None:
    """Blocks. Returns why the message was not delivered, or None. A report is no kind of news."""
    import apprise
    from apprise.attachment.memory import AttachMemory

    if not url.lower().startswith(_TAKEN_AS_DATA):
        title, body = without_mentions(title), without_mentions(body)
    service = _service(url)
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
        # A message that the service refuses for its length would block all that follow.
        service.overflow_mode = apprise.OverflowMode.SPLIT
    moods = apprise.NotifyType
    mood = {True: moods.SUCCESS, False: moods.FAILURE, None: moods.INFO}[good_news]
    attached: Any = None
    if page and service.attachment_support:
        attached = AttachMemory(page.html.encode(), page.name, "text/html")  # type: ignore[no-untyped-call]
    text = apprise.NotifyFormat.TEXT
    with apprise.Apprise(service).notify(body, title, mood, text, attach=attached) as result:
        if result:
            return None
        said = "; ".join(entry.message for entry in result.logs())
    parts = (part for part in re.split(r"[/:@?&=]", unquote(url)) if len(part) >= INCIDENTAL)
    return Redactor(parts).text(said or "the service gave no reason")
