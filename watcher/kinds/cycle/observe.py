"""Running a cycle: exactly the requests in its order, polls of stale readers, and the clean-up."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from watcher.core import requests
from watcher.core.debts import Debt, Existence, LedgerError
from watcher.core.evidence import Failure, Role, Visit
from watcher.core.reasons import Reason
from watcher.core.steps import Step
from watcher.core.targets import NO_TARGET
from watcher.core.templates import Unusable
from watcher.core.windows import Read, needs_polling
from watcher.kinds.context import Context, Interrupted, accepted, fresh_values, unique
from watcher.kinds.cycle.cleanup import Account
from watcher.kinds.cycle.reads import (
    CycleEvidence,
    Seen,
    Sighting,
    made_by,
    removed_by,
    safe_captures,
    sight,
)
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.sweep import recipe, sweep

_SMALL_BODY = 2000


async def observe(probe: CycleProbe, context: Context) -> CycleEvidence:
    cycle = _Cycle(probe, context)
    held_back = None
    try:
        held_back = await _sweep_first(probe, context)
        if held_back is None:
            await cycle.run()
    except LedgerError as error:
        message = f"nothing was created, because the store cannot record it: {error}"
        held_back = Failure(Reason.PROBE_ERROR, message)
    except Interrupted:
        pass
    finally:
        await cycle.clean_up()
    debt = cycle.account.debt
    return CycleEvidence(
        visits=tuple(context.visits),
        marker=debt.marker,
        held_back=held_back,
        leftover=None if debt.settled else debt.note,
    )


async def _sweep_first(probe: CycleProbe, context: Context) -> Failure | None:
    left = []
    for debt in await context.ledger.leftovers(probe.name):
        context.proceed()
        swept = await sweep(debt, probe, context)
        if swept and not swept.settled:
            left.append(swept)
        elif swept is None and debt.note:  # it is being retried elsewhere, and has failed before
            left.append(debt)
    if len(left) < probe.max_leftovers:
        return None
    return Failure(
        Reason.CLEANUP_FAILED,
        f"nothing was created: {len(left)} earlier objects may be left on the target "
        f"({left[-1].marker}: {left[-1].note}); see `watcher cleanup`",
    )


class _Cycle:
    def __init__(self, probe: CycleProbe, context: Context) -> None:
        self._probe, self._context = probe, context
        values = fresh_values()
        debt = Debt(
            marker=values["marker"],
            probe=probe.name,
            created_at=context.clock.now(),
            address=context.redactor.text(_address(probe, context, values)),
            recipe=recipe(probe, context),
            values={**values},
            queue=probe.queue,
        )
        self.account = Account(probe, context.targets, debt, context)
        self._owing = False
        self._delete_sent = False
        self._create: Visit | None = None

    async def run(self) -> None:
        for name, step in self._probe.setup.items():
            if not await self._set_up(f"setup.{name}", step):
                return
        for write, readers in self._probe.phases:
            if write == "create" and self.account.debt.witnesses:
                return  # a reader that shows the object before it exists could prove nothing
            acknowledged = await self._write(write) if write else 0.0
            if acknowledged is not None:
                await self._read_after(write, readers, acknowledged)
            elif write != "update":
                return

    async def clean_up(self) -> None:
        if not self._owing:
            return
        account, late = self.account, not self._context.held()
        try:
            if not self._delete_sent and account.debt.existence is not Existence.NONE:
                await account.remove(late=late)
            elif (reply := self._create and self._create.reply) and (
                reply.status == 503 or reply.is_error
            ):
                # A gateway or a tool may say so after the work was done: one try, but no debt.
                account.debt = replace(account.debt, existence=Existence.MAYBE)
                await account.remove(late=late)
                if account.debt.existence is Existence.MAYBE:
                    account.gone()
            await account.tear_down(late=late)
        finally:
            await account.close()

    async def _owe(self, debt: Debt) -> None:
        """Put the debt on disk before the request that causes it."""
        self._context.proceed()
        before = self.account.debt
        teardown = tuple(self._probe.teardown)
        self.account.debt = replace(debt, teardown=teardown, created_at=self._context.clock.now())
        try:
            await self.account.save()
            self._owing = True
            self._context.proceed()  # the wait for the store may have been long
        except (LedgerError, Interrupted):
            self.account.debt = before
            raise

    async def _set_up(self, label: str, step: Step) -> bool:
        account, before = self.account, self.account.debt
        if not account.can_send(step):
            return False
        await self._owe(replace(before, unsure=(*before.unsure, *step.capture)))
        visit = await self._send(label, step)
        if made_by(step, visit) is Existence.NONE and not accepted(step, visit):
            account.debt = before
        return accepted(step, visit)

    async def _write(self, name: str) -> float | None:
        """When the write was acknowledged, if it was."""
        account, step = self.account, self._probe.steps[name]
        if not account.can_send(step):
            return None
        self._context.proceed()
        before, revision = account.debt, account.values["revision"]
        account.values["revision"] = unique("rev")
        if name == "create":
            await self._owe(replace(before, existence=Existence.MAYBE))
        elif name == "delete":
            await account.remember()
            self._context.proceed()
            self._delete_sent = True
        if "revision" not in step.needs and name != "create":
            account.values["revision"] = revision
        visit = await self._send(name, step)
        if name == "create":
            self._create, made = visit, made_by(step, visit)
            account.debt = (
                before if made is Existence.NONE else replace(account.debt, existence=made)
            )
            await account.remember()
            return visit.ended if made is Existence.EXISTS else None
        if name == "delete" and not accepted(step, visit):
            await account.after_delete(visit)
        elif name == "delete":
            account.note("delete was not confirmed, and no read has shown the object to be gone")
            if removed_by(step, visit):
                account.gone()
                await account.remember()
        return visit.ended if accepted(step, visit) else None

    async def _send(self, name: str, step: Step) -> Visit:
        visit = await self._context.visit(self._probe, name, step, self.account.values)
        if visit.reply and visit.reply.status < 400:
            self.account.values |= safe_captures(self._probe, step, visit).values
        return visit

    async def _read_after(self, write: str, readers: list[str], acknowledged: float) -> None:
        stalled = self._context.clock.stalled()
        series: dict[str, list[Read]] = {}
        for name in readers:
            if self.account.can_send(self._probe.steps[name]):
                visit, sighting = await self._read(name, write, Role.LISTED)
                if write and self._probe.steps[name].shows != "never":
                    series.setdefault(name, []).append(sighting.as_read(visit, write, acknowledged))
        async with asyncio.TaskGroup() as polls:
            for name, reads in series.items():
                if needs_polling(reads, self._probe.stale_for(name)):
                    polls.create_task(self._poll(name, write, reads, acknowledged, stalled))

    async def _poll(
        self, name: str, write: str, reads: list[Read], acknowledged: float, stalled: float
    ) -> None:
        stale, clock = self._probe.stale_for(name), self._context.clock
        previous = None
        with suppress(Interrupted):
            while needs_polling(reads, stale):
                now = clock.elapsed() - acknowledged
                due = max(now, reads[-1].sent + stale.poll)
                # Time in which the watcher stood still is not time in which it watched.
                if due > stale.watch_seconds + clock.stalled() - stalled:
                    return
                async with self._context.interruptible():
                    await asyncio.sleep(due - now)
                visit, sighting = await self._read(name, write, Role.POLL)
                reads.append(sighting.as_read(visit, write, acknowledged))
                if sighting.seen is previous and sighting.seen is not Seen.ERROR:
                    self._drop_bodies(visit)
                previous = sighting.seen

    async def _read(self, name: str, write: str, role: Role) -> tuple[Visit, Sighting]:
        account, reader = self.account, self._probe.steps[name]
        async with self._context.interruptible():
            visit = await self._context.visit(self._probe, name, reader, account.values, role=role)
        sighting = sight(reader, visit, write)
        if sighting.shows_object:
            account.witness(name)
            found = safe_captures(self._probe, reader, visit, lookup=True).values
            kept = {key: account.values[key] for key in self._probe.ids & account.values.keys()}
            account.values |= found | kept
            if write and found:
                await account.remember()
        elif sighting.seen is Seen.ABSENT and write == "delete" and name in account.debt.witnesses:
            account.gone()
        return visit, sighting

    def _drop_bodies(self, visit: Visit) -> None:
        """Two minutes of polling a large listing would otherwise all stay in memory."""
        if sum(len(reply.body) for reply in visit.replies) > _SMALL_BODY:
            exchanges = tuple(
                replace(each, reply=each.reply and replace(each.reply, body=b""))
                for each in visit.exchanges
            )
            visits = self._context.visits
            index = next(i for i in reversed(range(len(visits))) if visits[i] is visit)
            visits[index] = replace(visit, exchanges=exchanges, alike=True)


def _address(probe: CycleProbe, context: Context, values: dict[str, str]) -> str:
    create = probe.steps["create"]
    target = context.targets.get(create.target or probe.target or "", NO_TARGET)
    if create.tool and target.mcp:
        return f"{create.tool} of {target.mcp.url or ' '.join(target.mcp.command)}"
    base_url = target.base_url
    try:
        return requests.build(create, base_url, values, probe.links).url
    except Unusable:  # it needs a value from setup
        return base_url or create.location or ""
