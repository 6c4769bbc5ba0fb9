"""Stored incidents. Each row holds the state that the incident's events add up to.

The rules are in `monitoring/`. This module only loads what they need, and saves what they decide.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Row, bindparam, insert, select, true, update

from watcher.model.run import Run
from watcher.monitoring import following, handling
from watcher.monitoring.changes import Change
from watcher.monitoring.entries import CorrectionEntry, FaultEntry, NoteEntry
from watcher.monitoring.event_words import event_record
from watcher.monitoring.events import Alerted, Delivered, Opened, Resolved
from watcher.monitoring.following import Surroundings
from watcher.monitoring.incidents import DETECTION_EDGES, Finder, Incident, Resolver
from watcher.monitoring.marks import times_near, with_marks
from watcher.monitoring.people import Actor
from watcher.monitoring.renaming import renamed_health, renamed_incident, renamings
from watcher.monitoring.state import Histogram, ProbeState
from watcher.monitoring.timeline import Update, replay, services_told
from watcher.monitoring.troubles import Health
from watcher.settings.label_filter import Team
from watcher.settings.probe import Probe
from watcher.store import events, marks, runs, silences, states
from watcher.store.tables import detection_totals, incidents

_JSON = TypeAdapter(Incident)
_HISTOGRAM = TypeAdapter(Histogram)
OPEN = incidents.c.resolved_at.is_(None)
_BY_A_PROBE = incidents.c.found_by == Finder.PROBE.value
ANNOUNCING = incidents.c.announcing == true()
"""True of every open incident that a probe found, and indexed."""
_RECENTLY = 600.0
# Every run of a probe with an open incident uses these statements, so they are built once.
_LATEST_ID = (
    select(incidents.c.id)
    .filter_by(probe=bindparam("probe"), layer=bindparam("layer"))
    .where(_BY_A_PROBE)
    .order_by(incidents.c.resolved_at.desc().nulls_first(), incidents.c.id.desc())
    .limit(1)
    .correlate(None)
)
_LATEST_IN = select(incidents.c.id, incidents.c.incident).filter_by(id=_LATEST_ID.scalar_subquery())
_REWRITE = update(incidents).filter_by(id=bindparam("number"))


class NoSuchIncident(LookupError):
    def __init__(self, number: int) -> None:
        super().__init__(f"there is no incident {number}; `watcher incidents` lists them")


def where(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[Incident]:
    """The incidents that meet the conditions, newest first."""
    query = select(incidents.c.id, incidents.c.incident).where(*conditions)
    return _parsed(connection.execute(query.order_by(incidents.c.id.desc()).limit(limit)))


def _parsed(rows: Iterable[Row[int, str]]) -> list[Incident]:
    return [replace(_JSON.validate_json(row.incident), id=row.id) for row in rows]


def latest(
    connection: Connection,
    *,
    probes: Collection[str] | None = None,
    team: Team | None = None,
    is_open: bool | None = None,
    before: int | None = None,
    limit: int | None = None,
) -> list[Incident]:
    conditions: list[ColumnElement[bool]] = []
    if probes is not None:
        conditions.append(incidents.c.probe.in_(probes))
    if team is not None:
        conditions.append(of_team(connection, team))
    if is_open is not None:
        conditions.append(OPEN if is_open else ~OPEN)
    if before is not None:
        conditions.append(incidents.c.id < before)
    return where(connection, *conditions, limit=limit)


def of_team(connection: Connection, team: Team) -> ColumnElement[bool]:
    """Return the condition for a team's incidents. A recorded fault may name only a promise."""
    recorded = where(connection, ~_BY_A_PROBE) if team.promises else []
    by_promise = [incident.id for incident in recorded if incident.promise in team.promises]
    return incidents.c.probe.in_(list(team.probes)) | incidents.c.id.in_(by_promise)


def found_open(connection: Connection) -> list[Incident]:
    """The open incidents that probes found."""
    return where(connection, ANNOUNCING, OPEN)


class OpenIncidents:
    """Like `found_open`, for a reader that asks often. It parses only rows that have changed."""

    def __init__(self) -> None:
        self._parsed: dict[tuple[int, str], Incident] = {}

    def read(self, connection: Connection) -> list[Incident]:
        query = select(incidents.c.id, incidents.c.incident).where(ANNOUNCING, OPEN)
        rows, known = connection.execute(query.order_by(incidents.c.id.desc())), self._parsed
        self._parsed = {
            (row.id, row.incident): known.get((row.id, row.incident)) or _parsed([row])[0]
            for row in rows
        }
        return list(self._parsed.values())


