"""Decoding images and videos, held to one named format and a bounded amount of work.

Pillow and PyAV are slow to import, so each function imports what it needs.
"""

import hashlib
import io
import struct
from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from watcher.base.templates import Unusable
from watcher.checks.bounds import give_up_trial
from watcher.checks.media.formats import MIME_TYPES, format_of

if TYPE_CHECKING:
    from av.container import InputContainer
    from PIL.Image import Image as Picture

# Work is bounded rather than seconds, so that the same bytes always get the same verdict.
MAX_PIXELS = 40_000_000
MAX_FRAMES = 7_200
MAX_ANIMATION_PIXELS = 250_000_000
MAX_VIDEO_PIXELS = 2_500_000_000

_BRIEF_PIXELS = 300_000
"""Each step of decoding such a picture is over in a moment."""
_CODECS = "h264,hevc,vp8,vp9,libvpx,libvpx-vp9,av1,libdav1d,libaom-av1,mpeg4,mjpeg,prores"
_EBML_SEGMENT = b"\x18\x53\x80\x67"
_FRAME_SIDE = 128
_STILL_SIDE = 256
_MOST_SAMPLES = 64
_FLAT = 8
"""The range of levels, out of 255, within which a picture is one colour."""


class Undecodable(Exception):
    """The bytes are no whole image or video. The text completes "the media …"."""


@dataclass(frozen=True)
class Thumbnail:
    """A small, square copy of the frame that is shown `at` so many seconds."""

    at: float
    side: int
    views: tuple[bytes, ...]
    """RGB pixels: once, or on white and on black if the picture has transparency."""


@dataclass(frozen=True)
class Decoded:
    """An image or a video that decoded to its end."""

    kind: Literal["image", "video"]
    format: str
    width: int
    height: int
    duration: float | None
    """In seconds; None for a still image."""
    blank: bool
    """No frame shows more than one flat colour."""
    samples: tuple[Thumbnail, ...] = field(default=(), repr=False)


# Observing and judging decode the same bytes. A digest is kept, as the bytes may be large.
_recent: deque[tuple[bytes, Decoded | str]] = deque(maxlen=8)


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


def _decode(data: bytes) -> Decoded:
    if not data:
        raise Undecodable("is empty")
    if (name := format_of(data)) is None:
        # The bytes are not quoted: the start of a secret could not be recognised and removed.
        looks = {b"<": "HTML or XML", b"{": "JSON"}.get(data[:200].lstrip()[:1])
        what = f"looks like {looks}" if looks else "is of an unknown format"
        raise Undecodable(f"{what} ({len(data):,} bytes; expected {', '.join(MIME_TYPES)})")
    is_video = MIME_TYPES[name].startswith("video/")
    return _decode_video(data, name) if is_video else _decode_image(data, name)


