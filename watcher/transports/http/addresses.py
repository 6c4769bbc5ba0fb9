"""`addresses`: the servers behind one name, each of which a step reads."""

import asyncio
import socket
from typing import Any

from watcher.model.evidence import Failure
from watcher.model.reasons import Reason
from watcher.transports.clock import Stopwatch
from watcher.transports.failures import RequestPhase, Stopped, timed_out, translate
from watcher.transports.http.step import MOST_ADDRESSES
from watcher.transports.lookup import bracketed, look_up
from watcher.transports.session import Session


class Lookups:
    """Each name is looked up once in a run, so that its servers stay the same throughout."""

    def __init__(self, session: Session[Any]) -> None:
        self._session = session
        self._found: dict[str, list[str] | Failure] = {}

    async def servers(self, host: str) -> list[str]:
        """Raises Stopped if there are none, or too many."""
        if host not in self._found:
            found = await self._look_up(host)
            self._found.setdefault(host, found)
        if isinstance(found := self._found[host], Failure):
            raise Stopped.by(found)
        return found

    async def _look_up(self, host: str) -> list[str] | Failure:
        timeout, watch = self._session.timeout, Stopwatch(self._session.clock)
        try:
            found = await asyncio.wait_for(look_up(host), timeout)
        except TimeoutError:
            return timed_out(RequestPhase.CONNECTING, host, timeout, watch.stalled)
        except (OSError, UnicodeError) as error:
            return translate(error, RequestPhase.CONNECTING, host)
        # On a machine without IPv6, those addresses say nothing of the target.
        if any(":" not in each for each in found):
            found = [each for each in found if ":" not in each or _has_a_route(each)]
        if len(found) > MOST_ADDRESSES:
            message = f"{host} has {len(found)} addresses, and the limit is {MOST_ADDRESSES}"
            return Failure(Reason.PROBE_ERROR, f"{message}; list some in `addresses`")
        return sorted(map(bracketed, found))


def _has_a_route(address: str) -> bool:
    """Connecting a datagram socket sends nothing."""
    try:
        with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as trial:
            return trial.connect_ex((address, 9)) == 0
    except OSError:
        return False
