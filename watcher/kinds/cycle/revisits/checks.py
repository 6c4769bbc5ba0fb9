"""Reads the old objects that are due, while the run's own object exists to serve as a control."""

from contextlib import suppress
from dataclasses import replace

from watcher.kinds.context import Context
from watcher.kinds.cycle.evidence import Revisited
from watcher.kinds.cycle.objects import record
from watcher.kinds.cycle.objects.driver import Driver
from watcher.kinds.cycle.objects.reads import Reads
from watcher.kinds.cycle.objects.sweep import Today, log_in, with_claim
from watcher.kinds.cycle.revisits import outcomes, schedule
from watcher.kinds.cycle.revisits.keeping import first_read_of
from watcher.kinds.cycle.revisits.outcomes import Found, RevisitOutcome
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.stores import StoreUnavailable
from watcher.model.debt import MAIN, Agenda, Loss, Revisit, RevisitSeries
from watcher.model.evidence import Role
from watcher.model.reasons import Reason

_WORST_FIRST = (Found.FAULT, Found.STILL_THERE, Found.TOO_EARLY, Found.NO_ANSWER, Found.AS_EXPECTED)


class Revisitor:
    """The revisits of one run."""

    def __init__(self, probe: CycleProbe, agenda: Agenda, context: Context) -> None:
        self._probe, self._context = probe, context
        self.waiting = dict(agenda.revisits)
        self.results: list[Revisited] = []
        self.earlier_losses = list(agenda.losses)
        """The losses of earlier runs that no object of the same age has yet made up for."""
        self.has_written = False
        self._lost_ages: set[float] = set()

    async def tidy(self, today: Today) -> None:
        """Drop the records and losses that are beyond their bounds, or no longer configured."""

        async def drop(driver: Driver) -> None:
            if driver.ledger.debt.settled:
                driver.ledger.note(record.RevisitPlanned(None))

        for marker in schedule.surplus(self.waiting):
            await with_claim(marker, today, self._context, drop)
            del self.waiting[marker]
        ages = {loss.age for loss in self.earlier_losses}
        await self._clear_losses(ages.difference(self._probe.revisit.kept))

    async def check_those_due(self, today: Today) -> None:
        now = self._context.clock.now()
        for marker in schedule.due_now(self.waiting, self._probe.revisit, now):
            self._context.proceed()
            if debt := await with_claim(marker, today, self._context, self._check):
                del self.waiting[marker]
                self.waiting |= {marker: debt.revisit} if debt.revisit else {}
            if self._context.visits[-1].failure:
                return  # more checks could only cost more timeouts

    async def _check(self, driver: Driver) -> None:
        ledger, now = driver.ledger, self._context.clock.now()
        revisit = ledger.debt.revisit
        is_wanted = revisit and schedule.is_wanted(revisit, self._probe.revisit)
        if revisit is None or (is_wanted and revisit.due_at > now):
            return  # another process has just checked it
        await log_in(driver.reads)
        outcome = None
        if is_wanted:
            check = self._check_kept if ledger.debt.kept else self._check_deleted
            outcome = await check(driver, revisit)
        if outcome:
            self._report(ledger.debt.marker, revisit, outcome)
        if ledger.debt.revisit == revisit:
            ledger.note(
                record.RevisitPlanned(self._following(ledger.debt.marker, revisit, outcome))
            )
        has_expired = revisit.series is RevisitSeries.KEPT and not ledger.debt.kept
        if has_expired or (outcome and outcome.reason is Reason.DUPLICATED):
            self.has_written = True
            await driver.clean_up(Role.CLEANUP)

    def _following(
        self, marker: str, revisit: Revisit, outcome: RevisitOutcome | None
    ) -> Revisit | None:
        """Return the record's next check. A kept object that has none is deleted."""
        is_kept = revisit.series is RevisitSeries.KEPT
        match outcome and outcome.found:
            case Found.NO_ANSWER if revisit.tries + 1 < schedule.MOST_TRIES:
                return replace(revisit, tries=revisit.tries + 1)
            case Found.FAULT | Found.OUT_OF_SIGHT if is_kept:
                return None
            case Found.FAULT | Found.TOO_EARLY:
                return revisit  # it is read in every run, for as long as it is shown
            case None if not is_kept and schedule.is_wanted(revisit, self._probe.revisit):
                return None  # no reader can be asked about it
        others = [other for name, other in self.waiting.items() if name != marker]
        return schedule.next_revisit(
            revisit, self._probe.revisit, others, self._context.clock.now()
        )

    def _report(self, marker: str, revisit: Revisit, outcome: RevisitOutcome) -> None:
        if outcome.found is Found.TOO_EARLY:
            return
        results = {Found.AS_EXPECTED: "passed", Found.STILL_THERE: "found"}
        since = schedule.began_at(revisit)
        revisited = Revisited(
            marker=marker,
            expected="kept" if revisit.series is RevisitSeries.KEPT else "deleted",
            since=since,
            age_seconds=round(self._context.clock.now() - since, 3),
            result=outcome.reason.value
            if outcome.reason
            else results.get(outcome.found, "unknown"),
            message=outcome.message,
        )
        self.results.append(revisited)

    async def _check_deleted(self, driver: Driver, _: Revisit) -> RevisitOutcome | None:
        reads, found, on_record = driver.reads, [], driver.ledger.debt.objects
        for key in on_record:
            if not outcomes.readers_for_deleted(reads.situation(key)):
                continue
            outcome = await _read_deleted(reads, key)
            if outcome.found is Found.NO_ANSWER:  # a control may have shown how to ask properly
                outcome = await _read_deleted(reads, key)
            situation = reads.situation(key)
            missing = [
                r.name for r in situation.readings.values() if r.misses and situation.had_shown(r)
            ]
            if outcome.is_on_the_target:
                note = "It counted as gone, and a later run has found it on the target"
                driver.ledger.note(record.SeenAgain(key, outcome.message or None, note))
            elif outcome.found is Found.AS_EXPECTED:
                driver.ledger.note(record.NotFoundBy(key, missing))
            found.append(outcome)
        if late := [key for key in driver.ledger.debt.objects if key not in on_record]:
            return outcomes.of_late_copies([reads.situation(key) for key in late])
        worst = min(found, key=lambda outcome: _WORST_FIRST.index(outcome.found), default=None)
        original = on_record.get(MAIN)
        if worst and worst.found is Found.AS_EXPECTED and original and original.possible_copies:
            driver.ledger.note(*([] if original.may_appear else [record.NoMoreCopies(MAIN)]))
        return worst

    async def _check_kept(self, driver: Driver, revisit: Revisit) -> RevisitOutcome:
        reads, debt = driver.reads, driver.ledger.debt
        assert debt.first_read
        if (reader := outcomes.reader_for_kept(reads.situation(MAIN), debt.first_read)) is None:
            return RevisitOutcome(Found.OUT_OF_SIGHT, message="no reader asks for that one object")
        reading = await reads.ask(MAIN, reader)
        if reading.misses or reading.is_damaged:
            # It is read between two controls, so that a short outage cannot count as a loss.
            await reads.ask_control(MAIN, reader)
            reading = await reads.ask(MAIN, reader)
            await reads.ask_control(MAIN, reader)
        now = self._context.clock.now()
        age = now - schedule.began_at(revisit)
        outcome = outcomes.of_a_kept_object(reads.situation(MAIN), reading, debt.first_read, age)

        if outcome.found is Found.AS_EXPECTED:
            if reader.name != debt.first_read.reader:
                driver.ledger.note(record.FirstReadTaken(first_read_of(reads, reading)))
            passed = {kept for kept in self._probe.revisit.kept if revisit.age <= kept <= age}
            await self._clear_losses(passed - self._lost_ages)
        elif outcome.reason:
            message = self._context.redactor.text(outcome.message)
            loss = Loss(outcome.reason.value, revisit.age, debt.marker, debt.created_at, message)
            self._lost_ages.add(loss.age)
            self.earlier_losses = [
                old
                for old in self.earlier_losses
                if (old.reason, old.age) != (loss.reason, loss.age)
            ]
            with suppress(StoreUnavailable):  # this run's own verdict still has it
                await self._context.debts.add_loss(self._probe.name, loss)
        if outcome.reason is Reason.DATA_LOST:
            driver.ledger.note(record.RevisitPlanned(None), record.Gone(MAIN, now))
        return outcome

    async def _clear_losses(self, ages: set[float]) -> None:
        if any(loss.age in ages for loss in self.earlier_losses):
            with suppress(StoreUnavailable):
                await self._context.debts.clear_losses(self._probe.name, ages)
                self.earlier_losses = [old for old in self.earlier_losses if old.age not in ages]


async def _read_deleted(reads: Reads, key: str) -> RevisitOutcome:
    asked = reads.asked(key)
    for reader in outcomes.readers_for_deleted(reads.situation(key)):
        if not asked.times[reader.name] and reader.target not in asked.silent_targets:
            await reads.ask(key, reader)
    while control := outcomes.next_control(reads.situation(key), asked.controls):
        await reads.ask_control(key, control)
        if control.name not in asked.controls:
            break  # its own read has to be repeated first
    return outcomes.of_a_deleted_object(reads.probe, reads.situation(key))
