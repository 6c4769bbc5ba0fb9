"""A probe's one row of state, and how runs and slots advance it."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pydantic import JsonValue

from watcher.model.reasons import Cause, Layer, Outcome
from watcher.model.run import Run
from watcher.model.verdict import Usage, Window
from watcher.monitoring.troubles import Health

WINDOW_EDGES = (0.1, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 55.0, 60.0, 65.0, 120.0, 300.0, 900.0, 3600.0)
FIRST_TOKEN_EDGES = (0.1, 0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0)
ANSWER_EDGES = (0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0)
_TALLY_EVERY = 12 * 3600


@dataclass(frozen=True, slots=True)
class Histogram:
    counts: dict[float, int] = field(default_factory=dict)
    """By the upper edge of each bucket; what exceeds every edge is in `count` alone."""
    count: int = 0
    total: float = 0.0

    def observe(self, value: float, edges: tuple[float, ...]) -> "Histogram":
        counts = dict(self.counts)
        for edge in edges[bisect_left(edges, value) :][:1]:
            counts[edge] = counts.get(edge, 0) + 1
        return Histogram(counts, self.count + 1, self.total + value)

    def up_to(self, edge: float) -> int:
        return sum(count for upper, count in self.counts.items() if upper <= edge)


@dataclass(frozen=True, slots=True)
class ReaderTotals:
    reads: int = 0
    stale_reads: int = 0
    windows: Histogram = field(default_factory=Histogram)

    def add(self, window: Window) -> "ReaderTotals":
        windows, stale_reads = self.windows, self.stale_reads + window.stale_reads
        if window.stale_reads:
            windows = windows.observe(window.min_seconds, WINDOW_EDGES)
        return ReaderTotals(self.reads + window.reads, stale_reads, windows)


@dataclass(frozen=True, slots=True)
class UsageTotals:
    requests: int = 0
    retries: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    repairs: dict[str, int] = field(default_factory=dict)
    seconds: Histogram = field(default_factory=Histogram)
    first_token_seconds: Histogram = field(default_factory=Histogram)

    def add(self, usage: Usage) -> "UsageTotals":
        seconds, first_token = self.seconds, self.first_token_seconds
        for each in usage.seconds:
            seconds = seconds.observe(each, ANSWER_EDGES)
        for each in usage.first_token_seconds:
            first_token = first_token.observe(each, FIRST_TOKEN_EDGES)
        return UsageTotals(
            self.requests + usage.requests,
            self.retries + usage.retries,
            self.input_tokens + usage.input_tokens,
            self.output_tokens + usage.output_tokens,
            dict(Counter(self.repairs) + Counter(usage.repairs)),
            seconds,
            first_token,
        )


_NO_USAGE = UsageTotals()


class Trend(NamedTuple):
    """How one series stands against its baseline."""

    ratio: float
    """Of the latest runs to the usual."""
    smallest: float | None = None
    """The smallest ratio that would be noticed."""


@dataclass(frozen=True, kw_only=True, slots=True)
class ProbeState:
    """A probe's row. It is stored as JSON, so a new field needs a default that suits old rows."""

    configured: bool = False
    """The daemon's config has this probe."""
    kind: str | None = None
    active_since: float | None = None
    """When the probe was last added, resumed or given another schedule."""
    schedule: str | None = None
    """The schedule that `last_slot` belongs to; None while the probe is paused or removed."""
    promises: dict[str, float | None] = field(default_factory=dict)
    """Those that it has been a probe of, each with when that ended."""
    absences: dict[str, tuple[tuple[float, float], ...]] = field(default_factory=dict)
    """By promise, the start and end of each time before the probe joined or rejoined it."""
    last_slot: float | None = None
    running: bool = False
    """`last_slot` was claimed and has no result yet."""
    handed_over: float | None = None
    """The slot for which the open run stands, though it began before it."""
    stood_for: float | None = None
    """The latest slot that was handed over to a run which gave a verdict."""

    last_run_id: str | None = None
    last_run_at: float | None = None
    last_success_at: float | None = None
    last_duration: float | None = None
    outcome: Outcome | None = None
    reason: str | None = None
    summary: str = ""
    certificates: dict[str, float] = field(default_factory=dict)
    phases: dict[str, float] = field(default_factory=dict)

    failed_at: float | None = None
    """When the latest stretch of failing runs began."""
    recovered_at: float | None = None
    degraded_at: float | None = None
    """When the first degraded run since the last pass began."""
    health: Health = field(default_factory=Health)
    trends: dict[str, Trend] = field(default_factory=dict)
    memory: JsonValue = None
    """What its kind carries from one run to the next."""

    runs: dict[Outcome, int] = field(default_factory=dict)
    tallies: tuple[tuple[float, int, int], ...] = ()
    """The time, and the passed and degraded runs until then, about every 12 hours for a day."""
    failures: dict[Layer, dict[str, int]] = field(default_factory=dict)
    readers: dict[str, dict[str, ReaderTotals]] = field(default_factory=dict)
    """By write, then by reader."""
    usage: UsageTotals = field(default_factory=lambda: _NO_USAGE)
    missed: dict[Cause, int] = field(default_factory=dict)
    last_missed_at: float | None = None

    pass_kept_at: float | None = None
    pass_kept_for: str | None = None
    """The fingerprint of the settings under which the kept pass ran."""
    streak: str | None = None
    """What the latest runs have had in common, unless they passed."""

    @property
    def degraded_seconds(self) -> float:
        """From the first degraded run since the last pass to the latest good run."""
        return (self.last_success_at or 0.0) - self.degraded_at if self.degraded_at else 0.0

    def memory_of(self, kind: str) -> JsonValue:
        """The memory, unless it is still that of the kind which the probe had before."""
        return self.memory if self.kind in (None, kind) else None


