"""The queries of the web pages. Each reads a bounded stretch of an index."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, func, select

from watcher.model.reasons import Outcome
from watcher.model.run import Run
from watcher.monitoring.events import Action
from watcher.monitoring.incidents import Finder, Incident
from watcher.monitoring.people import Actor
from watcher.monitoring.state import ProbeState
from watcher.settings.label_filter import Team
from watcher.store import events
from watcher.store import incidents as stored_incidents
from watcher.store import runs as stored_runs
from watcher.store.tables import evidence, incidents, runs

SEARCHED = 5000
"""How many runs one page looks through for those that did not pass."""
INCIDENTS_SEARCHED = 2000
"""How many incidents one page of a search looks through."""
_INCIDENTS_AT_ONCE = 100
_RECENT_ACTIONS = 100
_NEWEST_FIRST = (runs.c.started_at.desc(), runs.c.id.desc())


@dataclass(frozen=True)
class History:
    runs: list[Run]
    """Newest first."""
    with_evidence: Collection[str]
    older: str | None
    """The `before` of the next page, if there is one."""


def history_of(
    connection: Connection, probe: str, size: int, *, before: str | None, troubled: bool
) -> History:
    ours: list[ColumnElement[bool]] = [runs.c.probe == probe]
    if before:
        edge = select(runs.c.started_at).where(runs.c.id == before).scalar_subquery()
        ours += [runs.c.started_at <= edge, (runs.c.started_at < edge) | (runs.c.id < before)]
    older = None
    if troubled:
        place = select(runs.c.started_at, runs.c.id).where(*ours).order_by(*_NEWEST_FIRST)
        if last := connection.execute(place.offset(SEARCHED - 1).limit(1)).first():
            at, older = last
            ours += [runs.c.started_at >= at, (runs.c.started_at > at) | (runs.c.id >= older)]
        ours.append(runs.c.outcome != Outcome.PASS.value)
    query = select(runs.c.record).where(*ours).order_by(*_NEWEST_FIRST).limit(size + 1)
    found = [Run.from_record(json.loads(record)) for record in connection.scalars(query)]
    if len(found) > size:
        found, older = found[:size], found[size - 1].id
    kept = select(evidence.c.run_id).where(evidence.c.run_id.in_([run.id for run in found]))
    return History(found, set(connection.scalars(kept)), older)


def runs_around(connection: Connection, probe: str, moment: float, size: int) -> list[Run]:
    """Return up to `size` runs from before a moment and as many from it on, oldest first."""
    ours = select(runs.c.record).where(runs.c.probe == probe).limit(size)
    before = ours.where(runs.c.started_at < moment).order_by(*_NEWEST_FIRST)
    after = ours.where(runs.c.started_at >= moment).order_by(runs.c.started_at, runs.c.id)
    records = [*connection.scalars(before).all()[::-1], *connection.scalars(after)]
    return [Run.from_record(json.loads(record)) for record in records]


def nearest_evidence(connection: Connection, run: Run) -> tuple[str | None, str | None]:
    """The nearest runs, before and after this one, that ended alike and whose evidence is kept."""
    ids = evidence.c.run_id
    query = select(func.max(ids).filter(ids < run.id), func.min(ids).filter(ids > run.id))
    alike = select(runs.c.id).where(runs.c.id == ids)
    alike = alike.filter_by(outcome=run.outcome.value, reason=run.reason)
    query = query.where(evidence.c.probe == run.probe, alike.exists())
    earlier, later = connection.execute(query).one()
    return earlier, later


def run_behind(connection: Connection, probe: str, layer: str | None) -> str | None:
    """The run of the open incident, else of the latest one, else the probe's latest run."""
    ours = [incidents.c.probe == probe, incidents.c.found_by == Finder.PROBE.value]
    ours += [incidents.c.layer == layer] if layer else []
    for conditions in ([*ours, incidents.c.resolved_at.is_(None)], ours):
        for incident in stored_incidents.where(connection, *conditions, limit=1):
            return incident.run_id
    return next((run.id for run in stored_runs.latest(connection, probes=[probe], limit=1)), None)


def incidents_of(connection: Connection, run: Run) -> list[Incident]:
    """The incidents that a run's faults were part of."""
    found = []
    for layer in dict.fromkeys(fault.layer for fault in run.faults if fault.fails):
        first = select(func.min(incidents.c.id)).where(
            incidents.c.probe == run.probe,
            incidents.c.layer == layer.value,
            incidents.c.found_by == Finder.PROBE.value,
            incidents.c.resolved_at.is_(None) | (incidents.c.resolved_at >= run.started_at),
        )
        found += stored_incidents.where(connection, incidents.c.id == connection.scalar(first))
    return [each for each in found if each.run_id == run.id or each.first_bad_at <= run.ended_at]


def reported_open(connection: Connection) -> list[Incident]:
    """The open incidents that people found."""
    by_people = incidents.c.found_by == Finder.PERSON.value
    return stored_incidents.where(connection, incidents.c.resolved_at.is_(None), by_people)


def latest_resolved(connection: Connection, most: int, team: Team | None = None) -> list[Incident]:
    """The incidents that were resolved last, the very last first."""
    ended = incidents.c.resolved_at
    query = select(incidents.c.id).where(ended.is_not(None))
    if team:
        query = query.where(stored_incidents.of_team(connection, team))
    ids = connection.scalars(query.order_by(ended.desc(), incidents.c.id.desc()).limit(most)).all()
    found = stored_incidents.where(connection, incidents.c.id.in_(ids))
    return sorted(found, key=lambda each: ids.index(each.id))


def find_incidents(
    connection: Connection,
    is_wanted: Callable[[Incident], bool],
    size: int,
    *,
    probes: Collection[str] | None,
    team: Team | None,
    is_open: bool | None,
    before: int | None,
) -> tuple[list[Incident], int | None]:
    """Return a page of the wanted incidents, newest first, and the `before` of the next page."""
    found: list[Incident] = []
    for _ in range(INCIDENTS_SEARCHED // _INCIDENTS_AT_ONCE):
        batch = stored_incidents.latest(
            connection,
            probes=probes,
            team=team,
            is_open=is_open,
            before=before,
            limit=_INCIDENTS_AT_ONCE,
        )
        found += filter(is_wanted, batch)
        if len(found) > size:
            return found[:size], found[size - 1].id
        if len(batch) < _INCIDENTS_AT_ONCE:
            return found, None
        before = batch[-1].id
    return found, before


def last_failure(connection: Connection, probe: str, state: ProbeState | None) -> Run | None:
    """Return the last run of the probe's latest stretch of failures, if it is still stored."""
    if state is None or state.failed_at is None:
        return None
    until = state.last_run_at if state.outcome is Outcome.FAIL else state.recovered_at
    query = select(runs.c.record).filter_by(probe=probe, outcome=Outcome.FAIL.value, manual=False)
    query = query.where(runs.c.started_at.between(state.failed_at, until))
    records = connection.scalars(query.order_by(*_NEWEST_FIRST).limit(20)).all()
    found = (Run.from_record(json.loads(record)) for record in records)
    return next((run for run in found if run.conclusive), None)


def run_asked_for(
    connection: Connection, probe: str, by: Actor, sending: str, since: float
) -> str | None:
    """Return the id of the run that this person has just asked for with the same form."""
    recent = (entry.event for entry in events.audit(connection, _RECENT_ACTIONS))
    actions = (event for event in recent if isinstance(event, Action) and event.at >= since)
    same = (each for each in actions if (each.probe, each.by, each.sending) == (probe, by, sending))
    return next((action.run_id for action in same), None)
