"""Running a program under a deadline, and leaving none of its processes behind."""

import asyncio
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import IO

INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "TZ", "TMPDIR")
MAX_OUTPUT = 1_000_000
_POLL = 0.02


class ProcessEnding(StrEnum):
    EXITED = "exited"
    NOT_STARTED = "not_started"
    TIMED_OUT = "timed_out"
    FLOODED = "flooded"


@dataclass(frozen=True)
class Ended:
    ending: ProcessEnding
    status: int | None = None
    """Negative for a signal."""
    stdout: bytes = b""
    stderr: bytes = b""


def environment(own: Mapping[str, str]) -> dict[str, str]:
    """The rest of the watcher's environment holds the secrets of every other probe."""
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    return {"PATH": os.defpath, **inherited, **own}


def find(program: str, folder: Path, env: Mapping[str, str]) -> Path | None:
    """The file that a process in `folder` would run."""
    if "/" in program:
        return folder / program
    places = (str(folder / each / program) for each in env["PATH"].split(os.pathsep))
    return next((Path(place) for place in places if shutil.which(place)), None)


class _Pipe:
    """Collects what is written to it, up to one byte more than the limit."""

    def __init__(self, stream: IO[bytes] | None) -> None:
        assert stream
        self.data = bytearray()
        self._stream, self._fd = stream, stream.fileno()
        os.set_blocking(self._fd, False)
        asyncio.get_running_loop().add_reader(self._fd, self._read)

    @property
    def full(self) -> bool:
        return len(self.data) > MAX_OUTPUT

    def _read(self) -> None:
        with suppress(BlockingIOError):
            while not self.full and (chunk := os.read(self._fd, MAX_OUTPUT + 1 - len(self.data))):
                self.data += chunk
            asyncio.get_running_loop().remove_reader(self._fd)

    def close(self) -> None:
        """It does not wait for the end, which a process that left the group could hold off."""
        self._read()
        asyncio.get_running_loop().remove_reader(self._fd)
        self._stream.close()


async def run(
    program: Path, arguments: Sequence[str], folder: Path, env: Mapping[str, str], timeout: float
) -> Ended:
    """However this ends, cancellation included, the program's process group is killed."""
    try:
        # asyncio's own subprocesses wait for the pipes, which a forgotten child keeps open.
        process = subprocess.Popen(
            [program, *arguments],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        return Ended(ProcessEnding.NOT_STARTED, stderr=str(error.strerror).encode())
    deadline = time.monotonic() + timeout
    out, err = _Pipe(process.stdout), _Pipe(process.stderr)
    try:
        while (status := process.poll()) is None and not (out.full or err.full):
            if time.monotonic() >= deadline:
                break
            await asyncio.sleep(_POLL)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        out.close()
        err.close()
        await _reaped(process)
    ending = ProcessEnding.TIMED_OUT if status is None else ProcessEnding.EXITED
    ending = ProcessEnding.FLOODED if out.full or err.full else ending
    return Ended(ending, status, bytes(out.data), bytes(err.data))


async def _reaped(process: subprocess.Popen[bytes]) -> None:
    """A process that is stuck in the kernel outlives SIGKILL, and must not hold up the verdict."""
    give_up = time.monotonic() + 5
    while process.poll() is None and time.monotonic() < give_up:
        await asyncio.sleep(_POLL)