def get(connection: Connection, number: int) -> Incident:
    if not 0 < number < 2**63 or not (found := where(connection, incidents.c.id == number)):
        raise NoSuchIncident(number)
    return found[0]


def latest_in(connection: Connection, probe: str, layer: str) -> Incident | None:
    """The open one, or else the last to resolve: one that came from another layer may be older."""
    rows = connection.execute(_LATEST_IN, {"probe": probe, "layer": str(layer)})
    return next(iter(_parsed(rows)), None)


def records(connection: Connection, found: Sequence[Incident]) -> list[dict[str, Any]]:
    """Return the public JSON form of these incidents, with their events."""
    timelines = events.timelines(connection, [incident.id for incident in found])
    return [
        incident.record() | {"events": list(map(event_record, timelines[incident.id]))}
        for incident in found
    ]


def as_of(connection: Connection, found: Sequence[Incident], moment: float) -> list[Incident]:
    """Return these incidents as they stood at a past moment, without those opened after it.

    Their `counts` are today's, since runs add to those without events.
    """
    timelines, then = events.timelines(connection, [incident.id for incident in found]), []
    for incident in found:
        past = [event for event in timelines[incident.id] if event.at <= moment]
        if len(past) == len(timelines[incident.id]):
            then.append(incident)
        elif timelines[incident.id][0].at <= moment:
            then.append(replace(replay(past), id=incident.id, counts=incident.counts))
    return then


def save(connection: Connection, change: Update) -> Incident:
    """Store an incident's new events and state. While `announcing`, it is also in the outbox."""
    incident = change.incident
    row: dict[str, object] = {
        "probe": incident.probe,
        "layer": incident.layer.value,
        "detected_at": incident.detected_at,
        "resolved_at": incident.resolved_at,
        "incident": _JSON.dump_json(incident).decode(),
    }
    if incident.resolved_at is None and incident.found_by is Finder.PROBE:
        row["announcing"] = True  # it may have been reopened
    if incident.id:
        connection.execute(_REWRITE, row | {"number": incident.id})
    else:
        added = insert(incidents).values(
            {"found_by": incident.found_by.value, "announcing": False} | row
        )
        number = connection.execute(added.returning(incidents.c.id)).scalar_one()
        incident = replace(incident, id=number)
        _count_detection(connection, incident)
    events.add(connection, change.events, incident.probe, incident.id)
    return incident


def _count_detection(connection: Connection, incident: Incident) -> None:
    kind, high = incident.kind or Finder.PERSON.value, incident.detection_max_seconds
    before = detection(connection).get(kind)
    seconds = incident.detection_min_seconds if high is None else high
    after = (before or Histogram()).observe(seconds, DETECTION_EDGES)
    write = update(detection_totals).filter_by(kind=kind) if before else insert(detection_totals)
    connection.execute(write.values(kind=kind, histogram=_HISTOGRAM.dump_json(after).decode()))


def detection(connection: Connection) -> dict[str, Histogram]:
    rows = connection.execute(select(detection_totals))
    return {row.kind: _HISTOGRAM.validate_json(row.histogram) for row in rows}


def surroundings(
    connection: Connection,
    probe: Probe,
    now: float,
    changes: Callable[[], tuple[Change, ...]] = tuple,
) -> Surroundings:
    name, labels = probe.name, probe.labels
    return Surroundings(
        now=now,
        latest_incident=lambda layer: latest_in(connection, name, layer),
        marks_between=lambda *times: marks.concerning(connection, name, labels, *times),
        silences=lambda: (s for s in silences.active(connection, now) if s.covers(name, labels)),
        changes=changes,
    )


def follow(
    connection: Connection,
    probe: Probe,
    run: Run,
    state: ProbeState,
    now: float,
    changes: Callable[[], tuple[Change, ...]] = tuple,
) -> ProbeState:
    """Open, update and resolve what a stored run calls for, in the same transaction."""
    health = _follow_classify_rules(connection, run, probe.name, state.health, now)
    context = surroundings(connection, probe, now, changes)
    health, updates = following.follow(probe, run, health, context)
    for change in updates:
        incident = save(connection, change)
        if raises_an_alert(change):
            first_bad_run = health.troubles[incident.layer].first_run_id
            runs.hold_for_incident(connection, {first_bad_run, run.id})
    return replace(state, health=health)


