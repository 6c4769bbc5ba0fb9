"""The log's record of pings that were refused, since a job seldom shows anyone the answer."""

import logging
import re

from starlette.types import Scope

from watcher.config.loaded import Config
from watcher.web.pings import is_ping, parse_address

_QUIET = 600.0
_LIKE_A_UUID = re.compile(r"/[0-9a-f]{8}-[0-9a-f-]{20}", re.IGNORECASE)
"""A mistyped token without `/ping` is a ping only by its looks."""
_UNKNOWN = "no heartbeat has this token or name, or what follows it is no action"
_WHY = {
    400: "its exit status or its rid is not valid",
    401: "a ping by name needs WATCHER_TOKEN, or a token with the role ping",
    403: "its token lacks the role ping, it looks like a page on another site, or it names a host "
    "that is not the watcher's",
    405: "use GET, HEAD, POST or PUT",
    429: "pings are coming too fast",
    503: "the store cannot commit",
}

log = logging.getLogger(__name__)


class RefusedPings:
    """Logs one line in ten minutes for each probe and status, and never a path with its token."""

    def __init__(self) -> None:
        self._latest: dict[tuple[str | None, int], tuple[float, int]] = {}
        """When the last line was written, and how many refusals have had none since."""

    def note(self, config: Config, scope: Scope, status: int, now: float) -> None:
        """Take note of any request that was refused."""
        if not (is_ping(config, scope["path"]) or _LIKE_A_UUID.match(scope["path"])):
            return
        address = parse_address(config, scope["path"])
        name = address.probe.name if address else None
        logged_at, unlogged = self._latest.get((name, status), (now - 2 * _QUIET, 0))
        if now - logged_at < _QUIET:
            self._latest[name, status] = logged_at, unlogged + 1
            return
        self._latest[name, status] = now, 0
        client = scope["client"][0] if scope.get("client") else "an unknown address"
        why = _WHY.get(status, "it could not be handled") if name else _UNKNOWN
        more = f" ({unlogged} more since the last such line)" if unlogged else ""
        told = name or "no known probe", client, status, why, more
        log.warning("a ping for %s from %s was refused with %d: %s%s", *told)
