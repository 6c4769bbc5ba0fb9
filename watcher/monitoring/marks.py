"""Marks: deploys and other changes that people record, to be seen beside what began near them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from watcher.base.time import timestamp
from watcher.monitoring.changes import MARK, Change
from watcher.monitoring.incidents import Alert, Incident
from watcher.monitoring.people import UNNAMED, Actor, actor_record
from watcher.settings.label_filter import EVERY_PROBE, LabelFilter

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
    limited_to: LabelFilter = EVERY_PROBE
    set_by: Actor = UNNAMED

    def concerns(self, probe: str, labels: Mapping[str, str]) -> bool:
        return fnmatchcase(probe, self.probe) and self.limited_to.matches(labels)

    @property
    def scope(self) -> str:
        """The probes that it concerns, in words."""
        return self.limited_to.applied_to(self.probe)

    @property
    def change(self) -> Change:
        return Change(MARK, None, self.text, self.at, self.url)

    def record(self) -> dict[str, Any]:
        """The public JSON form."""
        own = {"id": self.id, "at": timestamp(self.at), "text": self.text, "probe": self.probe}
        own |= {"url": self.url, "limited_to": self.limited_to.record()}
        return own | actor_record(self.set_by)


class NearTimes(NamedTuple):
    """The times between which a mark is near an onset."""

    start: float
    onset: float

    @property
    def end(self) -> float:
        return self.onset + AFTER


def times_near(incident: Incident, alert: Alert | None = None) -> NearTimes:
    """Return the times near the onset of an alert, or of a fault that a person recorded."""
    onset = incident.onset_of(alert) if alert else incident.first_bad_at
    start = min(onset, (alert and alert.last_good_at) or onset) - BEFORE
    if alert and not alert.lasting:
        # A mark from before the incident began belongs to its start, and to no later alert.
        start = max(start, incident.first_bad_at)
    return NearTimes(start, onset)


def with_marks(changes: Iterable[Change], times: NearTimes) -> tuple[Change, ...]:
    """Keep the few marks that are nearest to the onset, ahead of the other changes.

    Marks from before the onset come first.
    """
    distinct = dict.fromkeys(changes)
    near = {
        change: (change.at > times.onset, abs(change.at - times.onset))
        for change in distinct
        if change.at is not None and times.start <= change.at <= times.end
    }
    nearest = sorted(near, key=near.__getitem__)[:_NEAREST]
    return (*nearest, *(change for change in distinct if change.at is None))
