"""Running a cycle: its writes in order, the reads after each, and the clean-up."""

import random
from contextlib import suppress
from dataclasses import replace

from watcher.kinds.context import Context, Interrupted, accepted, fresh_values, target_of, unique
from watcher.kinds.cycle import cleanup
from watcher.kinds.cycle.evidence import CycleEvidence, CycleMemory
from watcher.kinds.cycle.login import account_of, is_login
from watcher.kinds.cycle.ownership import Objection, objection
from watcher.kinds.cycle.polls import read_after
from watcher.kinds.cycle.readers import describe
from watcher.kinds.cycle.settings import CycleProbe, SetupStep
from watcher.kinds.cycle.sweep import recipe, sweep
from watcher.kinds.cycle.teardown import tear_down
from watcher.kinds.cycle.tracker import Tracker
from watcher.kinds.cycle.writes import is_declined, made_by, met_nothing, took_over
from watcher.kinds.polling import Progress
from watcher.kinds.stores import StoreUnavailable
from watcher.model.debt import Debt, Deletion, Existence
from watcher.model.evidence import Failure, Role, Visit
from watcher.model.reasons import Reason

_POSSIBLE_A_RUN = 5
"""A long outage leaves a possible object for each run. The daemon's own sweeps see to the rest."""


async def observe(probe: CycleProbe, context: Context) -> CycleEvidence:
    cycle = _Cycle(probe, context)
    held_back = None
    try:
        earlier = await _sweep_first(probe, context)
        held_back = _at_the_limit(probe, earlier)
        if held_back is None:
            await cycle.run(earlier)
    except StoreUnavailable as error:
        message = f"nothing was created, because the store cannot record it: {error}"
        held_back = Failure(Reason.PROBE_ERROR, message)
    except Interrupted:
        pass
    finally:
        await cycle.clean_up()
    debt, held = cycle.tracker.debt, cycle.held
    return CycleEvidence(
        visits=tuple(context.visits),
        marker=debt.marker,
        order=tuple(map(str, probe.script)),
        memory=cycle.memory,
        held_back=held_back or (held.failure if held else None),
        unproven=held.message if held and not held.reason else None,
        leftover=None if debt.settled or debt.possible else debt.note,
        possible=debt.note if debt.possible and not debt.settled else None,
    )


async def _sweep_first(probe: CycleProbe, context: Context) -> list[Debt]:
    """The debts that remain."""
    left = []
    for debt in await context.debts.leftovers(probe.name):
        context.proceed()
        swept = debt if debt.possible else await sweep(debt, probe, context)
        if swept and not swept.settled:
            left.append(swept)
        elif swept is None and debt.note:  # it is being retried elsewhere, and has failed before
            left.append(debt)
    return left