def _decode_image(data: bytes, name: str) -> Decoded:
    from PIL import Image, UnidentifiedImageError

    Image.init()
    if name.upper() not in Image.OPEN:
        raise Unusable(f"this Pillow cannot read {name}; run: pip install --upgrade pillow")
    try:
        _check_size(*_canvas(data, name))
        return _read_image(data, name)
    except Undecodable:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise Undecodable(f"is over the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise _damaged(name, "its header cannot be read") from None
    except Exception as error:  # on damaged data, Pillow's readers raise nearly anything
        raise _damaged(name, error) from None


def _decode_video(data: bytes, name: str) -> Decoded:
    give_up_trial()
    try:
        import av
    except ImportError:
        advice = "in a clone, run: pip install '.[video]'"
        raise Unusable(f"decoding a video needs PyAV; {advice}") from None
    boxed = name in ("mp4", "mov")
    # FFmpeg takes the end of the data for the end of the video, and would pass a cut file.
    if not (_boxes_are_whole(data) if boxed else _segment_is_whole(data)):
        raise _damaged(name, "it is shorter than its header says")
    # With the demuxer named and no protocol allowed, nothing in the data can open anything else.
    options = {
        "protocol_whitelist": "none",
        "codec_whitelist": _CODECS,
        "max_pixels": str(MAX_PIXELS),
    }
    demuxer = "mov" if boxed else "matroska"
    try:
        with av.open(
            io.BytesIO(data), "r", format=demuxer, options=options, metadata_errors="replace"
        ) as container:
            return _read_video(container, name)
    except Undecodable:
        raise
    except Exception as error:  # PyAV maps FFmpeg's codes onto many built-in exceptions
        raise _damaged(name, getattr(error, "strerror", None) or error) from None


def _read_image(data: bytes, name: str) -> Decoded:
    from PIL import Image, ImageOps

    with Image.open(io.BytesIO(data), formats=[name.upper()]) as opened:
        _check_size(*opened.size)
        opened.verify()
    if name == "gif" and not data.rstrip(b"\0\r\n").endswith(b"\0;"):
        raise _damaged(name, "its end marker is missing")
    sampler, seconds, pixels = _Sampler(), 0.0, 0
    with Image.open(io.BytesIO(data), formats=[name.upper()]) as opened:
        # Further pictures in a JPEG are previews and depth maps, not frames.
        count = 1 if name == "jpeg" else getattr(opened, "n_frames", 1)
        _check_work(count, count * opened.width * opened.height, MAX_ANIMATION_PIXELS)
        for index in range(count):
            opened.seek(index)
            _check_size(*opened.size)
            pixels += opened.width * opened.height
            _check_work(count, pixels, MAX_ANIMATION_PIXELS)
            opened.load()
            if count == 1:
                ImageOps.exif_transpose(opened, in_place=True)
            if sampler.wants_next():
                sampler.add(seconds, opened, moving=count > 1)
            seconds += (opened.info.get("duration") or 0) / 1000
        duration = round(seconds, 3) if count > 1 else None
        return Decoded("image", name, *opened.size, duration, sampler.blank, sampler.samples)


def _read_video(container: "InputContainer", name: str) -> Decoded:
    from av.stream import Disposition

    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise Undecodable(f"is {name} with no video track")
    stream = streams[0]
    codec = stream.codec_context
    if codec is None or codec.name not in _CODECS.split(","):
        raise Undecodable(f"is {name} in a codec that is not read (expected one of {_CODECS})")
    _check_size(codec.width, codec.height)
    _check_work(stream.frames, stream.frames * codec.width * codec.height, MAX_VIDEO_PIXELS)
    codec.options = {"max_pixels": str(MAX_PIXELS), "err_detect": "explode"}
    period = 1 / float(stream.guessed_rate or 25)
    sampler, frames, pixels, size = _Sampler(), 0, 0, (0, 0)
    start, end = None, 0.0
    for packets, packet in enumerate(container.demux(stream)):
        _check_work(packets, pixels, MAX_VIDEO_PIXELS)
        for frame in packet.decode():
            if frame.is_corrupt:
                raise _damaged(name, f"frame {frames + 1} is corrupt")
            frames, pixels = frames + 1, pixels + frame.width * frame.height
            at = end if frame.pts is None else frame.time
            if start is None:
                start, end, size = at, at, (frame.width, frame.height)
                size = size[::-1] if frame.rotation % 180 else size
            lasts = float((frame.duration or 0) * (frame.time_base or 0)) or period
            end = max(end, at + lasts)
            if sampler.wants_next():
                small = frame.reformat(_FRAME_SIDE, _FRAME_SIDE, "rgb24", interpolation="AREA")
                sampler.add(at - start, small.to_image().rotate(frame.rotation), moving=True)  # type: ignore[no-untyped-call]
    if start is None:
        raise Undecodable(f"is {name} with no frames")
    return Decoded("video", name, *size, round(end - start, 3), sampler.blank, sampler.samples)


class _Sampler:
    """Keeps evenly spread frames of a sequence whose length is not known yet."""

    def __init__(self) -> None:
        self.samples: tuple[Thumbnail, ...] = ()
        self.blank = True
        self._stride = 1
        self._seen = 0

    def wants_next(self) -> bool:
        index, self._seen = self._seen, self._seen + 1
        if len(self.samples) == _MOST_SAMPLES and index % self._stride == 0:
            self.samples, self._stride = self.samples[::2], self._stride * 2
        return index % self._stride == 0

    def add(self, at: float, picture: "Picture", *, moving: bool) -> None:
        side = _FRAME_SIDE if moving else _STILL_SIDE
        views = _views(picture, side)
        self.blank = self.blank and all(map(_is_flat, views))
        self.samples += (Thumbnail(at, side, tuple(view.tobytes() for view in views)),)


def _views(picture: "Picture", side: int) -> list["Picture"]:
    from PIL import Image

    if picture.mode.startswith("I"):  # converting would clip 16-bit levels to white
        picture = picture.point(lambda level: level / 257).convert("L")
    mode = "RGBA" if picture.has_transparency_data else "RGB"
    picture = picture if picture.mode == mode else picture.convert(mode)
    small = picture.resize((side, side), Image.Resampling.BICUBIC)
    if mode == "RGB" or small.getchannel("A").getextrema() == (255, 255):
        return [small.convert("RGB")]
    backdrops = (Image.new("RGBA", small.size, colour) for colour in ("white", "black"))
    return [Image.alpha_composite(backdrop, small).convert("RGB") for backdrop in backdrops]


def _is_flat(picture: "Picture") -> bool:
    from PIL import ImageStat

    return all(high - low <= _FLAT for low, high in ImageStat.Stat(picture).extrema)


def _canvas(data: bytes, name: str) -> tuple[int, int]:
    """The declared size, for the formats whose readers allocate a canvas as they open."""
    if name == "png" and data[12:16] == b"IHDR":
        return int.from_bytes(data[16:20]), int.from_bytes(data[20:24])
    if name == "gif":
        return struct.unpack_from("<HH", data, 6)
    if name == "webp" and data[12:16] == b"VP8X":
        return int.from_bytes(data[24:27], "little") + 1, int.from_bytes(data[27:30], "little") + 1
    return 0, 0


def _boxes_are_whole(data: bytes) -> bool:
    at = 0
    for _ in range(4 * MAX_FRAMES):
        if at + 8 > len(data):
            break
        size = int.from_bytes(data[at : at + 4])
        if size == 0:  # the box runs to the end of the file
            return True
        at += max(8, int.from_bytes(data[at + 8 : at + 16]) if size == 1 else size)
    return at == len(data)


def _segment_is_whole(data: bytes) -> bool:
    at = data.find(_EBML_SEGMENT, 0, 1024) + len(_EBML_SEGMENT)
    if not len(_EBML_SEGMENT) <= at < len(data):
        return False
    length = 9 - data[at].bit_length()
    unknown = (1 << 7 * length) - 1  # what a live recording writes
    size = int.from_bytes(data[at : at + length]) & unknown
    return size == unknown or at + length + size <= len(data)


def _check_size(width: int, height: int) -> None:
    if width * height > _BRIEF_PIXELS:
        give_up_trial()
    if width * height > MAX_PIXELS:
        raise Undecodable(f"is {width}x{height}, over the limit of {MAX_PIXELS:,} pixels")


def _check_work(frames: int, pixels: int, limit: int) -> None:
    if frames > MAX_FRAMES or pixels > limit:
        most = f"{MAX_FRAMES:,} frames or {limit:,} pixels in all"
        raise Undecodable(f"is over the limit of {most}; ask for a shorter or smaller one")


def _damaged(name: str, cause: object) -> Undecodable:
    return Undecodable(f"is a cut or damaged {name} ({cause})")
