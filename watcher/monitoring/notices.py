"""Which notifications are owed: each alert's opening and closing, once to each recipient."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum

from watcher.monitoring.destinations import Destination
from watcher.monitoring.incidents import Alert, Incident
from watcher.monitoring.muting import Muting
from watcher.monitoring.own_alerts import OwnAlert
from watcher.settings.probe import Probe

GIVE_UP_AFTER = 7 * 86400.0
"""How long a recipient that keeps failing is owed the news of an alert that has closed."""


class News(Enum):
    OPENED = "opened"
    STILL_OPEN = "still open"
    RESOLVED = "resolved"


class Told(StrEnum):
    OPEN = "open"
    CLOSED = "closed"
    WITHHELD = "withheld"
    """It was muted, so its end is no news either."""


@dataclass(frozen=True)
class Delivery:
    """What one recipient has last been told of one topic."""

    told: Told
    at: float
    opening: float | None = None
    """The topic's `opened_at` then. None fits any."""


Marks = Mapping[tuple[str, str], Delivery | None]
"""Deliveries to store, or with None to drop, by the topic's id and the recipient's key."""


@dataclass(frozen=True, kw_only=True)
class Topic:
    """An alert to tell of: one of an incident's, or one of the watcher's own."""

    id: str
    key: str
    """Its name at a pager, which no other watcher's alert has."""
    probe: str | None
    severity: str | None
    opened_at: float
    closed_at: float | None
    acknowledged: bool = False
    past: bool = False
    """It predates a reopening of its incident, or `notify`, so it is news only where it is open."""
    inherited: bool = False
    """A daemon that has died may have opened it, so only the pagers are told, and only its end."""
    reopen_every: float | None = None
    """Another replica may close it, so the pagers are told this often that it is still open."""
    about: tuple[Incident, Alert] | OwnAlert

    @property
    def incident(self) -> Incident | None:
        return None if isinstance(self.about, OwnAlert) else self.about[0]

    def severity_for(self, probe: Probe | None) -> str | None:
        """An incident's follows the config."""
        return probe.severity_in(self.incident.layer) if probe and self.incident else self.severity


def topics_of(incident: Incident) -> Iterator[Topic]:
    reopened_at = max(each.opened_at for each in incident.alerts if each.lasting)
    for alert in incident.alerts:
        first = alert.key == (incident.reason, 1)
        reason = alert.raised_as or alert.reason
        name = str(incident.id) if first else f"{incident.id} {reason} {alert.round}"
        yield Topic(
            id=name,
            key=alert_key(name, incident.run_id),
            probe=incident.probe,
            severity=incident.severity,
            opened_at=alert.opened_at,
            closed_at=alert.closed_at,
            acknowledged=incident.acknowledged_at is not None,
            past=alert.opened_at < reopened_at,
            about=(incident, alert),
        )


def topic_of(alert: OwnAlert) -> Topic:
    assert alert.opened_at is not None
    condition = alert.condition
    return Topic(
        id=condition.name,
        key=alert_key(condition.name, alert.created_at),
        probe=condition.probe,
        severity=condition.severity,
        opened_at=alert.opened_at,
        closed_at=alert.closed_at,
        past=not condition.has_recipients,
        about=alert,
    )


