"""Images and videos: what they are by content, whether they decode, and whether two are one."""

import hashlib
from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from watcher.checks.media.compare import Thumbnail

Kind = Literal["image", "video"]

MIME_TYPES = {
    "png": "image/png",
    "jpeg": "image/jpeg",
    "webp": "image/webp",
    "gif": "image/gif",
    "avif": "image/avif",
    "bmp": "image/bmp",
    "mp4": "video/mp4",
    "mov": "video/quicktime",
    "webm": "video/webm",
    "mkv": "video/x-matroska",
}
_BMP_HEADER_SIZES = (12, 40, 52, 56, 64, 108, 124)
_NO_VIDEO_BRANDS = (b"heic", b"heix", b"mif1", b"msf1", b"M4A ", b"M4B ")


class Undecodable(Exception):
    """Its text completes "the media …"."""


@dataclass(frozen=True)
class Decoded:
    kind: Kind
    format: str
    width: int
    height: int
    duration: float | None
    """In seconds; None for a still image."""
    blank: bool
    """No frame shows more than one flat colour."""
    samples: tuple["Thumbnail", ...] = field(default=(), repr=False)


# Observing and judging decode the same bytes. A digest is kept, as the bytes may be large.
_recent: deque[tuple[bytes, Decoded | str]] = deque(maxlen=8)


def mime_type(data: bytes) -> str | None:
    """From the first bytes alone, so it does not say that the rest is sound."""
    return MIME_TYPES.get(_format(data) or "")


def decode(data: bytes) -> Decoded:
    """Decode every frame. Raises Undecodable, or Unusable if a decoder is not installed."""
    digest = hashlib.sha256(data).digest()
    result = next((known for key, known in _recent.copy() if key == digest), None)
    if result is None:
        try:
            result = _decode(data)
        except Undecodable as error:
            result = str(error)
        _recent.append((digest, result))
    if isinstance(result, str):
        raise Undecodable(result)
    return result


def is_same(a: Decoded, b: Decoded) -> bool:
    """Whether one is the other, re-encoded or resized but not edited."""
    from watcher.checks.media.compare import look_alike

    if a.duration is None or b.duration is None:
        if len(a.samples) != 1 or len(b.samples) != 1:
            return False
    elif abs(a.duration - b.duration) > 0.15 + 0.02 * a.duration:
        return False
    return look_alike(
        a.samples,
        b.samples,
        (min(a.width, b.width), min(a.height, b.height)),
        flattened="jpeg" in (a.format, b.format),
    )


def _decode(data: bytes) -> Decoded:
    from watcher.checks.media import decode

    if not data:
        raise Undecodable("is empty")
    if (name := _format(data)) is None:
        # The bytes are not quoted: the start of a secret could not be recognised and removed.
        looks = {b"<": "HTML or XML", b"{": "JSON"}.get(data[:200].lstrip()[:1])
        what = f"looks like {looks}" if looks else "is of an unknown format"
        raise Undecodable(f"{what} ({len(data):,} bytes; expected {', '.join(MIME_TYPES)})")
    is_video = MIME_TYPES[name].startswith("video/")
    return decode.video(data, name) if is_video else decode.image(data, name)


def _format(data: bytes) -> str | None:
    if data.startswith(b"\x89PNG\r\n\x1a\n"):
        return "png"
    if data.startswith(b"\xff\xd8\xff"):
        return "jpeg"
    if data.startswith((b"GIF87a", b"GIF89a")):
        return "gif"
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "webp"
    if data.startswith(b"BM") and int.from_bytes(data[14:18], "little") in _BMP_HEADER_SIZES:
        return "bmp"
    if data.startswith(b"\x1a\x45\xdf\xa3"):
        return "webm" if b"webm" in data[:64] else "mkv"
    if data[4:8] == b"ftyp":
        brands = data[8 : min(int.from_bytes(data[:4]), 256)]
        if b"avif" in brands or b"avis" in brands:
            return "avif"
        if not brands.startswith(_NO_VIDEO_BRANDS):
            return "mov" if brands.startswith(b"qt  ") else "mp4"
    return None
