"""The state of an incident and its alerts. `timeline.py` works it out from the events."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from watcher.base.time import timestamp
from watcher.model.drift import Drift
from watcher.model.reasons import Layer, Reason
from watcher.monitoring.changes import Change
from watcher.monitoring.people import Actor, actor_record
from watcher.monitoring.troubles import History

DETECTION_EDGES = (
    *(10.0, 30.0, 60.0, 300.0, 900.0, 3600.0),
    *(hours * 3600.0 for hours in (4, 24, 3 * 24, 7 * 24, 14 * 24, 30 * 24, 90 * 24)),
)


class Finder(StrEnum):
    PROBE = "probe"
    PERSON = "person"


class Resolver(StrEnum):
    PROBE = "probe"
    PERSON = "person"
    CONFIG = "config"
    """Its probe was removed or changed."""
    ACCEPT = "accept"
    """A person took a drift as the new usual, or accepted a loss of kept data."""


@dataclass(frozen=True)
class Note:
    at: float
    text: str
    by: Actor | None = None
    """It is None if the watcher itself wrote the note."""


class Occasion(StrEnum):
    """Why an alert was raised."""

    OPENED = "opened"
    NEW_REASON = "new_reason"
    OUTAGE = "outage"
    """A reason that came and went is now in every run."""
    AGAIN = "again"
    """What had been acknowledged has happened again."""
    FURTHER = "further"
    """Another series has drifted, or one has gone much further."""


@dataclass(frozen=True, kw_only=True)
class Alert:
    """One call for attention about an incident."""

    number: int = 1
    """Its place among all the alerts of its incident, from 1."""
    reason: str
    round: int = 1
    """Above 1 while an earlier alert for the same reason is open."""
    occasion: Occasion = Occasion.OPENED
    summary: str
    run_id: str | None
    origin: str | None = None
    """The server that could not be reached."""
    opened_at: float
    closed_at: float | None = None
    returned: bool = False
    """An earlier alert had the same reason and round."""
    raised_as: str | None = None
    """Its first reason, if `classify` has renamed it since. Pagers know it by that."""
    last_good_at: float | None = None
    began_at: float | None = None
    """When the fault that it reports was first seen. Older releases did not always store it."""
    changes: tuple[Change, ...] = ()
    """What changed before that fault, marks first."""
    delivered_to: tuple[str, ...] = ()
    """The services that have accepted it, such as `slack` or `Alertmanager`."""

    @property
    def key(self) -> tuple[str, int]:
        """Pagers and Prometheus take alerts with the same key for one that fires again."""
        return self.reason, self.round

    @property
    def is_about_lost_data(self) -> bool:
        return (self.raised_as or self.reason) in (Reason.DATA_LOST, Reason.DATA_CHANGED)

    @property
    def lasting(self) -> bool:
        """Whether it opened or reopened its incident, and so stays open as long as that does."""
        return self.occasion is Occasion.OPENED


@dataclass(frozen=True, kw_only=True)
class Symptom:
    """How one reason has shown in an open incident."""

    stretch: int = 0
    """Runs in a row with it."""
    began_at: float = 0.0
    """When the first of them was stored."""
    seen_at: float = 0.0
    absent: int = 0
    """Runs in a row that would have shown it, and did not."""
    longest: int = 0
    """Of its stretches that were brief."""
    steady: bool = False
    """It is an outage, or has lately been one."""
    sticky: bool = False
    mentioned: bool = False
    """The alert for another reason told of it."""


@dataclass(frozen=True, kw_only=True)
class Counts:
    """What an open incident's runs have measured so far. A run updates it without any event."""

    history: History = field(default_factory=History)
    intermittent: bool = False
    symptoms: dict[str, Symptom] = field(default_factory=dict)
    """By reason."""
    unannounced: tuple[int, ...] = ()
    """How many runs ago it had reasons that no alert has told of."""
    drifts: tuple[Drift, ...] = ()
    drift_summary: str | None = None
    """The present values of the series that have drifted, in words."""


