"""Real PNGs and MP4s. The libraries are imported on first use, so the site starts quickly."""

import functools
import io
import secrets

SIDE = 256
MAX_PIXELS = 16_000_000
_VIDEO_SIZE, _FRAMES, _FRAMES_A_SECOND = (320, 180), 24, 12


class BadImage(ValueError):
    pass


def picture(original: bytes | None = None) -> bytes:
    """A red circle on a sky; or, given an image, that image inverted, with the circle on it."""
    from PIL import Image, ImageDraw, ImageOps

    canvas = Image.new("RGB", (SIDE, SIDE), "lightskyblue")
    if original is not None:
        try:
            with Image.open(io.BytesIO(original), formats=["PNG", "JPEG", "WEBP"]) as given:
                if given.width * given.height > MAX_PIXELS:
                    raise ValueError
                canvas = ImageOps.invert(given.convert("RGB"))
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            raise BadImage(f"expected a PNG, JPEG or WebP of up to {MAX_PIXELS} pixels") from None
    radius = min(canvas.size) / 4
    centre = (canvas.width * (35 + secrets.randbelow(30)) / 100, canvas.height / 2)
    ImageDraw.Draw(canvas).circle(centre, radius, fill="red")
    file = io.BytesIO()
    canvas.save(file, "PNG")
    return file.getvalue()


@functools.cache
def video() -> bytes:
    """Two seconds of a red ball that rolls. Raises ImportError without PyAV."""
    import av
    from PIL import Image, ImageDraw

    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=_FRAMES_A_SECOND)
        stream.width, stream.height = _VIDEO_SIZE
        for number in range(_FRAMES):
            frame = Image.new("RGB", _VIDEO_SIZE, "lightskyblue")
            ImageDraw.Draw(frame).circle((40 + 10 * number, 120), 36, fill="red")
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))  # type: ignore[no-untyped-call]
        container.mux(stream.encode())
    return file.getvalue()
