"""Which cursor belongs to which file, after renames, copies, truncations and rewrites."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path
from typing import BinaryIO

from watcher.kinds.log.evidence import Cursor
from watcher.transports.files import matching_paths, regular_files

_HEAD = 2048
_EDGE = 500_000
_FOLLOWED_FOR = 86400
"""Seconds for which a file that was rotated out of the glob may still be written to."""


@dataclass(frozen=True)
class FoundFile:
    path: str
    inode: int
    size: int
    modified: float


def _regular(paths: Iterable[str]) -> list[FoundFile]:
    """The plain files among the paths: oldest first, and once each however many links it has."""
    found: dict[object, FoundFile] = {}
    for path, status in regular_files(sorted(paths)):
        seen = FoundFile(path, status.st_ino, status.st_size, status.st_mtime)
        found.setdefault((status.st_dev, status.st_ino or path), seen)
    return sorted(found.values(), key=lambda seen: seen.modified)


def find_files(pattern: str) -> list[FoundFile]:
    return _regular(matching_paths(pattern))


def _digest(stream: BinaryIO, *spans: tuple[int, int]) -> str:
    digest = blake2b(digest_size=8)
    for start, end in spans:
        digest.update(os.pread(stream.fileno(), max(0, end - start), start))
    return digest.hexdigest()


def _head(stream: BinaryIO, cursor: Cursor) -> str:
    return _digest(stream, (0, min(cursor.end, _HEAD)))


def _body(stream: BinaryIO, cursor: Cursor) -> str:
    end = cursor.end
    return _digest(stream, (0, min(end, _EDGE)), (max(_EDGE, end - _EDGE), end))


def _rest(stream: BinaryIO, cursor: Cursor) -> str:
    return _digest(stream, (cursor.offset, min(cursor.size, cursor.offset + _HEAD)))


def with_signature(cursor: Cursor, stream: BinaryIO) -> Cursor:
    head, body, rest = _head(stream, cursor), _body(stream, cursor), _rest(stream, cursor)
    return replace(cursor, head=head, body=body, rest=rest)


def lost_its_rest(cursor: Cursor, stream: BinaryIO) -> bool:
    return bool(cursor.unread) and _rest(stream, cursor) != cursor.rest


def is_untouched(cursor: Cursor, seen: FoundFile) -> bool:
    return (cursor.inode, cursor.size, cursor.modified) == (seen.inode, seen.size, seen.modified)


def continues(cursor: Cursor, stream: BinaryIO) -> bool:
    """Whether the file still begins with what the cursor has read."""
    if not cursor.end:  # nothing to know it by but the file itself
        return os.fstat(stream.fileno()).st_ino == cursor.inode
    return _head(stream, cursor) == cursor.head and _body(stream, cursor) == cursor.body


def _furthest(seen: FoundFile, cursors: Iterable[Cursor]) -> Cursor | None:
    fitting = [each for each in cursors if each.end <= seen.size]
    with suppress(OSError), Path(seen.path).open("rb") as stream:
        for cursor in sorted(fitting, key=lambda each: -each.end):
            if is_untouched(cursor, seen) or continues(cursor, stream):
                return cursor
    return None


def pair_with_cursors(
    files: list[FoundFile], cursors: tuple[Cursor, ...], dated: bool, now: float
) -> tuple[list[tuple[FoundFile, Cursor | None]], list[Cursor]]:
    """Each file with its cursor, and the cursors that have no file.

    Rows that are `dated` are the same rows wherever they turn up. Others may just look alike, so
    their cursor passes to another file only when its own is gone.
    """
    by_path = {each.path: each for each in cursors if not each.gone}
    by_inode = {each.inode: each for each in cursors if not each.gone}
    pairs: dict[FoundFile, Cursor | None] = {}
    for seen in files:
        own = [each for each in (by_inode.get(seen.inode), by_path.get(seen.path)) if each]
        pairs[seen] = _furthest(seen, own)
    used = set(pairs.values())
    left = [each for each in cursors if each not in used]
    for seen, cursor in pairs.items():
        if cursor is None or not is_untouched(cursor, seen):
            reached = cursor.end if cursor else 0
            others = (each for each in (cursors if dated else left) if each.offset > reached)
            pairs[seen] = further = _furthest(seen, others) or cursor
            left = [each for each in left if each is not further]
    rotated: dict[FoundFile, Cursor] = {}
    for cursor in [each for each in left if not each.gone]:
        if moved := _rotated(cursor, {each.inode for each in (*pairs, *rotated)}):
            rotated[moved] = cursor
            left.remove(cursor)
    for seen, cursor in list(rotated.items()):
        if is_untouched(cursor, seen) and not cursor.unread and now - seen.modified > _FOLLOWED_FOR:
            del rotated[seen]
    return [*rotated.items(), *pairs.items()], left


def _rotated(cursor: Cursor, taken: set[int]) -> FoundFile | None:
    """Where a cursor's file may have gone in its folder: renamed, or copied to a longer name."""
    path = Path(cursor.path)
    try:
        with os.scandir(path.parent) as entries:
            near = _regular(
                each.path
                for each in entries
                if each.inode() == cursor.inode or each.name.startswith(path.stem)
            )
    except OSError:
        return None
    for seen in sorted(near, key=lambda each: (each.inode != cursor.inode, -each.modified)):
        # An older rotation begins with the same header, but was not written since the last look.
        recent = seen.modified >= cursor.modified
        if seen.inode not in taken and recent and _furthest(seen, [cursor]):
            return seen
    return None
