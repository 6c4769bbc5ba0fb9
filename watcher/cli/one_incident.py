"""Reads or changes one incident and prints it, for each command that does so."""

from collections.abc import Callable, Iterator, Sequence

from sqlalchemy import Connection

from watcher.base.text import counted
from watcher.base.time import clock_time
from watcher.cli.inputs import open_database
from watcher.cli.options import UsageError
from watcher.cli.output import Cell, emit, say, styled, table
from watcher.monitoring.event_words import sentence
from watcher.monitoring.events import Alerted, IncidentEvent, Returned
from watcher.monitoring.incidents import Incident
from watcher.monitoring.messages import unseen_for
from watcher.store import events, incidents

_EPISODES = 10
"""The latest that are shown; --json has more."""


def styled_state(incident: Incident) -> Cell:
    if incident.withdrawn:
        return styled("withdrawn", "dim")
    if incident.resolved_at is not None:
        return styled("resolved", "green")
    if incident.acknowledged_at:
        return styled("acknowledged", "yellow")
    return styled("OPEN", "bold red")


def say_incident(
    db: str, work: Callable[[Connection], Incident], as_json: bool, *, create: bool = False
) -> None:
    """Prints the incident that `work` returns, once its transaction has committed."""
    with open_database(db, create=create) as database, database.writing() as connection:
        try:
            incident = work(connection)
        except incidents.NoSuchIncident as error:
            raise UsageError(str(error)) from None
        [record] = incidents.records(connection, [incident])
        timeline = events.timelines(connection, [incident.id])[incident.id]
    if as_json:
        emit(record)
        return
    say(f"Incident {incident.id}: ", styled_state(incident), f"  {incident.current_summary}")
    apart = {"id", "summary", "notes", "detection_min_seconds", "detection_max_seconds", "reasons"}
    apart |= {"intermittent", "share", "failed_runs", "runs", "episode_count", "episodes", "alerts"}
    apart |= {"changes", "drifts", "ticket", "tickets", "missed_slots", "missed_slot_count"}
    apart |= {"acknowledgements", "events", "news_count", "withdrawn"}
    rows = [["changed", each] for each in incident.changes_in_words]
    for drift in incident.drifts:
        rows += [["drift", drift.words], *(["", f"- {sentence}"] for sentence in drift.evidence)]
    rows += [[k.replace("_", " "), str(v)] for k, v in record.items() if v and k not in apart]
    rows += [["ticket", each] for each in incident.tickets]
    if (missed := incident.history.missed).count:
        listed = ", ".join(map(clock_time, missed.listed))
        rows.append(["missed", f"{counted(missed.count, 'slot')}: {listed}"])
    rows.append(["unseen for", unseen_for(incident)])
    if incident.intermittent:
        episodes = counted(incident.history.count, "episode")
        rows.append(["intermittent", f"{incident.share} runs failed, in {episodes}"])
    table([], rows, indent="  ")
    say("Timeline:")
    table([], [row for event in _shortened(timeline) for row in _rows_of(event)], indent="  ")


def _shortened(timeline: Sequence[IncidentEvent]) -> Iterator[IncidentEvent]:
    """Leave out all episodes but the latest."""
    left_out = set([event for event in timeline if isinstance(event, Returned)][:-_EPISODES])
    return (event for event in timeline if not isinstance(event, Returned) or event not in left_out)


def _rows_of(event: IncidentEvent) -> Iterator[list[str]]:
    who = f"{event.by}: " if event.by else ""
    yield [clock_time(event.at), who + sentence(event)]
    if isinstance(event, Alerted) and event.alert.number > 1:
        onset = event.alert.began_at or event.at
        yield from (["", f"Changed: {change.words(onset)}"] for change in event.alert.changes)
