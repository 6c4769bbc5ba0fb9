"""What a run saw, as plain data. Times are seconds from the start of the run."""

import base64
import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum
from functools import cached_property
from typing import Annotated, Any

from pydantic import BeforeValidator, JsonValue, PlainSerializer

from watcher.base.streamed import has_several_events
from watcher.base.text import counted
from watcher.model.reasons import Reached, Reason

VERSION = 1


class _Sentinel(Enum):
    """Its members stay themselves when they pass to another process."""

    NOT_JSON = "not JSON"


NOT_JSON: Any = _Sentinel.NOT_JSON


def _dump_body(body: bytes) -> str | dict[str, str]:
    try:
        return body.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(body).decode()}


def _load_body(value: Any) -> Any:
    return base64.b64decode(value["base64"]) if isinstance(value, dict) else value


Body = Annotated[bytes, BeforeValidator(_load_body), PlainSerializer(_dump_body, when_used="json")]
Headers = tuple[tuple[str, str], ...]


def _refuse(constant: str) -> None:
    raise ValueError(constant)


_DECODER = json.JSONDecoder(parse_constant=_refuse)


def parse_json(text: str | bytes) -> Any:
    """The document, or NOT_JSON. NaN and Infinity are not JSON."""
    try:
        if isinstance(text, str):
            return _DECODER.decode(text)
        return json.loads(text, parse_constant=_refuse)
    except (ValueError, RecursionError):
        return NOT_JSON


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    headers: Headers = ()
    body: Body = b""

    @property
    def is_http(self) -> bool:
        """Only HTTP has headers, and a browser does not tell its own."""
        return bool(self.headers) or self.method == "PAGE"


@dataclass(frozen=True)
class Failure:
    """Why there is no whole reply."""

    reason: Reason
    message: str
    excused: bool = False
    """A measured stall of the watcher explains it."""
    unprocessed: bool = False
    """The server refused the request, and said that it had not processed it."""


@dataclass(frozen=True)
class Stream:
    """What a streamed reply holds besides its `body`, which is the joined text if there is one."""

    events: Body = b""
    """The events as they came. It is empty if they could not be joined, and are still the body."""
    fields: Body = b""
    """The joined pieces of every field, such as reasoning and sources, each on its own line."""
    failure: Failure | None = None
    """Why the whole text is not known."""


@dataclass(frozen=True)
class Reply:
    status: int = 200
    """A transport that has no statuses leaves it, and says what went wrong in `is_error`."""
    headers: Headers = ()
    """Names are in lower case."""
    body: Body = b""
    """Decompressed; text in another charset has been converted to UTF-8."""
    structured: Body | None = None
    """A tool's structured content, which stands for the body wherever JSON is read."""
    is_error: bool = False
    """A server or a program that has no statuses answered with an error."""
    reason: Reason | None = None
    """Of that error, unless it is a tool's."""
    rejection: str | None = None
    """Why its protocol's official client would not take it. It fails the run, and is still read:
    it may name an object to delete."""
    stream: Stream | None = None

    def __getstate__(self) -> dict[str, Any]:
        """What is cached is larger than the body, and may be too deep to pickle."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def mentions(self, word: str) -> bool:
        """Whether it holds a marker or a revision, which a server may put in any letter case."""
        return any(word.encode() in part.lower() for part in self.parts)

    @property
    def parts(self) -> tuple[bytes, ...]:
        """Its body, and whatever else it holds."""
        streamed = (self.stream.events, self.stream.fields) if self.stream else ()
        return self.body, self.structured or b"", *streamed

    def emptied(self) -> "Reply":
        """Return a copy with only its status and headers, and why its stream was not joined."""
        stream = self.stream and Stream(failure=self.stream.failure)
        return replace(self, body=b"", structured=None, stream=stream)

    def header(self, name: str) -> str | None:
        found = [value for key, value in self.headers if key == name.lower()]
        return ", ".join(found) if found else None

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300 and not self.is_error

    @cached_property
    def text(self) -> str:
        return self.body.decode("utf-8-sig", "replace")

    @property
    def quotable(self) -> str:
        """Its text, for a message. Raw events may hold a secret in pieces, which nothing finds."""
        return "(a stream of events, not quoted)" if has_several_events(self.body) else self.text

    @cached_property
    def json(self) -> Any:
        return parse_json(self.text if self.structured is None else self.structured)


def stream_failure(replies: Iterable[Reply]) -> Failure | None:
    """Return why the text of one of these replies is not known, if that is so."""
    return next((r.stream.failure for r in replies if r.stream and r.stream.failure), None)


@dataclass(frozen=True)
class Certificate:
    host: str
    expires_at: float
    seen_at: float


class Purpose(StrEnum):
    """Why an exchange of a visit was made."""

    ANSWER = "answer"
    """The step's own request: one for each page."""
    REDIRECT = "redirect"
    LOGIN = "login"
    RETRIED = "retried"
    """Refused for an expired token, or a read lost on a kept connection."""


