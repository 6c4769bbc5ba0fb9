"""What was seen on a chat page. Chosen, sent, answered and media ready are separate facts."""

from dataclasses import dataclass, field

from watcher.kinds.llm.answer import Answer
from watcher.model.evidence import Body, Evidence, Failure, Visit

UNANSWERED = -1
"""As `Position.answers`: the next answer may be to another prompt, so only an echo can tie them."""


@dataclass(frozen=True)
class Position:
    """Where in a conversation a prompt went: how much of each kind stood before it."""

    answers: int = 0
    echoes: int = 0
    """Earlier copies of the same prompt."""


@dataclass(frozen=True, kw_only=True)
class Turn:
    """One prompt. Times are seconds from the start of the run."""

    visit: Visit
    answer: Answer
    place: Position
    old_media: tuple[Body, ...] = ()
    """Kept only when media came back, for it to be compared with."""
    answered: float | None = None
    media_ready: float | None = None


@dataclass(frozen=True, kw_only=True)
class ChatEvidence(Evidence):
    """The choices that a page confirmed, and each prompt with its answer."""

    started_at: float
    marker: str
    turns: tuple[Turn, ...] = ()
    held_back: Failure | None = None
    """Why a prompt was not sent."""
    chosen: dict[str, str] = field(default_factory=dict)
    """The choices that the page confirmed."""
    chosen_at: float | None = None
    conversation_url: str | None = None
    rereading: bool = False
    notes: tuple[str, ...] = ()
