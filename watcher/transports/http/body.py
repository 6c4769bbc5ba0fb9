"""Reply bodies: decompressed under a cap, and converted to UTF-8."""

import codecs
import re
import zlib

from watcher.base.text import CUT, shown
from watcher.checks.media.formats import mime_type
from watcher.model.reasons import Reason
from watcher.transports.failures import Stopped

ACCEPT_ENCODING = "gzip, deflate"
_KEPT_OF_A_BODY_TOO_LARGE = 64_000
_LEFT_AS_THEY_ARE = ("utf-8", "ascii", "punycode", "idna", "unicode-escape", "raw-unicode-escape")
"""UTF-8, its subset, and codecs of Python's that are no charsets."""


class BodyReader:
    """Never holds much more than `limit` bytes, however well they were compressed."""

    def __init__(self, encoding: str, content_type: str, limit: int) -> None:
        self._content_type = content_type
        self._encoding = encoding.strip().lower()
        self._limit = limit
        self._received = 0
        self.so_far = bytearray()
        self._inflater: zlib._Decompress | None = None

    def __len__(self) -> int:
        return len(self.so_far)

    def feed(self, chunk: bytes) -> None:
        self._received += len(chunk)
        if self._encoding in ("", "identity", "none", "utf-8"):
            self.so_far += chunk
        elif self._encoding in ("gzip", "x-gzip", "deflate"):
            self._inflate(chunk)
        elif chunk:
            message = f"the reply is encoded as {shown(self._encoding)}, which cannot be read"
            raise Stopped(Reason.UNCLASSIFIED, f"{message} (asked for {ACCEPT_ENCODING})")
        if len(self.so_far) > self._limit or self._received > 2 * self._limit + 1000:
            message = f"the reply is larger than max_body ({self._limit:,} bytes, once decoded)"
            raise Stopped(Reason.TOO_LARGE, message)

    def _inflate(self, chunk: bytes) -> None:
        while chunk and len(self.so_far) <= self._limit:
            if self._inflater is None or self._inflater.eof:
                if self._inflater and chunk[0] != 0x1F:
                    return  # padding after the last member
                # Servers send `deflate` both with and without its zlib header.
                bare = self._encoding == "deflate" and chunk[0] & 0x0F != 8
                self._inflater = zlib.decompressobj(-15 if bare else 47)
            try:
                self.so_far += self._inflater.decompress(chunk, self._limit + 1 - len(self.so_far))
            except zlib.error as error:
                message = f"the reply is not the {self._encoding} that it claims to be ({error})"
                raise Stopped(Reason.UNCLASSIFIED, message) from None
            chunk = self._inflater.unused_data

    def whole(self) -> bytes:
        if self._inflater and not self._inflater.eof:
            raise Stopped(Reason.CONNECTION_LOST, f"the {self._encoding} reply ends too early")
        return _as_utf8(bytes(self.so_far), self._content_type)

    def start(self) -> bytes:
        """What arrived of a body that did not arrive whole."""
        size = _KEPT_OF_A_BODY_TOO_LARGE if len(self.so_far) > self._limit else self._limit
        kept = _as_utf8(bytes(self.so_far[:size]), self._content_type)
        return kept + CUT.encode() if kept else b""


def _as_utf8(body: bytes, content_type: str) -> bytes:
    if mime_type(body):  # whatever charset its label names
        return body
    declared = re.search(r"charset=\"?([\w.:-]{1,40})", content_type, re.IGNORECASE)
    charset = declared[1] if declared else "utf-8"
    if body.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        charset = "utf-32"
    elif body.startswith(codecs.BOM_UTF8):
        charset = "utf-8"
    elif body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        charset = "utf-16"
    try:
        if codecs.lookup(charset).name in _LEFT_AS_THEY_ARE:
            return body
        # One bad byte must not leave the rest unreadable, to checks and to the removal of secrets.
        return body.decode(charset, "replace").encode()
    except (LookupError, ValueError):
        return body
