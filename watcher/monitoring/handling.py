"""What people do to an incident: the events that each action adds, and why it may be refused."""

from dataclasses import replace

from watcher.monitoring.entries import CorrectionEntry, FaultEntry, NoteEntry
from watcher.monitoring.events import (
    Acknowledged,
    Corrected,
    Correction,
    Delivered,
    IncidentEvent,
    Noted,
    Resolved,
)
from watcher.monitoring.incidents import Finder, Incident, Resolver
from watcher.monitoring.people import Actor
from watcher.monitoring.timeline import CORRECTABLE, Update
from watcher.monitoring.troubles import Health, dismiss


class CannotBeDone(Exception):
    """An action does not fit what is stored now. Nothing was changed, and the message says why."""


def check_nothing_is_new(incident: Incident, seen_news_count: int | None) -> None:
    """Refuse an action if the incident has had news since the person looked at it."""
    if seen_news_count not in (None, incident.news_count):
        raise CannotBeDone(
            f"incident {incident.id} has had a new failure since you looked at it, so nothing "
            "was done; read what is new, and then try again"
        )


def acknowledging_resolves(incident: Incident, health: Health) -> bool:
    """Return whether the incident only waits for a person, as that of a log's past rows does."""
    trouble = health.troubles.get(incident.layer) if _is_followed(incident) else None
    return bool(trouble and trouble.sticky and trouble.good_runs)


def _is_followed(incident: Incident) -> bool:
    """Return whether it is open, and is the one that its probe's health tracks in its layer."""
    is_open = incident.resolved_at is None
    return is_open and incident.found_by is Finder.PROBE and not incident.drifts


def acknowledged(incident: Incident, health: Health, by: Actor, now: float) -> Update:
    """Acknowledge an incident, or take it over from the person who has it."""
    update = Update(incident)
    if incident.acknowledged_by != by:
        update = update.then(Acknowledged(at=now, by=by))
    if acknowledging_resolves(incident, health):
        update = update.then(Resolved(at=now, by=by, resolver=Resolver.PERSON))
    return update


def noted(incident: Incident, entry: NoteEntry, by: Actor, now: float) -> Update:
    return Update(incident).then(Noted(at=now, by=by, **dict(entry)))


def recorded_fault(entry: FaultEntry, sending: str | None) -> Incident:
    return Incident(
        probe=entry.probe,
        layer=entry.layer,
        first_summary=entry.summary,
        found_by=Finder.PERSON,
        first_bad_at=entry.began,
        exact=True,
        detected_at=entry.detected,
        resolved_at=entry.resolved,
        resolved_by=None if entry.resolved is None else Resolver.PERSON,
        promise=entry.promise,
        sending=sending,
    )


def corrected(incident: Incident, entry: CorrectionEntry, by: Actor, now: float) -> Update:
    """Correct a recorded fault, withdraw it, or take a ticket off any incident."""
    given = {name: value for name, value in entry if name in CORRECTABLE and value is not None}
    if not (given or entry.withdraw or entry.remove_ticket):
        raise CannotBeDone("say what to correct, such as the time at which the fault began")
    if (given or entry.withdraw) and incident.found_by is not Finder.PERSON:
        raise CannotBeDone(
            f"a probe found incident {incident.id}, and only a fault that a person recorded can "
            "be corrected or withdrawn; add a note instead"
        )
    if given and incident.withdrawn:
        raise CannotBeDone(f"incident {incident.id} was withdrawn; record the fault again")
    corrections = [
        Correction(name, before, after)
        for name, after in given.items()
        if (before := getattr(incident, CORRECTABLE[name])) != after
    ]
    if ticket := entry.remove_ticket:
        if ticket not in incident.tickets:
            listed = ", ".join(incident.tickets) or "none"
            raise CannotBeDone(f"incident {incident.id} has no ticket {ticket!r}; it has {listed}")
        corrections.append(Correction("remove_ticket", ticket, None))
    withdrawn = entry.withdraw and not incident.withdrawn
    if not (corrections or withdrawn):
        return Update(incident)
    event = Corrected(
        at=now, by=by, corrections=tuple(corrections), withdrawn=withdrawn, reason=entry.reason
    )
    update = Update(incident).then(event)
    after = update.incident
    if given and min(after.detected_at, after.resolved_at or now) < after.first_bad_at:
        raise CannotBeDone("the fault would be noticed or mended before it began; check the times")
    return update


def health_after(health: Health, incident: Incident, event: IncidentEvent) -> Health:
    """Return a probe's health after an event that no run caused. `incident` is from before it."""
    trouble = health.troubles.get(incident.layer)
    if not _is_followed(incident):
        return health
    if isinstance(event, Resolved):
        return dismiss(health, incident.layer)
    if isinstance(event, Delivered) and trouble:
        return replace(health, notified=True)
    if isinstance(event, Acknowledged) and trouble and trouble.sticky:
        # The next good run may now resolve it.
        trouble = replace(trouble, sticky=False, acknowledged=True)
        return replace(health, troubles=health.troubles | {incident.layer: trouble})
    return health
