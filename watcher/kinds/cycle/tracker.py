"""`Tracker`: what is known of one debt's object while it is leased, and asking for more."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from pydantic import JsonValue

from watcher.base.templates import Values, as_text
from watcher.base.text import shown
from watcher.kinds.context import Context
from watcher.kinds.cycle.absence import Absence, Occasion
from watcher.kinds.cycle.caches import is_cached, past_caches, revalidating
from watcher.kinds.cycle.login import needed_later
from watcher.kinds.cycle.readers import Reader, ReaderAnswer, collection_of, readers_of
from watcher.kinds.cycle.settings import CycleProbe, CycleStep
from watcher.kinds.cycle.sightings import shape_in, sight
from watcher.kinds.cycle.writes import safe_captures, vouched_by
from watcher.kinds.polling import Progress, Write, done_of, poll, progress
from watcher.kinds.stores import StoreUnavailable
from watcher.model.debt import Debt, Deletion, Existence
from watcher.model.evidence import Role, Visit
from watcher.settings.step import RESERVED_NAMES
from watcher.transports.settings import Step, Target


def past_caches_of(reader: str) -> str:
    """The name under which a reader that cannot be sent past caches is among the blind."""
    return f"{reader}.past-caches"


def describe_values(values: Values, names: Iterable[str]) -> str:
    return ", ".join(f"{name} {shown(values[name])}" for name in sorted(names))


class Tracker:
    def __init__(
        self, probe: CycleProbe, targets: Mapping[str, Target], debt: Debt, context: Context
    ) -> None:
        self.probe, self.debt, self.context = probe, debt, context
        self.values: dict[str, JsonValue] = dict(debt.values)
        """Unlike the debt's, these include secret captures."""
        context.suspect(as_text(debt.values[name]) for name in debt.hidden)
        self.occasion = Occasion()
        self.answers: dict[str, ReaderAnswer] = {}
        """The latest of each reader, oldest first."""
        self.vouched: set[str] = set()
        """The captures that a reply has tied to the marker on this occasion."""
        self.looked = False
        """All readers have been asked outside the order."""
        self.first_delete = True
        """No earlier one can have been carried out."""
        self.misled: str | None = None
        """What was wrong with an id that a reader has replaced."""
        self.beside: Tracker | None = None
        """That of a run whose object exists meanwhile, and so can show that the target works."""
        self.last_write: Visit | None = None
        self._targets = targets
        self._own_words: set[str] = set()
        """The marker, and the revisions, which an update may put in its place."""
        self._saved: Debt | None = None

    @cached_property
    def readers(self) -> dict[str, Reader]:
        return readers_of(self.probe, self._targets)

    @property
    def speaks_json(self) -> bool:
        """A reader has shown the object in JSON, so a page in reply is not the target's own."""
        return any(shape.form != "text" for shape in self.debt.shapes.values())

    def update(self, **changes: Any) -> None:
        self.debt = replace(self.debt, **changes)

    async def save(self) -> None:
        """Raises StoreUnavailable if the debt is not on disk afterwards."""
        redactor = self.context.redactor
        captures = self.values.keys() - RESERVED_NAMES
        secret = {name for name in captures if redactor.data(v := self.values[name]) != v}
        hidden = {
            name
            for name in (secret and secret & needed_later(self.probe))
            if redactor.declared.data(self.values[name]) == self.values[name]
        }
        storable = {n: value for n, value in self.values.items() if n not in secret - hidden}
        vouched = tuple(sorted(self.probe.ids & {*self.debt.vouched, *self.vouched}))
        self.update(values=storable, hidden=tuple(sorted(hidden)), vouched=vouched)
        self.update(note=redactor.data(self.debt.note))
        if self.debt != self._saved:
            await self.context.debts.save(self.debt)
            self._saved = self.debt

    async def remember(self) -> None:
        """Like `save`, for when the clean-up must go on even without the store."""
        with suppress(StoreUnavailable):
            await self.save()

    async def close(self) -> None:
        if not self.debt.settled:
            await self.remember()
        with suppress(StoreUnavailable):
            await self.context.debts.release(self.debt)

    def can_send(self, step: Step) -> bool:
        return step.needs <= self.values.keys()

    def is_older_than(self, seconds: float) -> bool:
        """Older than that, and than any create that may still be on its way."""
        return self.context.clock.now() - self.debt.created_at > max(seconds, self.probe.timeout)

    async def visit(
        self,
        name: str,
        step: Step,
        role: Role = Role.CLEANUP,
        address: str | None = None,
        **values: str,
    ) -> Visit:
        known = self.values | values
        self._own_words.update(as_text(self.values[each]) for each in RESERVED_NAMES)
        visit = partial(self.context.visit, self.probe, name, step, known, role=role)
        return await visit(targets=self._targets, address=address, own_words=self._own_words)

    def take(self, step: Step, visit: Visit) -> None:
        """Keep what the reply to a write, or to its `done`, captures."""
        if not step.meaning(visit.reply).is_error:
            found = safe_captures(self.probe, step, visit).values
            self.values |= found
            self.vouched = self.vouched - found.keys() | vouched_by(step, visit, found)
            sure = {name for name in self.vouched & found.keys() if not step.capture[name].secret}
            self.update(unsure=tuple(name for name in self.debt.unsure if name not in sure))

    async def finish(self, name: str, step: Write, role: Role) -> tuple[Progress, Visit | None]:
        """Wait for the `done` of a write that was accepted. A shutdown raises Interrupted."""
        if not step.done or not self.can_send(step.done):
            return Progress.PENDING if step.done else Progress.DONE, None
        await self.remember()
        read = partial(self.visit, done_of(name), step.done, role)
        visit = await poll(self.context, step.done, read)
        if (state := progress(step.done, visit)) is Progress.DONE:
            self.take(step.done, visit)
        return state, visit

    def answer_in(self, reader: Reader, visit: Visit) -> ReaderAnswer:
        shape = self.debt.shapes.get(reader.name)
        return ReaderAnswer(reader, visit, sight(reader.step, visit, shape, self.last_write))

    def may_be_outdated(self, answer: ReaderAnswer) -> bool:
        """Whether it may show a copy of the object, whose id is someone else's by now."""
        lagging = answer.reader.elsewhere and self.debt.deletion is Deletion.IN_DOUBT
        return self.occasion.late and (answer.cached or lagging)

    def hear(self, answer: ReaderAnswer) -> None:
        """Take a reader's answer into what is known."""
        name, occasion = answer.name, self.occasion
        self.answers.pop(name, None)
        self.answers[name] = answer
        deleted = occasion.deletion is not Deletion.NOT_SENT
        if answer.absent and deleted:
            occasion.missed.add(name)
        if answer.proves_id_firmly and not self.may_be_outdated(answer):
            self.vouched |= answer.reader.ids
        if not answer.shows:
            return
        (occasion.lingered if deleted else occasion.showed).add(name)
        # A reader's own `present`, such as a bare status, would fit someone else's object too.
        if answer.proves_id or not answer.reader.ids:
            self.witness(answer)
        self._take_from(answer)

    def witness(self, answer: ReaderAnswer) -> None:
        debt, name = self.debt, answer.name
        if debt.existence is Existence.MAYBE:
            self.update(existence=Existence.EXISTS)
        if name not in debt.shapes or name in debt.blind:
            self.update(
                witnesses=tuple(dict.fromkeys([*debt.witnesses, name])),
                shapes=debt.shapes | {name: self.context.redactor.data(shape_in(answer.visit))},
                blind=tuple(each for each in debt.blind if each != name),
            )

    def blind_now(self) -> tuple[str, ...]:
        """The readers that miss the object, while no delete can have removed it."""
        answers = self.answers.values()
        blind = [each.name for each in answers if each.absent]
        blind += [past_caches_of(each.name) for each in answers if each.disputed]
        return tuple(blind) if any(each.shows for each in answers) else ()

    def _take_from(self, answer: ReaderAnswer) -> None:
        """A reader may supply an id. In a clean-up it may also replace one that leads nowhere."""
        found = safe_captures(self.probe, answer.reader.step, answer.visit, lookup=True).values
        held = self.probe.ids & self.values.keys()
        changed = {n for n in held & found.keys() if as_text(found[n]) != as_text(self.values[n])}
        by_id = {name for name, each in self.answers.items() if each.reader.ids & changed}
        proven = any(self.answers[name].proves_id_firmly for name in by_id)
        proven &= not any(self.answers[name].foreign for name in by_id)
        if proven or answer.visit.role is not Role.CLEANUP:
            found = {name: value for name, value in found.items() if name not in changed}
        elif changed:
            was, now = (describe_values(values, changed) for values in (self.values, found))
            self.misled = f"{was} leads to another object, or to none ({answer.name} gives {now})"
            self.answers = {n: each for n, each in self.answers.items() if n not in by_id}
            self.update(witnesses=tuple(n for n in self.debt.witnesses if n not in by_id))
            self.update(shapes={n: s for n, s in self.debt.shapes.items() if n not in by_id})
        self.values |= found
        if not self.may_be_outdated(answer):
            self.vouched |= found.keys()

    async def look(self, *, by_id: bool = False) -> None:
        """Ask the readers, past caches where that can be done. It gives up on a silent target."""
        silent: set[str | None] = set()
        self.looked |= not by_id
        # Twice, for those that ask by an id which another has only just supplied.
        for again in (False, True):
            for reader in (each for each in self.readers.values() if each.ids or not by_id):
                if not self.can_send(reader.step) or (again and reader.name in self.answers):
                    continue
                self.answers.pop(reader.name, None)
                if reader.target not in silent:
                    self.hear(answer := await self.ask(reader))
                    silent |= {reader.target} if _is_silence(answer.visit) else set()
        self.occasion.working = frozenset()
        bare = [each for each in self.answers.values() if each.absent and not each.sighting.firm]
        if bare and self.beside:
            self.occasion.working = await self.beside.showing_targets()
        elif self.debt.deletion is not Deletion.NOT_SENT or self.occasion.late:
            await self.ask_the_collection()

    async def ask_the_collection(self) -> None:
        """With nothing but 404s: a proxy that says so to everything would say it there too."""
        answers = self.answers.values()
        lists = {e.reader.target for e in answers if not (e.reader.direct or e.gone)}
        gone = (e.reader for e in answers if e.reader.direct and e.gone)
        for target, reader in {
            each.target: each for each in gone if each.target not in lists
        }.items():
            visit = await self.read_collection(reader)
            if visit and visit.reply and not is_cached(visit):
                alive = reader.step.transport.is_a_folders_reply(visit.reply)
                self.occasion.working |= {target} if alive else set()

    async def read_collection(self, reader: Reader) -> Visit | None:
        step = collection_of(self.probe, reader)
        return await self.visit(f"{reader.name}.collection", step) if step else None

    async def showing_targets(self) -> frozenset[str | None]:
        """The targets that show the object right now."""
        found: set[str | None] = set()
        for reader in self.readers.values():
            if reader.name in self.debt.witnesses and reader.target not in found:
                answer = await self.ask(reader)
                found |= {reader.target} if answer.shows and not answer.cached else set()
        return frozenset(found)

    async def ask(self, reader: Reader) -> ReaderAnswer:
        async def read(step: CycleStep) -> ReaderAnswer:
            return self.answer_in(reader, await self.visit(reader.name, step))

        past = past_caches(reader.step)
        if past is None or past_caches_of(reader.name) in self.debt.blind:
            return await read(revalidating(reader.step))
        first = replace(await read(past), past_caches=True)
        proven = first.sighting.firm and reader.name in self.debt.witnesses
        if first.shows or proven or _is_silence(first.visit):
            return first
        # The parameter that leads past caches may be what the target objects to.
        plain = await read(revalidating(reader.step))
        if plain.shows:
            return replace(plain, disputed=first.absent)
        return first if first.sighting.firm else plain

    def absence(self) -> Absence:
        self.occasion.old = self.is_older_than(self.probe.stale.watch_seconds)
        readers = [each for each in self.readers.values() if self.can_send(each.step)]
        answers = list(self.answers.values())
        return Absence(self.debt, self.probe.ids, readers, answers, self.occasion)

    async def sees_target_work(self, target: str | None) -> bool:
        """Whether it does so now, so that a 404 just before was its own."""
        if self.beside:
            return target in await self.beside.showing_targets()
        await self.look()
        own = (e for e in self.answers.values() if e.reader.target == target and not e.cached)
        return target in self.occasion.working or any(e.shows or e.sighting.firm for e in own)


def _is_silence(visit: Visit) -> bool:
    return visit.failure is not None and visit.reply is None
