"""What a cycle records, and what it remembers for its next run."""

from dataclasses import dataclass

from watcher.kinds.memory import Memory
from watcher.model.evidence import Evidence, Failure


@dataclass(frozen=True)
class CycleMemory(Memory):
    suspects: tuple[str, ...] = ()
    """The windows, as `write reader`, that the watcher's own polls may have closed."""
    rest: int = 0
    """Runs to go before those readers are next left alone until `allow` has passed."""
    proven: tuple[str, ...] = ()
    """The readers that have shown an object in some run."""
    unproven: tuple[str, ...] = ()
    """Those whose fresh reads in the latest run meant nothing."""
    bypassed: tuple[str, ...] = ()
    """Those whose reads in the latest run all went past a cache."""

    def is_silent(self, write: str, reader: str) -> bool:
        return not self.rest and f"{write} {reader}" in self.suspects


@dataclass(frozen=True, kw_only=True)
class CycleEvidence(Evidence):
    marker: str
    order: tuple[str, ...] = ()
    """The steps that the run was to send, and its pauses."""
    memory: CycleMemory = CycleMemory()
    """As the run found it."""
    held_back: Failure | None = None
    """Why a write was not sent."""
    unproven: str | None = None
    """Why one was not sent though nothing was seen to be wrong."""
    leftover: str | None = None
    """Why this run's debt is not settled."""
    possible: str | None = None
    """The same, where nothing is known to be left."""
