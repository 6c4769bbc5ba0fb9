"""Server-sent events, parsed from bytes as the HTML standard says."""

import codecs
from collections.abc import Iterator
from typing import NamedTuple

_FIELDS = (b"data:", b"event:", b"id:", b"retry:", b":")


class ServerEvent(NamedTuple):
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
    name = "message"
    data: list[bytes] = []
    end = len(codecs.BOM_UTF8) if body.startswith(codecs.BOM_UTF8) else 0
    for line in body[end:].splitlines(keepends=True):  # of bytes, it splits at CR and LF alone
        end += len(line)
        if line := line.rstrip(b"\r\n"):
            field, _, value = line.partition(b":")
            if field == b"data":
                data.append(value.removeprefix(b" "))
            elif field == b"event":
                name = value.removeprefix(b" ").decode("utf-8", "replace") or "message"
        else:
            if data:
                yield ServerEvent(name, b"\n".join(data).decode("utf-8", "replace"), end)
            name, data = "message", []
    if data:
        yield ServerEvent(name, b"\n".join(data).decode("utf-8", "replace"), end, closed=False)
