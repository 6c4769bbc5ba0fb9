"""The alerts that may still need announcing, and who has been told what."""

from collections.abc import Iterable, Mapping, Sequence

from pydantic import TypeAdapter
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from watcher.monitoring.notices import (
    Delivery,
    News,
    Notice,
    Outbox,
    Told,
    Topic,
    topic_of,
    topics_of,
)
from watcher.monitoring.own_alerts import OwnAlert
from watcher.monitoring.people import Actor
from watcher.store import events
from watcher.store import incidents as stored
from watcher.store.tables import deliveries, horizons, incidents, own_alerts

_JSON = TypeAdapter(OwnAlert)
_OWN, _DELIVERIES = select(own_alerts), select(deliveries)
_DEADMAN = "deadman counted"
_FAILING = "failing recipient "
_FAILING_NAMES = select(horizons.c.name).where(horizons.c.name.startswith(_FAILING))


def read(connection: Connection) -> Outbox:
    found = reversed(stored.where(connection, stored.ANNOUNCING))
    topics = [topic for incident in found for topic in topics_of(incident)]
    opened = [each for each in own(connection).values() if each.opened_at is not None]
    topics += [topic_of(each) for each in opened if each.condition.has_recipients or each.closed_at]
    rows = connection.execute(_DELIVERIES) if topics else ()
    told = {(r.topic, r.recipient): Delivery(Told(r.told), r.at, r.opening) for r in rows}
    return Outbox(topics, told)


def own(connection: Connection) -> dict[str, OwnAlert]:
    return {row.name: _JSON.validate_json(row.alert) for row in connection.execute(_OWN)}


def put_own(connection: Connection, changes: Mapping[str, OwnAlert | None]) -> None:
    if changes:
        by_name = delete(own_alerts).where(own_alerts.c.name == bindparam("changed"))
        connection.execute(by_name, [{"changed": name} for name in changes])
    if rows := [{"name": n, "alert": _JSON.dump_json(a).decode()} for n, a in changes.items() if a]:
        connection.execute(insert(own_alerts), rows)


def note_deadman_counted(connection: Connection, now: float) -> None:
    connection.execute(delete(horizons).filter_by(name=_DEADMAN))
    connection.execute(insert(horizons).values(name=_DEADMAN, at=now))


def deadman_counted_at(connection: Connection) -> float:
    """Return when a replica last noted that the deadman counts its pings, or 0."""
    return connection.scalar(select(horizons.c.at).filter_by(name=_DEADMAN)) or 0.0


def mark_delivered(
    connection: Connection, recipient: str, service: str, notices: Iterable[Notice], now: float
) -> None:
    for notice in notices:
        _put(connection, notice.topic.id, recipient, notice.delivery(now))
        if isinstance(about := notice.topic.about, OwnAlert):
            continue
        incident, alert = about
        # The news of its end counts only if that is all that anyone has heard of an incident.
        if notice.news is News.OPENED or incident.notified_at is None:
            stored.mark_delivered(connection, incident.id, alert.number, service, now)
    note_outcomes(connection, {recipient: True}, now)


def note_outcomes(connection: Connection, delivered: Mapping[str, bool], now: float) -> None:
    """Note for each recipient's key whether its latest delivery succeeded."""
    for recipient, succeeded in delivered.items():
        connection.execute(delete(horizons).filter_by(name=_FAILING + recipient))
        if not succeeded:
            connection.execute(insert(horizons).values(name=_FAILING + recipient, at=now))


def note_test(connection: Connection, delivered: Mapping[str, bool], by: Actor, now: float) -> None:
    """Note the outcomes of a test alert, and who sent it."""
    note_outcomes(connection, delivered, now)
    text = (
        f"Sent a test alert. It reached {sum(delivered.values())} of {len(delivered)} recipients."
    )
    events.add_action(connection, by, now, "test_alert", text)


def failing(connection: Connection) -> frozenset[str]:
    """Return the keys of the recipients whose latest delivery failed."""
    return frozenset(name.removeprefix(_FAILING) for name in connection.scalars(_FAILING_NAMES))


def mark_withheld(connection: Connection, marks: Mapping[tuple[str, str], Delivery | None]) -> None:
    """What another replica has sent meanwhile must still be closed, and keeps its mark."""
    for (topic, recipient), mark in marks.items():
        told = select(deliveries.c.told).filter_by(topic=topic, recipient=recipient)
        if connection.scalar(told) != Told.OPEN:
            _put(connection, topic, recipient, mark)


def _put(connection: Connection, topic: str, recipient: str, delivery: Delivery | None) -> None:
    key = {"topic": topic, "recipient": recipient}
    connection.execute(delete(deliveries).filter_by(**key))
    if delivery:
        row = {"told": delivery.told.value, "at": delivery.at, "opening": delivery.opening}
        connection.execute(insert(deliveries), key | row)


def to_forget(finished: Sequence[Topic]) -> list[Topic]:
    """Of the topics that are finished, those that belong to no incident with more to tell."""
    ids = {each.id for each in finished}
    return [
        each
        for each in finished
        if not each.incident or all(other.id in ids for other in topics_of(each.incident))
    ]


def forget(connection: Connection, topics: Iterable[Topic]) -> None:
    """Take closed topics out of the outbox, unless they have opened again since they were read."""
    for topic in topics:
        if incident := topic.incident:
            same = update(incidents).filter_by(id=incident.id, resolved_at=incident.resolved_at)
            gone = connection.execute(same.values(announcing=False)).rowcount
        else:
            query = select(own_alerts.c.alert).filter_by(name=topic.id)
            text = connection.scalar(query)
            if gone := text is not None and _JSON.validate_json(text) == topic.about:
                put_own(connection, {topic.id: None})
        if gone:
            connection.execute(delete(deliveries).filter_by(topic=topic.id))
