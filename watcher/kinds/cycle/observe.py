"""Running a cycle: its writes in order, the reads after each, and the clean-up."""

import random
from dataclasses import replace

from watcher.kinds.context import Context, Interrupted
from watcher.kinds.cycle.deliveries.watching import Deliveries
from watcher.kinds.cycle.evidence import CycleEvidence, CycleMemory, Revisited
from watcher.kinds.cycle.objects import limits, messages
from watcher.kinds.cycle.objects.creating import Creator
from watcher.kinds.cycle.objects.limits import Limit
from watcher.kinds.cycle.objects.recipes import recipe_of
from watcher.kinds.cycle.objects.sweep import Today, sweep_as_of
from watcher.kinds.cycle.polls import read_after
from watcher.kinds.cycle.replies import is_down
from watcher.kinds.cycle.revisits import schedule
from watcher.kinds.cycle.revisits.checks import Revisitor
from watcher.kinds.cycle.revisits.keeping import keep_one
from watcher.kinds.cycle.script import Phase
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.stores import LeaseLost, StoreUnavailable
from watcher.model.debt import MAIN, Agenda, CopyKind, Debt, WriteResult
from watcher.model.evidence import Failure, Role
from watcher.model.reasons import Reason

_POSSIBLE_A_RUN = 10
_CACHES_STAY_WARM = 1.0
"""If reading old objects takes more seconds than this, the caches are warmed again."""


async def observe(probe: CycleProbe, context: Context) -> CycleEvidence:
    return await _Cycle(probe, context).observe()


