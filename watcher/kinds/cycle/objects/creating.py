"""`Creator`: sends `setup` and `create`, and puts each object on record before its create."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from pydantic import JsonValue

from watcher.checks.captures import is_json
from watcher.checks.reported_errors import reports_an_error
from watcher.kinds.context import Context, Interrupted, accepted, fresh_values, target_of, unique
from watcher.kinds.cycle.caches import is_cached
from watcher.kinds.cycle.login import account_of, is_login
from watcher.kinds.cycle.objects import copy_records, messages, record, rules
from watcher.kinds.cycle.objects.driver import Driver
from watcher.kinds.cycle.objects.from_config import tidy_path
from watcher.kinds.cycle.objects.layout import ObjectLayout
from watcher.kinds.cycle.objects.ledger import Ledger
from watcher.kinds.cycle.objects.reads import Reads
from watcher.kinds.cycle.objects.rules import Why
from watcher.kinds.cycle.paid.purse import Purse
from watcher.kinds.cycle.repeats import REPEATED_CREATE, most_telling
from watcher.kinds.cycle.replies import id_in_rows
from watcher.kinds.cycle.rows import markers_by_id
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.steps import SetupStep
from watcher.kinds.cycle.writes import ids_given_by, result_of_create, safe_captures, took_over
from watcher.kinds.polling import Progress, Write
from watcher.model.debt import MAIN, CopyKind, Debt, Revisit, WriteResult
from watcher.model.evidence import Role, Visit
from watcher.transports.meaning import Meaning
from watcher.transports.settings import Step, Target

_MOST_BY_AN_AGENT = 10
"""If an agent seems to have made more objects than this, none of them is deleted."""


class Creator:
    def __init__(
        self,
        probe: CycleProbe,
        targets: Mapping[str, Target],
        recipe: dict[str, JsonValue],
        context: Context,
        prefix: str = "",
    ) -> None:
        """Visits with a `prefix` are not the run's own, and are not judged."""
        values, create = fresh_values() | probe.new_values(), probe.steps["create"]
        target = target_of(probe, create, targets)
        address = create.transport.address(create, target, values | probe.constants, probe.links)
        debt = Debt(
            marker=values["marker"],
            probe=probe.name,
            created_at=context.clock.now(),
            address=context.redactor.text(address),
            recipe=recipe,
            values={**values},
            account=account_of(probe, targets),
            queue=probe.queue,
        )
        self.ledger = Ledger(probe, debt, context, is_stored=False)
        self.reads = Reads(probe, targets, self.ledger, context, is_sweep=False, prefix=prefix)
        self.driver = Driver(self.reads)
        self.purse = Purse(probe, context)
        self.role = Role.CLEANUP if prefix else Role.LISTED
        self._probe, self._context = probe, context
        self.is_shown_too_early = False
        """A reader has shown the object before it was created."""
        self._sends = 1 if prefix else create.repeat
        self._has_begun = False
        self._lists: dict[str, dict[str, Visit]] = {}
        """For each object, and then for each reader, its last uncached read before the create."""

    def note_list(self, layout: ObjectLayout, name: str, visit: Visit) -> None:
        if visit.replies and all(reply.ok for reply in visit.replies) and not is_cached(visit):
            self._lists.setdefault(layout.key, {})[name] = visit

    async def _ids_before(self, layout: ObjectLayout) -> dict[str, tuple[str, ...]]:
        """Return the ids of other people's objects that each list had before our create."""
        found = {}
        for name, visit in self._lists.get(layout.key, {}).items():
            rows = markers_by_id(visit.replies, layout.id_fields)
            # A row with a marker is a probe's own, unless its create may have overwritten it.
            doubtful = await self._may_have_overwritten() if any(rows.values()) else set()
            theirs = (one for one, held in rows.items() if not held or held & doubtful)
            if ids := tuple(rows if layout.is_by_agent else theirs):
                found[name] = ids
        return found

    async def _may_have_overwritten(self) -> set[str]:
        """Return the markers of the leftovers, of any probe, that may be other people's objects."""
        leftovers = await self._context.debts.leftovers()
        return {
            debt.marker
            for debt in leftovers
            if any(left.taken_over or left.ids_before for left in debt.open_objects.values())
        }

    async def set_up(self) -> bool:
        """Send the steps of `setup`. Return whether the cycle can go on."""
        for name, step in self._probe.setup.items():
            label = f"setup.{name}"
            if not (visit := await self._make(label, step)):
                return False
            for layout in self._probe.layouts.values():
                makers = (self._probe.named_steps[maker] for maker in layout.makers)
                if step.is_safe and any(tidy_path(step) == tidy_path(m) != "" for m in makers):
                    self.note_list(layout, label, visit)
                if label in layout.makers and not await self._may_use_parent(layout):
                    return False
        return True

    async def create(self) -> Visit | None:
        """Send `create`, and return the reply with which it was carried out, if it was."""
        layout = self._probe.layouts[MAIN]
        if layout.may_be_an_edit and not self._has_a_complete_list(layout):
            self.driver.held_back.append(messages.no_complete_list(layout))
            return None
        for _ in range(self._sends if self._probe.steps["create"].paid else 0):
            await self.purse.pay_for("create")  # out of what the run has reserved
        self.ledger.note(record.Captured({"revision": unique("rev")}))
        return await self._make("create", self._probe.steps["create"])

    def _has_a_complete_list(self, layout: ObjectLayout) -> bool:
        visit = self._lists.get(MAIN, {}).get(str(layout.complete_list))
        if visit is None or visit.failure:
            return False
        return all(is_json(reply) and not reports_an_error(reply) for reply in visit.replies)

    async def _may_use_parent(self, layout: ObjectLayout) -> bool:
        """Read a new parent once, so that nothing is created inside someone else's."""
        situation = self.reads.situation(layout.key)
        by_id = [reader for reader in situation.readers if reader.ids]
        for reader in by_id[:1]:
            self._context.proceed()
            await self.reads.ask(layout.key, reader)
        situation = self.reads.situation(layout.key)
        refusal = rules.may_write(layout.last_removal, situation)
        if refusal is None or refusal.why not in (Why.OTHER_OBJECT, Why.WAS_THERE_BEFORE):
            return True
        self.driver.held_back.append(messages.parent_not_ours(layout, refusal, situation))
        return False

    async def _make(self, label: str, step: Write) -> Visit | None:
        if not step.needs <= self.reads.values().keys():
            return None
        layouts = [layout for layout in self._probe.layouts.values() if label in layout.makers]
        new = [layout for layout in layouts if layout.key not in self.ledger.debt.objects]
        is_first = not self._has_begun
        await self._put_on_record(new)
        if label == "create" and self._sends > 1:
            visit, repeats = await self._send_repeatedly()
        else:
            visit, repeats = await self.reads.visit(label, step, self.reads.values(), self.role), []
        self.reads.forget_answers(visit)

        result = result_of_create(step, visit)
        is_usable = result is WriteResult.ACCEPTED if layouts else accepted(step, visit)
        is_an_agents_error = step.meaning(visit.reply) in (Meaning.REJECTED, Meaning.THROTTLED)
        if label == "create" and self._probe.is_by_agent and is_an_agents_error:
            result = WriteResult.ACCEPTED  # its tool call may have come before the error
        for layout in layouts if result is not WriteResult.REFUSED else new:
            is_upsert = took_over(step, visit)
            self.ledger.note(record.CreateAnswered(layout.key, result, is_upsert))
        is_harmless = step.is_safe or (isinstance(step, SetupStep) and is_login(self._probe, step))
        if is_first and not is_usable and (is_harmless or result is WriteResult.REFUSED):
            self.ledger.note(record.NothingWasWritten())
            self._has_begun = False
        if not is_usable:
            return None
        if repeats:
            self._note_other_ids([visit, *repeats])
        await self._take(step, visit)

        state, last = await self.driver.wait_until_done(label, step, MAIN, self.role)
        if state is not Progress.DONE:
            self.ledger.note(
                *(record.CreateAnswered(made.key, WriteResult.IN_DOUBT) for made in new)
            )
        if state is Progress.DONE and last and step.done:
            await self._take(step.done, last)
        return (last or visit) if state is Progress.DONE else None

    async def _send_repeatedly(self) -> tuple[Visit, list[Visit]]:
        """Send a create with `repeat`. Return the visit to go on with, and the others."""
        create, context = self._probe.steps["create"], self._context
        send = partial(self.reads.visit, REPEATED_CREATE, create, self.reads.values(), Role.REPEAT)
        if create.together:
            visits = await asyncio.gather(
                *(context.offload.within(send) for _ in range(self._sends))
            )
        else:
            visits = [await send()]
            is_refused = result_of_create(create, visits[0]) is WriteResult.REFUSED
            while len(visits) < self._sends and not is_refused and self._may_go_on():
                visits.append(await send())
        best = most_telling(create, visits)
        others = [visit for visit in visits if visit is not best]
        return context.relabel(best, "create", self.role), others

    def _may_go_on(self) -> bool:
        with suppress(Interrupted):
            self._context.proceed()
            return self.ledger.holds_lease
        return False

    def _note_other_ids(self, creates: list[Visit]) -> None:
        """Put on record each id that a repeat's reply gives beside that of the first reply."""
        layout = self._probe.layouts[MAIN]
        others = list(ids_given_by(self._probe, creates).values())[1:]
        for number, ids in enumerate(others, 1):
            in_lists = id_in_rows(self._probe, layout, ids[str(layout.id_name)])
            key = copy_records.key_of_copy(number)
            self.ledger.note(copy_records.copy_with(layout, key, in_lists, ids, CopyKind.OURS))
        self.reads.has_seen_copies = bool(others)

    async def _take(self, step: Step, visit: Visit) -> None:
        self.ledger.note(record.Captured(safe_captures(self._probe, step, visit).values))
        if not self.ledger.debt.settled:
            await self.ledger.save_if_possible()

    async def _put_on_record(self, new: list[ObjectLayout]) -> None:
        """Raises StoreUnavailable, LeaseLost or Interrupted if the step must not be sent."""
        self._context.proceed()
        events: list[record.Event] = [] if self._has_begun else [self._beginning()]
        values = self.ledger.debt.values
        for layout in new:
            others = (other.ids for other in self._probe.layouts.values() if other is not layout)
            parents = frozenset().union(*others) - layout.ids
            place = {name: values[name] for name in parents if name in values}
            most = _MOST_BY_AN_AGENT if layout.is_by_agent else self._sends
            copies = most - 1 if layout.key == MAIN else 0
            ids_before = await self._ids_before(layout)
            events.append(
                record.CreateSent(layout.key, place, ids_before, copies, layout.may_be_an_edit)
            )
        if new or self._probe.teardown:
            await self.ledger.save(*events)
            self._context.proceed()  # the wait for the store may have been long
        self.ledger.note(*events)
        self._has_begun = True

    def _beginning(self) -> record.WritingBegins:
        layouts = self._probe.layouts.values()
        removals = {write.name for layout in layouts for write in layout.removals}
        writes = (f"teardown.{n}" for n, step in self._probe.teardown.items() if not step.is_safe)
        return record.WritingBegins(
            at=self._context.clock.now(),
            chores=tuple(name for name in writes if name not in removals),
            unexpected=tuple(layout.key for layout in layouts if not layout.makers),
        )

    async def keep(self, first_check: Revisit) -> None:
        """Leave the objects on the target, and only do the rest of `teardown`, such as a logout."""
        try:
            await self.driver.do_chores()
            self.ledger.note(record.RevisitPlanned(first_check))
        finally:
            await self.ledger.close()

    async def clean_up(self) -> Debt:
        """Remove whatever was made, and return the debt as it is left."""
        try:
            if self._context.interrupted:  # anything may have happened since its last reads
                self.reads.forget_answers(self.reads.last_write)
            if self._has_begun:
                await self.driver.clean_up(self.role)
        finally:
            debt = await self.ledger.close()
        return debt
