"""What a notification says."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from watcher.base.spans import spoken_span
from watcher.base.text import clip, counted, wire_size
from watcher.base.time import clock_time
from watcher.monitoring.changes import Change
from watcher.monitoring.header_values import may_show_values, without_header_values
from watcher.monitoring.incidents import Alert, Incident, Occasion, Resolver
from watcher.monitoring.notices import News, Notice
from watcher.monitoring.own_alerts import OwnAlert
from watcher.monitoring.promises import Promise
from watcher.settings.probe import Probe

_IN_FULL = 10
"""Alerts that one message describes; the rest get a line each."""
_SHORT = 500
"""A service with less room, such as SMS, charges for each message or shows only a glimpse of it."""
_LONGEST_TITLE = 170
_BETWEEN = wire_size("\n\n")
_OCCASIONS = {
    Occasion.NEW_REASON: "this reason is new to incident {}",
    Occasion.OUTAGE: "what came and went in incident {} is now in every run",
    Occasion.AGAIN: "it has happened again since incident {} was acknowledged",
    Occasion.FURTHER: "more has drifted in incident {}",
}
_HOW_RESOLVED = {
    Resolver.PROBE: "by good runs",
    Resolver.PERSON: "by a person",
    Resolver.CONFIG: "because the probe was changed or removed; it did not recover",
    Resolver.ACCEPT: "because a person accepted it; it did not recover",
}
_CHANGES = 6
"""Those that a message lists."""


def how_resolved(incident: Incident) -> str:
    return _HOW_RESOLVED[incident.resolved_by or Resolver.PROBE]


def changes_in_brief(incident: Incident, alert: Alert, most: int = _CHANGES) -> list[str]:
    """Return an alert's changes as a notification or an annotation gives them."""
    onset = incident.onset_of(alert)
    words = [
        clip(each.words(onset) if may_show_values(each.what) else _valueless(each), 300)
        for each in alert.changes
    ]
    return words if len(words) <= most else [*words[:most], f"and {len(words) - most} more"]


def _valueless(change: Change) -> str:
    what = "added" if change.before is None else "removed" if change.after is None else "changed"
    return f"{change.what}: {what}{change.when}"


def unseen_for(incident: Incident) -> str:
    return spoken_span(incident.detection_min_seconds, incident.detection_max_seconds)


