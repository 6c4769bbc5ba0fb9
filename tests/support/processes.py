"""Which processes are running, and who started them, as Linux's /proc says."""

from contextlib import suppress
from pathlib import Path


def children(pid):
    found = []
    for file in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            found += map(int, file.read_text().split())
    return found


def descendants(pid):
    with suppress(OSError):
        return {each for child in children(pid) for each in (child, *descendants(child))}
    return set()


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False
