"""Counting the bytes that a server sends to a driver which reads its own socket.

libpq takes in a whole row, of up to 1 GB, before its caller can look at it, and has no setting to
limit that. So its socket is swapped for one end of a local pair, and two threads copy the bytes
between that pair and the server. They copy encrypted bytes just as well, so TLS is not affected.
"""

import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from watcher.transports.failures import Stopped
from watcher.transports.servers.line import Line

_CHUNK = 65_536


@contextmanager
def metered(descriptor: int, line: Line) -> Iterator[None]:
    """Have the line count what arrives at a connected socket, and hang up when it is too much.

    The driver must close its descriptor before the block ends.
    """
    with socket.socket(fileno=socket.dup(descriptor)) as server:
        drivers_end, driver = socket.socketpair()
        with driver:
            with drivers_end:
                drivers_end.setblocking(False)
                os.dup2(drivers_end.fileno(), descriptor, inheritable=False)
            server.setblocking(True)
            requests = _start_copying(driver, server, lambda _: None)
            replies = _start_copying(server, driver, line.count_received)
            try:
                yield
            finally:
                requests.join(line.timeout)  # It still has the driver's goodbye to pass on.
                _hang_up(server, driver)
                requests.join()
                replies.join()


def _start_copying(
    source: socket.socket, sink: socket.socket, count: Callable[[int], None]
) -> threading.Thread:
    def copy() -> None:
        with suppress(OSError, Stopped):
            while data := source.recv(_CHUNK):
                count(len(data))
                sink.sendall(data)
        _hang_up(sink)

    thread = threading.Thread(target=copy, daemon=True)
    thread.start()
    return thread


def _hang_up(*sockets: socket.socket) -> None:
    for connection in sockets:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
