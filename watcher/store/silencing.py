"""Starting, extending and ending a silence, with who did it on the timelines and in the audit."""

from collections.abc import Mapping
from dataclasses import replace

from sqlalchemy import Connection

from watcher.base.time import clock_time
from watcher.monitoring.entries import ExtensionEntry, SilenceEntry
from watcher.monitoring.following import silenced
from watcher.monitoring.handling import CannotBeDone
from watcher.monitoring.muting import Silence
from watcher.monitoring.people import Actor
from watcher.monitoring.timeline import Update
from watcher.settings.label_filter import EVERY_PROBE, LabelFilter, labels_of
from watcher.settings.probe import Probe
from watcher.store import events, incidents, silences


def start(
    connection: Connection,
    entry: SilenceEntry,
    by: Actor,
    now: float,
    limited_to: LabelFilter = EVERY_PROBE,
    probes: Mapping[str, Probe] | None = None,
) -> Silence:
    """Start a silence. One that is limited by labels needs the config's `probes`."""
    silence = Silence(
        probe=entry.probe,
        reason=entry.reason,
        starts_at=now,
        ends_at=now + entry.for_,
        limited_to=limited_to,
        set_by=by,
    )
    silence = silences.save(connection, silence)
    for incident in incidents.found_open(connection):
        if silence.covers(incident.probe or "", labels_of(probes or {}, incident.probe)):
            incidents.save(connection, Update(incident).then(silenced(silence, by, now)))
    text = f"Silenced {silence.scope} until {clock_time(silence.ends_at)}: {silence.reason}"
    events.add_action(connection, by, now, "silence", text, silence.probe)
    return silence


def extend(
    connection: Connection, silence: Silence, entry: ExtensionEntry, by: Actor, now: float
) -> Silence:
    """Make a silence that is in force end later. It stays one silence."""
    if (ends_at := now + entry.for_) <= silence.ends_at:
        raise CannotBeDone(
            f"silence {silence.id} already lasts until {clock_time(silence.ends_at)}; "
            "give a longer time, or end it and start a shorter one"
        )
    silence = replace(silence, ends_at=ends_at, reason=entry.reason or silence.reason, set_by=by)
    text = f"Extended the silence of {silence.scope} until {clock_time(ends_at)}: {silence.reason}"
    return _changed(connection, silence, by, now, "extend_silence", text)


def end(connection: Connection, silence: Silence, by: Actor, now: float) -> Silence:
    text = f"Ended the silence of {silence.scope}. Its reason was: {silence.reason}"
    return _changed(connection, replace(silence, ends_at=now), by, now, "end_silence", text)


def _changed(
    connection: Connection, silence: Silence, by: Actor, now: float, action: str, text: str
) -> Silence:
    for incident in incidents.found_open(connection):
        if silence.id in incident.silence_ids:
            incidents.save(connection, Update(incident).then(silenced(silence, by, now)))
    events.add_action(connection, by, now, action, text, silence.probe)
    return silences.save(connection, silence)
