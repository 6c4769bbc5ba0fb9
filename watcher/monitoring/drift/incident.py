"""A probe's one incident for all that has drifted, and when that calls for another alert."""

from collections.abc import Callable, Sequence

from watcher.model.drift import Drift
from watcher.model.reasons import Layer, Reason
from watcher.model.run import Run
from watcher.monitoring.changes import Change
from watcher.monitoring.events import Opened
from watcher.monitoring.following import Surroundings, with_alert
from watcher.monitoring.incidents import Alert, Incident, Occasion
from watcher.monitoring.timeline import Update
from watcher.settings.probe import Probe

_IN_A_SUMMARY = 4
_MOST_ALERTS = 50


def _summary(drifts: Sequence[Drift]) -> str:
    more = len(drifts) - _IN_A_SUMMARY
    words = [each.words for each in drifts[:_IN_A_SUMMARY]]
    return "; ".join([*words, f"and {more} more"] if more > 0 else words)


def after_run(
    incident: Incident | None,
    probe: Probe,
    drifts: Sequence[Drift],
    run: Run,
    context: Surroundings,
    changes_around: Callable[[Drift], tuple[Change, ...]],
) -> Update:
    """Open an incident for these drifts, or bring the open one up to date and alert to any news."""
    if incident is None:
        update, news = Update.opening(_opened(probe, drifts, run, context.now)), list(drifts)
    else:
        last, told = incident.alerts[-1], {each.series: each for each in incident.drifts}
        news = [drift for drift in drifts if _is_news(drift, told.get(drift.series), last)]
        update = Update(incident)
    update, number = with_values(update, drifts), update.incident.alert_count + 1
    if not news or number > _MOST_ALERTS:
        return update
    first = min(news, key=lambda drift: drift.began_at)
    alert = Alert(
        number=number,
        reason=Reason.DRIFTED.value,
        round=number,
        occasion=Occasion.FURTHER if incident else Occasion.OPENED,
        summary=_summary(news),
        run_id=run.id,
        opened_at=context.now,
        last_good_at=first.last_usual_at,
        began_at=first.began_at,
        changes=changes_around(first),
    )
    return with_alert(update, alert, context)


def _opened(probe: Probe, drifts: Sequence[Drift], run: Run, now: float) -> Opened:
    first = min(drifts, key=lambda each: each.began_at)
    incident = Incident(
        probe=probe.name,
        kind=probe.kind,
        severity=probe.severity_in(Layer.TREND).value,
        reason=Reason.DRIFTED.value,
        layer=Layer.TREND,
        first_summary=_summary(drifts),
        run_id=run.id,
        last_good_at=first.last_usual_at,
        first_bad_at=first.began_at,
        detected_at=now,
    )
    return Opened(at=now, incident=incident)


def with_values(update: Update, drifts: Sequence[Drift]) -> Update:
    """Take these drifts as the incident's present ones. It still lists earlier series."""
    listed = {each.series: each for each in (*update.incident.drifts, *drifts)}
    return update.counting(drifts=tuple(listed.values()), drift_summary=_summary(drifts))


def _is_news(drift: Drift, told: Drift | None, last: Alert) -> bool:
    """What had begun by the last alert is part of the same change, unless it is another text."""
    if told and told.detected_at == drift.detected_at:
        return False
    is_another_text = told is not None and isinstance(drift.now, str) and drift.now != told.now
    return is_another_text or drift.began_at > last.opened_at
