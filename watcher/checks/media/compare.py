"""Whether two images or videos are the same one: they differ by no more than re-encoding does."""

from watcher.checks.media.decode import Decoded, Thumbnail

# Encoding errors cancel out over a few pixels and an edit does not, so cells are compared. One
# cell far off is a local edit; all cells a little off is a change of colour or exposure.
_LIGHT_CELL, _COLOUR_CELL = 6, 12
_FEWEST_CELLS = 4
_WORST_CELL = 24
_MEAN_CELL = 4.0


def is_same(a: Decoded, b: Decoded) -> bool:
    """Whether one is the other, re-encoded or resized but not edited."""
    if a.duration is None or b.duration is None:
        if len(a.samples) != 1 or len(b.samples) != 1:
            return False
    elif abs(a.duration - b.duration) > 0.15 + 0.02 * a.duration:
        return False
    if len(a.samples) == len(b.samples):
        pairs = list(zip(a.samples, b.samples, strict=True))
    else:
        few, many = sorted((a.samples, b.samples), key=len)
        pairs = [(one, min(many, key=lambda other: abs(other.at - one.at))) for one in few]
    size = (min(a.width, b.width), min(a.height, b.height))
    # A JPEG cannot hold transparency, so it was flattened onto one of the backdrops.
    enough = any if "jpeg" in (a.format, b.format) else all
    return bool(pairs) and all(
        enough(_look_alike(pair, backdrop, size) for backdrop in (0, -1)) for pair in pairs
    )


def _look_alike(pair: tuple[Thumbnail, Thumbnail], backdrop: int, size: tuple[int, int]) -> bool:
    """Whether two frames match on one backdrop. `size` is that of the smaller original."""
    from PIL import Image, ImageChops, ImageStat

    a, b = (Image.frombytes("RGB", (each.side, each.side), each.views[backdrop]) for each in pair)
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
