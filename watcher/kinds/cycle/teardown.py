"""The steps after a cycle. One that writes by a captured id obeys the same rules as `delete`."""

from contextlib import suppress

from watcher.core.debts import Existence
from watcher.core.evidence import Role, Visit
from watcher.core.templates import names_in
from watcher.kinds.context import Interrupted, accepted
from watcher.kinds.cycle.account import Account, spelled
from watcher.kinds.cycle.answers import Answer, Reader, own_url, own_url_of, told
from watcher.kinds.cycle.cleanup import conclude
from watcher.kinds.cycle.logging_in import is_login
from watcher.kinds.cycle.ownership import to_the_filter, unmarked
from watcher.kinds.cycle.reads import Seen, Sighting, answered_gone, shape_in, shows_marker, sight
from watcher.kinds.cycle.settings import CycleStep, aim_of
from watcher.kinds.cycle.writes import is_carried_out, safe_captures
from watcher.kinds.polling import Progress, Write


async def tear_down(account: Account) -> None:
    for name in account.debt.teardown:
        step = account.probe.teardown.get(name)
        if step and not await _Step(account, name, step).is_done():
            continue
        account.update(teardown=tuple(each for each in account.debt.teardown if each != name))
        purges = step and not step.is_safe and step.addresses & account.probe.ids
        if purges and account.debt.existence is not Existence.NONE:
            await account.look()
            conclude(account, f"teardown.{name} was sent")


