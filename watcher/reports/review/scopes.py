"""What a new action item is about, given the review's item or the incident that it answers."""

from watcher.base.text import clip
from watcher.monitoring.action_items import ActionScope
from watcher.monitoring.incidents import Incident
from watcher.reports.review.decisions import Decision
from watcher.reports.review.findings import faults_of
from watcher.settings.label_filter import LabelFilter


def scope_of_item(item: Decision, team: LabelFilter) -> ActionScope:
    return ActionScope(
        item=item.item,
        about=item.seen,
        incident=item.incidents[0] if len(item.incidents) == 1 else None,
        faults=tuple(item.faults),
        subjects=tuple(dict.fromkeys((found.probe, found.promise) for found in item.findings)),
        team=team,
    )


def scope_of_incident(incident: Incident, team: LabelFilter, now: float) -> ActionScope:
    return ActionScope(
        about=f"Incident {incident.id}: {clip(incident.summary, 140)}",
        incident=incident.id,
        faults=tuple(faults_of(incident, now, {})),
        subjects=((incident.probe, incident.promise),),
        team=team,
    )
