"""What a discovery gives: probes to propose, and what it passed over."""

from dataclasses import dataclass, field
from typing import Any

WATCHED = "the config watches it already"
"""Why something is skipped."""


class Unsuitable(Exception):
    """A thing gets no probe. The message is the reason."""


class BadSource(Exception):
    """A source cannot be read at all."""


@dataclass(frozen=True)
class Proposal:
    """One probe, with the text of its promise."""

    probe: dict[str, Any]
    """As it is to be written, so `${` begins a variable."""
    promise: str
    notes: tuple[str, ...] = ()
    failure: str | None = None
    """What went wrong when it was tried. It is then written as a comment."""


@dataclass
class Findings:
    proposals: list[Proposal] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=dict)
    """For each reason, the things."""

    def skip(self, thing: str, reason: object) -> None:
        self.skipped.setdefault(str(reason), []).append(thing)

    @property
    def kept(self) -> list[Proposal]:
        return [each for each in self.proposals if not each.failure]
