"""Which cursor belongs to which file, after renames, copies, truncations and rewrites."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from typing import BinaryIO

from watcher.kinds.log.evidence import Cursor, Unreadable
from watcher.kinds.log.files import PACKED, FoundFile, bytes_at, opened, plain_files

_HEAD = 2048
_EDGE = 500_000
_FOLLOWED_FOR = 86400
"""Seconds for which a file that was rotated out of the glob may still be written to."""


def _digest(stream: BinaryIO, *spans: tuple[int, int]) -> str:
    digest = blake2b(digest_size=8)
    for start, end in spans:
        digest.update(bytes_at(stream, start, end))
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
    size = cursor.packed or cursor.size
    return (cursor.inode, size, cursor.modified) == (seen.inode, seen.size, seen.modified)


def continues(cursor: Cursor, stream: BinaryIO) -> bool:
    """Whether the file still begins with what the cursor has read."""
    if not cursor.end:  # nothing to know it by but the file itself
        return os.fstat(stream.fileno()).st_ino == cursor.inode
    return _head(stream, cursor) == cursor.head and _body(stream, cursor) == cursor.body


def _furthest(seen: FoundFile, cursors: Iterable[Cursor]) -> Cursor | None:
    ranked = sorted(cursors, key=lambda each: -each.end)
    if not ranked or is_untouched(ranked[0], seen):
        return next(iter(ranked), None)
    with suppress(OSError, Unreadable), opened(seen.path) as stream:
        for cursor in ranked:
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
        pairs[seen] = _furthest(seen, [each for each in own if is_untouched(each, seen)] or own)
    used = set(pairs.values())
    left = [each for each in cursors if each not in used]
    for seen, cursor in pairs.items():
        if cursor is None or not is_untouched(cursor, seen):
            reached = cursor.end if cursor else 0
            others = (each for each in (cursors if dated else left) if each.offset > reached)
            pairs[seen] = further = _furthest(seen, others) or cursor
            left = [each for each in left if each is not further]
    rotated: dict[FoundFile, Cursor | None] = {}
    for cursor in [each for each in left if not each.gone]:
        if moved := _rotated(cursor, {each.inode for each in (*pairs, *rotated)}):
            rotated[moved] = cursor
            left.remove(cursor)
    for seen in files:
        # A cursor that has read little more than a header fits the next file as well as its own.
        if (last := by_path.get(seen.path)) and (pairs[seen] is not last or last.end < _HEAD):
            taken = {each.inode for each in (*pairs, *rotated)}
            rotated |= dict.fromkeys(_unseen_rotations(seen, last, taken))
    followed = [
        (seen, cursor)
        for seen, cursor in sorted(rotated.items(), key=lambda pair: pair[0].modified)
        if not (cursor and is_untouched(cursor, seen) and not cursor.unread)
        or now - seen.modified <= _FOLLOWED_FOR
    ]
    return [*followed, *pairs.items()], left


def _beside(cursor: Cursor) -> list[FoundFile]:
    """The files of its folder that have its file's inode, or the start of its name."""
    path = Path(cursor.path)
    start = path.name.partition(".")[0]
    try:
        with os.scandir(path.parent) as entries:
            near = (e for e in entries if e.inode() == cursor.inode or e.name.startswith(start))
            return plain_files(each.path for each in near)
    except OSError:
        return []


def _rotated(cursor: Cursor, taken: set[int]) -> FoundFile | None:
    """Where a cursor's file may have gone: renamed, copied to a longer name, or compressed."""
    for seen in sorted(_beside(cursor), key=lambda f: (f.inode != cursor.inode, -f.modified)):
        # An older rotation begins with the same header, but was not written since the last look.
        # A compressor may keep only the whole seconds of that time.
        recent = seen.modified >= cursor.modified or seen.modified == int(cursor.modified)
        if seen.inode not in taken and recent and _furthest(seen, [cursor]):
            return seen
    return None


def rotates_in_place(cursor: Cursor) -> bool:
    """Whether its folder holds rotations of its file, or its file is one."""
    others = [each.path for each in _beside(cursor) if each.path != cursor.path]
    return any(_is_a_rotation(p, cursor.path) or _is_a_rotation(cursor.path, p) for p in others)


def _is_a_rotation(found: str, of: str) -> bool:
    """By its name, such as `a.log.2.gz`, `a.log-20260304`, `a.2.log` or `a-2026-03-04.log`."""
    path, between = Path(of), r"([._-]\d{4}-?\d\d-?\d\d[\dT._-]*|\.\d+)"
    name, stem, suffix = map(re.escape, (path.name, path.stem, path.suffix))
    pattern = rf"({name}([._-]\d[\dT._-]*)?|{stem}{between}{suffix})({PACKED})?"
    return bool(re.fullmatch(pattern, Path(found).name))


def _unseen_rotations(live: FoundFile, last: Cursor, taken: set[int]) -> list[FoundFile]:
    """Files named as rotations of this one, written since the last look, that no cursor knows."""
    if is_untouched(last, live):
        return []
    found = [each for each in _beside(last) if _is_a_rotation(each.path, live.path)]
    new = [each for each in found if each.inode not in taken and each.modified > last.modified]
    return [each for each in new if not _is_a_copy(each, live)]


def _is_a_copy(seen: FoundFile, live: FoundFile) -> bool:
    """As it is between a copy and the truncation."""
    with suppress(OSError, Unreadable), opened(seen.path) as copy, opened(live.path) as stream:
        return bytes_at(stream, 0, _HEAD).startswith(bytes_at(copy, 0, _HEAD))
    return False
