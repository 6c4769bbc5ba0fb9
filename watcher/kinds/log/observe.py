"""Fetching the list of tools, and reading the new rows off the event loop."""

import asyncio
import math
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from watcher.checks.bounds import TooSlow, trial
from watcher.kinds.context import Context, Interrupted
from watcher.kinds.log.evidence import LogEvidence, LogMemory
from watcher.kinds.log.lines import OutOfTime
from watcher.kinds.log.scan import Scan
from watcher.kinds.log.settings import LogProbe
from watcher.transports.fork_server import hurried
from watcher.transports.mcp.tool_list import listed_tools
from watcher.transports.mcp.transport import MCP
from watcher.transports.offload import in_a_thread
from watcher.transports.settings import Target

_TO_WIND_UP = 30.0
"""Seconds after `timeout` at which a read that has not returned is given up."""
_BRIEF_BYTES, _BRIEF_SECONDS = 200_000, 0.05


def worst_case(probe: LogProbe, targets: Mapping[str, Target]) -> float:
    listing = sum(MCP.deadlines(targets[name]) for name in probe.target_names())
    return probe.timeout * (1 + listing) + _TO_WIND_UP


async def observe(probe: LogProbe, context: Context) -> LogEvidence:
    if not isinstance(probe.tools_from, str):
        return await _scan(probe, context, frozenset(probe.tools_from or ()))
    try:
        async with context.interruptible():
            visit = await context.list_tools(probe, context.targets[probe.tools_from])
    except Interrupted:
        return LogEvidence()
    if (tools := listed_tools(visit)) is not None:
        return replace(await _scan(probe, context, tools.keys()), visits=(visit,))
    # The end is marked even so, or the rows written until the target answers would be passed over.
    if probe.from_ == "end" and not LogMemory.load(context.state.memory):
        return LogEvidence(visits=(visit,), memory=(await _scan(probe, context, ())).memory)
    return LogEvidence(visits=(visit,))


async def _scan(probe: LogProbe, context: Context, tools: Collection[str]) -> LogEvidence:
    """A few new rows are read in a thread. More are read, from the same cursors, by a child."""
    memory = LogMemory.load(context.state.memory) or LogMemory(pattern="")
    scan = partial(Scan, probe, frozenset(tools), memory, context.clock.now(), context.manual)
    # No later run goes on where a manual one stops, so it reads to the end.
    seconds = math.inf if context.manual else probe.timeout
    patience = None if context.manual else seconds + _TO_WIND_UP
    try:
        async with context.offload.waiting():
            async with asyncio.timeout(patience):
                evidence = await in_a_thread(partial(_briefly, scan))
            if evidence is None:
                async with context.log_readers, asyncio.timeout(patience):
                    work = partial(_at_length, scan, seconds)
                    evidence = await context.offload.in_a_child(work, patience or 0)
    except TimeoutError:
        trouble = f"reading {probe.file} hung for longer than `timeout`; check its file system"
        return LogEvidence(troubles=(trouble,))
    except OSError as error:
        return LogEvidence(troubles=(f"{error.filename} cannot be read: {error.strerror}",))
    context.interrupted |= context.stopping and bool(evidence.behind)
    return evidence


def _briefly(scan: partial[Scan]) -> LogEvidence | None:
    """None if there is too much to do beside the event loop."""
    deadline = time.thread_time() + _BRIEF_SECONDS

    def pace(unread: int) -> None:
        if unread > _BRIEF_BYTES or time.thread_time() > deadline:
            raise TooSlow

    with suppress(TooSlow):
        return trial(scan(lambda: False, pace).run)
    return None


def _at_length(scan: partial[Scan], seconds: float) -> LogEvidence:
    deadline = time.monotonic() + seconds

    def pace(_: int) -> None:
        # Rows that are slow to check would keep it from its next look at the time.
        if time.monotonic() > deadline + _TO_WIND_UP / 3:
            raise OutOfTime

    return scan(lambda: hurried.is_set() or time.monotonic() > deadline, pace).run()
