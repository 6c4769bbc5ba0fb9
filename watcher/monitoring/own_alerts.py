"""The watcher's own alerts, which are about anything other than an incident.

The daemon decides when each one opens and closes. `notify` and the Prometheus rules pass that on.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from watcher.model.signals import Stretch
from watcher.settings.probe import Severity

_REFRESH = 10.0
_BROKEN_BY = 300.0
"""A wait starts again if no daemon has seen its condition for this long."""
_RESUMES_WITHIN = 10.0
"""An alert whose condition is back this soon, before everyone was told of its end, just goes on."""
_MOST_RESTARTS_AN_HOUR = 3


@dataclass(frozen=True, kw_only=True)
class Condition:
    """Something that is wrong now, other than an incident."""

    rule: str
    """The name of the alert in the shipped Prometheus rules."""
    subject: str = ""
    probe: str | None = None
    severity: Severity = Severity.WARNING
    title: str
    seen: str
    page: str = ""
    """The path at which to see more."""
    wait: float = 0.0
    """How long it must last before it alerts."""
    excused: bool = False
    """It raises no alert, though one that is open stays so."""
    value: float = 1.0
    """The figure that the Prometheus alert quotes, such as the number of leftover objects."""
    has_recipients: bool = True
    """Whether a daemon with a `notify` has seen this. Until one has, no message announces it."""

    @property
    def name(self) -> str:
        return f"{self.rule} {self.subject}"


@dataclass(frozen=True, kw_only=True)
class OwnAlert:
    """A condition, from when it is first seen until everyone has been told of its end."""

    condition: Condition
    created_at: float
    since: float
    seen_at: float
    opened_at: float | None = None
    """None during its wait."""
    closed_at: float | None = None
    returned_at: float | None = None
    """When the condition came back, if that was before everyone had been told of its end."""

    @property
    def is_open(self) -> bool:
        return self.opened_at is not None and self.closed_at is None


@dataclass(frozen=True)
class AwakeTime:
    """The recent periods in which at least one daemon was running and could use the database."""

    stretches: Sequence[Stretch]
    """Oldest first. The last one reaches to the present."""

    @property
    def since(self) -> float:
        """When the latest restart or outage ended."""
        return self.stretches[-1].began_at

    def is_catching_up(self, deadline: float, allowed: float, now: float) -> bool:
        """Return whether a probe that missed its deadline has yet to get its time for one run.

        The time is not given anew at each restart, or a crash loop would hide the probe for ever.
        """
        if now - self.since >= allowed:
            return False
        restarts = sum(stretch.began_at > now - 3600 for stretch in self.stretches[1:])
        used = sum(
            max(0.0, each.ended_at - max(each.began_at, deadline)) for each in self.stretches
        )
        return restarts <= _MOST_RESTARTS_AN_HOUR and used < allowed


def follow(
    alerts: Mapping[str, OwnAlert],
    conditions: Iterable[Condition],
    now: float,
    may_hold: Callable[[OwnAlert], bool] = lambda _: False,
) -> dict[str, OwnAlert | None]:
    """What to store, by name, with None for what to drop.

    `may_hold` says that a condition which is not among these could be true all the same.
    """
    holding = {each.name: each for each in conditions}
    changes: dict[str, OwnAlert | None] = {}
    for name in alerts.keys() | holding.keys():
        before, condition = alerts.get(name), holding.get(name)
        is_open = before is not None and before.is_open
        if condition and (is_open or not condition.excused):
            after: OwnAlert | None = _held(before, condition, now)
        elif before is None or may_hold(before):
            after = before
        elif before.closed_at:
            after = replace(before, returned_at=None)
        else:
            after = replace(before, closed_at=now) if is_open else None
        if after != before:
            changes[name] = after
    return changes


def _held(before: OwnAlert | None, condition: Condition, now: float) -> OwnAlert:
    """Return the alert of a condition that is true now."""
    if before and before.condition.has_recipients and not condition.has_recipients:
        # A replica that has yet to load the new `notify` must not take the alert out of the outbox.
        condition = replace(condition, has_recipients=True)
    if before is None or (before.opened_at is None and now - before.seen_at > _BROKEN_BY):
        alert = OwnAlert(condition=condition, created_at=now, since=now, seen_at=now)
    elif before.closed_at is None:
        alert = _refreshed(before, condition, now)
    elif now - before.closed_at < _RESUMES_WITHIN:
        alert = replace(before, condition=condition, closed_at=None, seen_at=now)
    else:
        alert = _returned(before, condition, now)
    if alert.opened_at is None and now - alert.since >= condition.wait:
        return replace(alert, condition=condition, opened_at=now)
    return alert


def _refreshed(alert: OwnAlert, condition: Condition, now: float) -> OwnAlert:
    """Note that the condition was seen, but not so often that every evaluation has to write."""
    is_recent = abs(now - alert.seen_at) < _REFRESH
    if is_recent and alert.condition.has_recipients == condition.has_recipients:
        return alert
    return replace(alert, condition=condition, seen_at=now)


def _returned(closed: OwnAlert, condition: Condition, now: float) -> OwnAlert:
    """Open a closed alert again, once its condition has been back for the whole wait.

    It keeps its key, because a recipient that was never told of its end still has it open.
    """
    since = closed.returned_at
    if since is None or now - closed.seen_at > _BROKEN_BY:
        since = now
    if now - since >= condition.wait:
        reopened = replace(closed, condition=condition, closed_at=None, returned_at=None)
        return replace(reopened, since=since, seen_at=now)
    if since == closed.returned_at and abs(now - closed.seen_at) < _REFRESH:
        return closed
    return replace(closed, returned_at=since, seen_at=now)
