"""From an incident's events to its state. `apply` is the only code that changes that state."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, assert_never

from watcher.model.reasons import Layer
from watcher.monitoring import events
from watcher.monitoring.changes import Change
from watcher.monitoring.events import IncidentEvent, LaterEvent, Opened
from watcher.monitoring.incidents import Alert, Incident, Note, Resolver
from watcher.monitoring.marks import times_near, with_marks

_KEPT = 50
"""How many acknowledgements and changes of other episodes the state lists."""
_EARLIER_ALERTS_KEPT = 200
"""The state is read twice a second, so it lists only the first ones. The events have them all."""
CORRECTABLE = {
    "summary": "first_summary",
    "began": "first_bad_at",
    "detected": "detected_at",
    "resolved": "resolved_at",
    "layer": "layer",
    "probe": "probe",
    "promise": "promise",
}
"""The fields of a recorded fault, by the names under which people enter them."""


@dataclass(frozen=True)
class Update:
    """An incident's new state, and the events that led to it. The store saves both together."""

    incident: Incident
    events: tuple[IncidentEvent, ...] = ()

    @classmethod
    def opening(cls, event: Opened) -> "Update":
        return cls(event.incident, (event,))

    def then(self, *added: LaterEvent) -> "Update":
        return Update(reduce(apply, added, self.incident), (*self.events, *added))

    def counting(self, **changed: Any) -> "Update":
        """Return it with these fields of the incident's `counts` changed, which is no event."""
        counts = replace(self.incident.counts, **changed)
        return Update(replace(self.incident, counts=counts), self.events)


def replay(timeline: Sequence[IncidentEvent]) -> Incident:
    """Return the state after these events. It has no id and no counts."""
    first, *later = timeline
    assert isinstance(first, Opened)
    return reduce(apply, (each for each in later if not isinstance(each, Opened)), first.incident)


def apply(incident: Incident, event: LaterEvent) -> Incident:
    """Return the incident's state after one more event."""
    match event:
        case events.Alerted():
            return _alerted(incident, event)
        case events.AlertClosed():
            return _with_alert_changed(incident, event.alert_number, closed_at=event.at)
        case events.Delivered():
            return _delivered(incident, event)
        case events.Acknowledged():
            return _acknowledged(incident, event)
        case events.Noted():
            return _noted(incident, event)
        case events.Silenced():
            ids = dict.fromkeys([*incident.silence_ids, event.silence_id])
            return replace(incident, silence_ids=tuple(ids))
        case events.Returned():
            return _with_other_changes(incident, event.changes)
        case events.Marked():
            return _marked(incident, event.mark)
        case events.Reclassified():
            return _reclassified(incident, event)
        case events.Resolved():
            return _resolved(incident, event)
        case events.Corrected():
            return _corrected(incident, event)
    assert_never(event)


def _alerted(incident: Incident, event: events.Alerted) -> Incident:
    alert, by_key = event.alert, {each.key: each for each in incident.alerts}
    earlier = incident.earlier_alerts
    if alert.key in by_key:
        earlier = (*earlier, by_key[alert.key])[:_EARLIER_ALERTS_KEPT]
    by_key[alert.key] = alert
    incident = replace(incident, alerts=tuple(by_key.values()), earlier_alerts=earlier)
    if not event.is_known:
        incident = replace(incident, acknowledged_at=None, acknowledged_by=None)
    if not alert.lasting:
        return incident
    reopened = replace(incident, resolved_at=None, resolved_by=None, changes=alert.changes)
    return _with_other_changes(reopened, incident.changes)


def _with_alert_changed(incident: Incident, number: int, **changed: Any) -> Incident:
    def updated(alerts: Iterable[Alert]) -> tuple[Alert, ...]:
        return tuple(replace(each, **changed) if each.number == number else each for each in alerts)

    earlier = updated(incident.earlier_alerts)
    return replace(incident, alerts=updated(incident.alerts), earlier_alerts=earlier)


def _delivered(incident: Incident, event: events.Delivered) -> Incident:
    incident = replace(incident, notified_at=incident.notified_at or event.at)
    told = (*services_told(incident, event.alert_number), event.to)
    return _with_alert_changed(incident, event.alert_number, delivered_to=told)


def services_told(incident: Incident, alert_number: int) -> tuple[str, ...]:
    return next((a.delivered_to for a in incident.every_alert if a.number == alert_number), ())


def _acknowledged(incident: Incident, event: events.Acknowledged) -> Incident:
    return replace(
        incident,
        acknowledged_at=incident.acknowledged_at or event.at,
        acknowledged_by=event.by,
        acknowledgements=(*incident.acknowledgements, event.at)[-_KEPT:],
    )


def _noted(incident: Incident, event: events.Noted) -> Incident:
    if event.text:
        incident = replace(incident, notes=(*incident.notes, Note(event.at, event.text, event.by)))
    if event.ticket:
        others = (ticket for ticket in incident.tickets if ticket != event.ticket)
        incident = replace(incident, tickets=(*others, event.ticket))
    return replace(incident, cause_layer=event.cause_layer or incident.cause_layer)


def _with_other_changes(incident: Incident, changes: tuple[Change, ...]) -> Incident:
    known = dict.fromkeys([*incident.other_changes, *changes])
    others = tuple(change for change in known if change not in incident.changes)
    return replace(incident, other_changes=others[-_KEPT:])


def _marked(incident: Incident, mark: Change) -> Incident:
    for alert in incident.every_alert:
        times = times_near(incident, alert)
        if mark.at is not None and times.start <= mark.at <= times.end:
            changes = with_marks([*alert.changes, mark], times)
            incident = _with_alert_changed(incident, alert.number, changes=changes)
    if opening := incident.opening_alert:
        return replace(incident, changes=opening.changes)
    return replace(incident, changes=with_marks([*incident.changes, mark], times_near(incident)))


def _reclassified(incident: Incident, event: events.Reclassified) -> Incident:
    for alert in incident.alerts:
        if reason := event.reasons.get(alert.reason):
            first = alert.raised_as or alert.reason
            incident = _with_alert_changed(incident, alert.number, reason=reason, raised_as=first)
    reason = event.reasons.get(incident.reason or "", incident.reason)
    return replace(incident, layer=event.layer, reason=reason)


def _resolved(incident: Incident, event: events.Resolved) -> Incident:
    for alert in incident.open_alerts:
        incident = _with_alert_changed(incident, alert.number, closed_at=event.at)
    return replace(
        incident, resolved_at=event.at, resolved_by=event.resolver, resolving_run_id=event.run_id
    )


def _corrected(incident: Incident, event: events.Corrected) -> Incident:
    for correction in event.corrections:
        if correction.field == "remove_ticket":
            tickets = tuple(ticket for ticket in incident.tickets if ticket != correction.before)
            incident = replace(incident, tickets=tickets)
        else:
            after = correction.after
            value: Any = Layer(str(after)) if correction.field == "layer" else after
            incident = replace(incident, **{CORRECTABLE[correction.field]: value})
    if event.withdrawn:
        incident = replace(incident, withdrawn=True, resolved_at=incident.resolved_at or event.at)
    if incident.resolved_at is not None and incident.resolved_by is None:
        incident = replace(incident, resolved_by=Resolver.PERSON)
    return incident
