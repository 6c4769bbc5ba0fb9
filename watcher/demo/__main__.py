"""Serves the practice site on loopback."""

import argparse
import asyncio
import socket
from contextlib import nullcontext, suppress
from pathlib import Path

import uvicorn

from watcher.demo.back_office import Office
from watcher.demo.faults import FAULTS
from watcher.demo.models.media import video
from watcher.demo.site import DEFAULT_TTL, Site

HOST = "127.0.0.1"


def main() -> None:
    parser = _parser()
    arguments = parser.parse_args()
    try:
        site = Site(arguments.ttl, arguments.fault)
        if arguments.webhook:
            site.bookings.send_webhooks_to(arguments.webhook)
    except ValueError as error:
        parser.error(str(error))
    if bool(arguments.folder) != bool(arguments.watcher):
        parser.error("the jobs need both --folder and --watcher; give both, or neither")
    try:
        office = Office(site, arguments.folder, arguments.watcher) if arguments.folder else None
    except OSError as error:
        parser.error(f"cannot make {error.filename}: {error.strerror}; choose another --folder")
    if not 0 <= arguments.port <= 65535:
        parser.error(f"the port is {arguments.port}; expected 0 to 65535")
    try:
        listener = socket.create_server((HOST, arguments.port))
    except OSError as error:
        parser.error(f"cannot listen: {error.strerror}; --port 0 picks a free port")

    config = uvicorn.Config(site.app, log_level="warning", timeout_graceful_shutdown=2)
    with listener, suppress(KeyboardInterrupt):
        # asyncio leaves Nagle's algorithm on for such a socket, which would delay replies by 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        print(f"listening on http://{HOST}:{listener.getsockname()[1]}", flush=True)
        asyncio.run(_serve(config, listener, office))


async def _serve(config: uvicorn.Config, listener: socket.socket, office: Office | None) -> None:
    if office:  # a watcher is coming, and the first video is slow to make
        with suppress(ImportError):
            video()
    async with office.working() if office else nullcontext():
        await uvicorn.Server(config).serve([listener])


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m watcher.demo",
        description=__doc__,
        epilog="faults:\n" + "\n".join(f"  {name:23}{text}" for name, text in FAULTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--port", type=int, required=True, help="0 picks a free port")
    ttl_help = "how long the cache keeps a reply (default: %(default)s)"
    add("--ttl", type=float, default=DEFAULT_TTL, metavar="SECONDS", help=ttl_help)
    fault_help = "faults that are on from the start; may be repeated"
    add("--fault", action="extend", nargs="+", default=[], metavar="NAME", help=fault_help)
    folder_help = "run the jobs and the agent too, with their files in office/ here"
    add("--folder", type=Path, help=folder_help)
    add("--watcher", metavar="URL", help="the watcher that the jobs ping")
    add("--webhook", metavar="URL", help="a URL on loopback that gets the webhooks about bookings")
    return parser


if __name__ == "__main__":
    main()
