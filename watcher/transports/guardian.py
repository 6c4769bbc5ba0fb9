"""The guardian: a process that ends the watcher's children when the watcher cannot.

Its input is a pipe that only the watcher holds, so the input ends however the watcher does. Each
line is a session's id, negative once that session is over. It runs as a script, without
site-packages.
"""

import os
import signal
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress

_ROUNDS = 10


def _pids() -> list[int]:
    if sys.platform == "linux":
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]  # noqa: PTH208
    with os.popen("/bin/ps -A -o pid=") as listing:
        return [int(line) for line in listing]


def _groups_in(sessions: Collection[int]) -> Iterator[int]:
    with suppress(OSError):
        for pid in filter(None, _pids()):  # to `getsid`, 0 is the caller
            with suppress(OSError):
                if os.getsid(pid) in sessions:
                    yield os.getpgid(pid)


def kill_sessions(sessions: Collection[int]) -> None:
    """Kill every process group in them: `timeout` and shells with job control make their own."""
    groups, killed = set(sessions), set[int]()
    for _ in range(_ROUNDS):
        if not groups:
            return
        for group in groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)
        killed |= groups
        groups = set(_groups_in(sessions)) - killed


def main() -> None:
    sessions: set[int] = set()
    for number in map(int, sys.stdin):
        if number > 0:
            sessions.add(number)
        else:
            sessions.discard(-number)
    kill_sessions(sessions)


if __name__ == "__main__":
    main()
