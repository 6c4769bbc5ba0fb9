"""What a run teaches its probe's baseline, and the incident of a drift."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from watcher.model.drift import Drift
from watcher.model.reasons import Layer, Outcome
from watcher.model.run import Run
from watcher.monitoring import changes
from watcher.monitoring.changes import Change
from watcher.monitoring.drift import baseline as rule
from watcher.monitoring.drift import busy_host
from watcher.monitoring.drift import incident as drift_incident
from watcher.monitoring.drift.baseline import Baseline
from watcher.monitoring.drift.levels import Past
from watcher.monitoring.drift.measures import DURATION, counted
from watcher.monitoring.drift.shown import Hide, Shown, as_shown, out_of_date
from watcher.monitoring.events import Resolved
from watcher.monitoring.incidents import Incident, Resolver
from watcher.monitoring.people import Actor
from watcher.monitoring.state import ProbeState
from watcher.monitoring.timeline import Update
from watcher.monitoring.troubles import Health
from watcher.settings.probe import Probe
from watcher.store import events, incidents, states
from watcher.store.baselines import Baselines, Learnt
from watcher.store.runs import Batch, RunToStore

_RUNS_BEFORE_AN_ONSET = 3
"""It is an estimate, so what changed this much earlier may belong to it."""


def changes_to(batch: Batch, result: RunToStore) -> tuple[Change, ...]:
    """From the probe's last good run to this one."""
    name, store = result.run.probe, batch.baselines
    if not (last := store.get(name).last_good).runs:
        return ()
    found = changes.to_a_bad_run(last, result.outline, result.run.phases, result.hide)
    if last.fingerprint != result.fingerprint and (before := store.settings(name)):
        found = changes.in_settings(before, result.settings())[: changes.MOST // 2] + found
    return tuple(found[: changes.MOST])


def without_host_delays(batch: Batch, probe: Probe, result: RunToStore) -> Run:
    """Return the run as it is to be stored, naming the times that its busy host could explain."""
    run, load, settings = result.run, result.host_load, probe.drifting
    if load is None or settings is None or not run.conclusive:
        return run
    baseline = batch.baselines.get(probe.name).baseline
    if baseline.request_hash != run.request_hash:
        return run
    measures = counted(run, result.measures, Health())
    if not (left_out := busy_host.explained(baseline, measures, load, settings.min_ratio)):
        return run
    own_seconds = None if DURATION in left_out else run.own_seconds
    return replace(run, own_seconds=own_seconds, times_left_out=left_out)


def follow(
    batch: Batch, probe: Probe, result: RunToStore, state: ProbeState, now: float
) -> ProbeState:
    """After `incidents.follow`, in the same transaction."""
    run, name, store = result.run, probe.name, batch.baselines
    if not run.conclusive:
        return state
    before, last = store.get(name)
    if before.request_hash not in (None, run.request_hash) and (
        before.request_hash == result.former_request_hash()
    ):
        before = before._replace(request_hash=run.request_hash)
    good, edited = run.outcome is not Outcome.FAIL, last.fingerprint != result.fingerprint
    if good and run.complete:
        last = changes.after_good_run(last, result.outline, run.phases, run.started_at, result.hide)
        if edited:
            store.put_settings(name, result.settings())
            last = last._replace(fingerprint=result.fingerprint)
    settings = probe.drifting
    afresh = settings is None or before.request_hash != run.request_hash
    if settings and edited and before.drifts:  # a higher `min_ratio` may allow them all
        afresh |= all(each.is_within(settings.min_ratio) for each in before.drifts.values())
    after, trends = Baseline(run.request_hash) if afresh else before, {}
    pasts: dict[str, Past] = {}
    if settings:
        measures, ratio = counted(run, result.measures, state.health), settings.min_ratio
        after, pasts = rule.advance(
            after,
            store.pasts(name),
            measures,
            run.started_at,
            ratio,
            good=good,
            left_out=run.times_left_out,
            timezone=probe.timezone,
        )
        trends = rule.trends(after, measures, ratio, {} if afresh else state.trends)
    store.put(name, Learnt(after, last), pasts)
    if drifts := list(after.drifts.values()):
        _tell(batch, probe, result, drifts, now)
    elif before.drifts:
        resolver = Resolver.CONFIG if afresh else Resolver.PROBE
        _end(batch.connection, name, Resolved(at=now, resolver=resolver, run_id=run.id))
        batch.keep(result)
    return state if trends == state.trends else replace(state, trends=trends)


def _tell(
    batch: Batch, probe: Probe, result: RunToStore, drifts: Sequence[Drift], now: float
) -> None:
    def changes_around(drift: Drift) -> tuple[Change, ...]:
        gap = drift.began_at - (drift.last_usual_at or 0.0)
        last = batch.baselines.get(probe.name).last_good
        found = changes.since(last, drift.began_at - _RUNS_BEFORE_AN_ONSET * gap)
        return tuple(found[: changes.MOST])

    connection = batch.connection
    before, context = (
        _open_incident(connection, probe.name),
        incidents.surroundings(connection, probe, now),
    )
    change = drift_incident.after_run(before, probe, drifts, result.run, context, changes_around)
    if change.incident != before:
        incidents.save(connection, change)
    if incidents.raises_an_alert(change):
        batch.keep(result, for_an_incident=True)


def _open_incident(connection: Connection, probe: str) -> Incident | None:
    incident = incidents.latest_in(connection, probe, Layer.TREND)
    return incident if incident and incident.resolved_at is None else None


def _end(
    connection: Connection, probe: str, event: Resolved, accepted: Sequence[Drift] = ()
) -> None:
    if incident := _open_incident(connection, probe):
        change = Update(incident).then(event)
        incidents.save(
            connection, drift_incident.with_values(change, accepted) if accepted else change
        )


def present(connection: Connection, probe: str) -> list[Drift]:
    """Return a probe's drifts as they are now. Its incident also lists those that have ended."""
    return list(Baselines(connection, [probe]).get(probe).baseline.drifts.values())


def accept(
    connection: Connection,
    probes: Collection[str],
    by: Actor,
    now: float,
    shown: Sequence[Shown] = (),
) -> dict[str, list[Drift]]:
    """Take the present values as usual, or those that were shown. Return them, by probe."""
    store, found = Baselines(connection, probes), {}
    for name in probes:
        before, last = store.get(name)
        before = as_shown(before, shown)
        if drifts := list(before.drifts.values()):
            after, pasts = rule.accepted(before)
            store.put(name, Learnt(after, last), pasts)
            text = f"Accepted as usual: {'; '.join(drift.words for drift in drifts)}"
            events.add_action(connection, by, now, "accept", text, name)
            _end(connection, name, Resolved(at=now, by=by, resolver=Resolver.ACCEPT), drifts)
            state, series = states.get(connection, name), {each.series for each in drifts}
            kept = {key: each for key, each in state.trends.items() if key not in series}
            states.put(connection, name, replace(state, trends=kept))
            found[name] = drifts
    store.write()
    return found


def was_accepted(
    connection: Connection, probe: str, shown: Sequence[Shown], since: float, hide: Hide
) -> bool:
    """Return whether just these values have been accepted since then, as by a double click."""
    incident = incidents.latest_in(connection, probe, Layer.TREND)
    if incident is None or incident.resolved_by is not Resolver.ACCEPT:
        return False
    names = {each.series for each in shown}
    taken = [drift for drift in incident.drifts if hide(drift.series) in names]
    return (incident.resolved_at or 0.0) >= since and not out_of_date(shown, taken, hide)
