"""What the SQL and Redis transports share: their URLs, and what their replies mean."""

import json
from collections.abc import Collection, Iterable, Iterator
from importlib.util import find_spec
from typing import Any, TypeVar
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from watcher.base.templates import Values
from watcher.model.evidence import Reply
from watcher.model.reasons import Reason
from watcher.settings.step import BaseStep
from watcher.transports.base import Transport
from watcher.transports.http.connection import HttpConnection
from watcher.transports.meaning import Meaning

S = TypeVar("S", bound=BaseStep)
T = TypeVar("T", bound=HttpConnection)

COUNT = "count"
"""The header of a reply that says how many rows or items were found or changed."""
INSERTED = "inserted"


def refusal(reason: Reason, message: str, *, harmless: bool = True) -> Reply:
    """A server's error. It is `harmless` if it surely changed nothing."""
    headers = ((COUNT, "0"),) if harmless else ()
    body = " ".join(message.split()).encode(errors="replace")
    return Reply(headers=headers, body=body, is_error=True, reason=reason)


def as_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


def split_url(url: str, schemes: Collection[str], example: str) -> SplitResult:
    """The message of its ValueError never repeats the URL, which may hold a password."""
    try:
        parts = urlsplit(url.strip())
        if "," not in parts.netloc.rpartition("@")[2]:
            _ = parts.port
    except ValueError:
        parts = None
    if parts is None or parts.fragment or (parts.netloc and "@" in parts.path):
        raise ValueError("is not a URL; in a password, write / ? # and @ as %2F %3F %23 and %40")
    scheme = parts.scheme.partition("+")[0]  # SQLAlchemy names its driver there
    if scheme not in schemes or "://" not in url:
        raise ValueError(f"is not a URL of {', '.join(schemes)}; write it like {example}")
    return parts._replace(scheme=scheme)


def place_of(url: str) -> str:
    """The URL without its login and options."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def lacks(module: str, extra: str) -> Iterator[str]:
    if find_spec(module) is None:
        yield f"needs the `{extra}` extra; in a clone: pip install '.[{extra}]'"


class ServerTransport(Transport[S, T]):
    """Its `key` is that of a target too, where it holds the server's URL."""

    error = refusal(Reason.SERVER_ERROR, "internal error")
    has_no_proxy = True

    @property
    def system(self) -> Collection[str]:
        return (self.key,)

    def meaning(self, reply: Reply) -> Meaning:
        nothing = reply.header(COUNT) == "0"
        if reply.is_error and nothing:
            return Meaning.DENIED if reply.reason is Reason.AUTH_REJECTED else Meaning.REJECTED
        if reply.is_error:
            return Meaning.UNKNOWN
        if nothing:
            return Meaning.NOT_FOUND
        return Meaning.CREATED if reply.header(INSERTED) else Meaning.DONE

    def secrets(self, target: T) -> Iterable[str]:
        """A password that is also the user or the scheme is removed from its place alone."""
        parts = urlsplit(url := getattr(target, self.key) or "")
        found = [unquote(parts.password or ""), dict(parse_qsl(parts.query)).get("password", "")]
        return (each for each in found if each and url.count(each) < 2)

    def credentials(self, step: S, target: T) -> Iterable[Any]:
        return ()  # the user is part of its system

    def deadlines(self, target: T) -> int:
        return 1

    def target_mistakes(self, step: S, target: T, links: Collection[str]) -> Iterable[str]:
        yield from super().target_mistakes(step, target, links)
        if target.proxy and getattr(target, self.key):
            yield "its target has a `proxy`, which carries only HTTP; give it a target of its own"

    def address(self, step: S, target: T, values: Values, links: Collection[str]) -> str:
        return place_of(getattr(target, self.key))
