"""Images and videos for tests: never blank, and different for each seed."""

import io
import random
from functools import cache

from PIL import Image, ImageDraw


def picture(seed=0, width=128, height=96):
    """Coloured shapes on a gradient; a seed gives the same scene at any size."""
    chance = random.Random(seed)

    def colour():
        return tuple(chance.randrange(256) for _ in range(3))

    size = (width, height)
    fade = Image.linear_gradient("L").resize(size)
    image = Image.composite(
        Image.new("RGB", size, colour()), Image.new("RGB", size, colour()), fade
    )
    draw = ImageDraw.Draw(image)
    for shape in [draw.ellipse, draw.rectangle] * 4:
        x, y, side = chance.uniform(0, 0.8), chance.uniform(0, 0.8), chance.uniform(0.1, 0.4)
        shape((x * width, y * height, (x + side) * width, (y + side) * height), colour())
    return image


def encoded(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def png(seed=0, width=128, height=96):
    return encoded(picture(seed, width, height), "png")


def jpeg(seed=0, width=128, height=96, quality=85):
    """With the same seed, it is `png` re-encoded."""
    return encoded(picture(seed, width, height), "jpeg", quality=quality)


def frames(seed=0, width=128, height=96, count=10):
    """A white square crossing the seed's picture."""
    scene = picture(seed, width, height)
    found = [scene.copy() for _ in range(count)]
    for index, frame in enumerate(found):
        x = index * width // count
        ImageDraw.Draw(frame).rectangle((x, height // 3, x + width // 6, height // 2), "white")
    return found


def filmed(pictures, container="mp4", codec="libx264", rate=10, muxing=None, **options):
    import av

    buffer = io.BytesIO()
    with av.open(buffer, "w", format=container, options=muxing or {}) as output:
        stream = output.add_stream(codec, rate=rate, options=options)
        stream.width, stream.height = pictures[0].size
        stream.pix_fmt = "yuv420p"
        for each in pictures:
            output.mux(stream.encode(av.VideoFrame.from_image(each)))
        output.mux(stream.encode())
    return buffer.getvalue()


@cache
def mp4(seed=0, width=128, height=96, seconds=1, crf=23):
    """H.264 at 10 frames a second. Another `crf` gives the same video, re-encoded."""
    return filmed(frames(seed, width, height, round(seconds * 10)), crf=str(crf))
