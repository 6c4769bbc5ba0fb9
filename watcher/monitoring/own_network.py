"""Many unreachable servers as one event, of which the watcher's own network may be the cause."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from watcher.base.time import clock_time
from watcher.model.reasons import Layer
from watcher.monitoring.notices import News, Notice, Topic
from watcher.monitoring.state import ProbeState
from watcher.settings.probe import Probe

LONGEST_HOLD = 600.0


@dataclass(frozen=True)
class Suspicion:
    """Several origins, and at least half of the probes that have run since, are unreachable."""

    since: float
    text: str
    growing: bool
    """More probes are about to run for the first time since."""


def origin_of(topic: Topic) -> str | None:
    """The server that could not be reached, if that is what the topic is about."""
    match topic.about:
        case (incident, alert) if incident.layer is Layer.NETWORK:
            return alert.origin
    return None


def suspicion(
    topics: Sequence[Topic],
    probes: Mapping[str, Probe],
    states: Mapping[str, ProbeState],
    now: float,
) -> Suspicion | None:
    recent = (each for each in topics if now - each.opened_at < 2 * LONGEST_HOLD)
    cut_off = [each for each in recent if each.closed_at is None and origin_of(each)]
    if len(origins := set(map(origin_of, cut_off))) < 2:
        return None
    since, failing = min(each.opened_at for each in cut_off), {each.probe for each in cut_off}
    active = [probe for probe in probes.values() if not probe.listens and not probe.paused]
    others = [probe for probe in active if probe.name not in failing]
    ran = len(failing) + sum(_has_run(probe, states, since) for probe in others)
    if 2 * len(failing) < ran:
        return None
    text = (
        f"The watcher's own network is suspect: {len(failing):,} of the {ran:,} probes that have "
        f"run since {clock_time(since)} cannot reach {len(origins):,} different servers."
    )
    return Suspicion(since, text, _awaited(others, states, since, now))


def is_recovering(
    topics: Sequence[Topic],
    probes: Mapping[str, Probe],
    states: Mapping[str, ProbeState],
    now: float,
) -> bool:
    """Whether some of many servers that were lost together are back, and more may follow."""
    cut_off = [each for each in topics if origin_of(each)]
    back = [(each.closed_at, each.opened_at) for each in cut_off if each.closed_at is not None]
    if not back:
        return False
    since, lost_at = min(back)
    together = [each for each in cut_off if abs(each.opened_at - lost_at) < LONGEST_HOLD]
    lost = (probes.get(each.probe or "") for each in together if each.closed_at is None)
    many = len(set(map(origin_of, together))) >= 3
    return many and _awaited(filter(None, lost), states, since, now)


def can_wait(notice: Notice, *, warned: bool, recovering: bool) -> bool:
    """Whether a notice may be kept for one message with others that are to come."""
    if not origin_of(notice.topic):
        return False
    return recovering if notice.news is News.RESOLVED else warned


def _has_run(probe: Probe, states: Mapping[str, ProbeState], since: float) -> bool:
    return probe.name in states and (states[probe.name].last_run_at or 0.0) >= since


def _awaited(
    probes: Iterable[Probe], states: Mapping[str, ProbeState], since: float, now: float
) -> bool:
    """Whether one of them has not run since that moment, and is due to soon."""
    until = since + LONGEST_HOLD
    waiting = (probe for probe in probes if not _has_run(probe, states, since))
    return now < until and any(probe.schedule.next(since) < until for probe in waiting)
