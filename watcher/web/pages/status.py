"""Where each probe stands now, and what that adds up to."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from watcher.base.text import counted
from watcher.model.reasons import Outcome
from watcher.monitoring.state import ProbeState
from watcher.reports.snapshot import Snapshot
from watcher.settings.probe import Probe, Severity


class Status(StrEnum):
    """Where a probe stands now, the worst first."""

    FAILING = "failing"
    OVERDUE = "overdue"
    DEGRADED = "degraded"
    DRIFTED = "drifted"
    """Its runs pass, but it has an open incident about a drift."""
    WAITING = "waiting"
    """It has no verdict yet."""
    PASSING = "passing"
    PAUSED = "paused"


_AFTER = {
    Outcome.FAIL: Status.FAILING,
    Outcome.DEGRADED: Status.DEGRADED,
    Outcome.PASS: Status.PASSING,
    None: Status.WAITING,
}
_RANK: dict[str | None, int] = {
    each: rank for order in (Status, Severity) for rank, each in enumerate(order)
}


class ProbeRow(NamedTuple):
    probe: Probe
    state: ProbeState
    standing: Status


def _row_of(snapshot: Snapshot, probe: Probe, drifted: set[str | None]) -> ProbeRow:
    """The last verdict of a probe that is paused or overdue says nothing about the present."""
    state = snapshot.state(probe)
    if probe.paused:
        return ProbeRow(probe, state, Status.PAUSED)
    deadline = snapshot.deadline(probe)
    if deadline is not None and deadline < snapshot.now:
        return ProbeRow(probe, state, Status.OVERDUE)
    if state.outcome is Outcome.PASS and probe.name in drifted:
        return ProbeRow(probe, state, Status.DRIFTED)
    return ProbeRow(probe, state, _AFTER[state.outcome])


def rows_of(snapshot: Snapshot, probes: Iterable[Probe]) -> list[ProbeRow]:
    """A row for each probe, the worst first."""
    drifted = {incident.probe for incident in snapshot.incidents if incident.drifts}
    rows = [_row_of(snapshot, probe, drifted) for probe in probes]
    return sorted(rows, key=lambda r: (_RANK[r.standing], _RANK[r.probe.severity], r.probe.name))


def tally(rows: Iterable[ProbeRow]) -> dict[Status, int]:
    counts = Counter(row.standing for row in rows)
    return {standing: counts[standing] for standing in Status}


def severity_rank(severity: str | None) -> int:
    return _RANK.get(severity, len(Severity))


@dataclass(frozen=True)
class StatusLine:
    tone: str
    """`bad`, `warn`, `idle` or `good`."""
    text: str
    others: Sequence[str] = ()


def headline(
    counts: dict[Status, int],
    *,
    troubles: int,
    incidents: int,
    drifted: int,
    uncovered: int,
    leftovers: int,
) -> StatusLine:
    """All is well only if something passes, and nothing at all speaks against it."""
    against = [
        ("bad", troubles, "fault in the watcher itself", "faults in the watcher itself"),
        ("bad", incidents, "open incident", "open incidents"),
        ("bad", counts[Status.FAILING], "probe is failing", "probes are failing"),
        ("bad", counts[Status.OVERDUE], "probe is overdue", "probes are overdue"),
        ("warn", drifted, "probe has drifted", "probes have drifted"),
        ("warn", uncovered, "promise is not covered", "promises are not covered"),
        ("warn", leftovers, "test object is left over", "test objects are left over"),
        ("warn", counts[Status.DEGRADED], "probe is degraded", "probes are degraded"),
        ("idle", counts[Status.WAITING], "probe has no verdict yet", "probes have no verdict yet"),
    ]
    found = [(tone, counted(count, one, many)) for tone, count, one, many in against if count]
    paused, passing = counts[Status.PAUSED], counts[Status.PASSING]
    if paused == sum(counts.values()):
        why = "every probe is paused" if paused else "the config has no probes"
        found.append(("idle", f"Nothing is being watched: {why}"))
    elif not found:
        found = [("good", "All is well"), ("good", counted(passing, "probe passes", "probes pass"))]
    if 0 < paused < sum(counts.values()):
        found.append(("idle", counted(paused, "probe is paused", "probes are paused")))
    return StatusLine(*found[0], [text for _, text in found[1:]])
