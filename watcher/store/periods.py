"""The review's queries about a period, which includes its start and not its end."""

from collections.abc import Iterator

from sqlalchemy import ColumnElement, Connection, func, select, union

from watcher.model.reasons import Cause, Outcome
from watcher.model.traits import Record
from watcher.monitoring.incidents import Incident
from watcher.monitoring.muting import Silence
from watcher.store import incidents as stored_incidents
from watcher.store.tables import UNUSUAL, events, incidents, misses, runs, silences, uptimes
from watcher.store.totals import LEFT_A_READER_ALONE, parse_record


def _started(since: float, until: float) -> ColumnElement[bool]:
    return (runs.c.started_at >= since) & (runs.c.started_at < until)


def count_runs(connection: Connection, since: float, until: float) -> int:
    """How many runs of any sort started, from an index alone."""
    query = select(func.count()).select_from(runs).where(_started(since, until))
    return connection.execute(query).scalar_one()


def count_by_probe(connection: Connection, since: float, until: float) -> dict[str, int]:
    """Each probe's runs of any sort. It hops through the index, and reads no row of the table."""
    other = runs.alias()
    names = select(func.min(runs.c.probe).label("probe")).cte("names", recursive=True)
    following = select(func.min(other.c.probe)).where(other.c.probe > names.c.probe)
    names = names.union_all(select(following.scalar_subquery()).where(names.c.probe.is_not(None)))
    count = select(func.count()).where(runs.c.probe == names.c.probe, _started(since, until))
    rows = connection.execute(select(names.c.probe, count.scalar_subquery()))
    return {probe: count for probe, count in rows if count}


def unusual_runs(
    connection: Connection, since: float, until: float
) -> Iterator[tuple[float, Record]]:
    """All but the passes that count, oldest first, each with its exact start."""
    query = select(runs.c.started_at, runs.c.record).where(UNUSUAL, _started(since, until))
    query = query.order_by(runs.c.started_at).execution_options(yield_per=1000)
    return ((at, parse_record(record)) for at, record in connection.execute(query))


def unmeasured_passes(connection: Connection, probe: str, since: float, until: float) -> int:
    """Count a probe's scheduled passes that left a reader alone, and so were not seen fresh."""
    passes = runs.c.probe == probe, runs.c.outcome == Outcome.PASS.value, ~runs.c.manual
    query = select(func.count()).where(*passes, _started(since, until), LEFT_A_READER_ALONE)
    return connection.execute(query).scalar_one()


def incidents_since(connection: Connection, since: float) -> list[Incident]:
    """The incidents that were detected or open at any time from then on, oldest first."""
    conditions = (
        incidents.c.detected_at >= since,
        incidents.c.resolved_at >= since,
        incidents.c.resolved_at.is_(None),
    )
    numbers = union(*(select(incidents.c.id).where(each) for each in conditions))
    found = stored_incidents.where(connection, incidents.c.id.in_(numbers))
    return [incident for incident in reversed(found) if not incident.withdrawn]


def incidents_changed_after(connection: Connection, moment: float) -> set[int]:
    """Return the ids of the incidents that have had any event since then."""
    query = select(events.c.incident).where(events.c.at > moment, events.c.incident.is_not(None))
    return set(connection.scalars(query))


def silences_between(connection: Connection, since: float, until: float) -> list[Silence]:
    query = select(silences).where(silences.c.ends_at > since, silences.c.starts_at < until)
    rows = connection.execute(query.order_by(silences.c.ends_at.desc())).mappings()
    return [Silence(**row) for row in rows]


def first_start(connection: Connection) -> float | None:
    first: float | None = connection.scalar(select(func.min(uptimes.c.began_at)))
    return first


def own_misses(
    connection: Connection, cause: Cause, hours: range
) -> Iterator[tuple[int, str, int]]:
    """The hour, probe and slots of each row."""
    query = select(misses.c.hour, misses.c.probe, misses.c.slots).filter_by(cause=cause.value)
    yield from connection.execute(query.where(_in(hours)))


def own_misses_by_probe(connection: Connection, cause: Cause, hours: range) -> dict[str, int]:
    query = select(misses.c.probe, func.sum(misses.c.slots)).filter_by(cause=cause.value)
    rows = connection.execute(query.where(_in(hours)).group_by(misses.c.probe))
    return {probe: int(slots) for probe, slots in rows}


def _in(hours: range) -> ColumnElement[bool]:
    return misses.c.hour.between(hours.start, hours.stop - 1)
