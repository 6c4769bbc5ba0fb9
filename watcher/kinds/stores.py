"""What kinds need of the database, as protocols that `store` implements."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from pydantic import JsonValue

from watcher.model.debt import Agenda, Debt, Loss
from watcher.model.inbox import InboxReader
from watcher.model.signals import Heard
from watcher.transports.mcp.tool_list import Tools


class StoreUnavailable(Exception):
    """Something could not be put on disk, so what depends on it must not be sent."""


class LeaseLost(Exception):
    """Another process has taken over a debt, so what this one knows about it is out of date."""


class DebtStore(Protocol):
    """Where debts are kept. A debt that is saved or claimed is leased until it is released."""

    async def save(self, debt: Debt) -> None:
        """Store the debt and renew its lease. Raises LeaseLost if another process has taken it."""

    def holds(self, marker: str) -> bool:
        """Return whether the lease is certain to last a few more seconds, without any I/O."""

    async def release(self, debt: Debt) -> None:
        """Store the debt and end its lease. One that is settled and has no revisit is deleted."""

    async def claim(self, marker: str) -> Debt | None:
        """Lease a debt that has outlived its run. Return None if someone else holds it."""

    async def leftovers(self, probe: str | None = None) -> list[Debt]:
        """Return the debts that have outlived their runs and still need cleaning up."""

    async def agenda(self, probe: str) -> Agenda: ...

    async def add_loss(self, probe: str, loss: Loss) -> None: ...

    async def clear_losses(self, probe: str, ages: Collection[float]) -> None: ...


class PingStore(Protocol):
    async def heard(
        self, probe: str, *, since: float, after_number: int, limit: int | None
    ) -> Heard: ...


class SpendingStore(Protocol):
    """What a paying probe needs of the store. A failure raises StoreUnavailable."""

    async def spend(self, probe: str, day: int, limit: int | None) -> bool:
        """Put one request on disk before it is sent. False if the day's limit has been reached."""

    async def refund(self, probe: str, day: int) -> None:
        """For a request that never left."""

    async def recent_details(self, probe: str) -> Sequence[dict[str, JsonValue]]:
        """The kind's own fields of its latest runs, newest first."""


class ToolListStore(Protocol):
    """Where a probe's accepted list is kept. A failure raises StoreUnavailable."""

    async def compare(self, probe: str, seen: Tools) -> Tools:
        """Note what was seen, and return what is accepted: at first, that very list."""


class Stores(NamedTuple):
    debts: DebtStore
    pings: PingStore
    inbox: InboxReader
    spending: SpendingStore
    tool_lists: ToolListStore