@dataclass(frozen=True, kw_only=True)
class Incident:
    """A fault in one layer, from when a probe or a person found it until it is resolved.

    Only `timeline.apply` changes it, apart from its `counts`.
    """

    id: int = 0
    probe: str | None = None
    kind: str | None = None
    severity: str | None = None
    reason: str | None = None
    layer: Layer
    first_summary: str
    found_by: Finder = Finder.PROBE
    run_id: str | None = None
    """The run that opened it, whose evidence is kept."""
    last_good_at: float | None = None
    first_bad_at: float
    exact: bool = False
    """The fault is known to have begun at `first_bad_at`."""
    detected_at: float
    notified_at: float | None = None
    acknowledged_at: float | None = None
    """When the acknowledgement that is in force was first given. A new alert ends it."""
    acknowledged_by: Actor | None = None
    """The person who has the incident now, which is the last one to acknowledge it."""
    acknowledgements: tuple[float, ...] = ()
    """The times of the latest acknowledgements, including those that a new alert has ended."""
    resolved_at: float | None = None
    resolved_by: Resolver | None = None
    resolving_run_id: str | None = None
    """The run that last resolved it, whose evidence is kept."""
    withdrawn: bool = False
    """A person recorded it by mistake, so it counts nowhere."""
    cause_layer: Layer | None = None
    tickets: tuple[str, ...] = ()
    promise: str | None = None
    notes: tuple[Note, ...] = ()
    alerts: tuple[Alert, ...] = ()
    """The latest alert with each key."""
    earlier_alerts: tuple[Alert, ...] = ()
    """The alerts whose key a later one has taken."""
    changes: tuple[Change, ...] = ()
    """What changed before it opened or last reopened, marks first."""
    other_changes: tuple[Change, ...] = ()
    """What changed before its other episodes."""
    silence_ids: tuple[int, ...] = ()
    """The silences that have covered it."""
    sending: str | None = None
    """Tells the form that recorded it from any other, so that it can be sent twice."""
    counts: Counts = field(default_factory=Counts)

    @property
    def summary(self) -> str:
        return self.counts.drift_summary or self.first_summary

    @property
    def history(self) -> History:
        return self.counts.history

    @property
    def intermittent(self) -> bool:
        return self.counts.intermittent

    @property
    def drifts(self) -> tuple[Drift, ...]:
        return self.counts.drifts

    @property
    def ticket(self) -> str | None:
        return self.tickets[-1] if self.tickets else None

    @property
    def alert_count(self) -> int:
        return max((alert.number for alert in self.alerts), default=0)

    @property
    def news_count(self) -> int:
        """A number that grows whenever there is something new for a person to look at.

        That is each alert, and for a log each run that finds bad rows, which raises no alert of its
        own while the incident waits to be acknowledged. A stretch of such runs counts as one until
        it ends, or a log that fails in every run could never be acknowledged.
        """
        if not any(symptom.sticky for symptom in self.counts.symptoms.values()):
            return self.alert_count
        under_way = [each.runs for each in self.history.episodes[-1:] if each.ended_at is None]
        return self.alert_count + self.history.failures - sum(runs - 1 for runs in under_way)

    @property
    def opening_alert(self) -> Alert | None:
        """The alert with which it opened or last reopened."""
        opening = (alert for alert in self.alerts if alert.lasting)
        return max(opening, key=lambda alert: alert.number, default=None)

    @property
    def onset(self) -> float:
        """When it began or, if it has been reopened, returned."""
        return (self.opening_alert and self.opening_alert.began_at) or self.first_bad_at

    def onset_of(self, alert: Alert) -> float:
        return alert.began_at or self.onset

    @property
    def changes_in_words(self) -> list[str]:
        return [change.words(self.onset) for change in self.changes]

    @property
    def every_alert(self) -> list[Alert]:
        """All its alerts, oldest first."""
        return sorted([*self.earlier_alerts, *self.alerts], key=lambda alert: alert.number)

    @property
    def open_alerts(self) -> list[Alert]:
        return [alert for alert in self.alerts if alert.closed_at is None]

    @property
    def later_alerts(self) -> list[Alert]:
        return self.every_alert[1:]

    @property
    def latest_alert(self) -> Alert | None:
        """The newest of its open alerts."""
        return max(self.open_alerts, key=lambda alert: alert.number, default=None)

    @property
    def current_summary(self) -> str:
        """That of a drift is kept up to date, and tells of all its alerts."""
        return self.summary if self.drifts else (self.latest_alert or self).summary

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys(alert.reason for alert in self.alerts))

    @property
    def share(self) -> str | None:
        """Of an intermittent fault: its failing runs among all, from the first to the latest."""
        return f"{self.history.failures:,} of {self.history.runs:,}" if self.intermittent else None

    @property
    def detection_min_seconds(self) -> float:
        return round(max(0.0, self.detected_at - self.first_bad_at), 3)

    @property
    def detection_max_seconds(self) -> float | None:
        if self.exact:
            return self.detection_min_seconds
        if self.last_good_at is None:
            return None
        return max(self.detection_min_seconds, round(self.detected_at - self.last_good_at, 3))

    def record(self) -> dict[str, Any]:
        """The public JSON form."""
        times = ("last_good", "first_bad", "detected", "notified", "acknowledged", "resolved")
        moments = {f"{name}_at": getattr(self, f"{name}_at") for name in times}
        return {
            "id": self.id,
            "probe": self.probe,
            "severity": self.severity,
            "reason": self.reason,
            "reasons": self.reasons,
            "layer": self.layer,
            "summary": self.summary,
            "changes": [each.record() for each in self.changes],
            "drifts": [each.record() for each in self.drifts],
            "found_by": self.found_by,
            "run": self.run_id,
            **{name: _timestamp(at) for name, at in moments.items()},
            "acknowledged_by": actor_record(self.acknowledged_by)["by"],
            "acknowledged_by_verified": actor_record(self.acknowledged_by)["verified"],
            "resolved_by": self.resolved_by,
            "withdrawn": self.withdrawn,
            "news_count": self.news_count,
            "detection_min_seconds": self.detection_min_seconds,
            "detection_max_seconds": self.detection_max_seconds,
            "intermittent": self.intermittent,
            "share": self.share,
            "failed_runs": self.history.failures or None,
            "runs": self.history.runs or None,
            "episode_count": self.history.count or None,
            "episodes": [
                {
                    "began_at": timestamp(e.began_at),
                    "ended_at": _timestamp(e.ended_at),
                    "runs": e.runs,
                }
                for e in self.history.episodes
            ],
            "alerts": [
                {
                    "reason": each.reason,
                    "occasion": each.occasion,
                    "summary": each.summary,
                    "changes": [change.record() for change in each.changes],
                    "run": each.run_id,
                    "opened_at": timestamp(each.opened_at),
                    "closed_at": _timestamp(each.closed_at),
                    "delivered_to": list(each.delivered_to),
                }
                for each in self.every_alert
            ],
            "cause_layer": self.cause_layer,
            "ticket": self.ticket,
            "tickets": list(self.tickets),
            "acknowledgements": [timestamp(at) for at in self.acknowledgements],
            "missed_slot_count": self.history.missed.count or None,
            "missed_slots": [timestamp(at) for at in self.history.missed.listed],
            "promise": self.promise,
            "notes": [
                {"at": timestamp(note.at), "text": note.text, **actor_record(note.by)}
                for note in self.notes
            ],
        }


def _timestamp(at: float | None) -> str | None:
    return None if at is None else timestamp(at)