def after_run(state: ProbeState, run: Run) -> ProbeState:
    failures = dict(state.failures)
    for layer, reason in {(each.layer, each.reason) for each in run.faults if each.fails}:
        counts = failures.get(layer, {})
        failures[layer] = counts | {reason: counts.get(reason, 0) + 1}
    readers = dict(state.readers)
    for window in (window for window in run.windows if not window.unmeasured):
        totals = readers.get(window.after, {})
        added = totals.get(window.reader, ReaderTotals()).add(window)
        readers[window.after] = totals | {window.reader: added}
    runs = state.runs | {run.outcome: state.runs.get(run.outcome, 0) + 1}
    usage = state.usage.add(run.usage) if run.usage else state.usage
    counted: dict[str, Any] = {"runs": runs, "failures": failures, "readers": readers}
    counted |= {"usage": usage, "running": False}
    if not state.tallies or abs(run.started_at - state.tallies[-1][0]) >= _TALLY_EVERY:
        good = state.runs.get(Outcome.PASS, 0), state.runs.get(Outcome.DEGRADED, 0)
        counted["tallies"] = (*state.tallies[-2:], (round(run.started_at), *good))
    if not run.conclusive:
        return replace(state, **counted)
    fails = run.outcome is Outcome.FAIL
    if fails != (state.outcome is Outcome.FAIL):
        counted |= {"failed_at": run.started_at} if fails else {"recovered_at": run.ended_at}
    if not fails:
        degraded = run.outcome is Outcome.DEGRADED
        counted["degraded_at"] = (state.degraded_at or run.started_at) if degraded else None
    return replace(
        state,
        **counted,
        last_run_id=run.id,
        last_run_at=run.ended_at,
        last_success_at=state.last_success_at if fails else run.ended_at,
        last_duration=run.duration_seconds,
        outcome=run.outcome,
        reason=run.reason,
        summary=run.summary,
        certificates={each.host: each.expires_at for each in run.certificates},
        phases=run.phases,
    )


def under_promises(
    state: ProbeState, names: Collection[str], every_promise: Collection[str], now: float
) -> ProbeState:
    """Return the row of a probe that has these promises now, and no others.

    The runs that a probe made before it joined a promise do not count for that promise. If it
    joins one just as another of its promises leaves the config, that promise was renamed.
    """
    before = [name for name, left_at in state.promises.items() if left_at is None]
    if set(before) == set(names):
        return state
    old_name = next((name for name in before if name not in every_promise), None)
    absences = dict(state.absences)
    for name in set(names).difference(before):
        if old_name:
            absences[name] = state.absences.get(old_name, ())
        elif state.kind:  # a probe that is new to the daemon has no earlier runs
            absences[name] = (*absences.get(name, ()), (state.promises.get(name) or 0.0, now))
    ended = {name: until or now for name, until in state.promises.items()}
    return replace(state, promises=ended | dict.fromkeys(names), absences=absences)


def after_misses(state: ProbeState, cause: Cause, count: int, last: float) -> ProbeState:
    if count <= 0:
        return state
    missed = state.missed | {cause: state.missed.get(cause, 0) + count}
    return replace(state, missed=missed, last_missed_at=max(last, state.last_missed_at or last))
