"""Looking into a provider's JSON without trusting its shape."""

import base64
import re
from collections.abc import Mapping, Sequence

from watcher.base.text import clip, shown
from watcher.kinds.llm.answer import Ending

_MOST_TOKENS = 10**9
_URL = re.compile(r"https?://[!-~]{1,8000}")
_URL_SAFE = str.maketrans("-_", "+/", " \r\n=")


def at(value: object, *path: str) -> object:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *path: str) -> str:
    found = at(value, *path)
    return found if isinstance(found, str) else ""


def list_at(value: object, *path: str) -> list[object]:
    found = at(value, *path)
    return found if isinstance(found, list) else []


def name_at(value: object, *path: str) -> str | None:
    return clip(text_at(value, *path)) or None


def last_at(documents: Sequence[object], *path: str) -> object:
    """The value at the path in the last of a stream's documents that has one."""
    return next((found for each in reversed(documents) if (found := at(each, *path))), None)


def first_of(alternatives: list[object]) -> object:
    """The choice or candidate numbered 0. In a stream, a chunk may carry only another one."""
    return next((each for each in alternatives if not at(each, "index")), None)


def tokens(usage: object, *keys: str) -> int | None:
    """The sum of those of the counts that are there and make sense."""
    found = [at(usage, key) for key in keys]
    counts = [each for each in found if type(each) is int and 0 <= each <= _MOST_TOKENS]
    return sum(counts) if counts else None


def ending_of(field: str, value: object, known: Mapping[str, Ending]) -> tuple[Ending, str]:
    ending = known.get(value, Ending.UNKNOWN) if isinstance(value, str) else Ending.UNKNOWN
    return ending, "" if ending is Ending.FINISHED else f"{field} is {shown(value)}"


def from_base64(text: str) -> bytes:
    """The decoded bytes. What is not base64 stays as it came, for the judge to reject."""
    plain = text.translate(_URL_SAFE)
    try:
        return base64.b64decode(plain + "=" * (-len(plain) % 4), validate=True)
    except ValueError:
        return text.encode(errors="replace")


def is_url(text: str) -> bool:
    return bool(_URL.fullmatch(text))
