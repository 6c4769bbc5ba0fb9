"""Marks: deploys and other changes that people record, to be seen beside what began near them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from watcher.base.time import timestamp
from watcher.monitoring.changes import MARK, Change
from watcher.monitoring.incidents import Incident

BEFORE, AFTER = 900.0, 300.0
"""A pipeline may set its mark as a rollout begins, or once it has ended."""
_NEAREST = 3


@dataclass(frozen=True, kw_only=True)
class Mark:
    id: int = 0
    at: float
    text: str
    probe: str = "*"
    """A name or a glob."""
    url: str | None = None

    def concerns(self, probe: str) -> bool:
        return fnmatchcase(probe, self.probe)

    def record(self) -> dict[str, Any]:
        """The public JSON form."""
        return vars(self) | {"at": timestamp(self.at)}


def near(incident: Incident) -> tuple[float, float]:
    """The times between which a mark is near its onset."""
    onset = incident.onset
    returned = onset != incident.first_bad_at
    good = onset if returned else min(onset, incident.last_good_at or onset)
    return good - BEFORE, onset + AFTER


def with_marks(incident: Incident, marks: Iterable[Mark]) -> Incident:
    """With the nearest of these first among its changes, and those before its onset foremost."""
    (start, end), onset = near(incident), incident.onset
    own = (
        each for each in marks if start <= each.at <= end and each.concerns(incident.probe or "")
    )
    nearest = sorted(own, key=lambda each: (each.at > onset, abs(each.at - onset)))[:_NEAREST]
    marked = (Change(MARK, None, each.text, each.at, each.url) for each in nearest)
    return replace(incident, changes=(*marked, *(c for c in incident.changes if c.at is None)))
