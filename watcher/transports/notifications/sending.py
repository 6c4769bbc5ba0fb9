"""Sending one message to one recipient, in a bounded time and with no part of it sent twice."""

import re
import threading
import time
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

from watcher.base.redaction import INCIDENTAL, Redactor
from watcher.base.text import legible
from watcher.transports.notifications.addresses import Recipient, service_for
from watcher.transports.notifications.message import Message
from watcher.transports.notifications.pagers import pager_of

LONGEST_WAIT = 20.0
"""How long `send` blocks. A slower delivery goes on, and the next `send` learns how it ended."""
_LOST_AFTER = 600.0
"""A delivery that has gone on for this long no longer holds up the next."""
_TAKEN_AS_DATA = ("json", "xml", "form", "mailto")
"""Services that act on nothing in a text. A chat would turn a target's `@channel` into a page."""
_ZERO_WIDTH = "\u200b"


@dataclass
class _Attempt:
    """One try at a message, with the parts and attachments that this and earlier tries got out."""

    message: Message
    arrived: set[Any] = field(default_factory=set)
    began: float = field(default_factory=time.monotonic)
    ended: threading.Event = field(default_factory=threading.Event)
    problem: str | None = None


_unfinished: dict[tuple[Recipient, str | None, bool], _Attempt] = {}
"""The last attempt for each recipient's messages, reports and alerts, until one succeeds."""
_opened: set[tuple[Recipient, str]] = set()
"""Open alerts at the services that would open another for a reminder."""


def send(recipient: Recipient, message: Message) -> str | None:
    """Blocks. Returns why the message was not delivered, or None.

    After a failure, the same message is taken up at the part that did not arrive.
    """
    line = (recipient, message.alert, message.good_news is None)
    attempt, last = _Attempt(message), _unfinished.get(line)
    if last and not last.ended.is_set() and attempt.began < last.began + _LOST_AFTER:
        return "the service is still taking the last message"
    if last and last.message == message:
        attempt.arrived = last.arrived
    _unfinished[line] = attempt
    threading.Thread(target=_try, args=(recipient, attempt), name="notify", daemon=True).start()
    if not attempt.ended.wait(LONGEST_WAIT):
        return f"the service has not taken the message after {LONGEST_WAIT:g} s"
    if attempt.problem is None or not attempt.arrived:
        _unfinished.pop(line, None)
    return attempt.problem


def _try(recipient: Recipient, attempt: _Attempt) -> None:
    from apprise.plugins.base import _delivery_tracker

    # Its plugins note here what has arrived, for Apprise's own retries, and leave that out.
    _delivery_tracker.set(attempt.arrived)
    try:
        said = _deliver(recipient, attempt.message)
    except Exception as error:  # a plugin's, which may quote the URL
        said = f"{type(error).__name__}: {error}"
    if said is not None:
        pieces = re.split(r"[/:@?&=]", unquote(recipient.url))
        attempt.problem = Redactor(p for p in pieces if len(p) >= INCIDENTAL).text(said)
    attempt.ended.set()


def _deliver(recipient: Recipient, message: Message) -> str | None:
    from apprise import OverflowMode

    service, in_url = service_for(recipient)
    title, body = (_harmless(text, recipient) for text in (message.title, message.body))
    message = replace(message, title=title, body=body or title)
    if (pager := pager_of(service)) is None:
        if service.overflow_mode == OverflowMode.UPSTREAM:
            # A message that the service refuses for its length would block all that follow.
            service.overflow_mode = OverflowMode.SPLIT
        return _notify(service, message)
    alert = (recipient, message.alert or "")
    if message.good_news:
        _opened.discard(alert)
    if alert in _opened or (message.good_news and pager.key is None):
        return None
    service.overflow_mode = OverflowMode.TRUNCATE
    problem = _notify(service, pager.prepare(service, in_url, message))
    if problem is None and message.alert and not (message.good_news or pager.merges_repeats):
        _opened.add(alert)
    return problem


def _harmless(text: str, recipient: Recipient) -> str:
    """The text with controls spelled out, and no mention or link markup that a chat would obey."""
    text = legible(text)
    if recipient.service.startswith(_TAKEN_AS_DATA):
        return text
    return re.sub(r"@(?=\w)|<(?=[!@#]|\w+:)|\](?=\()", lambda m: m[0] + _ZERO_WIDTH, text)


def _notify(service: Any, message: Message) -> str | None:
    import apprise
    from apprise.attachment.memory import AttachMemory

    # The caller retries, and an `optional` service would call its failure a success.
    service.retry, service.optional = 0, False
    moods = apprise.NotifyType
    mood = {True: moods.SUCCESS, False: moods.FAILURE, None: moods.INFO}[message.good_news]
    attached: Any = None
    if (page := message.page) and service.attachment_support:
        attached = AttachMemory(page.html.encode(), page.name, "text/html")  # type: ignore[no-untyped-call]
    sender, text = apprise.Apprise(service), apprise.NotifyFormat.TEXT
    with sender.notify(message.body, message.title, mood, text, attach=attached) as result:
        if result:
            return None
        said = dict.fromkeys(entry.message for entry in result.logs())
    return "; ".join(said) or "the service gave no reason"
