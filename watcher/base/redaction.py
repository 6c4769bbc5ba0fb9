"""Removing secrets by value, in plain and encoded forms, from anything stored or shown."""

import base64
import dataclasses
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from watcher.base.text import CUT, storable

T = TypeVar("T")

REMOVED = "[removed]"
_SHORT = 4
"""A secret shorter than this is removed only where a value stands, or no text would be left."""
INCIDENTAL = 8
"""Cookies and the like are often settings (`lang=en`); shorter ones go with their header only."""
_SECRET_NAME = re.compile(
    r"(key|token|secret|password|passwd|passphrase|pwd|credential|signature)(?![a-z])"
    r"|secrets|credentials|apikeys|(^|[^a-z])(pass|auth|sig)$",
    re.IGNORECASE,
)
_CREDENTIAL_FIELD = re.compile(
    r"(password|passwd|passphrase|pwd|secret|(api|access|secret|private)[_-]?key|token)$", re.I
)
_REPLY_TOKEN = re.compile(
    rb"(?:access|refresh|id)_?token\\?[\"']?\s*[:=]\s*\\?[\"']?([^\s\"'&,}<]{4,8192})", re.I
)
_TOKENS_PER_REPLY = 100
_FEW = 10
_LONGEST_SPELLING = 20
_HALF_A_SPELLING = re.compile(r"([\\%&][\\%#0-9a-z]{0,19}|[^\x00-\x7f]{1,3})?", re.I)
_DEEPEST = 100
"""Data nested further than this could be neither copied nor stored."""
_ENTITIES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}


def says_secret(name: str) -> bool:
    """Whether the name of a variable or header marks its value as a secret."""
    return bool(_SECRET_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)))


def is_credential_field(name: str) -> bool:
    """Stricter than `says_secret`: in a body or query, `key` is usually just an object's name."""
    return bool(_CREDENTIAL_FIELD.search(name))


@lru_cache(maxsize=1024)
def is_credential_header(name: str) -> bool:
    name = name.lower()
    if name in ("surrogate-key", "idempotency-key") or "cache" in name:
        return False
    return name.endswith(("authorization", "cookie")) or says_secret(name)


def secrets_in_header(name: str, value: str) -> Iterator[str]:
    """The secrets in one header."""
    name = name.lower()
    if name.endswith("cookie"):
        pairs = value.split(";")[: 1 if name == "set-cookie" else None]
        values = (pair.partition("=")[2].strip(' "') for pair in pairs)
        yield from (each for each in values if len(each) >= INCIDENTAL)
    elif is_credential_header(name):
        yield value.split(" ", 1)[-1] if name.endswith("authorization") else value


def secrets_in_reply(headers: Sequence[tuple[str, str]], body: bytes) -> Iterator[str]:
    """The secrets in one reply, whose header names are in lower case."""
    for name, value in headers:
        yield from (each for each in secrets_in_header(name, value) if len(each) >= INCIDENTAL)
    for text in (body, *(value.encode() for name, value in headers if name == "location")):
        if b"oken" not in text and b"OKEN" not in text:
            continue
        for found in list(dict.fromkeys(_REPLY_TOKEN.findall(text)))[:_TOKENS_PER_REPLY]:
            if found not in (b"null", b"true", b"false"):
                yield found.decode(errors="replace").rstrip("\\").replace("\\/", "/")


def has_mark(value: object, mark: str = REMOVED) -> bool:
    """Whether any text in a value holds the mark, by default that of a removed secret."""
    pending = [value]  # a target's JSON may be too deep for recursion
    while pending:
        match item := pending.pop():
            case str() if mark in item:
                return True
            case bytes() if mark.encode() in item:
                return True
            case dict():
                pending += item.items()
            case list() | tuple():
                pending += item
            case _ if dataclasses.is_dataclass(item):
                pending += (getattr(item, each.name) for each in dataclasses.fields(item))
    return False


class _Secret:
    """One secret, and the ways in which a text may spell it."""

    def __init__(self, value: str) -> None:
        self.value = value
        self.base64 = _base64_forms(value) if len(value) >= _SHORT else []
        # No encoding but base64 changes letters and digits, so their longest run must be there.
        self.signs = [max(re.findall(r"[A-Za-z0-9]+", value), key=len, default=""), *self.base64]

    @property
    def clues(self) -> list[str]:
        """A text that holds it, or its beginning, holds one of these."""
        clues = [each[:_SHORT] for each in (self.value, *self.signs)]
        return clues if len(clues[1]) == _SHORT and all(map(_is_plain, clues[0])) else [""]

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        spelled = "".join(map(_spellings, self.value))
        if len(self.value) < _SHORT:
            return re.compile(rf"(?<![^=:\"']){spelled}(?![\w.])")
        tails = [re.escape(form) + r"[A-Za-z0-9+/_-]?={0,2}" for form in self.base64]
        return re.compile("|".join([spelled, *tails]))

    @cached_property
    def _opening(self) -> re.Pattern[str]:
        return re.compile(f"(?={''.join(map(_spellings, self.value[:_SHORT]))})")

    def spans(self, text: str, cuts: Iterable[int]) -> Iterator[tuple[int, int]]:
        """Where it is in the text: whole, or as a beginning that runs into one of the cuts."""
        if any(sign in text for sign in self.signs):
            yield from (found.span() for found in self.pattern.finditer(text))
        for cut in cuts if len(self.value) > _SHORT else ():
            earliest = max(0, cut - _LONGEST_SPELLING * len(self.value))
            for opening in self._opening.finditer(text, earliest, cut):
                if self._runs_into(text, opening.start(), cut):
                    yield opening.start(), cut
                    break
            for form in self.base64:
                start = text.find(form[:_SHORT], max(0, cut - len(form)), cut)
                while start >= 0 and not form.startswith(text[start:cut]):
                    start = text.find(form[:_SHORT], start + 1, cut)
                if start >= 0:
                    yield start, cut

    def _runs_into(self, text: str, start: int, cut: int) -> bool:
        places = {start}
        for character in self.value:
            if cut in places:
                return True
            if _is_plain(character):
                places = {at + 1 for at in places if text[at] == character}
            elif any(_HALF_A_SPELLING.fullmatch(text, at, cut) for at in places):
                return True
            else:
                spelled = re.compile(_spellings(character))
                places = {
                    end
                    for at in places
                    for end in range(at + 1, min(cut, at + _LONGEST_SPELLING) + 1)
                    if spelled.fullmatch(text, at, end)
                }
            if not places:
                break
        return False


