"""Fetching the list of tools, and reading the new rows off the event loop."""

import asyncio
import math
import time
from collections.abc import Collection, Mapping
from dataclasses import replace

from watcher.kinds.context import Context, Interrupted
from watcher.kinds.log.evidence import LogEvidence, LogMemory
from watcher.kinds.log.scan import Scan
from watcher.kinds.log.settings import LogProbe
from watcher.transports.mcp.tool_list import listed_tools
from watcher.transports.mcp.transport import MCP
from watcher.transports.settings import Target

_TO_WIND_UP = 30.0
"""Seconds after `timeout` at which a read that has not returned is given up."""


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
    # No later run goes on where a manual one stops, so it reads to the end.
    deadline = math.inf if context.manual else time.monotonic() + probe.timeout

    def must_stop() -> bool:
        return context.stopping or time.monotonic() > deadline

    def scan() -> LogEvidence:
        memory = LogMemory.load(context.state.memory) or LogMemory(pattern="")
        return Scan(probe, tools, memory, context.clock.now(), context.manual, must_stop).run()

    try:
        async with asyncio.timeout(None if context.manual else probe.timeout + _TO_WIND_UP):
            evidence = await asyncio.to_thread(scan)
    except TimeoutError:
        trouble = f"reading {probe.file} hung for longer than `timeout`; check its file system"
        return LogEvidence(troubles=(trouble,))
    except OSError as error:
        return LogEvidence(troubles=(f"{error.filename} cannot be read: {error.strerror}",))
    context.interrupted |= context.stopping and bool(evidence.behind)
    return evidence
