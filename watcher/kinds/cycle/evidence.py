"""What a cycle records, and what it remembers for its next run."""

from dataclasses import dataclass, field

from watcher.kinds.memory import Memory
from watcher.model.evidence import Evidence, Failure
from watcher.model.reasons import Reason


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
    revisits: dict[str, int] = field(default_factory=dict)
    """How many revisits there have been, by what was expected and the result."""
    not_kept: str | None = None
    """Why the latest attempt to keep an object failed."""
    hits: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each paid reader, how many of its test answers held the marker, and of how many."""

    def is_silent(self, write: str, reader: str) -> bool:
        return not self.rest and f"{write} {reader}" in self.suspects


@dataclass(frozen=True, kw_only=True)
class Revisited:
    """What a later read of an earlier run's object showed."""

    marker: str
    expected: str
    """`deleted` or `kept`."""
    since: float
    """When the object was deleted or, if it is kept, created."""
    age_seconds: float
    result: str
    """`passed`, `unknown`, `found` for an object that had never been deleted, or a reason."""
    message: str = ""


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
    has_left_copies: bool = False
    """Copies that may be someone else's are listed and not deleted. Nothing else is left."""
    unconfirmed: Reason | None = None
    """Set if the delete was accepted, and no read showed the object to be gone."""
    revisits: tuple[Revisited, ...] = ()
    still_open: tuple[Revisited, ...] = ()
    """The faults that earlier revisits found, and that are not yet over."""
    not_kept: str | None = None
    """Why the object that this run tried to keep could not be kept."""

    @property
    def was_held_back(self) -> bool:
        return self.held_back is not None or self.unproven is not None
