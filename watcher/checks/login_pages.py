"""Recognising a redirect to a login page, which answers 200 to a request that was refused."""

import re
from urllib.parse import urlsplit

from watcher.checks.bounds import movable
from watcher.model.evidence import Purpose, Reply, Visit

_PASSWORD_FIELD = re.compile(rb"<input\b[^<>]{0,2000}?\btype\s*=\s*[\"']?password", re.IGNORECASE)
_LOGGING_OUT = re.compile(r"(log|sign)[-_]?(out|off)", re.IGNORECASE)


@movable
def asks_for_a_password(reply: Reply) -> bool:
    return reply.ok and bool(_PASSWORD_FIELD.search(reply.body))


def login_page(visit: Visit) -> str | None:
    """The path of the page with a password field to which a request was redirected."""
    own = [each for each in visit.own if each.purpose is not Purpose.RETRIED]
    if len(own) < 2 or own[0].purpose is not Purpose.REDIRECT:
        return None
    first, last, reply = own[0].request, own[-1].request, own[-1].reply
    asked, reached = urlsplit(first.url).path, urlsplit(last.url).path
    if first.method == last.method and asked.rstrip("/") == reached.rstrip("/"):
        return None  # the same page, at its proper address
    return reached if reply and asks_for_a_password(reply) else None


def turned_away(visit: Visit) -> bool:
    """Whether a write ended at a login page, as only logging out should."""
    if len(visit.exchanges) < 2 or not login_page(visit):
        return False
    first, last = visit.own[0].request, visit.own[-1].request
    return first.method != last.method and not _LOGGING_OUT.search(urlsplit(first.url).path)
