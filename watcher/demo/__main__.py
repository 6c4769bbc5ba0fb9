"""Serves the practice site on loopback."""

import argparse
import socket
from contextlib import suppress

import uvicorn

from watcher.demo.faults import FAULTS
from watcher.demo.site import DEFAULT_TTL, Site

HOST = "127.0.0.1"


def main() -> None:
    parser = _parser()
    arguments = parser.parse_args()
    try:
        site = Site(arguments.ttl, arguments.fault)
    except ValueError as error:
        parser.error(str(error))
    if not 0 <= arguments.port <= 65535:
        parser.error(f"the port is {arguments.port}; expected 0 to 65535")
    try:
        listener = socket.create_server((HOST, arguments.port))
    except OSError as error:
        parser.error(f"cannot listen: {error.strerror}; --port 0 picks a free port")

    server = uvicorn.Server(
        uvicorn.Config(site.app, log_level="warning", timeout_graceful_shutdown=2)
    )
    with listener, suppress(KeyboardInterrupt):
        # asyncio leaves Nagle's algorithm on for such a socket, which would delay replies by 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        print(f"listening on http://{HOST}:{listener.getsockname()[1]}", flush=True)
        server.run([listener])


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m watcher.demo",
        description=__doc__,
        epilog="faults:\n" + "\n".join(f"  {name:20}{text}" for name, text in FAULTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--port", type=int, required=True, help="0 picks a free port")
    parser.add_argument(
        "--ttl",
        type=float,
        default=DEFAULT_TTL,
        metavar="SECONDS",
        help="how long the cache keeps a reply (default: %(default)s)",
    )
    parser.add_argument(
        "--fault",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME",
        help="faults that are on from the start; may be repeated",
    )
    return parser


if __name__ == "__main__":
    main()