def raises_an_alert(change: Update) -> bool:
    return any(isinstance(event, Alerted) for event in change.events)


def _follow_classify_rules(
    connection: Connection, run: Run, probe: str, health: Health, now: float
) -> Health:
    """Rename the incidents whose faults a change to `classify` has renamed."""
    for renaming in list(renamings(health, run)):
        alerted = health.troubles[renaming.layer].alerted
        if alerted and (incident := latest_in(connection, probe, renaming.layer)):
            save(connection, renamed_incident(incident, renaming, health, now))
        health = renamed_health(health, renaming)
    return health


def _save_between_runs(connection: Connection, before: Incident, change: Update) -> Incident:
    """Save an update that no run caused, and what it means for its probe's health."""
    if before.probe and before.found_by is Finder.PROBE:
        state = states.get(connection, before.probe)
        health = state.health
        for event in change.events:
            health = handling.health_after(health, before, event)
        if health != state.health:
            states.put(connection, before.probe, replace(state, health=health))
    return save(connection, change) if change.events else before


def resolve_orphans(connection: Connection, probes: Collection[str], now: float) -> None:
    """Resolve the incidents of probes that have been removed, as nothing else ever could."""
    for incident in found_open(connection):
        if incident.probe not in probes:
            resolve(connection, incident.id, None, now, Resolver.CONFIG)


def resolve(
    connection: Connection,
    number: int,
    by: Actor | None,
    now: float,
    resolver: Resolver = Resolver.PERSON,
) -> Incident:
    incident = get(connection, number)
    if incident.resolved_at is not None:
        return incident
    event = Resolved(at=now, by=by, resolver=resolver)
    return _save_between_runs(connection, incident, Update(incident).then(event))


def acknowledge(connection: Connection, number: int, by: Actor, now: float) -> Incident:
    """Acknowledge an incident. One that only waited for this ends now, or at the next good run."""
    incident = get(connection, number)
    health = states.get(connection, incident.probe or "").health
    change = handling.acknowledged(incident, health, by, now)
    return _save_between_runs(connection, incident, change)


def note(connection: Connection, number: int, entry: NoteEntry, by: Actor, now: float) -> Incident:
    return save(connection, handling.noted(get(connection, number), entry, by, now))


def correct(
    connection: Connection, number: int, entry: CorrectionEntry, by: Actor, now: float
) -> Incident:
    return save(connection, handling.corrected(get(connection, number), entry, by, now))


def record(
    connection: Connection,
    entry: FaultEntry,
    by: Actor,
    now: float,
    sending: str | None = None,
    labels: Mapping[str, str] | None = None,
) -> Incident:
    """Enter a fault that a person found, unless this `sending` of a form has done so already.

    `labels` are those of its probe, by which marks that are limited to a team are matched.
    """
    for earlier in where(connection, ~_BY_A_PROBE, limit=100) if sending else ():
        if earlier.sending == sending:
            return earlier
    incident = handling.recorded_fault(entry, sending)
    if entry.probe:
        times = times_near(incident)
        near = marks.concerning(connection, entry.probe, labels or {}, times.start, times.end)
        incident = replace(incident, changes=with_marks((mark.change for mark in near), times))
    return save(connection, Update.opening(Opened(at=now, by=by, incident=incident)))


def mark_delivered(
    connection: Connection, number: int, alert_number: int, service: str, now: float
) -> bool:
    """Note that a service accepted an alert. Return whether no one had been told before."""
    incident = get(connection, number)
    if service not in services_told(incident, alert_number):
        event = Delivered(at=now, alert_number=alert_number, to=service)
        _save_between_runs(connection, incident, Update(incident).then(event))
    return incident.notified_at is None


def mark_alerted(
    connection: Connection, probe: str, layer: str, now: float, reason: str | None = None
) -> bool:
    """Note that an alert reached Alertmanager. It may come just after its incident has ended."""
    found = latest_in(connection, probe, layer)
    if found is None or (found.resolved_at or now) <= now - _RECENTLY:
        return False
    named = [
        alert for alert in found.alerts if reason and reason in (alert.reason, alert.raised_as)
    ]
    number = max(alert.number for alert in named or found.alerts)
    return mark_delivered(connection, found.id, number, "Alertmanager", now)
