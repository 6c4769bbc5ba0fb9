"""A file's bytes as lines of text, each with its exact end, in bounded memory."""

import codecs
import io
from collections import deque
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

import webencodings

from watcher.base.text import UTF_32_MARKS
from watcher.kinds.log.files import bytes_at

MAX_ROW = 4_000_000


class OutOfTime(Exception):
    """The run must stop before the end of the file."""


class Line(NamedTuple):
    """A line of text, and the offset in bytes at which it ends."""

    text: str
    end: int
    finished: bool
    too_long: bool = False
    undecodable: bool = False
    """Some bytes are not of the encoding, and stand as U+FFFD in `text`."""


def encoding_of(stream: BinaryIO, stated: str | None) -> str:
    """The codec that the file's byte-order mark names, or else the stated one, or else UTF-8."""
    start = bytes_at(stream, 0, 8)
    name = "utf-32" if start.startswith(UTF_32_MARKS) else stated or "utf-8"
    if name in ("utf-16", "utf-32"):  # reading from an offset needs the byte order
        name += "-be" if start.startswith(b"\0") else "-le"
    if name.startswith("utf-32"):
        return name
    # Given as a codec: as a label, latin-1 would mean cp1252, and cp437 would be unknown.
    _, encoding = webencodings.decode(start, webencodings.Encoding(name, codecs.lookup(name)))
    return str(encoding.codec_info.name)


class Lines:
    """The lines of a file, from `offset` to the first line end at or after `size`."""

    def __init__(
        self,
        stream: BinaryIO,
        encoding: str,
        offset: int,
        size: int,
        must_stop: Callable[[], bool],
    ) -> None:
        self.again: deque[Line] = deque()
        """Lines that were handed back."""
        self.ends_mid_character = False
        self.encoding, self._offset, self._size = encoding, offset, size
        self._wide = encoding if encoding.startswith(("utf-16", "utf-32")) else None
        self._must_stop, self._check_at = must_stop, offset + 50_000
        self._stream = stream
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
        undecodable = False
        if not (text.isascii() or self._wide):
            raw = text.encode("latin-1")
            try:
                text = raw.decode(self.encoding)
            except UnicodeDecodeError as error:
                text, undecodable = raw.decode(self.encoding, "replace"), not too_long
                self.ends_mid_character = not finished and error.end == len(raw)
        # Exports that were joined have a byte-order mark in the middle too. A writer that keeps
        # its place after copytruncate leaves a hole of zeros.
        return Line(text.lstrip("\ufeff\0\x1a"), self._offset, finished, too_long, undecodable)

    def adds_to(self, start: int, end: int) -> bool:
        """Whether these bytes hold more than a line's end."""
        position = self._stream.tell()
        added = bytes_at(self._stream, start, min(end, start + 16))
        self._stream.seek(position)
        return bool(added.strip(b"\r\n\0"))

    def _piece(self) -> str:
        if self._offset >= self._check_at:
            self._check_at = self._offset + 50_000
            if self._must_stop():
                raise OutOfTime
        text = self._text.readline(MAX_ROW)
        self._offset += len(text.encode(self._wide)) if self._wide else len(text)
        return text
