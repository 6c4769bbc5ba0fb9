"""Heavy work in child processes, where it holds no lock of the watcher's and can be killed."""

import asyncio
import atexit
import os
import pickle
import signal
import socket
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from functools import partial
from subprocess import DEVNULL, Popen
from typing import Any, TypeVar

import greenback

from watcher.checks import bounds
from watcher.checks.bounds import CheckStopped, TooSlow
from watcher.transports.fork_server import HURRY, NUMBER_BYTES, REQUEST_BYTES, Answer, Job

T = TypeVar("T")

JOB_SECONDS = 120.0
"""CPU for all the checks of a reply, or of a run."""
AT_ONCE, LOGS_AT_ONCE = 16, 8
"""Children for checks, and for logs. Neither sort waits for the other."""
GRACE = 2.0
"""Seconds for which a run still waits for children, once the watcher is stopping."""


class _ForkServer:
    """It is started at the first need, and again after it has ended for lack of work."""

    def __init__(self) -> None:
        self._running: tuple[Popen[bytes], socket.socket] | None = None
        atexit.register(self.close)

    def ask(self, module: str, line: socket.socket) -> None:
        if self._running and self._running[0].poll() is not None:
            self.close()
        self._running = self._running or self._start()
        request = module.encode().ljust(REQUEST_BYTES)
        socket.send_fds(self._running[1], [request], [line.fileno()])

    def _start(self) -> tuple[Popen[bytes], socket.socket]:
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        code = f"import sys; sys.path = {[*map(str, sys.path)]}; "
        code += "from watcher.transports.fork_server import main; main()"
        with theirs:
            # Its output is dropped: a crash of native code may print a reply.
            streams: dict[str, Any] = {"stdin": theirs, "stdout": DEVNULL, "stderr": DEVNULL}
            try:
                return Popen([sys.executable, "-c", code], process_group=0, **streams), ours
            except OSError:
                ours.close()
                raise

    def close(self) -> None:
        if self._running:
            (process, line), self._running = self._running, None
            line.close()
            if process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.wait()


_server = _ForkServer()


async def _receive(line: socket.socket, size: int) -> bytearray:
    data, have = bytearray(size), 0
    while have < size:
        more = await asyncio.get_running_loop().sock_recv_into(line, memoryview(data)[have:])
        if not more:
            raise ConnectionResetError("it ended")
        have += more
    return data


async def _new_child(module: str) -> tuple[socket.socket, int]:
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    try:
        with theirs:
            _server.ask(module, theirs)
        return ours, int.from_bytes(await _receive(ours, NUMBER_BYTES))
    except BaseException:
        ours.close()
        raise


def _signal(pid: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, number)


async def in_a_child(
    work: partial[Any], seconds: float, started: Callable[[int], None] = lambda _: None
) -> Answer:
    """Do work that can be pickled, with so much CPU at most. Cancelling it kills the child.

    Raises what the work raises, or CheckStopped. `started` is given the child's id.
    """
    job = pickle.dumps(Job(work, seconds, bounds.CHECK_SECONDS))
    try:
        try:
            line, pid = await _new_child(work.func.__module__)
        except OSError:  # the server may have been ending
            await asyncio.sleep(0.1)
            line, pid = await _new_child(work.func.__module__)
    except OSError as error:
        raise CheckStopped(f"no process could be started for it ({error})") from None
    with line:
        started(pid)
        try:
            await asyncio.get_running_loop().sock_sendall(line, job)
            del job
            size = int.from_bytes(await _receive(line, NUMBER_BYTES))
            answer: Answer = pickle.loads(await _receive(line, size))
        except OSError:
            why = f"its process took over {seconds:g} s of CPU, ran out of memory, or was killed"
            raise CheckStopped(why) from None
        except asyncio.CancelledError:
            _signal(pid, signal.SIGKILL)
            raise
    if answer.error:
        raise answer.error
    return answer


class Offload:
    """One run's heavy work. It notes what was stopped, so that the run cannot pass."""

    def __init__(self, places: asyncio.Semaphore) -> None:
        self.stopped: CheckStopped | None = None
        self.abandoned = False
        """Work was dropped because the run had to end."""
        self._places = places
        self._grace: float | None = None
        self._waits: dict[asyncio.Timeout, float] = {}
        """Each with the time from which it uses the grace."""
        self._children: set[int] = set()

    def hurry(self) -> None:
        """From now on, the run waits for GRACE seconds in all."""
        if self._grace is None:
            self._grace = GRACE
            for pid in self._children:
                _signal(pid, HURRY)
            for wait in self._waits:
                self._waits[wait] = time.monotonic()
                wait.reschedule(asyncio.get_running_loop().time() + GRACE)

    async def within(self, work: Callable[[], Awaitable[T]]) -> T:
        """Await work whose synchronous code may call `movable` functions."""
        before = bounds.MOVER.set(self._move)
        try:
            return await greenback.with_portal_run(work)
        finally:
            bounds.MOVER.reset(before)

    def _move(self, work: Any) -> Any:
        if greenback.has_portal():
            return greenback.await_(self._check(work))
        before = bounds.MOVER.set(None)  # a thread, or a task that did not begin with `within`
        try:
            return work()
        finally:
            bounds.MOVER.reset(before)

    async def do(self, work: partial[T], size: int | None = None) -> T:
        """Do pure work on `size` bytes, by default its arguments': here if it is brief."""
        with suppress(TooSlow):
            return bounds.trial(work, bounds.size_of(work.args) if size is None else size)
        return await self._check(work)

    async def _check(self, work: partial[T]) -> T:
        async with self.waiting(), self._places:
            return await self.in_a_child(work, JOB_SECONDS)

    @asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        """For a wait on heavy work. Raises CheckStopped once the grace is used up."""
        wait = asyncio.timeout(self._grace)
        try:
            async with wait:
                self._waits[wait] = time.monotonic()
                try:
                    yield
                finally:
                    waited = time.monotonic() - self._waits.pop(wait)
                    self._grace = None if self._grace is None else self._grace - waited
        except TimeoutError:
            if not wait.expired():
                raise
            self.abandoned = True
            raise CheckStopped("the run had to end") from None

    async def in_a_child(self, work: partial[T], seconds: float) -> T:
        own: set[int] = set()

        def started(pid: int) -> None:
            own.add(pid)
            self._children.add(pid)
            if self._grace is not None:
                _signal(pid, HURRY)

        try:
            result: T = (await in_a_child(work, seconds, started)).result
        except CheckStopped as error:
            self.stopped = error
            raise
        finally:
            self._children -= own
        return result


async def in_a_thread(work: Callable[[], T]) -> T:
    """For a call that may hang, as on a dead mount. It takes no thread that others wait for, and
    the watcher can exit without it."""
    done: Future[T] = Future()

    def run() -> None:
        if done.set_running_or_notify_cancel():
            try:
                done.set_result(work())
            except Exception as error:
                done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(done)
