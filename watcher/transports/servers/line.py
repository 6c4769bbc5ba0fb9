"""One request to a server, made by a thread that the event loop can cut off at its deadline."""

import asyncio
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import Any

from watcher.base.urls import server_of
from watcher.model.evidence import Failure, Reply, Request
from watcher.model.reasons import Reached, Reason
from watcher.transports.clock import Stopwatch
from watcher.transports.failures import RequestPhase, Stopped, timed_out, translate
from watcher.transports.servers.base import refusal
from watcher.transports.session import Draft, Session

OVERHEAD = 1_000_000
"""Room, in bytes, for what a database sends or reads besides the rows, such as column names."""


class Line:
    """A connection of its own for one request, as the thread and the loop both see it."""

    def __init__(self, peer: str, timeout: float, max_body: int) -> None:
        self.peer, self.timeout, self.max_body = peer, timeout, max_body
        self.phase = RequestPhase.CONNECTING
        self.is_undone = False
        """What was sent is a write that the server forgets with the connection."""
        self.held = ExitStack()
        """Closed once the reply is handed over."""
        self._received = 0
        self._cut: Callable[[], object] | None = None
        self._over = False
        self._lock = threading.Lock()

    def connect(self, address: tuple[str, int] | str) -> socket.socket:
        """To a host and a port, or to a path."""
        if isinstance(address, str):
            made = self.held.enter_context(socket.socket(socket.AF_UNIX))
            made.settimeout(self.timeout)
            made.connect(address)
        else:
            made = self.held.enter_context(socket.create_connection(address, self.timeout))
            made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        made.settimeout(None)
        self.watch(made.fileno())
        return made

    def watch(self, descriptor: int) -> None:
        """Shut this socket down at the deadline. The copy outlives a driver's own closing of it."""
        copy = self.held.enter_context(socket.socket(fileno=socket.dup(descriptor)))
        self.cut_by(lambda: copy.shutdown(socket.SHUT_RDWR))

    def cut_by(self, cut: Callable[[], object]) -> None:
        with self._lock:
            self._cut = cut
            self._refuse_if_over()

    def sending(self, *, uncommitted: bool = False) -> None:
        """Say so first. Nothing is sent once the loop has reported how far the request got."""
        with self._lock:
            self._refuse_if_over()
            self.phase, self.is_undone = RequestPhase.SENT, uncommitted

    def count_received(self, size: int) -> None:
        """Count bytes from the server before a driver stores them. Raise if they are too many."""
        self._received += size
        if self.has_received_too_much:
            raise self.too_large()

    @property
    def has_received_too_much(self) -> bool:
        """A reply that fits `max_body` can take twice that on the wire, where bytes go as hex."""
        return self._received > 2 * self.max_body + OVERHEAD

    def too_large(self) -> Stopped:
        message = f"the reply is larger than max_body ({self.max_body:,} bytes)"
        return Stopped(Reason.TOO_LARGE, message)

    def _refuse_if_over(self) -> None:
        if self._over:
            raise TimeoutError

    def end(self, *, cutting: bool) -> None:
        with self._lock, suppress(OSError):
            if cutting and self._cut and not self._over:
                self._over = True
                self._cut()
            self._over = True


async def ask(
    work: Callable[[Line], Reply], request: Request, draft: Draft, session: Session[Any]
) -> None:
    """Have a thread do the work, and add the exchange to `draft.seen`."""
    peer = server_of(request.url) or request.url
    async with session.network.http.gate.admit(("", peer, 0)):
        line, watch = Line(peer, session.timeout, session.target.max_body), Stopwatch(session.clock)
        done: Future[Reply] = Future()
        reply, failure = None, None
        try:
            threading.Thread(target=_work, args=(work, line, done), daemon=True).start()
            async with asyncio.timeout(session.timeout):
                reply = await asyncio.wrap_future(done)
        except TimeoutError:
            line.end(cutting=True)
            failure = timed_out(line.phase, peer, session.timeout, watch.stalled)
        except Stopped as stop:
            failure = stop.failure
        except ImportError as error:
            failure = Failure(Reason.PROBE_ERROR, f"its driver cannot be loaded: {error}")
        except (OSError, UnicodeError) as error:
            failure = translate(error, line.phase, peer)
        finally:
            line.end(cutting=True)
    if failure and failure.reason is Reason.AUTH_REJECTED:
        reply = refusal(failure.reason, failure.message)
    elif failure and line.is_undone:
        reply = refusal(failure.reason, "it was not committed")
    reached = line.phase.reached if failure else Reached.ANSWERED
    draft.seen.append(watch.exchange(request, reached, reply=reply, failure=failure))
    if failure:
        raise Stopped.by(failure)


def _work(work: Callable[[Line], Reply], line: Line, done: Future[Reply]) -> None:
    if not done.set_running_or_notify_cancel():
        return
    with suppress(Exception), line.held:
        try:
            reply = work(line)
        except Exception as error:
            line.end(cutting=True)  # or closing would read the rest of an endless reply
            done.set_exception(error)
        else:
            line.end(cutting=False)
            done.set_result(reply)