class _Cycle:
    def __init__(self, probe: CycleProbe, context: Context) -> None:
        self._probe, self._context = probe, context
        self._recipe = recipe_of(probe, context)
        self._today = Today(probe, self._recipe)
        self._own = Creator(probe, context.targets, self._recipe, context)
        self._reads, self._driver = self._own.reads, self._own.driver
        self._memory = CycleMemory.load(context.state.memory_of(probe.kind)) or CycleMemory()
        self._revisitor = Revisitor(probe, Agenda([], {}, []), context)
        self._listed: list[Debt] = []
        """The earlier runs' debts that are not settled."""
        self._came_back: list[Revisited] = []
        self._not_created: Failure | None = None

    async def observe(self) -> CycleEvidence:
        try:
            await self._sweep_first()
            self._not_created = await self._check_may_create()
            if self._not_created is None and await self._own.purse.reserve():
                await self._run()
        except StoreUnavailable as error:
            message = f"nothing was created, because the store cannot record it: {error}"
            self._not_created = Failure(Reason.PROBE_ERROR, message)
        except (Interrupted, LeaseLost):
            pass
        finally:
            debt = await self._own.clean_up()
            await self._own.purse.refund_the_rest()
        if self._own.ledger.is_lost:
            # The watcher stood still, and a sweep took the object. Its reads prove nothing.
            self._context.held, self._context.interrupted = lambda: False, True
            await sweep_as_of(debt, self._today, self._context)
            return self._evidence()
        evidence = self._with_what_is_left(self._evidence(), debt)
        if debt.settled and self._driver.readers_had_time and self._probe.revisit.kept:
            not_kept = await self._keep_one()
            evidence = replace(evidence, not_kept=not_kept, visits=tuple(self._context.visits))
        return evidence

    # Earlier runs' objects.

    async def _sweep_first(self) -> None:
        """Retry the known leftovers. Possible ones wait for this run's object, as a control."""
        agenda = await self._context.debts.agenda(self._probe.name)
        self._revisitor = Revisitor(self._probe, agenda, self._context)
        await self._revisitor.tidy(self._today)
        for debt in agenda.leftovers:
            self._context.proceed()
            swept = debt if debt.possible else await sweep_as_of(debt, self._today, self._context)
            if swept is None and not debt.note:
                continue  # its first sweep is under way elsewhere
            left = swept or debt
            if not left.settled:
                self._listed.append(left)
                self._came_back += _returns_of(left, self._context.clock.now())

    async def _check_may_create(self) -> Failure | None:
        deleted_at = schedule.last_deleted_at(self._revisitor.waiting)
        now, most = self._context.clock.now(), self._probe.max_leftovers
        reached = limits.check_may_create(self._listed, most, deleted_at, now)
        if reached is None:
            return None
        if reached.limit is not Limit.IF_TARGET_ANSWERS:
            return Failure(Reason.CLEANUP_FAILED, messages.at_limit(reached))
        values = self._reads.values()
        for layout in self._probe.layouts.values():
            for reader in filter(None, (*layout.readers.values(), layout.collection)):
                if reader.step.needs <= values.keys():
                    visit = await self._reads.visit(reader.name, reader.step, values)
                    reading = self._reads.reading(layout.key, reader, visit)
                    return (
                        messages.target_still_down(reached, reading) if is_down(reading) else None
                    )
        return None

    async def _check_earlier_objects(self) -> None:
        """Use this run's object, while it exists, as a control for the reads of older ones."""
        today, began = replace(self._today, live=self._reads), self._context.clock.elapsed()
        await self._revisitor.check_those_due(today)
        possible = [debt for debt in self._listed if debt.possible]
        for debt in random.sample(possible, min(len(possible), _POSSIBLE_A_RUN)):
            self._context.proceed()
            swept = await sweep_as_of(debt, today, self._context)
            if swept and swept.settled:
                self._came_back = [back for back in self._came_back if back.marker != debt.marker]
            if self._context.visits[-1].failure:
                break
        took = self._context.clock.elapsed() - began
        if possible or self._revisitor.has_written or took > _CACHES_STAY_WARM:
            await self._warm_again(self._probe.phases[-2])

    async def _warm_again(self, phase: Phase) -> None:
        """A cache may have let go of our object meanwhile, which would hide a stale delete."""
        readers, values = self._probe.layouts[MAIN].readers, self._reads.values()
        for reader in (readers[name] for name in phase.readers if name in readers):
            if reader.step.needs <= values.keys():
                self._context.proceed()
                await self._reads.visit(reader.name, reader.step, values)

    async def _keep_one(self) -> str | None:
        waiting, now = self._revisitor.waiting.values(), self._context.clock.now()
        first_check = schedule.first_revisit_to_keep(self._probe.revisit, waiting, now)
        if first_check is None or self._context.stopping:
            return None
        was_interrupted = self._context.interrupted
        try:
            return await keep_one(self._probe, self._recipe, first_check, self._context)
        except (Interrupted, LeaseLost, StoreUnavailable):
            self._context.interrupted = was_interrupted  # the run itself got to its end
            return None

    # This run's object.

    async def _run(self) -> None:
        if not await self._own.set_up():
            return
        deliveries, phases, has_waited = Deliveries(self._reads), self._probe.phases, False
        for before, phase in zip([None, *phases], phases, strict=False):
            has_waited |= await deliveries.count_before(phase.write)
            if before and has_waited:
                await self._warm_again(before)
            has_waited = False
            acknowledged = await self._write(phase.write) if phase.write else 0.0
            if acknowledged is not None:
                async with deliveries.watching(acknowledged) as has_waited:
                    await read_after(self._own, phase, acknowledged, self._memory)
                if self._reads.has_seen_copies:
                    return  # a reader may be showing any of them, so its reads measure nothing
                has_no_id = not self._probe.ids <= self._reads.values().keys()
                if phase.write == "create" and self._probe.is_by_agent and has_no_id:
                    other_words = messages.in_other_words(self._reads.situation(MAIN))
                    self._driver.held_back += filter(None, [other_words])
                    return
                self._driver.readers_had_time = (
                    phase.write == "delete" and not self._context.stopping
                )
            elif phase.write != "update" or self._evidence().was_held_back:
                return
            if self._own.is_shown_too_early:
                return  # a reader that shows the object before it exists could prove nothing

    async def _write(self, name: str) -> float | None:
        """Return when the write was carried out, or None if it was not."""
        layout = self._probe.layouts[MAIN]
        write = layout.update if name == "update" else layout.removals[0]
        self._context.proceed()
        if name == "create":
            visit = await self._own.create()
        elif write and write.step.needs <= self._reads.values().keys():
            if name == "delete" and self._own.ledger.debt.objects[MAIN].shown_by:
                await self._check_earlier_objects()
                self._context.proceed()
            visit = await self._driver.write(MAIN, write, Role.LISTED)
        else:
            return None
        return visit.ended if visit else None

    def _evidence(self) -> CycleEvidence:
        wrong_id = Failure(Reason.PROBE_ERROR, why) if (why := self._reads.wrong_id) else None
        unpaid = self._own.purse.failure
        failures = filter(None, (self._not_created, wrong_id, *self._driver.held_back, unpaid))
        losses = (
            Revisited(
                marker=loss.marker,
                expected="kept",
                since=loss.created_at,
                age_seconds=loss.age,
                result=loss.reason,
                message=messages.earlier_loss(self._probe.name, loss),
            )
            for loss in self._revisitor.earlier_losses
        )
        return CycleEvidence(
            visits=tuple(self._context.visits),
            marker=self._own.ledger.debt.marker,
            order=tuple(map(str, self._probe.script)),
            memory=self._memory,
            held_back=next(failures, None),
            unproven=next(iter(self._driver.unproven), None),
            revisits=tuple(self._revisitor.results),
            still_open=(*self._came_back, *losses),
        )

    def _with_what_is_left(self, evidence: CycleEvidence, debt: Debt) -> CycleEvidence:
        if debt.settled:
            return evidence
        kinds = {left.copy for left in debt.open_objects.values()}
        if kinds == {CopyKind.UNEXPLAINED} and not debt.chores:
            return replace(evidence, has_left_copies=True)
        if not debt.possible or any(left.only_by_hand for left in debt.open_objects.values()):
            return replace(evidence, leftover=debt.note)
        unconfirmed, own = None, debt.open_objects.get(MAIN)
        if own and own.writes.get("delete") is WriteResult.ACCEPTED:
            readings = self._reads.situation(MAIN).readings.values()
            unconfirmed = messages.reason_of_error(readings) or Reason.EXPECTATION_FAILED
        return replace(evidence, possible=debt.note, unconfirmed=unconfirmed)


def _returns_of(debt: Debt, now: float) -> list[Revisited]:
    """Return a fault for each listed object that came back after it was deleted."""
    return [
        Revisited(
            marker=debt.marker,
            expected="deleted",
            since=record.gone_at or debt.created_at,
            age_seconds=round(now - (record.gone_at or debt.created_at), 3),
            result=Reason.RESURRECTED.value,
            message=record.came_back,
        )
        for record in debt.open_objects.values()
        if record.came_back
    ]
