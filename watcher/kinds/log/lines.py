"""A file's bytes as lines of text, each with its exact end, in bounded memory."""

import codecs
import io
import os
from collections import deque
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

from watcher.kinds.log.evidence import Unreadable

MAX_ROW = 4_000_000
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_NOT_TEXT = (b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ")


class OutOfTime(Exception):
    pass


class Line(NamedTuple):
    text: str
    end: int
    finished: bool
    too_long: bool = False


def encoding_of(stream: BinaryIO, stated: str | None) -> str | None:
    """None is UTF-8, with Windows-1252 for a line that is not."""
    stream.seek(0)
    start = stream.read(8)
    if start.startswith(_NOT_TEXT):
        raise Unreadable(
            "is compressed, or a workbook; save it as CSV, or narrow `file` to leave it out"
        )
    for mark, codec in _MARKS:
        if start.startswith(mark):
            return codec
    if stated and stated not in ("utf-16", "utf-32"):
        return stated
    if stated == "utf-32":
        return "utf-32-le" if start[:1] != b"\0" else "utf-32-be"
    zeros = [byte == 0 for byte in start[:4]]
    if zeros == [True, False] * 2:
        return "utf-16-be"
    return "utf-16-le" if stated or zeros == [False, True] * 2 else None


class Lines:
    """Reads from `offset` to the first line end at or after `size`."""

    def __init__(
        self,
        stream: BinaryIO,
        encoding: str | None,
        offset: int,
        size: int,
        must_stop: Callable[[], bool],
    ) -> None:
        self.again: deque[Line] = deque()
        """Lines that were handed back."""
        self.guessed = False
        self._encoding, self._offset, self._size = encoding, offset, size
        self._wide = encoding if encoding and encoding.startswith(("utf-16", "utf-32")) else None
        self._must_stop, self._check_at = must_stop, offset + 50_000
        stream.seek(offset)
        # Latin-1 gives one character for each byte, so that offsets stay exact whatever is there.
        self._text = io.TextIOWrapper(stream, self._wide or "latin-1", "replace", newline="")

    def close(self) -> None:
        self._text.detach()

    def next(self) -> Line | None:
        if self.again:
            return self.again.popleft()
        if self._offset >= self._size or not (text := self._piece()):
            return None
        last, too_long = text, False
        while len(last) == MAX_ROW and last[-1] not in "\r\n":
            too_long, last = too_long or bool(last.strip("\0")), self._piece()
            text = text[:200] if too_long else last
        finished = last.endswith(("\n", "\r"))
        if not finished:
            self._size = 0  # what is appended from now on is the rest of this line
        if not text.isascii():
            # Exports that were joined have a byte-order mark in the middle too.
            text = (text if self._wide else self._decoded(text)).lstrip("\ufeff")
        # A writer that keeps its place after copytruncate leaves a hole of zeros.
        return Line(text.lstrip("\0\x1a"), self._offset, finished, too_long)

    def adds_to(self, start: int, end: int) -> bool:
        """Whether these bytes hold more than a line's end."""
        added = os.pread(self._text.fileno(), min(16, max(0, end - start)), start)
        return bool(added.strip(b"\r\n\0"))

    def _piece(self) -> str:
        if self._offset >= self._check_at:
            self._check_at = self._offset + 50_000
            if self._must_stop():
                raise OutOfTime
        text = self._text.readline(MAX_ROW)
        self._offset += len(text.encode(self._wide)) if self._wide else len(text)
        return text

    def _decoded(self, text: str) -> str:
        raw = text.encode("latin-1")
        try:
            return raw.decode(self._encoding or "utf-8")
        except UnicodeDecodeError:
            self.guessed = self.guessed or raw.endswith((b"\n", b"\r"))
            return raw.decode(self._encoding or "cp1252", "replace")
