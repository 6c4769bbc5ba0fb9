"""`Reads`: asks the readers about a debt's objects, and keeps what they said in this attempt."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from uuid import uuid4

from pydantic import JsonValue

from watcher.base.templates import Values, as_text
from watcher.kinds.context import Context, target_of, unique
from watcher.kinds.cycle.caches import past_caches, revalidating
from watcher.kinds.cycle.copies import Census
from watcher.kinds.cycle.login import account_of
from watcher.kinds.cycle.objects import copy_records, messages, record, rules
from watcher.kinds.cycle.objects.from_config import is_below, read_of
from watcher.kinds.cycle.objects.layout import ObjectLayout, PlannedWrite, Reader
from watcher.kinds.cycle.objects.ledger import Ledger
from watcher.kinds.cycle.objects.plan import Asked
from watcher.kinds.cycle.objects.situation import FilterTest, Situation
from watcher.kinds.cycle.replies import (
    Answer,
    Reading,
    hides_our_object,
    id_in_rows,
    reading_of,
    shows_one_marked_object,
)
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.sightings import shape_in, sight, words_of
from watcher.kinds.cycle.steps import CycleStep
from watcher.model.debt import MAIN, Existence, Shape, WriteResult
from watcher.model.evidence import Role, Visit
from watcher.transports.meaning import Meaning
from watcher.transports.settings import Step, Target

_UNUSED_NUMBER = 2_000_000_011
"""An id for testing a filter. It fits a 32-bit column, and hardly any table has reached it."""


@dataclass
class _Heard:
    """What has been asked and answered about one object since our last write."""

    readings: dict[str, Reading] = field(default_factory=dict)
    controls: dict[str, bool] = field(default_factory=dict)
    filter_tests: dict[str, FilterTest] = field(default_factory=dict)
    asked: Asked = field(default_factory=Asked)


class Reads:
    def __init__(
        self,
        probe: CycleProbe,
        targets: Mapping[str, Target],
        ledger: Ledger,
        context: Context,
        *,
        is_sweep: bool,
        prefix: str = "",
    ) -> None:
        """`prefix` goes before the names of all visits, to tell them from the run's own."""
        self.probe, self.ledger, self.context = probe, ledger, context
        self.is_sweep, self.prefix = is_sweep, prefix
        self.live: Reads | None = None
        """The reads of a run whose objects exist meanwhile, and so can serve as controls."""
        self.last_write: Visit | None = None
        self.wrong_id: str | None = None
        """What was wrong with an id that a search has replaced."""
        self.has_seen_copies = False
        """A reply or a reader has shown that the create made more objects than it should."""
        self._targets = targets
        self._heard: dict[str, _Heard] = defaultdict(_Heard)
        self._shown: dict[str, set[str]] = defaultdict(set)
        self._rejects_our_parameter: set[str] = set()

    def layout(self, key: str) -> ObjectLayout:
        """A key like `main#2` belongs to a second object that an update made."""
        return self.probe.layouts[key.partition("#")[0]]

    def values(self, key: str = MAIN) -> dict[str, JsonValue]:
        debt = self.ledger.debt
        place = debt.objects[key].place if key in debt.objects else {}
        return {**self.probe.constants, **debt.values, **place}

    def asked(self, key: str) -> Asked:
        return self._heard[key].asked

    def situation(self, key: str) -> Situation:
        debt, layout, heard = self.ledger.debt, self.layout(key), self._heard[key]
        values, now = self.values(key), self._wall_clock()
        our_id = values.get(layout.id_name or "")
        longest_create = max(self.probe.stale.watch_seconds, self.probe.timeout)
        return Situation(
            layout=layout,
            record=debt.objects[key],
            values=values,
            our_id=None if our_id is None else id_in_rows(self.probe, layout, our_id),
            now=now,
            created_at=debt.created_at,
            readings=heard.readings,
            shown_in_this_attempt=self._shown[key],
            controls=heard.controls,
            filter_tests=heard.filter_tests,
            replicas=self._replicas[layout.key],
            is_sweep=self.is_sweep,
            holds_lease=self.ledger.holds_lease,
            same_account=not self.is_sweep or debt.account in (None, self._account),
            create_may_be_on_its_way=now - debt.created_at <= longest_create,
            parent_is_gone=self._parent_is_gone(key),
            ids_of_copies=self._ids_of_copies(key),
            was_interrupted=self.context.interrupted,
        )

    def _ids_of_copies(self, key: str) -> set[str]:
        debt, layout = self.ledger.debt, self.layout(key)
        ids = set(copy_records.copies_on_record(self.probe, debt)) if layout.key == MAIN else set()
        if debt.objects[key].copy and layout.id_name in debt.values:
            ids.add(id_in_rows(self.probe, layout, debt.values[str(layout.id_name)]))
        return ids

    def _wall_clock(self) -> float:
        """Unlike the run's own clock, this one goes on while the machine sleeps."""
        return self.context.clock.now() + self.context.clock.jump()

    @cached_property
    def _account(self) -> str:
        return account_of(self.probe, self._targets)

    @cached_property
    def _replicas(self) -> dict[str, frozenset[str]]:
        def system(step: Step) -> list[object]:
            target = target_of(self.probe, step, self._targets)
            return [(key, getattr(target, key)) for key in step.transport.system]

        found = {}
        for key, layout in self.probe.layouts.items():
            makers = (self.probe.named_steps[name] for name in layout.makers)
            homes = [system(step) for step in (*makers, layout.last_removal.step)]
            others = (r for r in layout.readers.values() if system(r.step) not in homes)
            found[key] = frozenset(reader.name for reader in others if not reader.step.source)
        return found

    def _parent_is_gone(self, key: str) -> bool:
        debt, layout = self.ledger.debt, self.layout(key)
        makers = () if layout.is_by_agent else layout.makers  # an agent has an address of its own
        steps = [*(self.probe.named_steps[n] for n in makers), layout.last_removal.step]
        for parent_key, parent in debt.objects.items():
            if parent.existence is Existence.GONE and parent.shown_by and parent_key != key:
                above, there = self.layout(parent_key), self.values(parent_key)
                same_ids = all(self.values(key).get(n) == there.get(n) for n in above.ids)
                if same_ids and all(is_below(step, above.last_removal.step) for step in steps):
                    return True
        return False

    # Sending and hearing.

    async def visit(
        self,
        name: str,
        step: Step,
        values: Values,
        role: Role = Role.CLEANUP,
        address: str | None = None,
    ) -> Visit:
        return await self.context.visit(
            self.probe,
            self.prefix + name,
            step,
            values,
            role=role,
            targets=self._targets,
            address=address,
            own_words=words_of(values),
        )

    def forget_answers(self, write: Visit | None) -> None:
        """After a write, what the readers said before it no longer counts."""
        self._heard.clear()
        self.last_write = write
        if write and write.step == "update":
            self._census.note_update()

    def reading(self, key: str, reader: Reader, visit: Visit) -> Reading:
        stored = self.ledger.debt.objects.get(key)
        shape = stored.shown_by.get(reader.name) if stored else None
        return self._reading(self.layout(key), reader, visit, shape)

    def _reading(
        self, layout: ObjectLayout, reader: Reader, visit: Visit, shape: Shape | None
    ) -> Reading:
        sighting = sight(reader.step, visit, shape, self.last_write)
        stalled = sum(exchange.stalled_seconds for exchange in visit.exchanges)
        # By the run's own clock, so that every read counts as old once the machine has slept.
        at = self.context.clock.started_at + visit.ended - stalled
        return replace(reading_of(self.probe, layout, reader, visit, sighting), at=at)

    def hear(self, key: str, reading: Reading) -> None:
        """Take a reading into what is known about an object."""
        name, layout = reading.name, self.layout(key)
        if layout.key == MAIN and name in layout.readers and self._count_copies(reading):
            reading = self._as_of_today(key, reading)
        situation = self.situation(key)
        if name not in layout.readers and reading.reader is not layout.collection:
            self._take_captures(key, reading, situation)  # it cannot be asked again, so has no say
            return
        earlier = self._heard[key].readings.get(name)
        if earlier and rules.adds_nothing(reading, earlier, situation):
            return
        self._heard[key].readings[name] = reading
        if rules.shows_id_reused(reading, situation):
            # Later reads may fail, or may get an old copy of our object from a cache.
            self.ledger.note(record.IdReused(key, situation.id_digest))
        if reading.reader is layout.collection:
            return
        is_quoted = situation.is_a_quotation(reading)
        tells_our_row = reading.marked_ids and not is_quoted and not situation.record.id_is_proven
        if tells_our_row and name in situation.record.ids_before:
            self.ledger.note(record.IdsNarrowed(key, [name], reading.marked_ids))
            if name in self.ledger.debt.objects[key].ids_before and not layout.ids:
                self.ledger.note(record.TakenOver(key))
        if name == layout.complete_list and situation.record.may_be_an_edit:
            self._note_whether_new(key, reading, situation)
        # An id alone, as in a count of rows, may be someone else's by the time of a sweep.
        is_ours = reading.has_marker or not (self.is_sweep and reading.reader.ids)
        if reading.shows and is_ours and not is_quoted:
            self._note_shown(key, reading, situation)
        if situation.record.may_have_moved and reading.proves_id and reading.has_revision:
            self.ledger.note(record.UpdateSeen(key))
        if not is_quoted and self._take_captures(key, reading, situation):
            self.hear(key, self._as_of_today(key, reading))
        elif layout.ids and not situation.record.id_is_proven:
            self._prove_id(key)

    @cached_property
    def _census(self) -> Census:
        if not (self.is_sweep and MAIN in self.ledger.debt.objects):
            return Census(self.probe)
        situation = self.situation(MAIN)
        proven_id = situation.our_id if situation.record.id_is_proven else None
        return Census(self.probe, proven_id, is_later=True)

    def _count_copies(self, reading: Reading) -> bool:
        """Put the copies that a reading shows on record. Return whether that gave the first id."""
        original = self.ledger.debt.objects.get(MAIN)
        # Once its run is over, a copy of an ordinary object may be anyone's work.
        if original is None or (self.is_sweep and not original.possible_copies):
            return False
        probe, ledger = self.probe, self.ledger
        duplicate = self._census.count(reading.reader, reading.visit)
        with_our_text = self._census.with_our_text
        ours = copy_records.our_rows(probe, ledger.debt, with_our_text, is_sweep=self.is_sweep)
        if ids := copy_records.id_for_the_original(probe, ledger.debt, ours):
            self.change_ids(MAIN, ids)
        if duplicate:
            self.has_seen_copies = True
            ledger.note(*copy_records.copies_found(probe, ledger.debt, duplicate, ours))
        return bool(ids)

    def _note_whether_new(self, key: str, listing: Reading, situation: Situation) -> None:
        """Compare an agent's complete list with what it had before the create."""
        earlier, marked = situation.record.ids_before.get(listing.name, ()), listing.marked_ids
        if situation.our_id in marked:
            self.ledger.note(record.ListedAfterCreate(key))
        elif (
            situation.our_id is None
            and marked
            and set(marked) <= set(earlier)
            and not self.is_sweep
        ):
            self.ledger.note(record.TakenOver(key))

    def _note_shown(self, key: str, reading: Reading, situation: Situation) -> None:
        shape = situation.record.shown_by.get(reading.name)
        shape = shape or self.context.redactor.data(shape_in(reading.visit))
        is_own_text = not self.is_sweep and (reading.proves_id or not situation.layout.ids)
        texts = reading.texts.digests if is_own_text else ()
        self._shown[key].add(reading.name)
        self.ledger.note(record.Shown(key, reading.name, shape, texts))
        if not situation.same_account and reading.reader.step.auth and not reading.cached:
            self.ledger.note(record.AccountSeesIt(self._account))

    def _take_captures(self, key: str, reading: Reading, situation: Situation) -> bool:
        """Keep what a reader captured. Return whether that gave the object a new id."""
        layout, known, captured = situation.layout, situation.values, reading.captured
        every_id = {name for other in self.probe.layouts.values() for name in other.ids}
        if others := {name: value for name, value in captured.items() if name not in every_id}:
            self.ledger.note(record.Captured(others))
        ids = {
            name: value
            for name, value in captured.items()
            if name in layout.ids and (name not in known or as_text(known[name]) != as_text(value))
        }
        replaced = ids.keys() & known.keys()
        may_replace = rules.may_replace_the_id(reading, situation) and not situation.ids_of_copies
        # The marker alone does not show which object is an agent's, so the census chooses its id.
        is_chosen_elsewhere = layout.is_by_agent and situation.record.possible_copies
        if not ids or key != layout.key or is_chosen_elsewhere or (replaced and not may_replace):
            return False
        if replaced:
            old, new = (messages.describe_ids(values, replaced) for values in (known, ids))
            self.wrong_id = (
                f"{old} leads to another object, or to none ({reading.name} gives {new})"
            )
        self.change_ids(key, ids)
        return True

    def _as_of_today(self, key: str, reading: Reading) -> Reading:
        """Return a search's reading again, now that it has supplied the id."""
        visit = replace(reading.visit, values=self.values(key))
        again = self.reading(key, reading.reader, visit)
        return replace(again, bypassed_caches=reading.bypassed_caches, at=reading.at)

    def change_ids(self, key: str, ids: Mapping[str, JsonValue]) -> None:
        by_id = [name for name, reader in self.layout(key).readers.items() if reader.ids]
        self.ledger.note(record.IdsChanged(key, ids, by_id))
        heard = self._heard[key]
        # What a list said about the row with the old id says nothing about the new one.
        heard.readings = {
            name: replace(reading, other_row_fields=None)
            for name, reading in heard.readings.items()
            if not reading.proves_id
        }
        heard.filter_tests.clear()
        layout = self.layout(key)
        for name in [*by_id, *([str(layout.complete_list)] if layout.may_be_an_edit else [])]:
            heard.readings.pop(name, None)
            del heard.asked.times[name]

    def _prove_id(self, key: str) -> None:
        situation = self.situation(key)
        if rules.proofs_of_the_id(situation.layout.removals[0], situation):
            lists = list(situation.record.ids_before)
            narrowed = record.IdsNarrowed(key, lists, [str(situation.our_id)])
            self.ledger.note(record.IdProven(key), narrowed)

    # The reads that the plan asks for.

    async def ask(self, key: str, reader: Reader) -> Reading:
        """Ask a reader about an object, past caches where that can be done."""
        asked, stored = self.asked(key), self.ledger.debt.objects[key]
        asked.times[reader.name] += 1
        layout = self.layout(key)
        is_deleted = stored.writes.get(layout.last_removal.name) is WriteResult.ACCEPTED
        reading = await self._past_caches(
            layout,
            reader,
            self.values(key),
            stored.shown_by.get(reader.name),
            trust_a_miss=is_deleted or self.live is not None,
        )
        if reading.visit.failure and reading.visit.reply is None:
            asked.silent_targets.add(reader.target)
        self.hear(key, reading)
        return reading

    async def _past_caches(
        self,
        layout: ObjectLayout,
        reader: Reader,
        values: Values,
        shape: Shape | None,
        *,
        trust_a_miss: bool,
        label: str = "",
    ) -> Reading:
        async def read(step: CycleStep) -> Reading:
            visit = await self.visit(label + reader.name, step, values)
            return replace(self._reading(layout, reader, visit, shape), bypassed_caches=True)

        with_parameter = past_caches(reader.step)
        if with_parameter is None or reader.name in self._rejects_our_parameter:
            return await read(revalidating(reader.step))
        first = await read(with_parameter)
        said = reader.step.meaning(first.visit.reply)
        is_rejected = said.is_rejection and said is not Meaning.THROTTLED and not first.misses
        is_doubtful = first.misses and not (trust_a_miss or first.holds_other or first.marked_ids)
        if not (is_rejected or is_doubtful):
            return first
        # The parameter that leads past caches may be what the target objects to.
        plain = await read(revalidating(reader.step))
        if plain.shows and not (first.misses and plain.cached):
            self._rejects_our_parameter.add(reader.name)
            return plain
        return first if first.misses else plain

    async def ask_control(self, key: str, reader: Reader) -> None:
        """Ask the same reader, with the same address and account, about the live run's object."""
        assert self.live
        heard, layout = self._heard[key], self.layout(key)
        heard.asked.controls.add(reader.name)
        values = self.live.values(layout.key)
        if layout.key not in self.live.ledger.debt.open_objects:
            return
        if not reader.step.needs <= values.keys():
            return
        used_parameter = reader.name not in self._rejects_our_parameter
        control = await self._past_caches(
            layout, reader, values, None, trust_a_miss=False, label="control."
        )
        if used_parameter and reader.name in self._rejects_our_parameter:
            # So the object's own read was turned away for that parameter, and has to be repeated.
            heard.asked.controls.remove(reader.name)
            del heard.readings[reader.name], heard.asked.times[reader.name]
        elif control.answer is not Answer.ERROR and not control.cached:
            heard.controls[reader.name] = control.shows

    async def try_filter(self, key: str, write: PlannedWrite) -> None:
        """Read a write's exact URL, and then the same URL with a value that matches nothing."""
        layout, values = self.layout(key), self.values(key)
        read = read_of(write.step)
        assert read, "only a PUT, a PATCH or a DELETE is aimed by its query"
        step, label = revalidating(read), f"{write.name}.filter"
        reader = Reader(label, step, None, write.ids, by_address=True, declared=False)
        reading = self._reading(layout, reader, await self.visit(label, step, values), None)
        works = shows_one_marked_object(layout, reading.visit, echoed=not write.ids)
        last = reading
        if works:
            decoy = {name: _decoy_for(values[name]) for name in write.ids or ["marker"]}
            last = self._reading(
                layout, reader, await self.visit(label, step, values | decoy), None
            )
            if not hides_our_object(step, last.visit, words_of(values)):
                works, reading = False, last
        self.asked(key).filter_tests += 1
        self._heard[key].filter_tests[write.name] = FilterTest(reading, works, last.at)


def _decoy_for(value: JsonValue) -> JsonValue:
    """Return a value of the same form, since some servers ignore a filter of another form."""
    text = as_text(value)
    if text.isdecimal():
        return _UNUSED_NUMBER
    return str(uuid4()) if text.count("-") == 4 else unique("watcher")
