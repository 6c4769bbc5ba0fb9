"""A debt: what a cycle may have left on a target, stored before it is created."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from pydantic import JsonValue

from watcher.core.probes import DEFAULT_QUEUE

LEASE_SECONDS = 20.0


class Existence(StrEnum):
    NONE = "none"
    """Never sent, rejected, or removed."""
    MAYBE = "maybe"
    EXISTS = "exists"


@dataclass(frozen=True, kw_only=True)
class Debt:
    """Holds no secret."""

    marker: str
    probe: str
    created_at: float
    address: str
    """Where `create` went, for a person who has to look."""
    recipe: dict[str, JsonValue]
    """The probe's settings and its targets', so that a renamed probe's debts are still paid."""
    values: dict[str, JsonValue] = field(default_factory=dict)
    existence: Existence = Existence.NONE
    witnesses: tuple[str, ...] = ()
    """The readers that have shown the object, and can therefore prove that it is gone."""
    teardown: tuple[str, ...] = ()
    """The teardown steps still to do."""
    unsure: tuple[str, ...] = ()
    """Captures of setup steps that may have been carried out, though no value is known."""
    queue: str = DEFAULT_QUEUE
    """Whose workers can reach the target, should the probe be removed."""
    note: str = ""
    """Why the last attempt did not settle it."""

    @property
    def settled(self) -> bool:
        return self.existence is Existence.NONE and not self.teardown


class LedgerError(Exception):
    """The debt is not on disk, so nothing more may be created."""


class Ledger(Protocol):
    """Where debts are kept. One that is saved or claimed is leased until it is released."""

    async def save(self, debt: Debt) -> None: ...

    async def release(self, debt: Debt) -> None:
        """Forget a settled debt; leave any other for the next sweep."""

    async def leftovers(self, probe: str | None = None) -> list[Debt]:
        """The debts that have outlived their run."""

    async def claim(self, marker: str) -> Debt | None:
        """Lease a leftover, unless someone else just has."""
