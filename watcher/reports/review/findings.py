"""Findings: the single things that a review can ask about, and the faults behind each.

Every fault has a key that stays the same from one review to the next. A decision stores the keys
that it answered, which is how a later review tells a known fault from a new one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from watcher.monitoring.incidents import Finder, Incident
from watcher.reports.review.incidents import is_open, seconds_unseen

Faults = Mapping[str, float]
"""By the key of each fault, the latest time at which it is known to have been there."""


@dataclass(frozen=True)
class Topic:
    """A sort of finding, and the words for it."""

    kind: str
    section: str
    lead: str
    """The words that come before the names of the findings that share an item."""
    decide: str


@dataclass(frozen=True)
class Finding:
    """One promise, incident or probe that needs a decision."""

    topic: Topic
    name: str
    """What to call it in a list."""
    faults: Faults
    grave: bool = False
    seen: str | None = None
    """A sentence about it alone. Without one, it is named after the topic's `lead`."""
    decide: str | None = None
    """A question that suits it better than the topic's."""
    key: str | None = None
    """With a key it can be an item of its own. Otherwise it shares one with its whole topic."""
    harm_seconds: float = 0.0
    failed_runs: int = 0
    probe: str | None = None
    promise: str | None = None
    incidents: Sequence[Incident] = ()


def failure_key(probe: str, reason: str) -> str:
    return f"failure:{probe}:{reason}"


def failures_of(incident: Incident, last_failed_at: Mapping[str, float]) -> dict[str, float]:
    """Return the faults behind a probe's incident. `last_failed_at` is by reason."""
    return {
        failure_key(incident.probe or "", reason): last_failed_at.get(reason, incident.first_bad_at)
        for reason in incident.reasons
    }


def faults_of(
    incident: Incident, until: float, last_failed_at: Mapping[str, float]
) -> dict[str, float]:
    """Return the faults of an incident as it stood at the end of a period.

    An incident that is open is a fault of its own, and so is each new sort of alert that it raises.
    """
    own, still_open = f"incident:{incident.id}", is_open(incident, until)
    if incident.found_by is Finder.PERSON:
        return {own: until if still_open else incident.first_bad_at}
    news = [f"{own}:{alert.reason}:{alert.occasion}" for alert in incident.every_alert]
    news += [f"{own}:{drift.series}" for drift in incident.drifts]
    return failures_of(incident, last_failed_at) | dict.fromkeys(news if still_open else (), until)


def harm_seconds(incident: Incident, until: float) -> float:
    """Return how long a fault lasted plus how long it went unseen, so unseen time counts twice.

    An intermittent fault lasted only for the share of runs that failed.
    """
    lasted = max(0.0, min(incident.resolved_at or until, until) - incident.first_bad_at)
    share = incident.history.failures / incident.history.runs if incident.intermittent else 1
    return lasted * share + seconds_unseen(incident)
