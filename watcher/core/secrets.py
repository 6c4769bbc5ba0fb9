"""Removing secrets by value, in plain and encoded forms, from anything stored or shown."""

import base64
import dataclasses
import json
import re
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cached_property, lru_cache
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

from watcher.core.evidence import Reply, Request
from watcher.core.verdict import CUT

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


def in_header(name: str, value: str) -> Iterator[str]:
    """The secrets in one header."""
    name = name.lower()
    if name.endswith("cookie"):
        pairs = value.split(";")[: 1 if name == "set-cookie" else None]
        values = (pair.partition("=")[2].strip(' "') for pair in pairs)
        yield from (each for each in values if len(each) >= INCIDENTAL)
    elif is_credential_header(name):
        yield value.split(" ", 1)[-1] if name.endswith("authorization") else value


def in_reply(reply: Reply) -> Iterator[str]:
    for name, value in reply.headers:
        yield from (each for each in in_header(name, value) if len(each) >= INCIDENTAL)
    if b"oken" in reply.body:
        for found in _REPLY_TOKEN.findall(reply.body)[:100]:
            if found not in (b"null", b"true", b"false"):
                yield found.decode(errors="replace").rstrip("\\").replace("\\/", "/")


class _Secret:
    def __init__(self, value: str) -> None:
        self.value = value
        self.base64 = _base64_forms(value) if len(value) >= _SHORT else []
        # No encoding but base64 changes letters and digits, so their longest run must be there.
        self.signs = [max(re.findall(r"[A-Za-z0-9]+", value), key=len, default=""), *self.base64]

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        spelled = "".join(map(_spellings, self.value))
        if len(self.value) < _SHORT:
            return re.compile(rf"(?<=[=:\"']){spelled}(?![\w.])")
        tails = [re.escape(form) + r"[A-Za-z0-9+/_-]?={0,2}" for form in self.base64]
        return re.compile("|".join([spelled, *tails]))

    @cached_property
    def forms(self) -> set[str]:
        raw = self.value.encode(errors="replace")
        quoted = {json.dumps(self.value, ensure_ascii=each)[1:-1] for each in (True, False)}
        return {self.value, quote(raw, safe=""), quote_plus(raw), *quoted, *self.base64}

    def remove(self, text: str) -> str:
        return self.pattern.sub(REMOVED, text) if any(s in text for s in self.signs) else text

    def head_at_end(self, text: str) -> int:
        """The length of the longest beginning of this secret with which the text ends."""
        longest = 0
        for form in self.forms:
            start = text.find(form[:_SHORT], max(0, len(text) - len(form)))
            while start >= 0 and not form.startswith(text[start:]):
                start = text.find(form[:_SHORT], start + 1)
            longest = max(longest, len(text) - start if start >= 0 else 0)
        return longest


_secret = lru_cache(maxsize=4096)(_Secret)


@lru_cache(maxsize=1024)
def _spellings(character: str) -> str:
    """One character as a URL, JSON, HTML or Python may write it, once or twice over."""
    if character.isascii() and character.isalnum():
        return character
    code = ord(character)
    escaped = json.dumps(character)[1:-1] if code > 126 or code < 32 else f"\\u{code:04x}"
    raw = character.encode(errors="replace")
    forms = [
        "".join(f"%(?:25)?{byte:02x}" for byte in raw),
        escaped.replace("\\", r"\\{1,2}"),
        f"&#0*{code};|&#x0*{code:x};",
        r"\\{0,3}" + re.escape(character),
    ]
    forms += [f"&{_ENTITIES[character]};"] if character in _ENTITIES else []
    forms += [r"\+"] if character == " " else []
    forms += [re.escape(raw.decode("latin-1"))] if code > 127 else []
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

    def __init__(self, secrets: Iterable[str] = (), _known: Iterable[_Secret] = ()) -> None:
        found = {_secret(text) for value in secrets if (text := value.strip())}
        # Longest first, so that a secret which holds another goes whole.
        self._secrets = sorted(found.union(_known), key=lambda each: -len(each.value))

    def including(self, secrets: Iterable[str]) -> "Redactor":
        more = list(secrets)
        return Redactor(more, self._secrets) if more else self

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = secret.remove(text)
        if self._secrets and CUT in text:
            *clipped, rest = text.split(CUT)
            text = CUT.join([*map(self._without_head, clipped), rest])
        return text

    def _without_head(self, text: str) -> str:
        length = max(secret.head_at_end(text) for secret in self._secrets)
        return text[:-length] + REMOVED if length else text

    def data(self, value: T) -> T:
        """A copy without secrets, in which all text can be encoded as UTF-8."""
        return self._copy(value)  # type: ignore[no-any-return]

    def _copy(self, value: Any) -> Any:
        if value is None or isinstance(value, Enum | bool | float):
            return value
        if isinstance(value, int):
            return value if abs(value) < 1000 or self.text(str(value)) == str(value) else REMOVED
        if isinstance(value, str):
            return self.text(value).encode(errors="replace").decode()
        if isinstance(value, bytes):
            return self.text(value.decode(errors="surrogateescape")).encode(
                errors="surrogateescape"
            )
        if isinstance(value, dict):
            return {self._copy(key): self._copy(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._copy, value))
        if isinstance(value, Request | Reply):
            masked = [(k, REMOVED if is_credential_header(k) else v) for k, v in value.headers]
            value = dataclasses.replace(value, headers=tuple(masked))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
            kept = {name: item for name, item in fields.items() if name in _OWN_WORDS}
            cleaned = {name: self._copy(item) for name, item in fields.items() if name not in kept}
            return type(value)(**kept, **cleaned)
        return value


_OWN_WORDS = frozenset({"step", "after", "reader", "method", "status", "version"})
"""Fields that hold names and codes, which judging needs even if a password is spelled alike."""
