"""What the webhook inbox has received for one run."""

import hashlib
from dataclasses import dataclass
from typing import Protocol

from watcher.model.evidence import Reply


def inbox_id(token: str) -> str:
    """Return what stands for an inbox in the database, which never holds the token itself."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()[:32]


@dataclass(frozen=True)
class InboxContents:
    messages: tuple[Reply, ...]
    """The headers and the body of each request that held the run's marker, oldest first."""
    is_served: bool
    """A daemon has had this inbox in its config since before the run began."""
    listened_until: float | None
    """Seconds into the run until which a daemon is known to have listened without a break."""
    refusal: str | None
    """Why a request was turned away during the run, if one was. It may have been the run's own."""


class InboxReader(Protocol):
    async def contents(self, inbox: str, marker: str, run_seconds: float) -> InboxContents | None:
        """Return None if the store cannot be read. `run_seconds` is the age of the run."""
