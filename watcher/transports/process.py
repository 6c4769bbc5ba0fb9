"""Child processes: starting one, running one under a deadline, and leaving none behind."""

import asyncio
import atexit
import logging
import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from tempfile import TemporaryFile
from typing import IO

from watcher.transports import guardian

log = logging.getLogger(__name__)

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


class _Sessions:
    """The sessions of the children that are running, and the guardian that is told of them."""

    def __init__(self) -> None:
        self._ids: set[int] = set()
        self._guardian: Popen[bytes] | None = None
        self._lock = threading.Lock()

    def guard(self) -> None:
        """Start a guardian, unless one is running."""
        with self._lock:
            if not self._guardian or self._guardian.poll() is not None:
                self._replace_guardian()

    def add(self, session: int) -> None:
        with self._lock:
            self._ids.add(session)
            self._tell(session)

    def remove(self, session: int) -> None:
        with self._lock:
            self._ids.discard(session)
            self._tell(-session)

    def _tell(self, number: int) -> None:
        with suppress(BrokenPipeError):
            pipe = self._guardian and self._guardian.stdin
            if pipe and pipe.write(b"%d\n" % number):
                return
        self._replace_guardian()

    def _replace_guardian(self) -> None:
        if self._guardian:
            log.warning("the process that ends children after a crash is lost; starting another")
            self._guardian.kill()
            self.close()
        script = Path(guardian.__file__)
        # Its command line avoids the watcher's folders, so that a kill by name spares it.
        command = [os.path.realpath(sys.executable), "-I", "-S", script.name]
        try:
            self._guardian = Popen(
                command,
                bufsize=0,
                cwd=script.parent,
                stdin=PIPE,
                stdout=DEVNULL,
                stderr=DEVNULL,
                start_new_session=True,
            )
            assert self._guardian.stdin
            os.set_blocking(self._guardian.stdin.fileno(), False)
            self._guardian.stdin.write(b"".join(b"%d\n" % each for each in self._ids))
        except OSError as error:
            log.warning("child processes would outlive a crash of the watcher: %s", error)

    def close(self) -> None:
        """End the guardian's input, and so the guardian."""
        ending, self._guardian = self._guardian, None
        if ending:
            with suppress(TimeoutExpired):
                ending.communicate(timeout=1)


_sessions = _Sessions()
atexit.register(_sessions.close)


def start(
    command: Sequence[str | Path],
    folder: Path | None,
    env: Mapping[str, str],
    streams: Sequence[int],
) -> Popen[bytes]:
    """Start a program in a session of its own, which ends with the watcher at the latest.

    The caller must `kill` it, even if it has exited.
    """
    _sessions.guard()
    # asyncio's own subprocesses wait for the pipes, which a forgotten child keeps open.
    stdin, out, err = streams
    process = Popen(
        command, cwd=folder, env=env, stdin=stdin, stdout=out, stderr=err, start_new_session=True
    )
    _sessions.add(process.pid)
    return process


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
    """Kill its session. A process stuck in the kernel outlives that, so the wait is bounded."""
    guardian.kill_sessions({process.pid})
    _sessions.remove(process.pid)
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
    program: Path,
    arguments: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    timeout: float,
    given: bytes = b"",
) -> Ended:
    """Run a program to its end, with `given` as its input. Whatever happens, it is killed."""
    try:
        with ExitStack() as opened:
            stdin = DEVNULL
            if given:  # from a file, which cannot fill up as a pipe does
                os.pwrite(stdin := opened.enter_context(TemporaryFile()).fileno(), given, 0)
            process = start([program, *arguments], folder, env, (stdin, PIPE, PIPE))
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or error
        return Ended(ProcessEnding.NOT_STARTED, stderr=str(why).encode())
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
