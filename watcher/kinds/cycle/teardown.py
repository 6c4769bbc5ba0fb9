"""The steps after a cycle. One that writes by a captured id obeys the same rules as `delete`."""

from contextlib import suppress

from watcher.base.templates import names_in
from watcher.kinds.context import Interrupted, accepted
from watcher.kinds.cycle.cleanup import conclude
from watcher.kinds.cycle.login import is_login
from watcher.kinds.cycle.ownership import to_the_filter, unmarked
from watcher.kinds.cycle.readers import Reader, ReaderAnswer, describe, own_url, own_url_of
from watcher.kinds.cycle.settings import CycleStep, TeardownStep, aim_of
from watcher.kinds.cycle.sightings import (
    Seen,
    Sighting,
    answered_gone,
    shape_in,
    shows_marker,
    sight,
)
from watcher.kinds.cycle.tracker import Tracker, describe_values
from watcher.kinds.cycle.writes import is_carried_out, safe_captures
from watcher.kinds.polling import Progress, Write
from watcher.model.debt import Existence
from watcher.model.evidence import Role, Visit
from watcher.transports.base import Verb
from watcher.transports.meaning import Meaning
from watcher.transports.settings import Step


async def tear_down(tracker: Tracker) -> None:
    for name in (name for name in tracker.debt.teardown if name in tracker.debt.teardown):
        step = tracker.probe.teardown.get(name)
        if step and not await _Step(tracker, name, step).is_done():
            continue
        over = {name}
        if step and name in tracker.debt.torn_down:  # what lay below it can be reached no more
            over |= {n for n, each in tracker.probe.teardown.items() if _is_below(each, step)}
        tracker.update(teardown=tuple(each for each in tracker.debt.teardown if each not in over))
        purges = step and not step.is_safe and step.content_names & tracker.probe.ids
        if purges and tracker.debt.existence is not Existence.NONE:
            await tracker.look()
            conclude(tracker, f"teardown.{name} was sent")
        elif step and await _went_with(tracker, name, step):
            tracker.update(existence=Existence.NONE, possible=False, note="")


async def _went_with(tracker: Tracker, name: str, step: Step) -> bool:
    """Whether the object's whole address lay below a parent that is now seen to be gone."""
    debt, writes = tracker.debt, (tracker.probe.steps[each] for each in ("create", "delete"))
    if debt.existence is Existence.NONE or name not in debt.torn_down:
        return False
    if not all(_is_below(each, step) for each in writes):
        return False
    await tracker.look()
    return not any(each.shows for each in tracker.answers.values())


