"""Setting a mark, which also reaches the incidents that have already begun near it."""

from collections.abc import Mapping
from dataclasses import replace

from sqlalchemy import Connection

from watcher.monitoring.entries import MarkEntry
from watcher.monitoring.events import Marked
from watcher.monitoring.marks import AFTER, Mark
from watcher.monitoring.people import Actor
from watcher.monitoring.timeline import Update
from watcher.settings.label_filter import EVERY_PROBE, LabelFilter, labels_of
from watcher.settings.probe import Probe
from watcher.store import events, incidents, marks, tables


def set_mark(
    connection: Connection,
    entry: MarkEntry,
    by: Actor,
    now: float,
    limited_to: LabelFilter = EVERY_PROBE,
    probes: Mapping[str, Probe] | None = None,
) -> Mark:
    """Set a mark. One that is limited by labels needs the config's `probes`."""
    mark = Mark(at=entry.at or now, text=entry.text, probe=entry.probe, url=entry.url)
    mark = marks.add(connection, replace(mark, limited_to=limited_to, set_by=by))
    ended_after_it = tables.incidents.c.resolved_at >= mark.at - AFTER
    for incident in incidents.where(connection, incidents.OPEN | ended_after_it):
        name = incident.probe
        if name and mark.concerns(name, labels_of(probes or {}, name)):
            change = Update(incident).then(Marked(at=now, mark=mark.change))
            if change.incident != incident:
                incidents.save(connection, change)
    text = f'Set the mark "{mark.text}" on {mark.scope}.'
    events.add_action(connection, by, now, "mark", text, mark.probe)
    return mark
