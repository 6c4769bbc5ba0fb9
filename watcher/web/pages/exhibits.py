"""What stored evidence holds to look at: its media, and its bodies as text."""

import base64
import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import ValidationError

from watcher.checks.media.formats import mime_type
from watcher.kinds.table import KINDS
from watcher.model.codec import read_evidence
from watcher.model.evidence import NOT_JSON, Evidence, parse_json
from watcher.model.signals import Signal
from watcher.settings.probe import Probe

MOST_MEDIA = 24
ANSWER = "answer"
"""In place of a key, this names the first image or video that the target answered with."""
_BASE64 = re.compile(rb"(?:\"|;base64,)([A-Za-z0-9+/\\]{64,})")
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|\{\s*\}|\[\s*\]|[{}\[\],:]|[^\s{}\[\],:"]+')
_DEEPEST_INDENT = 12


@dataclass(frozen=True)
class ShownEvidence:
    """What a page shows of a run's stored evidence."""

    evidence: Evidence
    exhibits: Sequence[tuple[str, bytes, bool]] = ()
    signals: Sequence[Signal] = ()


def read(kind_name: str, stored: bytes) -> ShownEvidence | None:
    """None if the evidence is not in a form that this release can read."""
    if kind := KINDS.get(kind_name):
        with suppress(ValidationError):  # a run that crashed has only what all kinds record
            own = read_evidence(stored, kind.evidence)
            return ShownEvidence(own, [*kind.exhibits(own)], [*kind.signals(own)])
    try:
        return ShownEvidence(read_evidence(stored))
    except ValidationError:
        return None


@dataclass(frozen=True)
class Exhibit:
    """A file in the evidence, with where it was seen."""

    caption: str
    data: bytes
    answered: bool = False
    """It came from the target, in an answer."""

    @property
    def key(self) -> str:
        return key_of(self.data)

    @property
    def mime(self) -> str | None:
        """Of a raster image or a video, by its content. Nothing else is ever shown inline."""
        return mime_type(self.data)


def key_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


def _bodies(kept: ShownEvidence) -> Iterator[Exhibit]:
    for visit in kept.evidence.visits:
        for exchange in visit.exchanges:
            step = visit.step or "the request"
            yield Exhibit(f"Sent in {step}", exchange.request.body)
            if reply := exchange.reply:
                yield Exhibit(f"In the reply to {step}", reply.body, answered=True)
                yield Exhibit(f"In the reply to {step}", reply.structured or b"", answered=True)
    yield from (Exhibit("From the job", signal.body) for signal in kept.signals)


def _media(kept: ShownEvidence) -> Iterator[Exhibit]:
    yield from (Exhibit(f"Screenshot: {file.name}", file.data) for file in kept.evidence.files)
    yield from (Exhibit(*each) for each in kept.exhibits)
    for body in _bodies(kept):
        if body.mime:
            yield body
            continue
        for found in _BASE64.finditer(body.data):
            if mime_type(_decoded(found[1][:512])):
                yield Exhibit(body.caption, _decoded(found[1]), body.answered)


def _decoded(encoded: bytes) -> bytes:
    """JSON may have escaped its slashes, and it may have been cut anywhere."""
    letters = encoded.replace(b"\\n", b"").replace(b"\\r", b"").replace(b"\\", b"")
    return base64.b64decode(letters[: len(letters) - (len(letters) % 4 == 1)] + b"==")


def media_of(kept: ShownEvidence) -> list[Exhibit]:
    """The images and videos, each once with all its places: an output that is the input says so."""
    captions: dict[bytes, dict[str, None]] = {}
    for each in _media(kept):
        if each.data in captions or (each.data and len(captions) < MOST_MEDIA):
            captions.setdefault(each.data, {})[each.caption] = None
    return [Exhibit(" · ".join(places), data) for data, places in captions.items()]


def missing_media(probe: Probe | None, kept: ShownEvidence) -> str | None:
    """What the probe asks for, if no answer holds an image or a video."""
    wanted = KINDS[probe.kind].wanted_media(probe) if probe else None
    return wanted if wanted and not any(each.answered for each in _media(kept)) else None


def find(kind_name: str, stored: bytes, key: str) -> Exhibit | None:
    if (kept := read(kind_name, stored)) is None:
        return None
    if key == ANSWER:
        return next((each for each in _media(kept) if each.answered), None)
    everything = (each for source in (_media, _bodies) for each in source(kept))
    return next((each for each in everything if each.key == key), None)


@dataclass(frozen=True)
class Excerpt:
    """The start of a body, as a page shows it."""

    key: str
    size: int
    text: str | None
    """None if it is not text."""
    whole: bool


def excerpt(body: bytes, limit: int) -> Excerpt | None:
    if not body:
        return None
    text, whole = None, False
    if not mime_type(body) and b"\0" not in body[:limit]:
        head = _BASE64.sub(_shortened, body[:limit])
        text = head.decode(errors="replace")
        if text.lstrip().startswith(("{", "[")) and parse_json(body) is not NOT_JSON:
            text = _indented(text)
        whole = head == body
    return Excerpt(key_of(body), len(body), text, whole)


def _shortened(found: re.Match[bytes]) -> bytes:
    return found[0] if len(found[0]) < 1000 else found[0][:48] + "…".encode()


def _indented(text: str) -> str:
    """Only white space changes: parsing would respell numbers and drop doubled keys."""
    pieces, depth = [], 0
    for token in _JSON_TOKEN.findall(text):
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        line = "\n" + "  " * min(depth, _DEEPEST_INDENT)
        if token in ("{", "[", ","):
            pieces += [token, line]
        else:
            pieces += [line if token in ("}", "]") else "", token, " " if token == ":" else ""]
    return "".join(pieces)
