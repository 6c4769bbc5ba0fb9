"""Real HTTP servers on loopback, scripted by a function, that record what they were sent."""

import json
import socket
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


@dataclass
class Seen:
    """A request as the server got it. Header names are in lower case."""

    method: str
    target: str
    headers: dict
    body: bytes
    at: float
    socket: "socket.socket" = field(repr=False)

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return {name: values[0] for name, values in parse_qs(urlsplit(self.target).query).items()}

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Answer:
    """A body that is not text or bytes is sent as JSON."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)


HANG_UP = None
"""A script returns this to close the connection, after whatever it wrote to `seen.socket`."""


def delayed(seconds, answer):
    """A script that answers after a wait."""
    return lambda _: time.sleep(seconds) or answer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self._answer
        raise AttributeError(name)

    def _answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = Seen(self.command, self.path, headers, body, time.time(), self.connection)
        self.server.requests.append(seen)
        answer = self.server.script(seen)
        assert answer is HANG_UP or isinstance(answer, Answer), f"the script returned {answer!r}"
        if answer is HANG_UP:
            self.close_connection = True
            return
        payload, extra = answer.body, {}
        if not isinstance(payload, str | bytes):
            payload, extra = json.dumps(payload), {"content-type": "application/json"}
        payload = payload.encode() if isinstance(payload, str) else payload
        self.send_response(answer.status)
        for name, value in (extra | {"content-length": len(payload)} | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(payload)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 512
    block_on_close = False

    def __init__(self, script, tls=None, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        if tls:
            self.socket = tls.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.script = script if callable(script) else lambda _: script
        self.requests, self.errors = [], []
        self.port = self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.closing = threading.Event()
        """A script that hangs waits on this."""

    @property
    def lines(self):
        return [f"{seen.method} {seen.target}" for seen in self.requests]

    def finish_request(self, request, address):
        with suppress(OSError):  # clients hang up on purpose
            super().finish_request(request, address)

    def handle_error(self, request, address):
        self.errors.append(sys.exception())


@contextmanager
def serving(script, **options):
    """`script` is an Answer, or a function from Seen to an Answer or HANG_UP.

    An error in the script is raised when the block ends, and so fails the test.
    """
    with Server(script, **options) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.02])
        thread.start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
            thread.join()
    if server.errors:
        raise server.errors[0]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