@dataclass(frozen=True)
class Composer:
    """Writes messages, with what the config knows of their probes."""

    probes: Mapping[str, Probe]
    promises_of: Callable[[str], Sequence[Promise]]
    external_url: str | None
    room: int
    """How large a message may be at its recipient."""
    size: Callable[[str], int]
    """How much of that room a text takes."""

    def batches(self, notices: Sequence[Notice], preface: str) -> list[list[Notice]]:
        """Divide notices among as few messages as can name them all.

        A service with very little room gets a single message, which counts them and gives a link.
        """
        if self.room < _SHORT:
            return [list(notices)] if notices else []
        stories: dict[object, list[Notice]] = {}
        for notice in notices:
            stories.setdefault(_what(notice), []).append(notice)
        found: list[list[Notice]] = []
        left = 0
        for story in stories.values():
            needed = self.size(self._one_line(story[0])) + _BETWEEN
            if needed > left:
                found.append([])
                left = self.room - _LONGEST_TITLE - self.size(preface) - 2 * _BETWEEN
            found[-1] += story
            left -= needed
        return found

    def compose(self, notices: Sequence[Notice], preface: str = "") -> tuple[str, str]:
        """The title and body of one message, which describes as many alerts as it has room for."""
        # An incident that ends is one piece of news, however many alerts it had.
        distinct = {_what(each): each for each in reversed(notices)}.values()
        notices = sorted(distinct, key=lambda n: (n.news is News.RESOLVED, n.topic.opened_at))
        if len(notices) == 1:
            body = "\n\n".join([preface, self._described(notices[0])]).strip()
            return self._headline(notices[0]), body
        counts = {news: sum(each.news is news for each in notices) for news in News}
        changes = ", ".join(f"{count} {news.value}" for news, count in counts.items() if count)
        names = ", ".join(dict.fromkeys(each.topic.probe or "watcher" for each in notices))
        noun = "Incidents" if all(each.topic.incident for each in notices) else "Alerts"
        title = f"{noun}: {changes} ({clip(names, 100)})"
        lines, described = [self._one_line(each) for each in notices], []
        left = self.room - sum(self.size(each) + _BETWEEN for each in (title, preface, *lines))
        for notice, line in zip(notices[:_IN_FULL], lines, strict=False):
            text = self._described(notice)
            if (left := left - self.size(text) + self.size(line)) < 0:
                break
            described.append(text)
        rest = "\n".join(lines[len(described) :])
        return title, "\n\n".join(filter(None, [preface, *described, rest]))

    def link(self, notices: Sequence[Notice]) -> str:
        """Where to read on, if the message has to be shortened."""
        incidents = {each.topic.incident.id for each in notices if each.topic.incident}
        if len(incidents) == 1:
            [number] = incidents
            return self._link(f"incidents/{number}", f"watcher incidents {number}")
        return self._link("incidents", "watcher incidents") if incidents else self._link("", "")

    def _one_line(self, notice: Notice) -> str:
        incident = notice.topic.incident
        return self._headline(notice) + (f", incident {incident.id}" if incident else "")

    def severity(self, notice: Notice) -> str:
        topic = notice.topic
        return str(topic.severity_for(self.probes.get(topic.probe or "")))

    def _headline(self, notice: Notice) -> str:
        about, news = notice.topic.about, notice.news
        state = (self.severity(notice) if news is News.OPENED else news.value).upper()
        if isinstance(about, OwnAlert):
            return f"{state} {about.condition.title}"
        incident, alert = about
        reasons = alert.reason
        if news is News.RESOLVED and incident.resolved_at is None:
            what = "the outage" if alert.occasion is Occasion.OUTAGE else alert.reason
            return f"STILL OPEN {incident.probe}: {what} has ended, the incident goes on"
        if news is News.RESOLVED:
            reasons = ", ".join(incident.reasons)
        headline = f"{state} {incident.probe}: {reasons} ({incident.layer})"
        if alert.occasion is Occasion.OUTAGE and incident.resolved_at is None:
            return f"{headline} in every run"
        return f"{headline}, intermittent" if incident.intermittent else headline

    def _described(self, notice: Notice) -> str:
        about = notice.topic.about
        lines = self._of_own(about) if isinstance(about, OwnAlert) else self._of_incident(*about)
        return "\n".join([self._headline(notice), *lines])

    def _link(self, path: str, otherwise: str) -> str:
        return f"{self.external_url.rstrip('/')}/{path}" if self.external_url else otherwise

    def _of_own(self, alert: OwnAlert) -> list[str]:
        condition, anchor = alert.condition, alert.condition.rule.lower()
        seen = without_header_values(condition.seen)
        lines = [f"Seen: {seen}", f"Since: {clock_time(alert.since)}"]
        if alert.closed_at is not None:
            return [*lines, f"Resolved: {clock_time(alert.closed_at)}"]
        if page := self._link(condition.page, ""):
            lines.append(f"Page: {page}")
        runbook = self._link(f"runbooks#{anchor}", f"alerts/runbooks.md#{anchor}")
        return [*lines, f"Runbook: {runbook}"]

    def _of_incident(self, incident: Incident, alert: Alert) -> list[str]:
        name, history = incident.probe or "", incident.history
        since = clock_time(incident.first_bad_at)
        if incident.last_good_at and not incident.exact:
            since += f", last good at {clock_time(incident.last_good_at)}"
        is_open = alert.closed_at is None
        lines = [f"Changed: {each}" for each in changes_in_brief(incident, alert) if is_open]
        lines.append(f"Seen: {without_header_values(alert.summary)}")
        if not alert.lasting and is_open:
            news = _OCCASIONS[alert.occasion].format(incident.id)
            lines.append(f"New: {news}, as of {clock_time(alert.opened_at)}")
        if incident.intermittent:
            episodes = counted(history.count, "episode")
            lines.append(f"Intermittent: {incident.share} runs failed, in {episodes}")
        elif history.count > 1:
            lines.append(f"Returned: {clock_time(history.episodes[-1].began_at)}")
        lines.append(f"Since: {since} (unseen for {unseen_for(incident)})")
        for promise in self.promises_of(name):
            text = f" ({promise.text})" if promise.text else ""
            lines.append(f"Promise: {promise.name}{text}")
        if incident.resolved_at is not None:
            how = how_resolved(incident)
            lines.append(f"Resolved: {clock_time(incident.resolved_at)}, {how}")
        elif alert.closed_at is not None:
            going_on = ", ".join(dict.fromkeys(each.reason for each in incident.open_alerts))
            lines.append(f"Ended: {clock_time(alert.closed_at)}. Still open for: {going_on}")
        if page := self._link(f"incidents/{incident.id}", ""):
            lines.append(f"Page: {page}")
        run = alert.run_id
        lines.append(f"Run: {self._link(f'runs/{run}', f'watcher show {run}')}")
        if incident.resolved_at is None:
            own = self.probes[name].runbook if name in self.probes else None
            lines.append(f"Runbook: {own or self._link('runbooks', 'alerts/runbooks.md')}")
            if at := incident.acknowledged_at:
                lines.append(f"Acknowledged: {clock_time(at)}, by {incident.acknowledged_by}")
            else:
                lines.append(f"Acknowledge: watcher ack {incident.id}")
            if incident.drifts:
                lines.append(f"If it is meant to be so: watcher accept {name}")
        return lines


def _what(notice: Notice) -> object:
    incident = notice.topic.incident
    ended = incident and incident.resolved_at is not None
    return incident.id if incident and ended else notice.topic.id
