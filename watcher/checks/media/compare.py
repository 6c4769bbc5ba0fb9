"""Small copies of frames, and whether two sets of them differ by more than encoding does."""

from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageChops, ImageStat

FRAME_SIDE = 128
_STILL_SIDE = 256
_MOST_SAMPLES = 64
_FLAT = 8
"""The range of levels, out of 255, within which a picture is one colour."""
# Encoding errors cancel out over a few pixels and an edit does not, so cells are compared. One
# cell far off is a local edit; all cells a little off is a change of colour or exposure.
_LIGHT_CELL, _COLOUR_CELL = 6, 12
_FEWEST_CELLS = 4
_WORST_CELL = 24
_MEAN_CELL = 4.0


@dataclass(frozen=True)
class Thumbnail:
    at: float
    side: int
    views: tuple[bytes, ...]
    """RGB pixels: once, or on white and on black if the picture has transparency."""

    def pictures(self) -> list[Image.Image]:
        return [Image.frombytes("RGB", (self.side, self.side), view) for view in self.views]


class Sampler:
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

    def add(self, at: float, picture: Image.Image, *, moving: bool) -> None:
        side = FRAME_SIDE if moving else _STILL_SIDE
        views = _views(picture, side)
        self.blank = self.blank and all(map(_is_flat, views))
        self.samples += (Thumbnail(at, side, tuple(view.tobytes() for view in views)),)


def look_alike(
    a: Sequence[Thumbnail], b: Sequence[Thumbnail], size: tuple[int, int], *, flattened: bool
) -> bool:
    """`size` is the smaller original's. `flattened`: one's format cannot hold transparency."""
    if len(a) == len(b):
        pairs = list(zip(a, b, strict=True))
    else:
        few, many = sorted((a, b), key=len)
        pairs = [(one, min(many, key=lambda other: abs(other.at - one.at))) for one in few]
    for one, other in pairs:
        ours, theirs = one.pictures(), other.pictures()
        matches = (_matches(ours[backdrop], theirs[backdrop], size) for backdrop in (0, -1))
        if not (any(matches) if flattened else all(matches)):
            return False
    return bool(pairs)


def _views(picture: Image.Image, side: int) -> list[Image.Image]:
    if picture.mode.startswith("I"):  # converting would clip 16-bit levels to white
        picture = picture.point(lambda level: level / 257).convert("L")
    mode = "RGBA" if picture.has_transparency_data else "RGB"
    small = (picture if picture.mode == mode else picture.convert(mode)).resize(
        (side, side), Image.Resampling.BICUBIC
    )
    if mode == "RGB" or small.getchannel("A").getextrema() == (255, 255):
        return [small.convert("RGB")]
    backdrops = (Image.new("RGBA", small.size, colour) for colour in ("white", "black"))
    return [Image.alpha_composite(backdrop, small).convert("RGB") for backdrop in backdrops]


def _is_flat(picture: Image.Image) -> bool:
    return all(high - low <= _FLAT for low, high in ImageStat.Stat(picture).extrema)


def _matches(a: Image.Image, b: Image.Image, size: tuple[int, int]) -> bool:
    cells = (_LIGHT_CELL, _COLOUR_CELL, _COLOUR_CELL)
    bands = zip(a.convert("YCbCr").split(), b.convert("YCbCr").split(), cells, strict=True)
    for ours, theirs, cell in bands:
        most = min(a.width, b.width) // 2
        across, down = (max(_FEWEST_CELLS, min(most, length // cell)) for length in size)
        coarse = (band.resize((across, down), Image.Resampling.BILINEAR) for band in (ours, theirs))
        difference = ImageStat.Stat(ImageChops.difference(*coarse))
        if difference.extrema[0][1] > _WORST_CELL or difference.mean[0] > _MEAN_CELL:
            return False
    return True
