"""Images and clips that are wrong in one way each, for the checks of `expect.media`."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction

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
        tries = ((f"the media is {name}", _made(replace(like, format=name))) for name in unwanted)
        yield "media format", tries
    for key, flaw, flawed in (
        ("min_width", "too narrow", replace(like, width=max(1, wanted.min_width - 1))),
        ("min_height", "too low", replace(like, height=max(1, wanted.min_height - 1))),
        ("min_duration", "too short", replace(like, duration=wanted.min_duration / 2)),
        ("not_blank", "blank", replace(like, blank=True)),
    ):
        if getattr(wanted, key):
            yield f"media {key}", [(f"the media is {flaw}", _made(flawed))]


def _made(like: Decoded) -> bytes:
    from PIL import Image

    size = (min(like.width, _LONGEST_SIDE), min(like.height, _LONGEST_SIDE))
    picture = Image.new("L", size) if like.blank else Image.linear_gradient("L").resize(size)
    picture, file = picture.convert("RGB"), io.BytesIO()
    if like.format not in _CONTAINERS or min(size) < 2:
        picture.save(file, "png" if like.format in _CONTAINERS else like.format)
        return file.getvalue()

    import av

    rate = Fraction(_FRAMES * 100, max(1, round(100 * (like.duration or 1))))
    with av.open(file, "w", _CONTAINERS[like.format]) as container:
        stream = container.add_stream("libvpx" if like.format == "webm" else "mpeg4", rate)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = (side // 2 * 2 for side in size)
        for _ in range(_FRAMES):
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))  # type: ignore[no-untyped-call]
        container.mux(stream.encode())
    return file.getvalue()
