"""Incidents by how long they lived unseen, by layer, and by who found them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from sqlalchemy import Connection

from watcher.model.reasons import Layer
from watcher.monitoring.incidents import Finder, Incident
from watcher.monitoring.timeline import CORRECTABLE
from watcher.reports.review.period import Pair, Period
from watcher.reports.windows import Bounds, middle_and_longest
from watcher.store.incidents import as_of
from watcher.store.periods import incidents_changed_after, incidents_since


@dataclass(frozen=True)
class Detected:
    """The figures of the incidents that were detected in one period."""

    count: int
    by_probe: int
    by_person: int
    by_layer: dict[str, int]
    median_unseen: Bounds | None
    longest_unseen: Bounds | None
    longest: Incident | None = field(repr=False)
    """The incident that may have gone unseen for longest."""


@dataclass(frozen=True, kw_only=True)
class IncidentFigures:
    current: Detected
    previous: Detected
    detected: list[Incident]
    """The longest unseen first."""
    carried_over: list[Incident]
    """Detected earlier, and still open when the period began."""
    still_open: list[int]
    """The ids of those of both lists that were open at its end, the oldest first."""

    @cached_property
    def by_id(self) -> dict[int, Incident]:
        return {incident.id: incident for incident in (*self.detected, *self.carried_over)}

    @property
    def open_at_the_end(self) -> list[Incident]:
        return [self.by_id[number] for number in self.still_open]


def layer_of(incident: Incident) -> Layer:
    return incident.cause_layer or incident.layer


def is_open(incident: Incident, at: float) -> bool:
    return incident.resolved_at is None or incident.resolved_at > at


def incidents_at_the_end(connection: Connection, periods: Pair[Period]) -> list[Incident]:
    """Return the incidents of both periods, as they stood at the end of the current one."""
    until = periods.current.until
    stored = incidents_since(connection, periods.previous.since)
    known = [incident for incident in stored if incident.detected_at < until]
    changed = incidents_changed_after(connection, until)
    then = {i.id: i for i in as_of(connection, [i for i in known if i.id in changed], until)}
    return [_as_it_was(today, then.get(today.id, today), until) for today in known]


def _as_it_was(today: Incident, then: Incident, until: float) -> Incident:
    """A person may record or correct a fault later, and the times that they give still count."""
    if today.found_by is not Finder.PERSON:
        return then
    fault = replace(then, **{name: getattr(today, name) for name in CORRECTABLE.values()})
    if is_open(today, until):
        return replace(fault, resolved_at=None, resolved_by=None)
    return replace(fault, resolved_by=today.resolved_by)


def incidents(all_incidents: Sequence[Incident], periods: Pair[Period]) -> IncidentFigures:
    period = periods.current
    detected = [each for each in all_incidents if each.detected_at in period]
    earlier = [each for each in all_incidents if each.detected_at < period.since]
    oldest_first = sorted((*earlier, *detected), key=lambda each: each.detected_at)
    return IncidentFigures(
        still_open=[each.id for each in oldest_first if is_open(each, period.until)],
        current=_detected(detected),
        previous=_detected([each for each in earlier if each.detected_at in periods.previous]),
        detected=sorted(detected, key=seconds_unseen, reverse=True),
        carried_over=sorted(
            (each for each in earlier if is_open(each, period.since)),
            key=lambda each: (not is_open(each, period.until), each.detected_at),
        ),
    )


def seconds_unseen(incident: Incident) -> float:
    """Return the upper bound of the time unseen, or the lower one if no run passed before."""
    return incident.detection_max_seconds or incident.detection_min_seconds


def _detected(found: Sequence[Incident]) -> Detected:
    unseen = [(each.detection_min_seconds, each.detection_max_seconds) for each in found]
    middle, longest = middle_and_longest(unseen)
    by_person = sum(each.found_by is Finder.PERSON for each in found)
    by_layer = dict(Counter(layer_of(each).value for each in found).most_common())
    worst = max(found, key=seconds_unseen, default=None)
    return Detected(len(found), len(found) - by_person, by_person, by_layer, middle, longest, worst)
