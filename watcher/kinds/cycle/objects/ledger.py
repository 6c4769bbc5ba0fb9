"""`Ledger`: one leased debt in memory, and its stored copy."""

from contextlib import suppress
from dataclasses import replace

from watcher.base.templates import as_text
from watcher.kinds.context import Context
from watcher.kinds.cycle.login import needed_later
from watcher.kinds.cycle.objects.record import Event, apply
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.sightings import EARLIER_REVISION
from watcher.kinds.stores import LeaseLost, StoreUnavailable
from watcher.model.debt import Debt
from watcher.settings.step import RESERVED_NAMES


class Ledger:
    def __init__(self, probe: CycleProbe, debt: Debt, context: Context, *, is_stored: bool) -> None:
        self._probe, self._debt, self._context = probe, debt, context
        self._stored = debt if is_stored else None
        self.is_lost = False
        """Another process has taken the debt over, so this one may neither write nor save."""
        self._store_failed = False
        context.suspect(as_text(debt.values[name]) for name in debt.hidden)

    @property
    def debt(self) -> Debt:
        """The debt as this process knows it, secret captures included."""
        return self._debt

    @property
    def holds_lease(self) -> bool:
        return self._context.debts.holds(self._debt.marker)

    def note(self, *events: Event) -> None:
        for event in events:
            self._debt = apply(self._debt, event)

    def without_secrets(self, debt: Debt) -> Debt:
        """Return the debt as it is stored.

        A value that merely looks like a secret is kept for as long as the clean-up needs it.
        """
        redactor = self._context.redactor
        values = debt.values
        captures = values.keys() - {*RESERVED_NAMES, EARLIER_REVISION}
        secret = {name for name in captures if redactor.data(values[name]) != values[name]}
        needed = secret & needed_later(self._probe) if secret and not debt.settled else set()
        hidden = {name for name in needed if redactor.declared.data(values[name]) == values[name]}
        left_out = secret - hidden

        def redacted(ids: tuple[str, ...]) -> tuple[str, ...]:
            """A list can have thousands of ids, so they are searched for secrets as one text."""
            return tuple(redactor.text("\n".join(ids)).split("\n"))

        objects = {
            key: replace(
                record,
                place={name: v for name, v in record.place.items() if name not in left_out},
                ids_before={name: redacted(ids) for name, ids in record.ids_before.items()},
                note=redactor.data(record.note),
                came_back=redactor.data(record.came_back),
            )
            for key, record in debt.objects.items()
        }
        return replace(
            debt,
            values={name: value for name, value in values.items() if name not in left_out},
            hidden=tuple(sorted(hidden)),
            objects=objects,
            problem=redactor.data(debt.problem),
        )

    async def save(self, *upcoming: Event) -> None:
        """Store the debt as it will be after these events. Raises StoreUnavailable or LeaseLost."""
        debt = self._debt
        for event in upcoming:
            debt = apply(debt, event)
        debt = self.without_secrets(debt)
        if debt == self._stored and not upcoming:
            return
        try:
            if self.is_lost:
                raise LeaseLost
            await self._context.debts.save(debt)
        except LeaseLost:
            self.is_lost = True
            raise
        self._stored = debt

    async def save_if_possible(self, *upcoming: Event) -> None:
        """Like `save`, for a clean-up that goes on without the store while its lease lasts."""
        if self._store_failed and self.holds_lease:
            return  # waiting for it again would use up the lease
        try:
            await self.save(*upcoming)
        except LeaseLost:
            pass
        except StoreUnavailable:
            self._store_failed = True

    async def close(self) -> Debt:
        """Store the debt, end the lease, and return the debt without its secrets."""
        debt = self.without_secrets(self._debt)
        if self._stored is not None and not self.is_lost:
            with suppress(StoreUnavailable):
                await self._context.debts.release(debt)
        return debt
