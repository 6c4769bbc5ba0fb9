"""What is wrong at one moment, apart from incidents.

Each condition is named for the alert that it raises, in `notify` and in the shipped rules alike.
"""

from collections.abc import Iterator
from dataclasses import replace

from watcher.base.text import clip, counted
from watcher.base.time import clock_time
from watcher.config.loaded import OVERDUE_MARGIN
from watcher.model.reasons import Layer, Outcome
from watcher.monitoring.own_alerts import AwakeTime, Condition, OwnAlert
from watcher.monitoring.promises import Tolerance
from watcher.monitoring.troubles import DAY
from watcher.reports.coverage import Coverage, CoverageState
from watcher.reports.formatting import percent
from watcher.reports.snapshot import Snapshot
from watcher.settings.probe import Probe, Severity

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
"""How long each condition must last. This gives retries, self-tests and reviews time to finish."""
_STOPS_A_DELETE = (Layer.SERVICE, Layer.NETWORK, Layer.ACCESS, Layer.QUOTA)
_FIRST_RUNS_A_SECOND = 10
"""Far fewer than a daemon that has just started gets through."""
_SHORTEST_CATCH_UP = 600.0
_ALWAYS_DEGRADED_AFTER = 23 * 3600.0


def conditions(snapshot: Snapshot, awake: AwakeTime) -> list[Condition]:
    """Return every condition that is true in the snapshot."""
    found = [*_of_the_watcher(snapshot), *_leftovers(snapshot), *_promises(snapshot)]
    for probe in snapshot.config.probes.values():
        if not probe.paused:
            found += _overdue(snapshot, probe, awake)
            found += _degraded(snapshot, probe)
    return [
        replace(
            condition,
            seen=clip(snapshot.config.redactor.text(condition.seen), 500),
            wait=WAITS[condition.rule],
            excused=condition.excused or _is_muted_for_everyone(snapshot, condition.probe),
            has_recipients=bool(snapshot.config.shared.notify),
        )
        for condition in found
    ]


def lacks_evidence(alert: OwnAlert, snapshot: Snapshot) -> bool:
    """Return whether the snapshot cannot show that an open alert's condition has ended.

    A paused probe makes no runs, and a daemon that has just started has not tried everything yet.
    """
    shared = snapshot.config.shared
    match alert.condition.rule:
        case "WatcherProbeOverdue" | "WatcherDegradedRising":
            probe = snapshot.config.probes.get(alert.condition.subject)
            return probe is not None and probe.paused
        case "WatcherReviewOverdue":
            return bool(shared.review) and snapshot.review_deadline is None
        case "WatcherDeadmanFailing":
            return shared.deadman is not None and not snapshot.deadman_counted
        case "WatcherNotificationsFailing":
            return bool(snapshot.failing_keys and snapshot.notifications_pending)
    return False


def _is_muted_for_everyone(snapshot: Snapshot, probe: str | None) -> bool:
    """Return whether the probe is silenced, paused or in maintenance.

    A failing parent mutes it only for some recipients, so that is decided where alerts are sent.
    """
    return probe is not None and snapshot.muting.towards(probe, hears=lambda _: False) is not None


def _of_the_watcher(snapshot: Snapshot) -> Iterator[Condition]:
    if not snapshot.reload_ok:
        seen = "it runs on its old config, and would not start again; run `watcher validate`"
        yield Condition(rule="WatcherReloadFailed", title="the new config was refused", seen=seen)
    if (due := snapshot.review_deadline) and due < snapshot.now:
        title, seen = "the review is overdue", f"it was due by {clock_time(due)}; the log says why"
        yield Condition(rule="WatcherReviewOverdue", title=title, seen=seen, page="review")
    if (trouble := snapshot.deadman_trouble) and not snapshot.deadman_counted:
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
            value=count,
        )


def _overdue(snapshot: Snapshot, probe: Probe, awake: AwakeTime) -> Iterator[Condition]:
    if (deadline := snapshot.deadline(probe)) is not None and deadline < snapshot.now:
        first_runs = len(snapshot.config.probes) / _FIRST_RUNS_A_SECOND
        needed = first_runs + snapshot.config.worst_case(probe) + OVERDUE_MARGIN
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
            excused=awake.is_catching_up(deadline, max(needed, _SHORTEST_CATCH_UP), snapshot.now),
        )


def _degraded(snapshot: Snapshot, probe: Probe) -> Iterator[Condition]:
    state = snapshot.state(probe)
    if not state.tallies or Outcome.DEGRADED not in state.runs:
        return
    since, passed_before, degraded_before = state.tallies[0]
    degraded = state.runs[Outcome.DEGRADED] - degraded_before
    good = degraded + state.runs.get(Outcome.PASS, 0) - passed_before
    earlier = degraded_before / max(1, degraded_before + passed_before)
    if state.degraded_at and state.degraded_seconds >= _ALWAYS_DEGRADED_AFTER:
        share = 1.0
        seen = f"no run has passed since {clock_time(state.degraded_at)}: {state.summary}"
    elif degraded >= 3 and degraded / good > max(0.1, 2 * earlier):
        share = degraded / good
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
        value=share,
    )


def _promises(snapshot: Snapshot) -> Iterator[Condition]:
    # Coverage is slow to work out for thousands of probes.
    if any(promise.tolerance is Tolerance.NEVER for promise in snapshot.config.shared.promises):
        for found in snapshot.coverage:
            if found.falls_short:
                yield Condition(
                    rule="WatcherPromiseUncovered",
                    subject=found.promise.name,
                    title=f"the promise {found.promise.name} is not covered",
                    seen=f"{found.state}: {found.why}",
                    page="coverage",
                    excused=_is_gap_excused(snapshot, found),
                )


def _is_gap_excused(snapshot: Snapshot, found: Coverage) -> bool:
    if not snapshot.config.shared.notify and not snapshot.routes.scraped:
        # No one can be told now. The next scrape mends this gap, and must not find an alert for it.
        return True
    if found.state is CoverageState.BLIND:
        blind = {each.probe for each in found.detectors if each.state is CoverageState.BLIND}
        return blind <= _with_an_alert_for_blindness(snapshot, blind)
    return found.silenced_until is not None and found.silenced_until <= snapshot.now + DAY


def _with_an_alert_for_blindness(snapshot: Snapshot, names: set[str]) -> set[str]:
    """Return those of the probes for which another alert tells a person that they check nothing."""
    broken = {each.probe: each for each in snapshot.incidents if each.layer is Layer.PROBE}
    alerting = set()
    for name in names:
        probe, incident = snapshot.config.probes[name], broken.get(name)
        if probe.paused or probe.severity is Severity.INFO:
            continue
        deadline = snapshot.deadline(probe)
        is_overdue = deadline is not None and deadline < snapshot.now
        was_sent = incident is not None and incident.notified_at is not None
        if was_sent or ((incident or is_overdue) and name not in snapshot.muted):
            alerting.add(name)
    return alerting
