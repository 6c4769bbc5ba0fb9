"""Reads a cycle's `delivered` readers just before their write, and then until they decide."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from watcher.kinds.context import Interrupted
from watcher.kinds.cycle.deliveries.counting import Count, Standing, Tally, count_in
from watcher.kinds.cycle.objects.reads import Reads
from watcher.model.evidence import Role


class Deliveries:
    def __init__(self, reads: Reads) -> None:
        self._reads, self._probe, self._context = reads, reads.probe, reads.context
        self._before: dict[str, Count] = {}

    async def count_before(self, write: str) -> bool:
        """Count what has already arrived. Return whether any reader waits for this write."""
        self._before, values = {}, self._reads.values()
        for name, step in self._probe.deliveries.items():
            if step.delivered and step.delivered.after == write and step.uses <= values.keys():
                self._before[name] = await self._count(name)
        return bool(self._before)

    @asynccontextmanager
    async def watching(self, acknowledged: float) -> AsyncIterator[bool]:
        """Watch beside the other readers, and wait for the end. Yield whether there are any."""
        names = [name for name, before in self._before.items() if not before.error]
        watches = (partial(self._watch, name, acknowledged) for name in names)
        tasks = [asyncio.create_task(self._context.offload.within(watch)) for watch in watches]
        try:
            yield bool(tasks)
            for task in tasks:
                await task
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _watch(self, name: str, acknowledged: float) -> None:
        wanted, counts = self._probe.steps[name].delivered, list[Count]()
        assert wanted
        tally = Tally(wanted, self._before[name], acknowledged, counts)
        with suppress(Interrupted):
            while not self._reads.has_seen_copies:
                counts.append(last := await self._count(name))
                if tally.standing is not Standing.WAITING:
                    return
                if len(counts) > 1 and _are_alike(*counts[-2:]):
                    self._context.drop_bodies(last.visit)
                    counts.pop()
                due = min(last.visit.began + self._probe.stale.poll, tally.deadline)
                await self._context.pause(due - self._context.clock.elapsed())

    async def _count(self, name: str) -> Count:
        step = self._probe.steps[name]
        async with self._context.interruptible():
            visit = await self._reads.visit(name, step, self._reads.values(), Role.POLL)
        return count_in(step, visit)


def _are_alike(earlier: Count, later: Count) -> bool:
    return not (earlier.error or later.error) and earlier.messages == later.messages
