"""`Driver`: sends the writes that make and remove a debt's objects, as the plan says.

A run, a shutdown, a sweep and a revisit all use it, so they all obey the same rules.
"""

from contextlib import suppress
from functools import partial

from pydantic import JsonValue

from watcher.base.templates import as_text
from watcher.kinds.context import Interrupted, accepted, unique
from watcher.kinds.cycle.objects import messages, plan, record, rules
from watcher.kinds.cycle.objects.layout import PlannedWrite, Reader
from watcher.kinds.cycle.objects.reads import Reads
from watcher.kinds.cycle.objects.rules import Refusal, Why
from watcher.kinds.cycle.objects.situation import Situation
from watcher.kinds.cycle.replies import Answer
from watcher.kinds.cycle.sightings import EARLIER_REVISION, answered_gone
from watcher.kinds.cycle.steps import WRITES, TeardownStep
from watcher.kinds.cycle.writes import ids_in_reply, result_of_change, safe_captures
from watcher.kinds.polling import Progress, Write, done_of, poll, progress
from watcher.model.debt import MAIN, Existence, WriteResult
from watcher.model.evidence import Failure, Role, Visit
from watcher.model.reasons import Reason
from watcher.transports.settings import Step

Captures = dict[str, JsonValue]


class Driver:
    def __init__(self, reads: Reads) -> None:
        self.reads, self.ledger = reads, reads.ledger
        self.probe, self.context = reads.probe, reads.context
        self.held_back: list[Failure] = []
        """Why writes were not sent in this attempt, where something was seen to be wrong."""
        self.unproven: list[str] = []
        """Why writes were not sent although no read failed or showed another object."""
        self.readers_had_time = False
        """The run has watched its readers follow the delete."""
        self._tried: set[tuple[str, str]] = set()
        """The objects and writes of this attempt. A failed write is retried only by a later one."""
        self._accepted: set[str] = set()
        """The objects whose delete was accepted for the first time in this attempt."""
        self._outcomes: dict[str, str] = {}
        """For each object, what became of its latest write."""

    # One write.

    async def write(self, key: str, write: PlannedWrite, role: Role) -> Visit | None:
        """Send an update or a delete if the rules allow it.

        Return the reply with which it was carried out, which is that of its `done` if it has one.
        """
        if not await self._get_ready(key, write):
            return None
        if role is Role.LISTED and write.name in WRITES and self.reads.wrong_id:
            return None  # the reads by the wrong id mean nothing, so only the clean-up goes on
        self._tried.add((key, write.name))
        stored = self.ledger.debt.objects[key]
        earlier = None if write.name == "update" else stored.writes.get(write.name)
        self.ledger.note(record.WriteSent(key, write.name))
        visit = await self.reads.visit(write.name, write.step, self.reads.values(key), role)
        self.reads.forget_answers(visit)

        speaks_json = any(shape.form != "text" for shape in stored.shown_by.values())
        result = result_of_change(write.step, visit, speaks_json=speaks_json)
        self.ledger.note(record.WriteAnswered(key, write.name, result, earlier))
        self._outcomes[key] = messages.write_result(write, result, visit)
        if not accepted(write.step, visit):
            return None
        ids = self._take(key, write.step, visit)
        await self.ledger.save_if_possible()

        state, last = await self.wait_until_done(write.name, write.step, key, role)
        if state is Progress.FAILED:
            self.ledger.note(record.WriteAnswered(key, write.name, WriteResult.REFUSED, earlier))
            self._outcomes[key] = f"{write.name} was accepted, and its job then failed"
        elif result is WriteResult.ACCEPTED and earlier is not result and write.name != "update":
            self._accepted.add(key)
        if last and write.step.done and state is Progress.DONE:
            ids |= self._take(key, write.step.done, last)
        if write.name == "update":
            await self._follow_new_ids(key, ids, visit)
        return (last or visit) if state is Progress.DONE else None

    async def may_act(self, action: PlannedWrite) -> bool:
        """Return whether a step of `order` that may change the object can be sent now."""
        return await self._get_ready(MAIN, action, on_record=False) and not self.reads.wrong_id

    async def _get_ready(self, key: str, write: PlannedWrite, *, on_record: bool = True) -> bool:
        """Read and save until the write may be sent at once. Return False if it is held back."""
        is_saved = not on_record
        while not self.ledger.is_lost:
            situation = self.reads.situation(key)
            match plan.next_for_write(write, situation, self.reads.asked(key), is_saved=is_saved):
                case plan.Ask(reader):
                    await self.reads.ask(key, reader)
                case plan.TryFilter():
                    await self.reads.try_filter(key, write)
                case plan.Save() | Refusal(Why.NO_LEASE) if not is_saved:
                    self._next_revision(key, write)
                    await self.ledger.save_if_possible(record.WriteSent(key, write.name))
                    is_saved = True
                case plan.Send():
                    return True
                case Refusal() as refusal:
                    self._note_refusal(key, write, refusal, situation)
                    break
        return False

    def _note_refusal(
        self, key: str, write: PlannedWrite, refusal: Refusal, situation: Situation
    ) -> None:
        self._tried.add((key, write.name))
        failure = messages.held_back(write, refusal, situation)
        is_shown = any(reading.shows for reading in situation.readings.values())
        if refusal.why is not Why.NOT_SHOWN or is_shown or not situation.is_sweep:
            self._outcomes[key] = failure.message
        if self.context.interrupted:
            return  # the watcher was away, so whatever happened meanwhile is no fault of the probe
        is_optional = situation.record.existence is Existence.UNEXPECTED
        has_its_own_fault = refusal.why in (Why.VALUE_UNKNOWN, Why.UNEXPLAINED_COPY)
        if has_its_own_fault or (is_optional and refusal.why is not Why.OTHER_OBJECT):
            return
        if refusal.why is Why.NOT_SHOWN and failure.reason is Reason.PROBE_ERROR:
            self.unproven.append(failure.message)
        else:
            self.held_back.append(failure)

    def _next_revision(self, key: str, write: PlannedWrite) -> None:
        if "revision" in write.step.needs:
            debt, values = self.ledger.debt, {"revision": unique("rev")}
            if "update" in debt.objects[key].writes:
                values[EARLIER_REVISION] = as_text(debt.values["revision"])
            self.ledger.note(record.Captured(values))

    def _take(self, key: str, step: Step, visit: Visit) -> Captures:
        """Keep what a write's reply captures, apart from the object's ids, which are returned."""
        captured, ids = safe_captures(self.probe, step, visit).values, self.reads.layout(key).ids
        self.ledger.note(record.Captured({n: v for n, v in captured.items() if n not in ids}))
        return {name: value for name, value in captured.items() if name in ids}

    async def wait_until_done(
        self, name: str, step: Write, key: str, role: Role
    ) -> tuple[Progress, Visit | None]:
        """Poll the `done` of a write that was accepted. A shutdown leaves it pending."""
        if step.done is None:
            return Progress.DONE, None
        values = self.reads.values(key)
        if step.done.needs <= values.keys():
            with suppress(Interrupted):
                read = partial(self.reads.visit, done_of(name), step.done, values, role)
                visit = await poll(self.context, step.done, read)
                return progress(step.done, visit), visit
        return Progress.PENDING, None

    async def _follow_new_ids(self, key: str, captured: Captures, update: Visit) -> None:
        """An update's reply may give a new id. Both ids stay on record until reads tell more."""
        offered = ids_in_reply(self.probe, update) | captured
        known = self.reads.values(key)
        new = {n: v for n, v in offered.items() if n in known and as_text(known[n]) != as_text(v)}
        if not new:
            return
        debt = self.ledger.debt
        spare = f"{key}#{len(debt.objects)}"
        self.ledger.note(record.CreateSent(spare, debt.objects[key].place | new))
        await self.ledger.save_if_possible()
        reader = self._reader_by_id(key)
        reading = await self.reads.ask(spare, reader) if reader else None
        if captured or (reading and reading.proves_id):
            self.reads.change_ids(key, new)
            old_place = debt.objects[key].place | {name: known[name] for name in new}
            self.ledger.note(record.CreateSent(spare, old_place))
            await self.ledger.save_if_possible()
            reading = await self.reads.ask(spare, reader) if reader else None
        if reader is None or reading is None or reading.answer is Answer.NOT_OFFERED:
            self.ledger.note(record.NeverExisted(spare))  # only a list can follow this object
        elif reading.misses and (await self.reads.ask(key, reader)).shows:
            self.ledger.note(record.NeverExisted(spare))  # that second read was the control

    def _reader_by_id(self, key: str) -> Reader | None:
        """Return a reader that asks by the id, and if possible one that has shown the object."""
        situation = self.reads.situation(key)
        readers = [reader for reader in situation.readers if reader.ids]
        return max(readers, key=lambda r: r.name in situation.record.shown_by, default=None)

    # Cleaning up.

    async def clean_up(self, role: Role) -> None:
        """Remove what is left: first the cycle's own object, then whatever `teardown` is for."""
        done: set[str] = set()
        # The reads for one object can reveal a copy of it, which then gets its turn.
        while key := next((key for key in self._open_keys(MAIN) if key not in done), None):
            done.add(key)
            await self._remove(key, self.reads.layout(key).removals[0], Role.CLEANUP)
        await self._tear_down(role)
        # A parent's delete may have taken its children along, so go from the outermost inwards.
        for layout_key in reversed(self.probe.layouts):
            for key in self._open_keys(layout_key):
                await self.conclude(key)

    def _open_keys(self, layout_key: str) -> list[str]:
        return [k for k in self.ledger.debt.open_objects if k.partition("#")[0] == layout_key]

    async def _remove(self, key: str, write: PlannedWrite, role: Role) -> None:
        is_last = write is self.reads.layout(key).last_removal
        if self.reads.is_sweep and await self.conclude(key):
            return
        was_accepted = self.ledger.debt.objects[key].writes.get(write.name) is WriteResult.ACCEPTED
        if (key, write.name) not in self._tried and (is_last or not was_accepted):
            await self.write(key, write, role)
        if is_last:
            await self.conclude(key)

    async def do_chores(self) -> None:
        await self._tear_down(Role.CLEANUP, removing=False)

    async def _tear_down(self, role: Role, *, removing: bool = True) -> None:
        owners = {
            write.name: (layout.key, write)
            for layout in self.probe.layouts.values()
            for write in layout.removals[layout.key == MAIN :]
            if removing
        }
        has_work = any(self._open_keys(key) for key, _ in owners.values())
        if role is Role.CLEANUP and not (has_work or self.ledger.debt.chores):
            return
        reads_work = True
        for name, step in self.probe.teardown.items():
            label = f"teardown.{name}"
            if step.is_safe:
                reads_work &= await self._read_in_teardown(label, step, role)
            elif label in owners:
                for key in self._open_keys(owners[label][0]):
                    await self._remove(key, owners[label][1], role)
            elif label in self.ledger.debt.chores:
                await self._do_chore(label, step, role, reads_work=reads_work)

    async def _read_in_teardown(self, label: str, step: TeardownStep, role: Role) -> bool:
        """Send a read of `teardown` in its turn. Return False if it gave an error."""
        values = self.probe.constants | self.ledger.debt.values
        if not step.needs <= values.keys():
            return True
        layouts = [layout for layout in self.probe.layouts.values() if label in layout.readers]
        visit = await self.reads.visit(label, step, values, role)
        for key in (
            layout.key for layout in layouts if layout.key in self.ledger.debt.open_objects
        ):
            if all(self.reads.values(key)[name] == values[name] for name in step.needs):
                reader = self.reads.layout(key).readers[label]
                self.reads.hear(key, self.reads.reading(key, reader, visit))
        if not layouts:
            captured = safe_captures(self.probe, step, visit, lookup=True).values
            self.ledger.note(record.Captured(captured))
        return accepted(step, visit) or answered_gone(step, visit)

    async def _do_chore(
        self, label: str, step: TeardownStep, role: Role, *, reads_work: bool
    ) -> None:
        """Send a teardown write that names no object, exactly as the user wrote it."""
        values = self.reads.values()
        if self.reads.live or self.ledger.is_lost:
            return  # it may be a logout, of the session that the live run is using
        if not step.needs <= values.keys():
            if reads_work:
                self.ledger.note(record.ChoreDone(label))
            return
        visit = await self.reads.visit(label, step, values, role)
        self.reads.forget_answers(visit)
        result = result_of_change(step, visit, speaks_json=False)
        state = Progress.DONE
        if result is WriteResult.ACCEPTED and step.done:
            self.ledger.note(record.Captured(safe_captures(self.probe, step, visit).values))
            state, _ = await self.wait_until_done(label, step, MAIN, role)
        if state is Progress.FAILED:
            self.ledger.note(record.ProblemNoted(f"{label} was accepted, and its job then failed"))
        elif result in (WriteResult.ACCEPTED, WriteResult.NOT_FOUND):
            self.ledger.note(record.ChoreDone(label))
        else:
            problem = record.ProblemNoted(f"{label} gave {messages.describe(visit)}")
            self.ledger.note(record.ChoreFailed(label, result), problem)

    async def conclude(self, key: str) -> bool:
        """Ask until the object is shown to be gone, or else note why it stays. Return which."""
        reads, has_control = self.reads, self.reads.live is not None
        while action := plan.next_for_gone(
            reads.situation(key), reads.asked(key), has_control=has_control
        ):
            ask = reads.ask if isinstance(action, plan.Ask) else reads.ask_control
            await ask(key, action.reader)
        situation = reads.situation(key)
        if not rules.is_gone(situation):
            self._note_still_listed(key, situation)
            return False
        if situation.record.existence is Existence.UNEXPECTED:
            self.ledger.note(record.NeverExisted(key))
            return True
        missing = [
            r.name for r in situation.readings.values() if r.misses and situation.had_shown(r)
        ]
        was_read = not (situation.parent_is_gone or rules.cannot_be_read(situation))
        may_appear = was_read and not situation.record.shown_by
        self.ledger.note(
            record.NotFoundBy(key, missing), record.Gone(key, situation.now, may_appear)
        )
        return True

    def _note_still_listed(self, key: str, situation: Situation) -> None:
        slashes = messages.slash_advice(self.probe, situation.values)
        outcome, readers_say = self._outcomes.get(key, ""), messages.why_still_listed(situation)
        sentences = [outcome, readers_say if readers_say not in outcome else ""]
        sentences += [f"Note that {slashes}"] if slashes else []
        just_deleted = key in self._accepted and not (key == MAIN and self.readers_had_time)
        listed = record.StillListed(
            key,
            note=". ".join(filter(None, sentences)),
            possible=rules.is_only_possible(situation, just_deleted=just_deleted),
            only_by_hand=not messages.can_look_for(situation),
            stops_creates=rules.was_overwritten(situation),
        )
        self.ledger.note(listed)
