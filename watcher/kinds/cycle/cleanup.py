"""Paying a debt: removing what a cycle created, and nothing else."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from pydantic import JsonValue

from watcher.core.debts import Debt, Existence, LedgerError
from watcher.core.evidence import Role, Visit
from watcher.core.expect import describe_status
from watcher.core.steps import RESERVED_NAMES, Step
from watcher.core.targets import Target
from watcher.kinds.context import Context, accepted
from watcher.kinds.cycle.reads import GONE, Seen, removed_by, safe_captures, shows_marker, sight
from watcher.kinds.cycle.settings import WRITES, CycleProbe


class Account:
    """One debt while it is leased: what is known of the object, and the ways to remove it."""

    def __init__(
        self, probe: CycleProbe, targets: Mapping[str, Target], debt: Debt, context: Context
    ) -> None:
        self.debt = debt
        self.values: dict[str, JsonValue] = dict(debt.values)
        """Unlike the debt's, these include secret captures."""
        self._probe, self._targets, self._context = probe, targets, context
        self._saved: Debt | None = None

    async def save(self) -> None:
        """Raises LedgerError if the debt is not on disk afterwards."""
        redactor = self._context.redactor
        storable = {
            name: value
            for name, value in self.values.items()
            if name in RESERVED_NAMES or redactor.data(value) == value
        }
        self.debt = replace(self.debt, values=storable, note=redactor.data(self.debt.note))
        if self.debt != self._saved:
            await self._context.ledger.save(self.debt)
            self._saved = self.debt

    async def remember(self) -> None:
        """Like `save`, for when the clean-up must go on even without the store."""
        with suppress(LedgerError):
            await self.save()

    async def close(self) -> None:
        if not self.debt.settled:
            await self.remember()
        with suppress(LedgerError):
            await self._context.ledger.release(self.debt)

    def gone(self) -> None:
        self.debt = replace(self.debt, existence=Existence.NONE, note="")

    def witness(self, reader: str) -> None:
        witnesses = tuple(dict.fromkeys([*self.debt.witnesses, reader]))
        self.debt = replace(self.debt, witnesses=witnesses)

    def note(self, text: str) -> None:
        self.debt = replace(self.debt, note=text)

    def can_send(self, step: Step) -> bool:
        return step.needs <= self.values.keys()

    async def remove(self, *, late: bool) -> None:
        """Delete the object outside the cycle's order. `late` is after its run has ended."""
        if self.debt.existence is Existence.NONE:
            return
        delete = self._probe.steps["delete"]
        if not self.can_send(delete):
            if not await self._find():
                return
        elif late and "marker" not in delete.addresses and not await self.look():
            return  # by now the id may be someone else's
        await self.after_delete(await self._visit("delete", delete))

    async def after_delete(self, visit: Visit) -> None:
        delete = self._probe.steps["delete"]
        if removed_by(delete, visit):
            self.gone()
            return
        self.note(f"delete gave {_told(visit)}")
        answered_gone = not visit.failure and visit.replies[-1].status in GONE
        if answered_gone or visit.failure or accepted(delete, visit):
            await self.look()
        if answered_gone and self.debt.existence is Existence.MAYBE and self._older_than(0):
            self.gone()

    async def look(self) -> bool:
        """Whether a read shows the object now. If one proves it gone, that settles it."""
        probe = self._probe
        readers = {
            name: step
            for name in dict.fromkeys([*probe.sequence, *probe.steps.keys() & {"find"}])
            if name not in WRITES and (step := probe.steps[name]).shows != "never"
            if self.can_send(step)
        }
        names = [name for name, step in readers.items() if probe.ids & step.addresses] or [*readers]
        absent = []
        for name in names:
            visit = await self._visit(name, readers[name])
            sighting = sight(readers[name], visit)
            # A reader's own `present`, such as a bare status, would fit someone else's object too.
            if sighting.seen is not Seen.ABSENT and shows_marker(visit):
                self.witness(name)
                self.debt = replace(self.debt, existence=Existence.EXISTS)
                return True
            if sighting.seen is Seen.ABSENT:
                absent.append(name)
            else:
                self.note(f"{name} does not show whether the object is ours: {_told(visit)}")
        if set(absent) & set(self.debt.witnesses):
            self.gone()
        elif not names:
            self.note("no reader can confirm that the id is still ours")
        elif absent == names:
            self._not_there()
        return False

    async def _find(self) -> bool:
        delete, find = self._probe.steps["delete"], self._probe.steps.get("find")
        missing = ", ".join(sorted(delete.needs - self.values.keys()))
        if find is None or not self.can_send(find):
            self.note(f"its {missing} is not known, and no find step can look it up")
            return False
        visit = await self._visit("find", find)
        self.values |= safe_captures(self._probe, find, visit, lookup=True).values
        if self.can_send(delete):
            self.debt = replace(self.debt, existence=Existence.EXISTS)
            self.witness("find")
            await self.remember()
            return True
        if sight(find, visit).seen is Seen.ABSENT:
            self._not_there()
        else:
            self.note(f"find gave no single {missing} for the marker: {_told(visit)}")
        return False

    def _not_there(self) -> None:
        """A read that never showed the object may be a stale one, until `watch` has passed."""
        if self._older_than(self._probe.stale.watch_seconds):
            self.gone()
        elif not self.debt.note:
            self.note("no read shows it so far; it is looked for again")

    def _older_than(self, seconds: float) -> bool:
        """Older than that, and than any create that may still be on its way."""
        age = self._context.clock.now() - self.debt.created_at
        return age > max(seconds, self._probe.timeout)

    async def tear_down(self, *, late: bool) -> None:
        for name in self.debt.teardown:
            step = self._probe.teardown.get(name)
            if step is None or await self._tear_down(f"teardown.{name}", step, late=late):
                rest = tuple(each for each in self.debt.teardown if each != name)
                self.debt = replace(self.debt, teardown=rest)

    async def _tear_down(self, label: str, step: Step, *, late: bool) -> bool:
        """Whether the step is done with."""
        if missing := step.needs - self.values.keys():
            if missing & self._probe.ids and self.debt.existence is not Existence.NONE:
                return False  # `find` may yet come up with it
            if unsure := missing.intersection(self.debt.unsure):
                self.note(f"{label} needs {', '.join(sorted(unsure))}, which is not known")
            return not unsure
        by_id = step.addresses - set(RESERVED_NAMES) and "marker" not in step.addresses
        if late and by_id and step.method == "DELETE":
            reading = {key: getattr(step, key) for key in ("target", "url", "query", "headers")}
            check = await self._visit(label, Step.model_validate(reading))
            if not shows_marker(check) or check.failure:
                self.note(
                    f"{label} is held back: its URL does not show the marker ({_told(check)})"
                )
                return not check.failure and check.replies[-1].status in GONE
        elif late and by_id and not step.is_safe and not await self._parent_is_ours(label):
            return False
        visit = await self._visit(label, step, Role.CLEANUP if late else Role.LISTED)
        found = safe_captures(self._probe, step, visit, lookup=True).values
        self.values |= found
        done = accepted(step, visit) if step.page or step.is_safe else removed_by(step, visit)
        if not done and (visit.failure or visit.replies[-1].status not in GONE):
            self.note(f"{label} gave {_told(visit)}")
            return False
        if lost := set(self.debt.unsure).intersection(step.capture) - self.values.keys():
            if shows_marker(visit) or not self._older_than(self._probe.stale.watch_seconds):
                return False
            self.debt = replace(self.debt, unsure=tuple(set(self.debt.unsure) - lost))
        return True

    async def _parent_is_ours(self, label: str) -> bool:
        """For a write whose own URL cannot be read: some read in teardown must show the marker."""
        for name, step in self._probe.teardown.items():
            if step.is_safe and self.can_send(step):
                return shows_marker(await self._visit(f"teardown.{name}", step))
        self.note(f"{label} is held back: no read in teardown shows that its id is still ours")
        return False

    async def _visit(self, name: str, step: Step, role: Role = Role.CLEANUP) -> Visit:
        return await self._context.visit(
            self._probe, name, step, self.values, role=role, targets=self._targets
        )


def _told(visit: Visit) -> str:
    return visit.failure.message if visit.failure else describe_status(visit.replies[-1])