_secret = lru_cache(maxsize=4096)(_Secret)


def _is_plain(character: str) -> bool:
    return character.isascii() and character.isalnum()


@lru_cache(maxsize=1024)
def _spellings(character: str) -> str:
    """One character as a URL, JSON, HTML or Python may write it.

    JSON goes three deep: sent in a body, echoed in a JSON error, and quoted in a message.
    """
    if _is_plain(character):
        return character
    code = ord(character)
    escaped = json.dumps(character)[1:-1] if code > 126 or code < 32 else f"\\u{code:04x}"
    raw = character.encode(errors="replace")
    forms = [
        "".join(f"%(?:25)?{byte:02x}" for byte in raw),
        escaped.replace("\\", r"\\{1,4}"),
        f"&#0*{code};|&#x0*{code:x};",
        r"\\{0,7}" + re.escape(character),
    ]
    forms += [f"&{_ENTITIES[character]};"] if character in _ENTITIES else []
    forms += [r"\+"] if character == " " else []
    if code > 127:  # UTF-8 that a header, or a body with a wrong charset, shows as other letters
        windows = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in raw)
        forms += [re.escape(raw.decode("latin-1")), re.escape(windows)]
    return f"(?i:{'|'.join(sorted(forms, key=len, reverse=True))})"


def _base64_forms(value: str) -> list[str]:
    """The characters that the value alone decides, at each offset inside a longer encoded text."""
    raw = value.encode(errors="replace")
    forms = set()
    for shift in range(3):
        encoded = base64.b64encode(b"\0" * shift + raw).decode()
        core = encoded[(0, 2, 3)[shift] : (shift + len(raw)) * 4 // 3]
        forms |= {core, core.replace("+", "-").replace("/", "_")}
    return sorted(form for form in forms if len(form) >= 6)


class Redactor:
    """Knows a set of secrets, and removes them from text and from nested plain data."""

    def __init__(self, secrets: Iterable[str] = (), _known: "Redactor | None" = None) -> None:
        self._secrets = {_secret(text) for value in secrets if (text := value.strip())}
        self._known = _known

    def including(self, secrets: Iterable[str]) -> "Redactor":
        more = list(secrets)
        return Redactor(more, self) if more else self

    @cached_property
    def _by_clue(self) -> dict[str, list[_Secret]]:
        index: dict[str, list[_Secret]] = {}
        for secret in self._secrets:
            for clue in secret.clues:
                index.setdefault(clue, []).append(secret)
        return index

    def _suspects(self, text: str) -> set[_Secret]:
        """A config can hold thousands of secrets, too many to try on each line of each run."""
        suspects = self._secrets
        if len(suspects) > _FEW and len(text) < _FEW * len(suspects):
            clues = {"", *(text[at : at + _SHORT] for at in range(len(text)))}
            suspects = {s for clue in clues & self._by_clue.keys() for s in self._by_clue[clue]}
        return suspects | self._known._suspects(text) if self._known else suspects

    def text(self, text: str) -> str:
        if not (suspects := self._suspects(text)):
            return text
        # All are found before any is removed: taking one out could hide another that overlaps it.
        cuts = [found.start() for found in re.finditer(CUT, text)] if CUT in text else []
        pieces: list[str] = []
        done = 0
        for start, end in sorted(span for each in suspects for span in each.spans(text, cuts)):
            if start >= done:
                pieces += [text[done:start], REMOVED]
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def data(self, value: T) -> T:
        """A copy without secrets, in which all text can be encoded as UTF-8."""
        return self._copy(value, _DEEPEST)  # type: ignore[no-any-return]

    def _copy(self, value: Any, depth: int) -> Any:
        if depth < 0:
            return CUT
        if type(value) is str and value.isascii():
            return self.text(value)

        def copy(item: Any) -> Any:
            return self._copy(item, depth - 1)

        if value is None or isinstance(value, Enum | bool | float):
            return value
        if isinstance(value, int):
            return value if abs(value) < 1000 or self.text(str(value)) == str(value) else REMOVED
        if isinstance(value, str):
            return storable(self.text(value))
        if isinstance(value, bytes):
            text = self.text(value.decode(errors="surrogateescape"))
            return text.encode(errors="surrogateescape")
        if isinstance(value, dict):
            return {copy(key): copy(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(copy, value))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
            if pairs := fields.get("headers"):
                hidden = ((k, REMOVED if is_credential_header(k) else v) for k, v in pairs)
                fields["headers"] = tuple(hidden)
            cleaned = {name: copy(item) for name, item in fields.items() if name not in _OWN_WORDS}
            return type(value)(**(fields | cleaned))
        return value


_OWN_WORDS = frozenset(
    {"step", "after", "reader", "method", "status", "version", "arrivals", "showed", "order"}
)
"""Fields that hold names and codes, which judging needs even if a password is spelled alike."""
