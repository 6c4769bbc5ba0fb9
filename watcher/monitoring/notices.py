"""Direct notifications: where they go, which are owed, and what they say."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from watcher.base.fields import OneOrMore, PositiveDuration, Settings, Verbatim
from watcher.base.text import clip
from watcher.base.time import clock_time, spoken
from watcher.base.urls import Url
from watcher.monitoring.incidents import Incident, Resolver
from watcher.monitoring.promises import Promise
from watcher.settings.probe import Labels, Probe, Severity

_IN_FULL = 10
"""Incidents that one message describes; the rest get a line each."""


class Destination(Settings):
    """An Apprise URL, and which incidents go to it."""

    url: Annotated[Verbatim, AfterValidator(str.strip)]
    severity: OneOrMore[Severity] = Field(list(Severity), min_length=1)
    labels: Labels = Field(default_factory=dict, description="A probe must have all of these.")
    repeat: PositiveDuration | None = Field(None, description="Until it is acknowledged.")

    @property
    def key(self) -> str:
        """Names it in the store, which must not hold the URL."""
        return hashlib.sha256(self.url.encode()).hexdigest()[:16]

    def wants(self, severity: str | None, labels: Mapping[str, str]) -> bool:
        return severity in self.severity and self.labels.items() <= labels.items()


class Deadman(Settings):
    """A URL that is fetched for as long as the watcher is doing its work."""

    url: Url
    every: PositiveDuration = 60.0


def _bare_url(value: Any) -> Any:
    return {"url": value} if isinstance(value, str) else value


DestinationOrUrl = Annotated[
    Destination, BeforeValidator(_bare_url, json_schema_input_type=str | Destination)
]
DeadmanOrUrl = Annotated[Deadman, BeforeValidator(_bare_url, json_schema_input_type=str | Deadman)]


class News(Enum):
    OPENED = "opened"
    STILL_OPEN = "still open"
    RESOLVED = "resolved"


@dataclass(frozen=True)
class Delivery:
    """What one destination has been told of one incident."""

    at: float
    resolution: bool


@dataclass(frozen=True)
class Notice:
    """One piece of news about one incident."""

    incident: Incident
    news: News


def news_owed(
    incident: Incident, told: Delivery | None, repeat: float | None, now: float, *, muted: bool
) -> News | None:
    """What a destination has yet to be told, even of an incident that ended before it was."""
    if incident.resolved_at is not None:
        return News.RESOLVED if (not told.resolution if told else not muted) else None
    if muted:
        return None
    if told is None:
        return News.OPENED
    due = repeat is not None and now - told.at >= repeat
    return News.STILL_OPEN if due and incident.acknowledged_at is None else None


def compose(
    notices: Sequence[Notice],
    probes: Mapping[str, Probe],
    promises_of: Callable[[str], Sequence[Promise]],
    external_url: str | None,
) -> tuple[str, str]:
    """The title and body of one message."""
    notices = sorted(notices, key=lambda each: (each.news is News.RESOLVED, each.incident.id))
    title = _headline(notices[0])
    if len(notices) > 1:
        counts = {news: sum(each.news is news for each in notices) for news in News}
        changes = ", ".join(f"{count} {news.value}" for news, count in counts.items() if count)
        names = ", ".join(dict.fromkeys(str(each.incident.probe) for each in notices))
        title = f"Incidents: {changes} ({clip(names, 100)})"
    parts = [
        _described(each, probes.get(name), promises_of(name), external_url)
        for each in notices[:_IN_FULL]
        for name in [each.incident.probe or ""]
    ]
    rest = (f"{_headline(each)}, incident {each.incident.id}" for each in notices[_IN_FULL:])
    return title, "\n\n".join([*parts, "\n".join(rest)]).strip()


def unseen_for(incident: Incident) -> str:
    low, high = spoken(incident.detection_min_seconds), incident.detection_max_seconds
    if high is None:
        return f"at least {low}"
    return low if spoken(high) == low else f"{low} to {spoken(high)}"


def _headline(notice: Notice) -> str:
    incident, news = notice.incident, notice.news
    state = str(incident.severity) if news is News.OPENED else news.value
    return f"{state.upper()} {incident.probe}: {incident.reason} ({incident.layer})"


def _described(
    notice: Notice, probe: Probe | None, promises: Sequence[Promise], external_url: str | None
) -> str:
    incident = notice.incident
    since = clock_time(incident.first_bad_at)
    if incident.last_good_at and not incident.exact:
        since += f", last good at {clock_time(incident.last_good_at)}"
    lines = [
        _headline(notice),
        f"Seen: {incident.summary}",
        f"Since: {since} (unseen for {unseen_for(incident)})",
        *(f"Promise: {p.name} ({p.text})" if p.text else f"Promise: {p.name}" for p in promises),
    ]
    if incident.resolved_at is not None:
        how = {
            Resolver.PERSON: "by a person",
            Resolver.CONFIG: "because the probe was removed; it did not recover",
        }.get(incident.resolved_by or Resolver.PROBE, "by good runs")
        lines.append(f"Resolved: {clock_time(incident.resolved_at)}, {how}")
    base = (external_url or "").rstrip("/")
    run = f"{base}/runs/{incident.run_id}" if base else f"watcher show {incident.run_id}"
    lines.append(f"Run: {run}")
    if incident.resolved_at is None:
        shipped = f"{base}/runbooks" if base else "alerts/runbooks.md"
        lines.append(f"Runbook: {(probe and probe.runbook) or shipped}")
        lines.append(f"Acknowledge: watcher ack {incident.id}")
    return "\n".join(lines)
