"""Text: decoded from a file, and for messages cut to length, counted and safe to print."""

import codecs
import json
from collections.abc import Sequence
from contextlib import suppress

import webencodings
from pydantic import JsonValue

CUT = "…"
UTF_32_MARKS = (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)
"""Libraries that follow browsers lack this encoding, and take one mark for that of UTF-16."""
_NAMED = 3
_SHORT = 200


def file_text(content: bytes) -> str:
    """UTF-8, or UTF-16 after its byte-order mark. Raises UnicodeDecodeError for anything else."""
    text: str = webencodings.decode(content, "utf-8", "strict")[0]
    return text


def storable(text: str) -> str:
    """The text with `?` for half a surrogate pair, which JSON can spell and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def clip(text: str, limit: int = _SHORT) -> str:
    """The start of the text. The cut is marked, so that half a secret can be found there."""
    return text if len(text) <= limit else text[:limit] + CUT


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def printable(text: str) -> str:
    """One line, with control characters spelled out so that a terminal does not obey them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def shown(value: object) -> str:
    """A value as it appears inside a message: JSON, on one line, of bounded length."""
    try:
        start = value[:400] if isinstance(value, str) else value
        return clip(json.dumps(start, ensure_ascii=False))
    except (RecursionError, ValueError):
        return "a value too large to show"


def brief(value: JsonValue) -> JsonValue:
    """A value as it appears in a check: itself if it is small, else the start of its text."""
    if isinstance(value, str):
        return clip(value)
    if value is None or (isinstance(value, int) and abs(value) < 2**63):
        return value
    with suppress(RecursionError, ValueError):
        if len(json.dumps(value, ensure_ascii=False, allow_nan=False)) <= _SHORT:
            return value
    return shown(value)


def first_names(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    more = len(names) - _NAMED
    return ", ".join(names[:_NAMED]) + (f" and {more:,} more" if more > 0 else "")
