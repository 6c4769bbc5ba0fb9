"""What one run does to its probe's incidents: which events it adds, and what it counts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from watcher.base.text import clip
from watcher.model.reasons import Layer
from watcher.model.run import RecordedFault, Run
from watcher.monitoring import alerts
from watcher.monitoring.changes import Change
from watcher.monitoring.events import Alerted, Opened, Resolved, Returned, Silenced
from watcher.monitoring.incidents import Alert, Incident, Occasion, Resolver
from watcher.monitoring.marks import Mark, times_near, with_marks
from watcher.monitoring.muting import Silence
from watcher.monitoring.people import Actor
from watcher.monitoring.timeline import Update
from watcher.monitoring.troubles import Health, Trouble, advance, faults_by_layer
from watcher.settings.probe import Probe

MOST_EPISODE_EVENTS = 1000
"""A fault that comes and goes for months is still counted, but adds no more events after these."""


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    """What the rules may need to know about a probe. Most runs need none of it, so it is lazy."""

    now: float
    latest_incident: Callable[[Layer], Incident | None]
    marks_between: Callable[[float, float], Iterable[Mark]]
    """Only the marks that concern the probe."""
    silences: Callable[[], Iterable[Silence]]
    """Only the silences that are in force and cover the probe."""
    changes: Callable[[], tuple[Change, ...]] = tuple
    """What differs between the probe's last good run and this one."""


def follow(
    probe: Probe, run: Run, before: Health, context: Surroundings
) -> tuple[Health, list[Update]]:
    """Return a probe's health after a run, and an update for each incident that the run touches."""
    transition = advance(before, run, probe.alerting, probe.resolve_after)
    if not run.conclusive:
        return transition.health, []
    troubles, bad, updates = dict(transition.health.troubles), faults_by_layer(run), []
    for layer in transition.resolved:
        if incident := context.latest_incident(layer):
            trouble = troubles.get(layer) or before.troubles[layer]
            updates.append(_resolved(incident, trouble, run, context.now))
    for layer, trouble in list(troubles.items()):
        faults = bad.get(layer, [])
        if faults and _begins_anew(before.troubles.get(layer)):
            trouble = troubles[layer] = replace(trouble, changes=context.changes())
        if not trouble.alerted:
            continue
        incident = None if layer in transition.opened else context.latest_incident(layer)
        if incident and layer not in transition.reopened:
            good_at = transition.health.last_good_at.get(layer)
            updates.append(_going_on(incident, trouble, faults, run, probe, good_at, context))
        elif faults:
            updates.append(_opened(incident, trouble, faults, run, probe, context))
            troubles[layer] = replace(trouble, changes=())
    return replace(transition.health, troubles=troubles), updates


def _begins_anew(earlier: Trouble | None) -> bool:
    """Return whether a failing run is the first since its layer was healthy or was resolved."""
    return not earlier or bool(
        earlier.resolved_by_runs and earlier.good_runs and not earlier.alerted
    )


def _with_counts_of(trouble: Trouble, update: Update) -> Update:
    return update.counting(history=trouble.history, intermittent=trouble.intermittent)


def _resolved(incident: Incident, trouble: Trouble, run: Run, now: float) -> Update:
    trouble = replace(trouble, history=trouble.history.after_good_run(run.started_at))
    event = Resolved(at=now, resolver=Resolver.PROBE, run_id=run.id)
    return _with_counts_of(trouble, Update(incident)).then(event)


def _opened(
    resolved: Incident | None,
    trouble: Trouble,
    faults: Sequence[RecordedFault],
    run: Run,
    probe: Probe,
    context: Surroundings,
) -> Update:
    """Open an incident, or reopen the `resolved` one."""
    now = context.now
    update = Update(resolved) if resolved else _new(probe, faults[0], run, trouble, now)
    is_known = alerts.has_had(update.incident, faults)
    update = alerts.counted_afresh(_with_counts_of(trouble, update), faults, run, now)
    update, alert = alerts.alert_for(update, alerts.Cause(Occasion.OPENED, faults), run, now)
    good_at = trouble.last_good_at if alert.began_at == trouble.first_bad_at else None
    alert = replace(alert, last_good_at=good_at, changes=trouble.changes)
    return with_alert(update, alert, context, is_known=is_known)


def _new(probe: Probe, fault: RecordedFault, run: Run, trouble: Trouble, now: float) -> Update:
    incident = Incident(
        probe=probe.name,
        kind=probe.kind,
        severity=probe.severity.value,
        reason=fault.reason,
        layer=fault.layer,
        first_summary=fault.message,
        run_id=run.id,
        last_good_at=trouble.last_good_at,
        first_bad_at=trouble.first_bad_at,
        exact=trouble.exact,
        detected_at=now,
    )
    return Update.opening(Opened(at=now, incident=incident))


def _going_on(
    incident: Incident,
    trouble: Trouble,
    faults: Sequence[RecordedFault],
    run: Run,
    probe: Probe,
    last_good_at: float | None,
    context: Surroundings,
) -> Update:
    update, now, episodes = Update(incident), context.now, trouble.history.count
    if incident.history.count < episodes <= MOST_EPISODE_EVENTS:
        summary, changes = clip(faults[0].message, 500) if faults else "", context.changes()
        update = update.then(
            Returned(at=now, number=episodes, run_id=run.id, summary=summary, changes=changes)
        )
    update = _with_counts_of(trouble, update)
    update, cause = alerts.after_run(update, faults, run, probe.alerting, now)
    if cause is None:
        return update
    update, alert = alerts.alert_for(update, cause, run, now)
    alert = replace(alert, last_good_at=last_good_at, changes=context.changes())
    return with_alert(update, alert, context)


def with_alert(
    update: Update, alert: Alert, context: Surroundings, *, is_known: bool = False
) -> Update:
    """Raise an alert, with the marks near it, and note any silence that holds it back."""
    times = times_near(update.incident, alert)
    marks = [mark.change for mark in context.marks_between(times.start, times.end)]
    alert = replace(alert, changes=with_marks([*marks, *alert.changes], times))
    unnoted = (each for each in context.silences() if each.id not in update.incident.silence_ids)
    return update.then(
        Alerted(at=context.now, alert=alert, is_known=is_known),
        *(silenced(silence, silence.set_by, context.now) for silence in unnoted),
    )


def silenced(silence: Silence, by: Actor, now: float) -> Silenced:
    return Silenced(
        at=now, by=by, silence_id=silence.id, until=silence.ends_at, reason=silence.reason
    )