def alert_key(name: str, salt: object) -> str:
    return "watcher-" + hashlib.sha256(f"{name} {salt}".encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Outbox:
    """The topics that may still be news to someone, and who has been told what."""

    topics: Sequence[Topic] = ()
    deliveries: Mapping[tuple[str, str], Delivery] = field(default_factory=dict)
    """By the topic's id and the recipient's key."""


@dataclass(frozen=True)
class Audience:
    """One recipient, with every entry of `notify` that names it."""

    key: str
    entries: Sequence[Destination]
    keeps_alerts: bool = False
    takes_strays: bool = False
    """No entry without `labels` takes the alerts that are about no probe, so this one does."""
    takes_reminders: bool = True

    def hears(self, probe: Probe) -> bool:
        return any(each.wants(probe.severity, probe.labels) for each in self.entries)


@dataclass(frozen=True)
class Notice:
    """One piece of news about one topic."""

    topic: Topic
    news: News

    def delivery(self, now: float) -> Delivery:
        told = Told.CLOSED if self.news is News.RESOLVED else Told.OPEN
        return Delivery(told, now, self.topic.opened_at)


@dataclass
class Plan:
    due: dict[str, list[Notice]] = field(default_factory=dict)
    """By recipient."""
    withheld: dict[tuple[str, str], Delivery | None] = field(default_factory=dict)
    """Marks to store, or with None to drop."""
    finished: list[Topic] = field(default_factory=list)
    """Those that have closed, and are news to no one."""


def plan(outbox: Outbox, audiences: Sequence[Audience], muting: Muting) -> Plan:
    found, now = Plan({each.key: [] for each in audiences}), muting.now
    for topic in outbox.topics:
        if topic.closed_at is not None and now - topic.closed_at > GIVE_UP_AFTER:
            found.finished.append(topic)
            continue
        owed = [_follow(topic, audience, outbox, muting, found) for audience in audiences]
        if topic.closed_at is not None and not any(owed):
            found.finished.append(topic)
    return found


def _follow(topic: Topic, audience: Audience, outbox: Outbox, muting: Muting, plan: Plan) -> bool:
    """Add to the plan what one recipient is owed of one topic. True if anything is, or may be."""
    keys = (audience.key, *(each.key for each in audience.entries))
    last = next(filter(None, (outbox.deliveries.get((topic.id, key)) for key in keys)), None)
    wanting = _wanting(topic, audience, muting.probes.get(topic.probe or ""))
    holds_open = last is not None and last.told is Told.OPEN
    if last and holds_open and audience.keeps_alerts:
        topic = _as_the_pager_has_it(topic, last)
    if topic.inherited and last is None:
        holds_open = audience.keeps_alerts and bool(wanting)
    told = last.told if last and last.opening in (None, topic.opened_at) else None
    mute = muting.towards(topic.probe or "", audience.hears) if wanting else None
    if topic.closed_at is not None and holds_open:
        news = News.RESOLVED
    elif topic.incident and muting.is_known_only_elsewhere(topic.probe or ""):
        return True  # A replica that knows the probe's labels and silences will send it.
    elif not wanting or topic.past or topic.inherited or (topic.closed_at is not None and told):
        return False
    elif mute and topic.closed_at is not None and topic.closed_at < mute.since:
        return True
    elif mute:
        if mute.final and not holds_open and told is not Told.WITHHELD:
            mark = Delivery(Told.WITHHELD, muting.now, topic.opened_at)
            plan.withheld[topic.id, audience.key] = mark
        return not mute.final
    elif topic.closed_at is not None:
        # It ended before it could be told. A pager can only close what it has opened.
        news = News.OPENED if audience.keeps_alerts else News.RESOLVED
    elif holds_open and not audience.takes_reminders:
        return False
    elif told is not Told.OPEN:
        if told is Told.WITHHELD:  # it is owed from now on, even if it ends before it can be sent
            plan.withheld[topic.id, audience.key] = None
        news = News.OPENED
    else:
        assert last
        repeats = [each.repeat for each in wanting]
        repeats += [topic.reopen_every] if audience.keeps_alerts else []
        if topic.acknowledged or not any(each and muting.now - last.at >= each for each in repeats):
            return False
        news = News.STILL_OPEN
    plan.due[audience.key].append(Notice(topic, news))
    return True


def _as_the_pager_has_it(topic: Topic, last: Delivery) -> Topic:
    """Return the earlier alert that a pager still has open under this topic's key, if any.

    That one must be closed first, or the pager would take the new alert for the same one, which
    someone may have acknowledged there, and wake no one.
    """
    if incident := topic.incident:
        for alert in incident.earlier_alerts:
            if alert.opened_at == last.opening != topic.opened_at:
                about = incident, alert
                return replace(
                    topic, opened_at=alert.opened_at, closed_at=alert.closed_at, about=about
                )
    return topic


def _wanting(topic: Topic, audience: Audience, probe: Probe | None) -> list[Destination]:
    severity = topic.severity_for(probe)
    if probe is None and audience.takes_strays:
        return [each for each in audience.entries if severity in each.severity]
    return [
        each for each in audience.entries if each.wants(severity, probe.labels if probe else {})
    ]
