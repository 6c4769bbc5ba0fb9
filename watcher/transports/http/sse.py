"""Server-sent events, parsed from bytes as the HTML standard says."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass

_LINE = re.compile(rb"(?!\Z)([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_FIELDS = (b"data:", b"event:", b"id:", b"retry:", b":")


@dataclass(frozen=True)
class ServerEvent:
    """One event of a stream."""

    name: str
    data: str
    end: int
    """How many bytes of the body it takes to have this event."""
    closed: bool = True
    """False for a last event that no blank line follows. It may be whole, or half."""


def is_stream(body: bytes) -> bool:
    """Whether it opens with a field or a comment, or breaks off inside that field's name."""
    start = body[:1000].removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")
    return start.startswith(_FIELDS) or any(field.startswith(start) for field in _FIELDS)


def events(body: bytes) -> Iterator[ServerEvent]:
    name = b""
    data: list[bytes] = []
    start = len(codecs.BOM_UTF8) if body.startswith(codecs.BOM_UTF8) else 0
    for line in _LINE.finditer(body, start):
        field, _, value = line[1].partition(b":")
        if not line[1]:
            if data:
                yield _event(name, data, line.end(), closed=True)
            name, data = b"", []
        elif field == b"data":
            data.append(value.removeprefix(b" "))
        elif field == b"event":
            name = value.removeprefix(b" ")
    if data:
        yield _event(name, data, len(body), closed=False)


def _event(name: bytes, data: list[bytes], end: int, *, closed: bool) -> ServerEvent:
    text = b"\n".join(data).decode(errors="replace")
    return ServerEvent(name.decode(errors="replace") or "message", text, end, closed)
