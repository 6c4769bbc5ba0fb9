"""Child processes: starting one, running one under a deadline, and leaving none behind."""

import asyncio
import os
import shutil
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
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
    """What a program left: its ending, its exit status and its output."""

    ending: ProcessEnding
    status: int | None = None
    """Negative for a signal."""
    stdout: bytes = b""
    stderr: bytes = b""


def environment(own: Mapping[str, str]) -> dict[str, str]:
    """A program's variables. Few are inherited: the rest hold the secrets of other probes."""
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    return {"PATH": os.defpath, **inherited, **own}


def find(program: str, folder: Path, env: Mapping[str, str]) -> Path | None:
    """The file that a process in `folder` would run."""
    if "/" in program:
        return folder / program
    places = (str(folder / each / program) for each in env["PATH"].split(os.pathsep))
    return next((Path(place) for place in places if shutil.which(place)), None)


def start(
    command: Sequence[str | Path],
    folder: Path | None,
    env: Mapping[str, str],
    streams: Sequence[int],
) -> Popen[bytes]:
    """Start a program in a process group of its own. The caller must `kill` it."""
    # asyncio's own subprocesses wait for the pipes, which a forgotten child keeps open.
    stdin, out, err = streams
    return Popen(
        command, cwd=folder, env=env, stdin=stdin, stdout=out, stderr=err, start_new_session=True
    )


def signal_group(process: Popen[bytes], number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)


async def exit_status(
    process: Popen[bytes], timeout: float, give_up: Callable[[], bool] = lambda: False
) -> int | None:
    """The status once the program has exited, or None if the wait ends first."""
    deadline = time.monotonic() + timeout
    while process.poll() is None and time.monotonic() < deadline and not give_up():
        await asyncio.sleep(_POLL)
    return process.returncode


async def kill(process: Popen[bytes]) -> None:
    """Kill its group. A process stuck in the kernel outlives that, so the wait is bounded."""
    signal_group(process, signal.SIGKILL)
    await exit_status(process, 5.0)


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
    """Run a program to its end. Whatever happens, cancellation included, its group is killed."""
    try:
        process = start([program, *arguments], folder, env, (DEVNULL, PIPE, PIPE))
    except OSError as error:
        return Ended(ProcessEnding.NOT_STARTED, stderr=str(error.strerror).encode())
    out, err = _Pipe(process.stdout), _Pipe(process.stderr)
    try:
        status = await exit_status(process, timeout, lambda: out.full or err.full)
    finally:
        try:
            await kill(process)
        finally:
            out.close()
            err.close()
    ending = ProcessEnding.TIMED_OUT if status is None else ProcessEnding.EXITED
    ending = ProcessEnding.FLOODED if out.full or err.full else ending
    return Ended(ending, status, bytes(out.data), bytes(err.data))
