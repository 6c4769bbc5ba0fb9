"""Which format of image or video some bytes are, told by how they start."""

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


def mime_type(data: bytes) -> str | None:
    """The type that the first bytes show. It does not say that the rest is sound."""
    return MIME_TYPES.get(format_of(data) or "")


def format_of(data: bytes) -> str | None:
    """A key of `MIME_TYPES`, or None."""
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
