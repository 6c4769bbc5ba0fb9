"""What the shipped alert rules say beside incidents, worked out for `notify`.

Each condition is named for its rule, and waits as long as that does. A test compares the two.
"""

from collections.abc import Iterator
from dataclasses import replace

from watcher.base.text import clip, counted
from watcher.base.time import clock_time
from watcher.config.loaded import OVERDUE_MARGIN
from watcher.model.reasons import Layer, Outcome
from watcher.monitoring.own_alerts import Condition
from watcher.monitoring.promises import Tolerance
from watcher.monitoring.troubles import DAY
from watcher.reports.coverage import CoverageState
from watcher.reports.formatting import percent
from watcher.reports.snapshot import Snapshot
from watcher.settings.probe import Probe

WAITS = {
    "WatcherReloadFailed": 0.0,
    "WatcherProbeOverdue": 0.0,
    "WatcherLeftovers": 900.0,
    "WatcherDegradedRising": 1800.0,
    "WatcherPromiseUncovered": 3600.0,
    "WatcherReviewOverdue": 900.0,
    "WatcherDeadmanFailing": 900.0,
    "WatcherNotificationsFailing": 900.0,
}
_STOPS_A_DELETE = (Layer.SERVICE, Layer.NETWORK, Layer.ACCESS, Layer.QUOTA)
_FIRST_RUNS_A_SECOND = 10
"""Far fewer than a daemon that has just started gets through."""


def conditions(snapshot: Snapshot, awake_since: float) -> list[Condition]:
    found = [*_of_the_watcher(snapshot), *_leftovers(snapshot), *_promises(snapshot)]
    for probe in snapshot.config.probes.values():
        if not probe.paused:
            found += _overdue(snapshot, probe, awake_since)
            found += _degraded(snapshot, probe)
    hide = snapshot.config.redactor.text
    return [replace(each, seen=clip(hide(each.seen), 500), wait=WAITS[each.rule]) for each in found]


def _of_the_watcher(snapshot: Snapshot) -> Iterator[Condition]:
    if not snapshot.reload_ok:
        seen = "it runs on its old config, and would not start again; run `watcher validate`"
        yield Condition(rule="WatcherReloadFailed", title="the new config was refused", seen=seen)
    if (due := snapshot.review_deadline) and due < snapshot.now:
        title, seen = "the review is overdue", f"it was due by {clock_time(due)}; the log says why"
        yield Condition(rule="WatcherReviewOverdue", title=title, seen=seen, page="review")
    if trouble := snapshot.deadman_trouble:
        title = "the deadman is not being pinged"
        yield Condition(rule="WatcherDeadmanFailing", title=title, seen=trouble)
    if failing := snapshot.failing_recipients:
        title, seen = "notifications are not delivered", "; ".join(failing)
        yield Condition(rule="WatcherNotificationsFailing", title=title, seen=seen)


def _leftovers(snapshot: Snapshot) -> Iterator[Condition]:
    explained = {each.probe for each in snapshot.incidents if each.layer in _STOPS_A_DELETE}
    for name, count in snapshot.leftovers.items():
        yield Condition(
            rule="WatcherLeftovers",
            subject=name,
            probe=name,
            title=f"{name}: leftovers",
            seen=f"{counted(count, 'test object')} may be left behind; run `watcher cleanup`",
            excused=name in explained,
        )


def _overdue(snapshot: Snapshot, probe: Probe, awake_since: float) -> Iterator[Condition]:
    if (deadline := snapshot.deadline(probe)) is not None and deadline < snapshot.now:
        first_runs = len(snapshot.config.probes) / _FIRST_RUNS_A_SECOND
        caught_up_at = awake_since + first_runs + snapshot.config.worst_case(probe) + OVERDUE_MARGIN
        last = snapshot.state(probe).last_run_at
        had = f"the last was at {clock_time(last)}" if last else "it has given none"
        yield Condition(
            rule="WatcherProbeOverdue",
            subject=probe.name,
            probe=probe.name,
            severity=probe.severity,
            title=f"{probe.name}: overdue",
            seen=f"a verdict was due by {clock_time(deadline)}, and {had}",
            page=f"probes/{probe.name}",
            excused=snapshot.now < caught_up_at,
        )


def _degraded(snapshot: Snapshot, probe: Probe) -> Iterator[Condition]:
    state = snapshot.state(probe)
    if not state.tallies or Outcome.DEGRADED not in state.runs:
        return
    since, passed_before, degraded_before = state.tallies[0]
    degraded = state.runs[Outcome.DEGRADED] - degraded_before
    good = degraded + state.runs.get(Outcome.PASS, 0) - passed_before
    earlier = degraded_before / max(1, degraded_before + passed_before)
    if state.degraded_at and state.degraded_seconds >= DAY:
        seen = f"no run has passed since {clock_time(state.degraded_at)}: {state.summary}"
    elif degraded >= 3 and degraded / good > max(0.1, 2 * earlier):
        seen = f"{percent(degraded, good)} of its good runs since {clock_time(since)} were degraded"
    else:
        return
    yield Condition(
        rule="WatcherDegradedRising",
        subject=probe.name,
        probe=probe.name,
        title=f"{probe.name}: degraded",
        seen=seen,
        page=f"probes/{probe.name}",
    )


def _promises(snapshot: Snapshot) -> Iterator[Condition]:
    probes = snapshot.config.probes
    for found in snapshot.coverage:
        if found.promise.tolerance is Tolerance.NEVER and found.state is not CoverageState.COVERED:
            weakest = [probes[each.probe] for each in found.detectors if each.state is found.state]
            # A probe that is overdue or fails in its own layer has an alert of its own.
            told = found.state is CoverageState.BLIND and not any(each.paused for each in weakest)
            brief = found.silenced_until is not None and found.silenced_until <= snapshot.now + DAY
            yield Condition(
                rule="WatcherPromiseUncovered",
                subject=found.promise.name,
                title=f"the promise {found.promise.name} is not covered",
                seen=f"{found.state}: {found.why}",
                page="coverage",
                excused=told or brief,
            )