def _at_the_limit(probe: CycleProbe, debts: list[Debt]) -> Failure | None:
    left = [debt for debt in debts if not debt.possible]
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
        values, create = fresh_values(), probe.steps["create"]
        target = target_of(probe, create, context.targets)
        debt = Debt(
            marker=values["marker"],
            probe=probe.name,
            created_at=context.clock.now(),
            address=context.redactor.text(
                create.transport.address(create, target, values, probe.links)
            ),
            recipe=recipe(probe, context),
            values={**values},
            account=account_of(probe, context.targets),
            deletion=Deletion.NOT_SENT,
            queue=probe.queue,
        )
        self.tracker = Tracker(probe, context.targets, debt, context)
        self.memory = CycleMemory.load(context.state.memory_of(probe.kind)) or CycleMemory()
        self.held: Objection | None = None
        self._owing = False
        self._delete: Visit | None = None

    async def run(self, earlier: list[Debt]) -> None:
        for name, step in self._probe.setup.items():
            if not await self._set_up(f"setup.{name}", step):
                return
        for phase in self._probe.phases:
            if phase.write == "create" and self.tracker.debt.witnesses:
                return  # a reader that shows the object before it exists could prove nothing
            if phase.write == "delete" and earlier:
                await self._see_to(earlier)
            acknowledged = await self._write(phase.write) if phase.write else 0.0
            if acknowledged is not None:
                await read_after(self.tracker, phase, acknowledged, self.memory)
                watched = phase.write == "delete" and not self._context.stopping
                self.tracker.occasion.watched = watched
            elif phase.write != "update" or self.held:
                return

    async def _see_to(self, earlier: list[Debt]) -> None:
        """Use this run's object, while it exists, to learn what the readers' absences are worth.

        Possible objects are swept only here, or an outage would get more requests with each run.
        """
        tracker, possible = self.tracker, [debt for debt in earlier if debt.possible]
        self._context.proceed()
        await tracker.look()
        if tracker.debt.witnesses:
            for debt in random.sample(possible, min(len(possible), _POSSIBLE_A_RUN)):
                self._context.proceed()
                with suppress(StoreUnavailable):
                    await sweep(debt, self._probe, self._context, beside=tracker)
        for name in self._probe.phases[-2].readers:  # a cache may have let go of it meanwhile
            if name in tracker.readers and tracker.can_send(step := self._probe.steps[name]):
                self._context.proceed()
                await tracker.visit(name, step)

    async def clean_up(self) -> None:
        if not self._owing:
            return
        tracker = self.tracker
        tracker.occasion.late = not self._context.held()
        try:
            if self._delete:
                await cleanup.confirm(tracker, self._delete)
            elif tracker.debt.existence is not Existence.NONE:
                if tracker.occasion.late:
                    tracker.vouched.clear()
                unknown = not tracker.can_send(self._probe.steps["delete"])
                if tracker.occasion.late or unknown or not tracker.debt.witnesses:
                    await tracker.look()
                await cleanup.remove(tracker)
            await tear_down(tracker)
        finally:
            await tracker.close()

    async def _owe(self, debt: Debt) -> None:
        """Put the debt on disk before the request that causes it."""
        self._context.proceed()
        before = self.tracker.debt
        teardown = tuple(self._probe.teardown)
        self.tracker.debt = replace(debt, teardown=teardown, created_at=self._context.clock.now())
        try:
            await self.tracker.save()
            self._owing = True
            self._context.proceed()  # the wait for the store may have been long
        except (StoreUnavailable, Interrupted):
            self.tracker.debt = before
            raise

    async def _set_up(self, label: str, step: SetupStep) -> bool:
        tracker, before = self.tracker, self.tracker.debt
        if not tracker.can_send(step):
            return False
        makes = not step.is_safe and not is_login(self._probe, step)
        captures = [*step.capture, *(step.done.capture if step.done else ())] if makes else []
        await self._owe(replace(before, unsure=(*before.unsure, *captures)))
        visit = await tracker.visit(label, step, Role.LISTED)
        tracker.take(step, visit)
        if not accepted(step, visit) and (not makes or made_by(step, visit) is Existence.NONE):
            tracker.debt = before
        elif makes and is_declined(step, visit):
            tracker.update(possible=True)
        if not accepted(step, visit):
            return False
        return (await tracker.finish(label, step, Role.LISTED))[0] is Progress.DONE

    async def _write(self, name: str) -> float | None:
        """When the write was carried out, if it was."""
        tracker, step = self.tracker, self._probe.steps[name]
        if not tracker.can_send(step):
            return None
        self._context.proceed()
        if name != "create":
            self.held = await objection(tracker, name)
            if tracker.misled:  # the clean-up takes the right id; these reads would mean nothing
                self.held = Objection(f"{name} is held back: {tracker.misled}", Reason.PROBE_ERROR)
            if self.held:
                return None
        if name == "delete":
            await cleanup.prepare_to_delete(tracker)
        self._context.proceed()
        if name == "create" or "revision" in step.needs:
            tracker.values["revision"] = unique("rev")
        if name == "delete":
            self._delete = await cleanup.send_delete(tracker, Role.LISTED)
            last = await cleanup.finish_delete(tracker, Role.LISTED)
            return last.ended if last else None
        visit = await (self._create() if name == "create" else self._update())
        if visit is None:
            return None
        state, last = await tracker.finish(name, step, Role.LISTED)
        if state is Progress.FAILED and name == "create":
            tracker.update(existence=Existence.MAYBE, possible=True)
        await tracker.remember()
        return (last or visit).ended if state is Progress.DONE else None

    async def _create(self) -> Visit | None:
        tracker, step, before = self.tracker, self._probe.steps["create"], self.tracker.debt
        await self._owe(replace(before, existence=Existence.MAYBE, possible=False))
        tracker.answers.clear()
        tracker.last_write = visit = await tracker.visit("create", step, Role.LISTED)
        tracker.take(step, visit)
        made = made_by(step, visit)
        if made is Existence.NONE:
            tracker.debt = before
        elif is_declined(step, visit):
            tracker.update(possible=True, note=f"create gave {describe(visit)}")
        else:
            tracker.update(existence=made, taken_over=took_over(step, visit))
        await tracker.remember()
        return visit if made is Existence.EXISTS else None

    async def _update(self) -> Visit | None:
        tracker, step = self.tracker, self._probe.steps["update"]
        await tracker.remember()
        self._context.proceed()
        tracker.last_write = visit = await tracker.visit("update", step, Role.LISTED)
        tracker.take(step, visit)
        return visit if accepted(step, visit) and not met_nothing(step, visit) else None
