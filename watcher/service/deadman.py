"""The outgoing ping that tells someone else that this watcher is doing its work."""

import logging
import time
from collections.abc import Callable

from watcher.checks.expect import examine
from watcher.config.loaded import Config
from watcher.reports.snapshot import Snapshot
from watcher.transports.clock import RunClock
from watcher.transports.session import Draft, Network, Session
from watcher.transports.settings import NO_TARGET, Step

_TIMEOUT = 10.0
_RETRY = 10.0

log = logging.getLogger(__name__)


class DeadmanPinger:
    """Pings the deadman's URL for as long as the store works and no verdict is overdue."""

    def __init__(self, network: Network, snapshot: Callable[[], Snapshot]) -> None:
        self._network, self._snapshot = network, snapshot
        self._next = 0.0
        self._trouble: str | None = None

    async def tick(self, config: Config) -> None:
        deadman = config.shared.deadman
        if deadman is None or time.monotonic() < self._next:
            return
        trouble = _why_not(self._snapshot()) or await self._ping(deadman.url)
        if trouble and trouble != self._trouble:
            log.warning("the deadman was not pinged: %s", trouble)
        self._trouble = trouble
        self._next = time.monotonic() + (min(_RETRY, deadman.every) if trouble else deadman.every)

    async def _ping(self, url: str) -> str | None:
        clock = RunClock(self._network.stalls)
        session = Session(
            network=self._network, target=NO_TARGET, clock=clock, timeout=_TIMEOUT, probe=""
        )
        step = Step.model_validate({"url": url})
        findings = examine(step.expect, await step.perform(Draft("", {}), session))
        return next((each.fault.message for each in findings if each.fault), None)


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
