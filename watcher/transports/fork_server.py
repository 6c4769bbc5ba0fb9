"""The process that forks a child for each piece of heavy work. `offload.py` is its client.

The watcher has threads, so it cannot safely fork itself. This process has none, and its children
share its imports. It leads their process group, and kills that group when the watcher's end of its
socket closes, which even kill -9 brings about.
"""

import gc
import os
import pickle
import resource
import select
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple, NoReturn

from watcher.checks import bounds

REQUEST_BYTES, NUMBER_BYTES = 128, 8
HURRY = signal.SIGUSR1
hurried = threading.Event()
"""Set in a child whose run must end soon. Work that can stop halfway heeds it."""
_IDLE_SECONDS = 600.0
_NICENESS = 5
_NATIVE_MEMORY = 1_000_000_000
_IMPORTED_LATE = ("jsonschema_rs", "referencing.jsonschema", "PIL.Image")
"""The watcher imports these at their first use, which each child would pay for again."""


class Job(NamedTuple):
    """What a child is to do, and the seconds of CPU that it has in all and for each check."""

    work: Callable[[], Any]
    seconds: float
    check_seconds: float


class Answer(NamedTuple):
    """What the work returned or raised, and the seconds of CPU that it took."""

    result: Any
    error: Exception | None
    seconds: float


def _serve(watcher: socket.socket) -> None:
    """Each request is the name of a module to import, with a socket for the child."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # no zombies
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a clean-up at shutdown may need a child
    signal.signal(HURRY, lambda *_: hurried.set())
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.set_threshold(200_000)  # a large document is millions of objects, and none is garbage
    for name in _IMPORTED_LATE:
        import_module(name)
    while (asked := select.select([watcher], [], [], _IDLE_SECONDS)[0]) or _has_children():
        if not asked:
            continue
        request, sockets, _, _ = socket.recv_fds(watcher, REQUEST_BYTES, 1)
        if not sockets:
            return
        with suppress(ImportError):  # the child meets it again, and reports it
            import_module(request.decode().strip())
        gc.freeze()
        with socket.socket(fileno=sockets[0]) as line, suppress(OSError):
            if os.fork() == 0:
                watcher.close()
                _child(line)


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def _child(line: socket.socket) -> NoReturn:
    """Sends its id, takes a job, and sends the answer with its length."""
    try:
        line.sendall(os.getpid().to_bytes(NUMBER_BYTES))
        os.nice(_NICENESS)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        bounds.FORKER.set(in_a_fork)

        def work() -> Any:
            job: Job = pickle.load(line.makefile("rb"))
            bounds.CHECK_SECONDS = job.check_seconds
            _die_after(job.seconds)
            return job.work()

        answer = _answer(work)
        line.sendall(len(answer).to_bytes(NUMBER_BYTES))
        line.sendall(answer)
    finally:
        os._exit(0)


def _die_after(seconds: float) -> None:
    """The kernel ends the process after so much CPU, whatever code is running."""
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, seconds)


def _answer(work: Callable[[], Any]) -> bytes:
    try:
        return pickle.dumps(Answer(work(), None, sum(os.times()[:4])))
    except Exception as error:
        error.add_note(f"In the child process:\n{traceback.format_exc()}")
        try:
            pickle.loads(pickled := pickle.dumps(Answer(None, error, 0.0)))
        except Exception:
            return pickle.dumps(Answer(None, RuntimeError(repr(error)), 0.0))
        return pickled


def in_a_fork(work: Callable[[], Any]) -> Any:
    """One native check in a process of its own, so that the rest outlives the check's end.

    Only a process without threads may call it.
    """
    reading, writing = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            _die_after(bounds.CHECK_SECONDS)
            held = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_DATA, (2 * held + _NATIVE_MEMORY,) * 2)
            with os.fdopen(writing, "wb") as pipe:
                pipe.write(_answer(work))
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        pickled = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if status == -signal.SIGPROF:
        raise bounds.stopped_after(bounds.CHECK_SECONDS)
    answer: Answer = Answer(None, MemoryError(), 0.0) if status else pickle.loads(pickled)
    if isinstance(answer.error, MemoryError):
        raise bounds.CheckStopped("it ran out of memory; simplify the check")
    if answer.error:
        raise answer.error
    return answer.result


def main() -> None:
    try:
        _serve(socket.socket(fileno=sys.stdin.fileno()))
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)