@dataclass(frozen=True)
class Exchange:
    """One request on the wire, and what came of it."""

    request: Request
    began: float
    ended: float
    reached: Reached
    reply: Reply | None = None
    failure: Failure | None = None
    purpose: Purpose = Purpose.ANSWER
    certificate: Certificate | None = None
    peer: str | None = None
    """The address that was connected to."""
    protocol: str | None = None
    """The version of HTTP, if it is not 1.1."""
    dns_seconds: float | None = None
    connect_seconds: float | None = None
    tls_seconds: float | None = None
    first_byte_seconds: float | None = None
    stalled_seconds: float = 0.0
    """How long the watcher itself stood still meanwhile."""
    arrivals: tuple[tuple[int, float], ...] = ()
    """For a reply that came in pieces: how many bytes of its body were there, and when."""

    @property
    def own_seconds(self) -> float:
        """How long it took, less the watcher's own stall."""
        return max(0.0, self.ended - self.began - self.stalled_seconds)


def seconds_by_phase(exchanges: Iterable[Exchange]) -> dict[str, float]:
    """The sum for each phase that any of them got through."""
    sums: dict[str, float] = {}
    for each in exchanges:
        laps = each.dns_seconds, each.connect_seconds, each.tls_seconds, each.first_byte_seconds
        for phase, seconds in zip(("dns", "connect", "tls", "first_byte"), laps, strict=True):
            if seconds is not None:
                sums[phase] = round(sums.get(phase, 0.0) + seconds, 6)
    return sums


def answer_in(exchange: Exchange) -> str:
    """Its status, or a word for an answer that has none."""
    if (reply := exchange.reply) is None:
        return ""
    if exchange.request.is_http or reply.status != 200:
        return str(reply.status)
    return "error" if reply.is_error else "answered"


_FROM = "from "


def as_address(location: str) -> str:
    """Return what stands for a location among addresses. No real address has a space in it."""
    return _FROM + location


def location_in(address: str | None) -> str | None:
    return address.removeprefix(_FROM) if address and address.startswith(_FROM) else None


def at_address(step: str, address: str | None) -> str:
    if not address:
        return step
    return f"{step} {address if location_in(address) else f'at {address}'}".strip()


def counted_addresses(addresses: Collection[str]) -> str:
    """Return words such as "at 2 addresses" or "from 3 locations"."""
    locations = sum(bool(location_in(address)) for address in addresses)
    servers = len(addresses) - locations
    words = [f"at {counted(servers, 'address', 'addresses')}"] if servers else []
    return " and ".join(words + [f"from {counted(locations, 'location')}"] * bool(locations))


class Role(StrEnum):
    """Why a visit was made: the settings list it, a request was repeated, or to clean up."""

    LISTED = "listed"
    POLL = "poll"
    REPEAT = "repeat"
    """A cycle's create that was sent again on purpose."""
    CLEANUP = "cleanup"


@dataclass(frozen=True)
class Visit:
    """One performance of a step: its login, redirects and pages."""

    step: str
    at: float
    exchanges: tuple[Exchange, ...] = ()
    failure: Failure | None = None
    values: dict[str, JsonValue] = field(default_factory=dict)
    """What `{{ name }}` stood for at the time."""
    role: Role = Role.LISTED
    alike: bool = False
    """A poll that showed the same as an earlier one, kept without its large bodies."""
    showed: str | None = None
    """For such a poll, its kind's word for what it showed, unless the poll before did too."""
    address: str | None = None
    """The one of its step's `addresses` that was asked, or its location (see `as_address`)."""

    @property
    def label(self) -> str:
        """What a message about it begins with."""
        whom = at_address(self.step, self.address)
        return f"{whom}: " if whom else ""

    @property
    def own(self) -> list[Exchange]:
        return [each for each in self.exchanges if each.purpose is not Purpose.LOGIN]

    @property
    def replies(self) -> list[Reply]:
        """The reply of each page."""
        return [e.reply for e in self.exchanges if e.reply and e.purpose is Purpose.ANSWER]

    @property
    def reply(self) -> Reply | None:
        """The last thing heard."""
        return self.exchanges[-1].reply if self.exchanges else None

    @property
    def began(self) -> float:
        return self.own[0].began if self.own else self.at

    @property
    def ended(self) -> float:
        return self.exchanges[-1].ended if self.exchanges else self.at

    @property
    def reached(self) -> Reached:
        return max((e.reached for e in self.own), key=list(Reached).index, default=Reached.NOT_SENT)


def visit_with_body(step: str, body: bytes) -> Visit:
    """Output that came in no reply of its own, in the shape that `expect` and `classify` read."""
    exchange = Exchange(Request("", ""), 0.0, 0.0, Reached.ANSWERED, Reply(body=body))
    return Visit(step, 0.0, (exchange,))


@dataclass(frozen=True)
class File:
    """Something to look at, such as a screenshot."""

    name: str
    data: Body


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What every kind records. A kind adds its own fields in a subclass."""

    settings: dict[str, str] | None = None
    """Once it is stored, the digests of its probe's settings at the time."""
    void: bool = False
    """Once it is stored, whether the verdict was about the watcher's own trouble."""
    version: int = VERSION
    """Replay declines any other."""
    visits: tuple[Visit, ...] = ()
    files: tuple[File, ...] = ()
    interrupted: bool = False
    """The watcher was told to stop, and did only the clean-up from then on."""
