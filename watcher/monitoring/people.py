"""Who did something, and how sure the watcher is of that."""

from dataclasses import dataclass
from typing import Any

LONGEST_NAME = 100
NO_NAME = "someone whose name was not recorded"


@dataclass(frozen=True)
class Actor:
    """The person or program that did something."""

    name: str = NO_NAME
    verified: bool = False
    """The name came from the SSO proxy or is a token's. Otherwise someone just typed it."""
    token: str | None = None
    """The name of the token that the request carried."""

    def __str__(self) -> str:
        if self.verified:
            return f"the token {self.name}" if self.token else self.name
        if self.token:
            return f"{self.name} (unverified name, with the token {self.token})"
        return self.name if self.name == NO_NAME else f"{self.name} (unverified name)"


UNNAMED = Actor()


def actor_record(actor: Actor | None) -> dict[str, Any]:
    """Return the public JSON fields that say who did something. `by` is null if no one is named."""
    name = actor.name if actor and actor.name != NO_NAME else None
    return {"by": name, "verified": bool(actor and actor.verified), "token": actor and actor.token}


def valid_name(text: str) -> str:
    """Return a typed name with its spaces tidied, or raise ValueError."""
    name = " ".join(text.split())
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise ValueError(f"a name must have 1 to {LONGEST_NAME} printable characters")
    return name
