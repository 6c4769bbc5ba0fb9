"""Sending a message through Apprise, which is imported only when there is somewhere to send."""

import logging
import re
from typing import Any
from urllib.parse import unquote

from watcher.core.secrets import INCIDENTAL, Redactor

_TAKEN_AS_DATA = ("json", "xml", "form", "mailto")
"""Services that act on nothing in a text. A chat would turn a target's `@channel` into a page."""
_ZERO_WIDTH = "\u200b"


def _service(url: str) -> Any:
    import apprise

    logging.getLogger("apprise").propagate = False  # its messages can hold parts of the URL
    return apprise.Apprise.instantiate(url)


def is_usable(url: str) -> bool:
    try:
        return bool((service := _service(url)) is not None and service.enabled)
    except Exception:  # each of its many plugins parses in its own way
        return False


def inert(text: str) -> str:
    """The same to the eye, but with no mention or link markup that a chat would obey."""
    return re.sub(r"@(?=\w)|<(?=[!@#]|\w+:)|\](?=\()", lambda m: m[0] + _ZERO_WIDTH, text)


def send(url: str, title: str, body: str, *, good_news: bool) -> str | None:
    """Blocks. Returns why the message was not delivered, or None."""
    import apprise

    if not url.lower().startswith(_TAKEN_AS_DATA):
        title, body = inert(title), inert(body)
    service = _service(url)
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
        # A message that the service refuses for its length would block all that follow.
        service.overflow_mode = apprise.OverflowMode.SPLIT
    mood = apprise.NotifyType.SUCCESS if good_news else apprise.NotifyType.FAILURE
    with apprise.Apprise(service).notify(body, title, mood, apprise.NotifyFormat.TEXT) as result:
        if result:
            return None
        said = "; ".join(entry.message for entry in result.logs())
    parts = (part for part in re.split(r"[/:@?&=]", unquote(url)) if len(part) >= INCIDENTAL)
    return Redactor(parts).text(said or "the service gave no reason")
