"""The rule by which an open incident gets further alerts, so that no fault hides behind another.

Its first alert lasts as long as it does. A later one is raised for a reason that is new to it, for
a known reason that has become an outage, and for a sticky fault that happens again after an `ack`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

from watcher.model.run import RecordedFault, Run
from watcher.monitoring.events import AlertClosed
from watcher.monitoring.incidents import Alert, Incident, Occasion, Symptom
from watcher.monitoring.timeline import Update
from watcher.monitoring.troubles import DAY, LONGEST_PROOF, OUTAGE
from watcher.settings.probe import AlertAfter

_LONGER_BY = 4
"""Runs by which a stretch must outlast every brief one before it, to be an outage."""


@dataclass(frozen=True)
class Cause:
    """The faults of a run that call for an alert, and why they do."""

    occasion: Occasion
    faults: Sequence[RecordedFault]


def has_had(incident: Incident, faults: Sequence[RecordedFault]) -> bool:
    """Return whether these faults are only the return of what the incident has had before."""
    return all(fault.reason in incident.counts.symptoms and not fault.sticky for fault in faults)


def counted_afresh(update: Update, faults: Sequence[RecordedFault], run: Run, now: float) -> Update:
    """Count the run that opens or reopens an incident. Only how long its episodes were is kept."""
    symptoms = {
        reason: Symptom(absent=1, longest=symptom.longest)
        for reason, symptom in update.incident.counts.symptoms.items()
    }
    return _counted(update.counting(symptoms=symptoms), faults, run, now)


def after_run(
    update: Update, faults: Sequence[RecordedFault], run: Run, after: AlertAfter, now: float
) -> tuple[Update, Cause | None]:
    """Count a run of an open incident's probe, and say whether it calls for another alert.

    `faults` are the run's faults in the incident's layer.
    """
    update = _counted(update, faults, run, now)
    incident, symptoms = update.incident, dict(update.incident.counts.symptoms)
    told = {alert.reason for alert in incident.open_alerts}
    told |= {reason for reason, symptom in symptoms.items() if symptom.mentioned}
    new = [fault for fault in faults if fault.reason not in told]
    recent = after.recent(incident.counts.unannounced, failed=bool(new))
    heard_at = incident.acknowledged_at or max(alert.opened_at for alert in incident.alerts)
    outages = []
    for fault in faults:
        symptom = symptoms[fault.reason]
        enough = max(min(OUTAGE, symptom.longest + _LONGER_BY), after.failures)
        if symptom.stretch >= enough and not symptom.steady:
            symptoms[fault.reason] = replace(symptom, steady=True)
            if symptom.began_at > heard_at:
                outages.append(fault)
    update = update.counting(symptoms=symptoms, unannounced=recent)
    sticky = [fault for fault in faults if fault.sticky]
    if new and (len(recent) >= after.failures or any(fault.sticky for fault in new)):
        return update, Cause(Occasion.NEW_REASON, new)
    if sticky and incident.acknowledged_at:
        return update, Cause(Occasion.AGAIN, sticky)
    if outages and not sticky:
        return update, Cause(Occasion.OUTAGE, outages)
    return _without_what_is_over(update, now), None


def _counted(update: Update, faults: Sequence[RecordedFault], run: Run, now: float) -> Update:
    """Count the run for each reason. One that ended in an error cannot show another to be gone."""
    incident, present = update.incident, {fault.reason: fault for fault in faults}
    symptoms = {}
    for reason in dict.fromkeys([*incident.counts.symptoms, *present]):
        # A reason of the incident's own that has no count yet was going on when it opened.
        began_at = 0.0 if reason == incident.reason else now
        symptom = incident.counts.symptoms.get(reason) or Symptom(began_at=began_at)
        if fault := present.get(reason):
            began_at = now if symptom.absent else symptom.began_at
            symptom = replace(symptom, stretch=symptom.stretch + 1, absent=0, began_at=began_at)
            symptom = replace(symptom, seen_at=now, sticky=symptom.sticky or fault.sticky)
        elif run.complete and not run.unchecked:
            brief = symptom.stretch if symptom.stretch < OUTAGE else 0
            longest = max(symptom.longest, brief)
            symptom = replace(symptom, stretch=0, absent=symptom.absent + 1, longest=longest)
        symptoms[reason] = symptom
    return update.counting(symptoms=symptoms)


def alert_for(update: Update, cause: Cause, run: Run, now: float) -> tuple[Update, Alert]:
    """Return the alert for the first of the cause's faults. It mentions the other reasons too."""
    incident, messages = update.incident, dict[str, str]()
    for fault in cause.faults:
        messages.setdefault(fault.reason, fault.message)
    reason, *others = messages
    taken = {alert.round for alert in incident.open_alerts if alert.reason == reason}
    taken |= {alert.round for alert in incident.alerts if alert.raised_as == reason != alert.reason}
    free_round = next(number for number in count(1) if number not in taken)
    alert = Alert(
        number=incident.alert_count + 1,
        reason=reason,
        round=free_round,
        occasion=cause.occasion,
        summary="; ".join(messages.values()),
        run_id=run.id,
        origin=cause.faults[0].origin,
        opened_at=now,
        returned=any(alert.key == (reason, free_round) for alert in incident.alerts),
        began_at=_onset(incident, cause.occasion, reason, now),
    )
    symptoms = incident.counts.symptoms
    mentioned = {other: replace(symptoms[other], mentioned=True) for other in others}
    return update.counting(symptoms=symptoms | mentioned, unannounced=()), alert


def _onset(incident: Incident, occasion: Occasion, reason: str, now: float) -> float:
    """Return when the fault that a new alert reports was first seen."""
    if occasion is Occasion.AGAIN:
        return now
    if occasion is not Occasion.OPENED:
        return incident.counts.symptoms[reason].began_at
    starts = (episode.began_at for episode in incident.history.episodes)
    return max((at for at in starts if incident.detected_at < at), default=incident.first_bad_at)


def _without_what_is_over(update: Update, now: float) -> Update:
    """Close the later alerts whose reasons have gone, so that their return is news again."""
    incident = update.incident

    def long_gone(symptom: Symptom) -> bool:
        return symptom.absent >= LONGEST_PROOF or (
            symptom.absent > 0 and now - symptom.seen_at >= DAY
        )

    def is_over(alert: Alert) -> bool:
        symptom = incident.counts.symptoms.get(alert.reason)
        if alert.lasting or not symptom or symptom.sticky:
            return False
        comes_and_goes = incident.intermittent or (alert.returned and not symptom.steady)
        if comes_and_goes and alert.occasion is not Occasion.OUTAGE:
            return long_gone(symptom)
        return symptom.absent >= OUTAGE or long_gone(symptom)

    over = filter(is_over, incident.open_alerts)
    symptoms = {
        reason: replace(
            symptom,
            steady=symptom.steady and symptom.absent < OUTAGE,
            mentioned=symptom.mentioned and not long_gone(symptom),
        )
        for reason, symptom in incident.counts.symptoms.items()
    }
    closed = (AlertClosed(at=now, alert_number=alert.number) for alert in over)
    return update.then(*closed).counting(symptoms=symptoms)