class _Step:
    def __init__(self, tracker: Tracker, name: str, step: TeardownStep) -> None:
        self._tracker, self._name, self._step = tracker, name, step
        self._label = f"teardown.{name}"
        self._role = Role.CLEANUP if tracker.occasion.late else Role.LISTED
        self._target = step.target or tracker.probe.target

    async def is_done(self) -> bool:
        tracker, step = self._tracker, self._step
        if missing := step.needs - tracker.values.keys():
            if missing & tracker.probe.ids and tracker.debt.existence is not Existence.NONE:
                return False  # `find` may yet come up with it
            if unsure := missing.intersection(tracker.debt.unsure):
                self._note(f"needs {', '.join(sorted(unsure))}, which is not known", None)
            return not unsure
        if tracker.beside and not (step.is_safe or self._ids() or "marker" in step.content_names):
            return False  # it may be a logout, of a session that another run is using
        return await (self._read() if step.is_safe else self._write())

    def _note(self, text: str, possible: bool | None) -> bool:
        """`possible` is None where this step has learned nothing about what is left."""
        debt = self._tracker.debt
        self._tracker.update(note="; ".join(filter(None, [debt.note, f"{self._label} {text}"])))
        alone = debt.existence is Existence.NONE and not debt.note
        if possible is False or (possible and alone):
            self._tracker.update(possible=possible)
        return False

    async def _read(self) -> bool:
        tracker, step = self._tracker, self._step
        visit = await tracker.visit(self._label, step, self._role)
        found = safe_captures(tracker.probe, step, visit, lookup=True).values
        tracker.values |= found
        tracker.vouched |= found.keys() | (step.content_names if shows_marker(visit) else set())
        if not accepted(step, visit) and not answered_gone(step, visit):
            return self._note(f"gave {describe(visit)}", None)
        known = tracker.vouched if tracker.occasion.late else tracker.values.keys()
        if lost := set(tracker.debt.unsure).intersection(step.capture) - known:
            seen = _sight(step, visit)
            old = tracker.is_older_than(tracker.probe.stale.watch_seconds)
            if not (old and seen.seen is Seen.ABSENT and (seen.firm or await self._target_works())):
                return self._note("does not show it so far", True if seen.firm else None)
            tracker.values = {name: v for name, v in tracker.values.items() if name not in lost}
            tracker.update(unsure=tuple(set(tracker.debt.unsure) - lost))
        return True

    def _reads(self) -> list[tuple[str, TeardownStep]]:
        steps = self._tracker.probe.teardown.items()
        return [(n, step) for n, step in steps if step.is_safe and self._tracker.can_send(step)]

    async def _target_works(self) -> bool:
        """Whether a 404 just now was the target's own word on the object."""
        tracker = self._tracker
        if tracker.occasion.other_account:
            return False
        for name, step in self._reads():
            seen = _sight(step, await tracker.visit(f"teardown.{name}", step))
            if seen.firm or seen.shows_object:
                return True
        return await tracker.sees_target_work(self._target)

    def _ids(self) -> frozenset[str]:
        """Tokens are no ids, and nor is what setup only read, unless it is to be deleted."""
        probe, step = self._tracker.probe, self._step
        deleted = set(names_in(step.path)) if step.verb is Verb.REMOVE else set()
        others = {
            name
            for each in probe.setup.values()
            for name in each.capture
            if is_login(probe, each) or (each.is_safe and name not in deleted)
        }
        return unmarked(self._tracker, aim_of(step, others))

    async def _ask(self, ids: frozenset[str]) -> ReaderAnswer | None:
        """A GET of the step's own URL, if it names one object."""
        own = own_url(self._step)
        if own is None or not (ids or "marker" in own.url_names):
            return None
        own = own.model_copy(update={"absent": self._step.absent})
        reader = Reader(own_url_of(self._label, self._step), own, self._target, ids)
        answer, debt = await self._tracker.ask(reader), self._tracker.debt
        if answer.shows and reader.name not in debt.shapes:
            shape = self._tracker.context.redactor.data(shape_in(answer.visit))
            self._tracker.update(shapes=debt.shapes | {reader.name: shape})
        return answer

    async def _write(self) -> bool:
        tracker, step = self._tracker, self._step
        for name, read in self._reads() if tracker.occasion.late else ():
            if not self._ids() <= tracker.vouched:
                await _Step(tracker, name, read).is_done()
            if not tracker.can_send(step):
                return True  # that read has shown that there is no such object
        ids = self._ids()
        before = await self._ask(ids)
        if before and await self._is_gone(before, ids):
            return True
        if self._name in tracker.debt.torn_down and (ids or not before or not before.shows):
            return self._stays(before)
        if why := await self._objection(before, ids):
            return self._note(f"is held back: {why}", False if before and before.foreign else None)
        if found := await to_the_filter(tracker, self._label, step, ids):
            return self._note(found.message.removeprefix(f"{self._label} "), False)
        visit = await tracker.visit(self._label, step, self._role)
        if answered_gone(step, visit):
            return await self._after_a_404(before, ids, visit)
        if not is_carried_out(
            step, visit, speaks_json=bool(before and before.shows) and tracker.speaks_json
        ):
            return self._note(f"gave {describe(visit)}", False)
        state = Progress.PENDING
        if step.done:
            tracker.take(step, visit)
        with suppress(Interrupted):
            state, _ = await tracker.finish(self._label, step, self._role)
        if state is Progress.FAILED:
            return self._note("was accepted, and failed", False)
        if before is None or step.verb is not Verb.REMOVE or not _could_show(before):
            return True
        return await self._took_effect(before, ids)

    async def _is_gone(self, answer: ReaderAnswer, ids: frozenset[str]) -> bool:
        """Whether there is no need to send the step. A GET may be a route that does not exist."""
        tracker = self._tracker
        if (
            self._step.verb is not Verb.REMOVE
            or not answer.absent
            or tracker.occasion.other_account
        ):
            return False
        if ids and ids <= tracker.probe.ids:
            over = tracker.occasion.late or answer.foreign
            # Elsewhere, what has the id and lacks the marker may be a child of the object.
            alike = (each.step for each in tracker.readers.values())
            its_place = not answer.foreign or any(_same_path(self._step, each) for each in alike)
            removed = over and its_place and tracker.debt.existence is Existence.NONE
        else:
            once_ours = bool(ids) and tracker.occasion.late and ids.isdisjoint(tracker.debt.unsure)
            vanished = once_ours and ids.isdisjoint(tracker.vouched) and answer.gone
            removed = answer.name in tracker.debt.shapes or vanished
        return removed and (answer.sighting.firm or await self._target_works())

    async def _objection(self, answer: ReaderAnswer | None, ids: frozenset[str]) -> str | None:
        tracker, late = self._tracker, self._tracker.occasion.late
        if not ids or (answer and answer.proves_id and not (late and answer.cached)):
            return None
        makers = (each for each in tracker.probe.setup.values() if ids & each.capture.keys())
        marked = all("marker" in each.needs for each in makers)
        by_id = [each for each in tracker.answers.values() if each.reader.ids & ids]
        for other in [answer] if answer else by_id:
            if other.foreign and (marked or late):
                return f"{describe_values(tracker.values, ids)} leads to {other.other_object}"
        if ids <= tracker.vouched:
            return None
        which = describe_values(tracker.values, ids)
        return f"nothing shows that {which} is the watcher's own object"

    async def _after_a_404(
        self, before: ReaderAnswer | None, ids: frozenset[str], visit: Visit
    ) -> bool:
        tracker = self._tracker
        if before is None or (ids and ids <= tracker.probe.ids):
            gone = tracker.debt.existence is Existence.NONE and not (before and before.shows)
            return before is None or (
                gone and (not tracker.occasion.late or await self._target_works())
            )
        if before.shows:
            return self._note(f"gave {describe(visit)}, though its URL shows the marker", False)
        if await self._target_works():
            return True
        return self._note(f"gave {describe(visit)}, but the target is not seen to work", True)

    async def _took_effect(self, before: ReaderAnswer, ids: frozenset[str]) -> bool:
        """A reply that has changed is taken for a soft delete."""
        tracker, first = self._tracker, self._name not in self._tracker.debt.torn_down
        tracker.update(torn_down=tuple(dict.fromkeys([*tracker.debt.torn_down, self._name])))
        await tracker.remember()
        after = await self._ask(ids)
        assert after
        both = before.shows and after.shows
        changed = both and after.visit.replies[-1].body != before.visit.replies[-1].body
        # With no read to ask, the delete that was just accepted is all the sign there can be.
        can_ask = any(not _is_below(read, self._step) for _, read in self._reads())
        if changed or (after.absent and (not can_ask or await self._target_works())):
            return True
        return self._stays(None if first else after)

    def _stays(self, answer: ReaderAnswer | None) -> bool:
        if answer and answer.shows and not answer.cached and not answer.disputed:
            return self._note("was accepted, and its URL still shows the marker", False)
        return self._note("was accepted, and its object is not seen to be gone", True)


def _same_path(one: Step, other: Step) -> bool:
    return one.path.replace(" ", "").strip("/") == other.path.replace(" ", "").strip("/")


def _is_below(step: Step, parent: Step) -> bool:
    path, above = (each.path.replace(" ", "").strip("/") for each in (step, parent))
    return step.target == parent.target and path.startswith(f"{above}/")


def _could_show(answer: ReaderAnswer) -> bool:
    """Whether a GET showed the object, or only failed to because of a passing error."""
    said = answer.reader.step.meaning(answer.visit.reply)
    offered = said is Meaning.THROTTLED or not (said.is_rejection or said is Meaning.NOT_FOUND)
    return answer.shows or (answer.sighting.seen is Seen.ERROR and offered)


def _sight(read: Write, visit: Visit) -> Sighting:
    return sight(CycleStep.model_construct(**dict(read)), visit)
