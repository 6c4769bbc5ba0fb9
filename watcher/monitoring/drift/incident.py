"""A probe's one incident for all that has drifted, and when that calls for another alert."""

from collections.abc import Sequence
from dataclasses import replace

from watcher.model.drift import Drift
from watcher.model.reasons import Layer, Reason
from watcher.model.run import Run
from watcher.monitoring.incidents import Alert, Incident, Occasion
from watcher.settings.probe import Probe

_IN_A_SUMMARY = 4
_MOST_ALERTS = 50


def _summary(drifts: Sequence[Drift]) -> str:
    more = len(drifts) - _IN_A_SUMMARY
    words = [each.words for each in drifts[:_IN_A_SUMMARY]]
    return "; ".join([*words, f"and {more} more"] if more > 0 else words)


def opened(probe: Probe, drifts: Sequence[Drift], run: Run, now: float) -> Incident:
    first, summary = min(drifts, key=lambda each: each.began_at), _summary(drifts)
    return Incident(
        probe=probe.name,
        kind=probe.kind,
        severity=probe.severity_in(Layer.TREND).value,
        reason=Reason.DRIFTED.value,
        layer=Layer.TREND,
        summary=summary,
        run_id=run.id,
        last_good_at=first.last_usual_at,
        first_bad_at=first.began_at,
        detected_at=now,
        drifts=tuple(drifts),
        alerts=(Alert(reason=Reason.DRIFTED.value, summary=summary, run_id=run.id, opened_at=now),),
    )


def with_drifts(incident: Incident, drifts: Sequence[Drift], run: Run, now: float) -> Incident:
    """What had begun by its last alert is taken for part of the same change. The rest is news."""
    last = incident.alerts[-1]
    told = {each.series: each.detected_at for each in incident.drifts}
    unseen = (each for each in drifts if told.get(each.series) != each.detected_at)
    news = [each for each in unseen if each.began_at > last.opened_at]
    listed = {each.series: each for each in (*incident.drifts, *drifts)}
    incident = replace(incident, drifts=tuple(listed.values()), summary=_summary(drifts))
    if not news or last.round >= _MOST_ALERTS:
        return incident
    alert = Alert(
        reason=last.reason,
        round=last.round + 1,
        occasion=Occasion.FURTHER,
        summary=_summary(news),
        run_id=run.id,
        opened_at=now,
    )
    return replace(incident, alerts=(*incident.alerts, alert), acknowledged_at=None)
