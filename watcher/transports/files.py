"""Finding the files that a probe's `file` names."""

import glob
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path


def matching_paths(pattern: str) -> Iterator[str]:
    """The paths that a glob names. Raises OSError if its folder may not be read."""
    # A glob alone is silent about such a folder, which would blame the job that writes there.
    folder = Path(*takewhile(lambda part: not glob.has_magic(part), Path(pattern).parent.parts))
    with suppress(FileNotFoundError, NotADirectoryError):
        os.scandir(folder).close()
    return glob.iglob(pattern, recursive=True)  # noqa: PTH207


def regular_files(paths: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Those of the paths that are still there and are plain files, each with its status."""
    for path in paths:
        with suppress(FileNotFoundError):
            if stat.S_ISREG((status := Path(path).stat()).st_mode):
                yield path, status
