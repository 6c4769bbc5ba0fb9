"""Images and clips that are wrong in one way each, for the checks of `expect.media`."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace

from watcher.checks.expect import Media
from watcher.checks.media.decode import Decoded, decode

_LONGEST_SIDE = 2048
_FRAMES = 4
_CONTAINERS = {"mp4": "mp4", "mov": "mov", "mkv": "matroska", "webm": "webm"}


def flawed_media(wanted: Media, good: bytes) -> Iterator[tuple[str, Iterable[tuple[str, bytes]]]]:
    """Each check's name, with what is tried against it."""
    seen = decode(good)
    like = replace(seen, blank=False)
    yield "media", [("the media is cut short", good[: len(good) // 2]), ("it is no media", b"{}")]
    if wanted.format:
        others = [*(_CONTAINERS if seen.kind == "video" else ()), "png", "jpeg", "gif", "bmp"]
        unwanted = (name for name in others if name not in wanted.format)
        yield (
            "media format",
            ((f"the media is {n}", _made(replace(like, format=n))) for n in unwanted),
        )
    if least := wanted.min_width:
        narrow = _made(replace(like, width=max(1, least - 1)))
        yield "media min_width", [("the media is too narrow", narrow)]
    if least := wanted.min_height:
        low = _made(replace(like, height=max(1, least - 1)))
        yield "media min_height", [("the media is too low", low)]
    if seconds := wanted.min_duration:
        short = _made(replace(like, duration=seconds / 2))
        yield "media min_duration", [("the media is too short", short)]
    if wanted.not_blank:
        yield "media not_blank", [("the media is blank", _made(replace(like, blank=True)))]


def _made(like: Decoded) -> bytes:
    from PIL import Image

    size = (min(like.width, _LONGEST_SIDE), min(like.height, _LONGEST_SIDE))
    picture = Image.new("L", size) if like.blank else Image.linear_gradient("L").resize(size)
    picture, file = picture.convert("RGB"), io.BytesIO()
    if like.format not in _CONTAINERS or min(size) < 2:
        picture.save(file, "png" if like.format in _CONTAINERS else like.format)
        return file.getvalue()

    from fractions import Fraction

    import av

    rate = Fraction(_FRAMES * 100, max(1, round(100 * (like.duration or 1))))
    with av.open(file, "w", _CONTAINERS[like.format]) as container:
        stream = (
            container.add_stream("libvpx", rate)
            if like.format == "webm"
            else container.add_stream("mpeg4", rate)
        )
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = (side // 2 * 2 for side in size)
        for _ in range(_FRAMES):
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))  # type: ignore[no-untyped-call]
        container.mux(stream.encode())
    return file.getvalue()
