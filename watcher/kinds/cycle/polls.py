"""The reads after one write: those of the order, and then polls for as long as they are needed."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from watcher.kinds.context import Interrupted
from watcher.kinds.cycle.evidence import CycleMemory
from watcher.kinds.cycle.objects.creating import Creator
from watcher.kinds.cycle.objects.layout import Reader
from watcher.kinds.cycle.paid import questions
from watcher.kinds.cycle.replies import Reading
from watcher.kinds.cycle.script import Phase, Wait
from watcher.kinds.cycle.sightings import Seen
from watcher.kinds.cycle.windows import Freshness, Read, next_read
from watcher.model.debt import MAIN
from watcher.model.evidence import Role

_JUST_AFTER = 0.01


async def read_after(own: Creator, phase: Phase, acknowledged: float, memory: CycleMemory) -> None:
    steps = own.reads.probe.steps
    # An outsider's question proves nothing until the document can be found, so it comes last.
    outsiders = [n for n in phase.readers if steps[n].paid and steps[n].shows == "never"]
    first = [entry for entry in phase.entries if entry not in outsiders]
    await _Polls(own, Phase(phase.write, first), acknowledged, memory).run()
    if outsiders:
        await _Polls(own, Phase(phase.write, [*outsiders]), acknowledged, memory).run()


class _Polls:
    def __init__(
        self, own: Creator, phase: Phase, acknowledged: float, memory: CycleMemory
    ) -> None:
        self._own, self._phase, self._memory = own, phase, memory
        self._probe, self._context = own.reads.probe, own.reads.context
        self._zero = acknowledged if phase.write else self._context.clock.elapsed()
        self._stalled = self._context.clock.stalled()
        self._reads: dict[str, dict[str | None, list[Read]]] = {n: {} for n in phase.readers}
        """By reader, and then by address."""
        self._showing: dict[str, dict[str | None, Reading]] = {n: {} for n in phase.readers}
        """The latest answers that show the object, in the same way."""
        self._put_off: Counter[str] = Counter()
        """By reader, the listed reads that wait for a capture, or for `allow` to pass."""
        self._started: set[str] = set()
        self._tasks = asyncio.TaskGroup()
        self._hearing = asyncio.Lock()
        """A slow check lets other readers go on, and answers are taken one at a time."""

    async def run(self) -> None:
        for entry in self._phase.entries:
            if self._own.reads.has_seen_copies:
                return
            if isinstance(entry, Wait):
                end = self._now() + entry.wait
                await self._poll()  # or a window that has begun would go unmeasured
                await self._context.pause(end - self._now())
            elif self._is_ready(entry) and not self._must_stay_silent(entry):
                await self._at_each_address(entry, partial(self._read, entry, Role.LISTED))
            else:
                self._put_off[entry] += 1
        await self._poll()
        if self._phase.write == "create" and not self._own.reads.has_seen_copies:
            await self._look_past_caches()

    async def _look_past_caches(self) -> None:
        """Tell a reader that is behind a cache from one that cannot show the object at all."""
        reads = self._own.reads
        situation = reads.situation(MAIN)
        unseen = situation.layout.readers.keys() - situation.shown_in_this_attempt
        if not any(self._reads.get(name) for name in unseen):
            return
        for reader in situation.layout.readers.values():
            is_silent = reader.target in reads.asked(MAIN).silent_targets
            if reader.step.needs <= reads.values().keys() and not is_silent:
                self._context.proceed()
                await reads.ask(MAIN, reader)

    async def _poll(self) -> None:
        self._started, self._tasks = set(), asyncio.TaskGroup()
        async with self._tasks:
            self._start_those_ready()

    def _must_stay_silent(self, name: str) -> bool:
        early = self._now() <= self._probe.stale_for(name).allow
        return self._memory.is_silent(self._phase.write, name) and (early or name in self._put_off)

    def _is_ready(self, name: str) -> bool:
        return self._probe.steps[name].uses <= self._own.reads.values().keys()

    def _start_those_ready(self) -> None:
        for name in [name for name in self._reads if name not in self._started]:
            if self._is_ready(name):
                self._started.add(name)
                self._tasks.create_task(self._context.offload.within(partial(self._watch, name)))

    def _now(self) -> float:
        return self._context.clock.elapsed() - self._zero

    async def _at_each_address(
        self, name: str, work: Callable[[str | None], Awaitable[object]]
    ) -> None:
        step, values = self._probe.steps[name], self._own.reads.values()
        await self._context.at_each_address(self._probe, step, values, work)

    async def _watch(self, name: str) -> None:
        with suppress(Interrupted):
            if name in self._put_off and self._must_stay_silent(name):
                allow = self._probe.stale_for(name).allow
                await self._context.pause(allow + _JUST_AFTER - self._now())
            late = self._now() if name in self._put_off else self._phase.pauses
            for _ in range(self._put_off.pop(name, 0)):
                await self._at_each_address(name, partial(self._read, name, Role.LISTED))
                self._start_those_ready()
            await self._at_each_address(name, partial(self._poll_one, name, late))

    async def _poll_one(self, name: str, late: float, address: str | None) -> None:
        stale, reads = self._probe.stale_for(name), self._reads[name].get(address)
        previous, kept = None, set()
        is_paid = self._probe.steps[name].paid
        timed = self._phase.write and self._probe.steps[name].shows != "never"
        while reads and (due := self._next_read(name, reads)) is not None:
            if not timed and any(read.freshness is Freshness.STALE for read in reads):
                return  # it shows what it never should, and there is no window to measure
            # Time in which the watcher stood still is not time in which it watched.
            stalled = self._context.clock.stalled() - self._stalled
            if max(due, self._now()) > stale.watch_seconds + late + stalled and not is_paid:
                return
            await self._context.pause(due - self._now())
            if (answer := await self._read(name, Role.POLL, address)) is None:
                return
            self._start_those_ready()
            seen = answer.sighting.seen
            is_needed_whole = seen is Seen.ERROR or is_paid or self._own.reads.has_seen_copies
            if seen in kept and not is_needed_whole:
                changed = None if seen is previous else seen.value
                self._context.drop_bodies(answer.visit, changed)
            previous = seen
            kept.add(seen)

    def _next_read(self, name: str, reads: list[Read]) -> float | None:
        """Return when a reader's next read is due, or None if it has been read enough."""
        if self._own.reads.has_seen_copies:
            return None
        step, stale = self._probe.steps[name], self._probe.stale_for(name)
        if step.paid:
            after = "" if step.shows == "never" else self._phase.write
            if after == "create" and questions.has_failed(reads, stale, after):
                self._own.purse.is_closed = True  # no later answer could prove anything
            return questions.next_question(reads, stale, after)
        due = next_read(reads, stale)
        is_counting = name == "find" and self._phase.write == "create" and self._probe.counts_copies
        if due is None and is_counting and reads[-1].sent < stale.allow:
            # A search may show the first object at once, and its copy only later.
            return min(reads[-1].sent + stale.poll, stale.allow)
        return due

    async def _read(self, name: str, role: Role, address: str | None) -> Reading | None:
        """Return None for an action that is held back, or a question that is not paid for."""
        reads, step, write = self._own.reads, self._probe.steps[name], self._phase.write
        layout = self._probe.layouts[MAIN]
        if name in layout.actions and not await self._own.driver.may_act(layout.actions[name]):
            return None
        if step.paid and not await self._own.purse.pay_for(name):
            return None
        async with self._context.interruptible():
            visit = await reads.visit(name, step, reads.values(), role, address)
        reader = layout.readers.get(name) or Reader(name, step, None, frozenset(), False)
        after = "" if step.shows == "never" else write
        async with self._hearing:
            reading, known = reads.reading(MAIN, reader, visit), reads.values()
            read, showing = reading.sighting.as_read(visit, after, self._zero), self._showing[name]
            self._reads[name].setdefault(address, []).append(read)
            showing.pop(address, None)
            if reading.shows:
                showing[address] = reading
            if step.shows_the_object and write:
                # A reader shows the object for as long as any of its addresses does.
                reads.hear(MAIN, next(reversed(showing.values()), reading))
            elif step.shows_the_object:
                self._own.note_list(layout, name, visit)
            if step.shows != "never" and not write:
                self._own.is_shown_too_early |= reading.sighting.shows_object
        if reads.values() != known or reads.has_seen_copies:
            await self._own.ledger.save_if_possible()
        return reading