class _Step:
    def __init__(self, account: Account, name: str, step: Write) -> None:
        self._account, self._name, self._step = account, name, step
        self._label = f"teardown.{name}"
        self._role = Role.CLEANUP if account.occasion.late else Role.LISTED
        self._target = step.target or account.probe.target

    async def is_done(self) -> bool:
        account, step = self._account, self._step
        if missing := step.needs - account.values.keys():
            if missing & account.probe.ids and account.debt.existence is not Existence.NONE:
                return False  # `find` may yet come up with it
            if unsure := missing.intersection(account.debt.unsure):
                self._note(f"needs {', '.join(sorted(unsure))}, which is not known", None)
            return not unsure
        if account.beside and not (step.is_safe or self._ids() or "marker" in step.addresses):
            return False  # it may be a logout, of a session that another run is using
        return await (self._read() if step.is_safe else self._write())

    def _note(self, text: str, possible: bool | None) -> bool:
        """`possible` is None where this step has learned nothing about what is left."""
        debt = self._account.debt
        self._account.update(note="; ".join(filter(None, [debt.note, f"{self._label} {text}"])))
        alone = debt.existence is Existence.NONE and not debt.note
        if possible is False or (possible and alone):
            self._account.update(possible=possible)
        return False

    async def _read(self) -> bool:
        account, step = self._account, self._step
        visit = await account.visit(self._label, step, self._role)
        found = safe_captures(account.probe, step, visit, lookup=True).values
        account.values |= found
        account.vouched |= found.keys() | (step.addresses if shows_marker(visit) else set())
        if not accepted(step, visit) and not answered_gone(visit):
            return self._note(f"gave {told(visit)}", None)
        known = account.vouched if account.occasion.late else account.values.keys()
        if lost := set(account.debt.unsure).intersection(step.capture) - known:
            seen, old = (
                _sight(step, visit),
                account.is_older_than(account.probe.stale.watch_seconds),
            )
            if not (old and seen.seen is Seen.ABSENT and (seen.firm or await self._target_works())):
                return self._note("does not show it so far", True if seen.firm else None)
            account.values = {name: v for name, v in account.values.items() if name not in lost}
            account.update(unsure=tuple(set(account.debt.unsure) - lost))
        return True

    def _reads(self) -> list[tuple[str, Write]]:
        steps = self._account.probe.teardown.items()
        return [
            (name, step) for name, step in steps if step.is_safe and self._account.can_send(step)
        ]

    async def _target_works(self) -> bool:
        """Whether a 404 just now was the target's own word on the object."""
        account = self._account
        if account.occasion.other_account:
            return False
        for name, step in self._reads():
            seen = _sight(step, await account.visit(f"teardown.{name}", step))
            if seen.firm or seen.shows_object:
                return True
        return await account.sees_target_work(self._target)

    def _ids(self) -> frozenset[str]:
        """Tokens are no ids, and nor is what setup only read, unless it is to be deleted."""
        probe, step = self._account.probe, self._step
        deleted = set(names_in(step.path)) if step.method == "DELETE" else set()
        others = {
            name
            for each in probe.setup.values()
            for name in each.capture
            if is_login(probe, each) or (each.is_safe and name not in deleted)
        }
        return unmarked(self._account, aim_of(step, others))

    async def _ask(self, ids: frozenset[str]) -> Answer | None:
        """A GET of the step's own URL, if it names one object."""
        own = own_url(self._step)
        if own is None or not (ids or "marker" in own.url_names):
            return None
        reader = Reader(own_url_of(self._label), own, self._target, ids)
        answer, debt = await self._account.ask(reader), self._account.debt
        if answer.shows and reader.name not in debt.shapes:
            shape = self._account.context.redactor.data(shape_in(answer.visit))
            self._account.update(shapes=debt.shapes | {reader.name: shape})
        return answer

    async def _write(self) -> bool:
        account, step = self._account, self._step
        for name, read in self._reads() if account.occasion.late else ():
            if not self._ids() <= account.vouched:
                await _Step(account, name, read).is_done()
            if not account.can_send(step):
                return True  # that read has shown that there is no such object
        ids = self._ids()
        before = await self._ask(ids)
        if before and await self._is_gone(before, ids):
            return True
        if self._name in account.debt.torn_down and (ids or not before or not before.shows):
            return self._stays(before)
        if why := await self._objection(before, ids):
            return self._note(f"is held back: {why}", False if before and before.foreign else None)
        if found := await to_the_filter(account, self._label, step, ids):
            return self._note(found.message.removeprefix(f"{self._label} "), False)
        visit = await account.visit(self._label, step, self._role)
        if answered_gone(visit):
            return await self._after_a_404(before, ids, visit)
        if not is_carried_out(
            step, visit, speaks_json=bool(before and before.shows) and account.speaks_json
        ):
            return self._note(f"gave {told(visit)}", False)
        state = Progress.PENDING
        if step.done:
            account.take(step, visit)
        with suppress(Interrupted):
            state, _ = await account.finish(self._label, step, self._role)
        if state is Progress.FAILED:
            return self._note("was accepted, and failed", False)
        if before is None or step.method != "DELETE" or not _could_show(before):
            return True
        return await self._took_effect(before, ids)

    async def _is_gone(self, answer: Answer, ids: frozenset[str]) -> bool:
        """Whether there is no need to send the step. A GET may be a route that does not exist."""
        account = self._account
        if self._step.method != "DELETE" or not answer.absent or account.occasion.other_account:
            return False
        if ids and ids <= account.probe.ids:
            over = account.occasion.late or answer.foreign
            removed = over and account.debt.existence is Existence.NONE
        else:
            once_ours = bool(ids) and account.occasion.late and ids.isdisjoint(account.debt.unsure)
            removed = answer.name in account.debt.shapes or (
                once_ours and ids.isdisjoint(account.vouched) and answered_gone(answer.visit)
            )
        return removed and (answer.sighting.firm or await self._target_works())

    async def _objection(self, answer: Answer | None, ids: frozenset[str]) -> str | None:
        account, late = self._account, self._account.occasion.late
        if not ids or (answer and answer.proves_id and not (late and answer.cached)):
            return None
        makers = (each for each in account.probe.setup.values() if ids & each.capture.keys())
        marked = all("marker" in each.needs for each in makers)
        by_id = [each for each in account.answers.values() if each.reader.ids & ids]
        for other in [answer] if answer else by_id:
            if other.foreign and (marked or late):
                return f"{spelled(account.values, ids)} leads to {other.other_object}"
        if ids <= account.vouched:
            return None
        return f"nothing shows that {spelled(account.values, ids)} is the watcher's own object"

    async def _after_a_404(self, before: Answer | None, ids: frozenset[str], visit: Visit) -> bool:
        account = self._account
        if before is None or (ids and ids <= account.probe.ids):
            gone = account.debt.existence is Existence.NONE and not (before and before.shows)
            return before is None or (
                gone and (not account.occasion.late or await self._target_works())
            )
        if before.shows:
            return self._note(f"gave {told(visit)}, though its URL shows the marker", False)
        if await self._target_works():
            return True
        return self._note(f"gave {told(visit)}, but the target is not seen to work", True)

    async def _took_effect(self, before: Answer, ids: frozenset[str]) -> bool:
        """A reply that has changed is taken for a soft delete, for which teardown has no rule."""
        account, first = self._account, self._name not in self._account.debt.torn_down
        account.update(torn_down=tuple(dict.fromkeys([*account.debt.torn_down, self._name])))
        await account.remember()
        after = await self._ask(ids)
        assert after
        both = before.shows and after.shows
        changed = both and after.visit.replies[-1].body != before.visit.replies[-1].body
        # With no read to ask, the delete that was just accepted is all the sign there can be.
        if changed or (after.absent and (not self._reads() or await self._target_works())):
            return True
        return self._stays(None if first else after)

    def _stays(self, answer: Answer | None) -> bool:
        if answer and answer.shows and not answer.cached and not answer.disputed:
            return self._note("was accepted, and its URL still shows the marker", False)
        return self._note("was accepted, and its object is not seen to be gone", True)


def _could_show(answer: Answer) -> bool:
    """Whether a GET showed the object, or only failed to because of a passing error."""
    reply = answer.visit.reply
    offered = reply is None or not (400 <= reply.status < 429 or reply.status == 501)
    return answer.shows or (answer.sighting.seen is Seen.ERROR and offered)


def _sight(read: Write, visit: Visit) -> Sighting:
    return sight(CycleStep.model_construct(expect=read.expect), visit)
