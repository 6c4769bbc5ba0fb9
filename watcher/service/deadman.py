"""The outgoing ping that tells someone else that this watcher is doing its work."""

import logging
import re
import time
from collections.abc import Callable

from watcher.checks.acknowledgements import why_no_acknowledgement
from watcher.config.loaded import Config
from watcher.model.evidence import Visit
from watcher.reports.snapshot import Snapshot
from watcher.transports.clock import RunClock
from watcher.transports.notifications.settings import Deadman
from watcher.transports.session import Draft, Network, Session
from watcher.transports.settings import Step, Target

_TIMEOUT = 10.0
_RETRY = 10.0
_IGNORED = re.compile(r"OK \(([a-z ]{1,40})\)")
"""Healthchecks answers 200 `OK (not found)` or `OK (rate limited)` to a ping that it drops."""

log = logging.getLogger(__name__)


class DeadmanPinger:
    """Pings the deadman's URL for as long as the store works and no verdict is overdue."""

    def __init__(self, network: Network, snapshot: Callable[[], Snapshot]) -> None:
        self.trouble: str | None = None
        """Why the last ping that was sent failed or was not counted. It has no part of the URL."""
        self.counted = False
        """Whether the last ping that was sent was counted. It is False until one has been sent."""
        self._network, self._snapshot = network, snapshot
        self._deadman: Deadman | None = None
        self._next = 0.0
        self._logged: str | None = None

    async def tick(self, config: Config) -> None:
        deadman = config.shared.deadman
        if deadman != self._deadman:
            self._deadman, self._next, self.trouble, self.counted = deadman, 0.0, None, False
        if deadman is None or time.monotonic() < self._next:
            return
        wait = min(_RETRY, deadman.every)
        if held_back := _why_not(self._snapshot()):
            self._log(held_back)
        else:
            visit = await self._ping(deadman)
            self.trouble = _trouble_in(visit)
            self.counted = self.trouble is None
            self._log(self.trouble)
            # To ask again sooner would mend no refusal, and would keep a rate limit in force.
            if not visit.failure and visit.replies[-1].status < 500:
                wait = deadman.every
        self._next = time.monotonic() + wait

    async def _ping(self, deadman: Deadman) -> Visit:
        home = re.sub(r"//(?:[^/]*@)?([^/?#]*).*", r"//\1", deadman.url)  # where `tls` applies
        own = {"base_url": home, "tls": deadman.tls, "proxy": deadman.proxy}
        target, clock = Target.model_validate(own), RunClock(self._network.stalls)
        session = Session(network=self._network, target=target, clock=clock, timeout=_TIMEOUT)
        return await Step.model_validate({"url": deadman.url}).perform(Draft("", {}), session)

    def _log(self, problem: str | None) -> None:
        if problem and problem != self._logged:
            log.warning("the deadman was not pinged: %s", problem)
        elif self._logged and not problem:
            log.info("the deadman is pinged again")
        self._logged = problem


def _trouble_in(visit: Visit) -> str | None:
    """Why a ping did not count. A reply is not quoted, since it may repeat the secret path."""
    if visit.failure:
        advice = "check the URL, and whether it needs `tls.ca` or `proxy`"
        return f"the request failed ({visit.failure.reason.value}); {advice}"
    reply = visit.replies[-1]
    if not reply.ok:
        return f"it answered with status {reply.status}; check the URL"
    if ignored := _IGNORED.fullmatch(reply.text.strip()):
        return f"it answered `{ignored[0]}`, and did not count the ping; check the URL and `every`"
    if instead := why_no_acknowledgement(reply):
        return f"it answered with {instead}, and did not count the ping; check the URL"
    return None


def _why_not(snapshot: Snapshot) -> str | None:
    if not snapshot.store_ok:
        return "the store cannot commit"
    active = [probe for probe in snapshot.config.probes.values() if not probe.paused]
    if not active:
        return "every probe is paused"
    for probe in active:
        deadline = None if probe.name in snapshot.muted else snapshot.deadline(probe)
        if deadline and deadline < snapshot.now:
            return f"the verdict of {probe.name} is overdue"
    return None
