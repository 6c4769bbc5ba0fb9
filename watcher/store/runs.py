"""Runs and their evidence, and the rule for which evidence is kept."""

import json
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from watcher.checks.outline import Outline
from watcher.model.drift import Measure
from watcher.model.host_load import HostLoad
from watcher.model.reasons import Layer, Outcome
from watcher.model.run import Run, Trigger
from watcher.monitoring.state import ProbeState
from watcher.store.baselines import Baselines
from watcher.store.tables import evidence, runs

_PASS_RENEWED_AFTER = 3600.0
_INSERT = insert(runs)
_HELD = (evidence.c.probe == bindparam("name")) & (evidence.c.hold == bindparam("held"))
_KEEP = insert(evidence)
_DROP_HELD = delete(evidence).where(_HELD)
_LET_GO = update(evidence).where(_HELD).values(hold=None)


class Hold(StrEnum):
    """Why a piece of evidence is treated unlike the rest."""

    PASS = "pass"
    """The probe's one recent pass: replaced by the next. It does not age."""
    LATEST = "latest"
    """The latest of a streak of like failures: replaced by the next."""
    INCIDENT = "incident"
    """What an incident began with. It does not age."""
    PAST_INCIDENT = "past_incident"
    """The same, once pruning for size has found the incident to be over."""


@dataclass(frozen=True)
class RunToStore:
    """A finished run, ready to be stored."""

    run: Run
    fingerprint: str
    evidence: Callable[[], bytes]
    """JSON without secrets. Most passes keep none, so it is made on demand."""
    measures: Sequence[Measure] = ()
    host_load: HostLoad | None = None
    """None if the watcher does not time this kind of run itself, as with a job."""
    outline: Outline = field(default_factory=dict)
    hide: Callable[[str], str] = str
    """Removes the secrets from a part of the outline."""
    settings: Callable[[], dict[str, str]] = dict
    former_request_hash: Callable[[], str] = str
    """The hash under which an earlier release may have stored its probe's baseline."""


def add(connection: Connection, *added: Run) -> None:
    rows = [
        {
            "id": run.id,
            "probe": run.probe,
            "manual": run.trigger is Trigger.MANUAL,
            "started_at": run.started_at,
            "outcome": run.outcome.value,
            "reason": run.reason,
            "layer": run.layer and run.layer.value,
            "record": json.dumps(run.record(), separators=(",", ":")),
        }
        for run in added
    ]
    if rows:
        connection.execute(_INSERT, rows)


def add_uncounted(connection: Connection, result: RunToStore) -> None:
    add(connection, result.run)
    connection.execute(_KEEP, _evidence_row(result, None))


class Batch:
    """Counted runs that go into one transaction, in few statements. `write` ends it."""

    def __init__(self, connection: Connection, probes: Collection[str] = ()) -> None:
        self.connection, self.baselines = connection, Baselines(connection, probes)
        self._kept: dict[str, tuple[RunToStore, bool]] = {}
        self._runs: list[Run] = []
        self._passes: dict[str, RunToStore] = {}

    def add(self, result: RunToStore, state: ProbeState, *, has_media: bool = False) -> ProbeState:
        """Keep evidence for the first and latest of a streak, and for one recent pass.

        Where a pass has an image or a video to look at, that is always the very latest one.
        """
        run, execute = result.run, self.connection.execute
        self._runs.append(run)
        latest = _latest_of(run.probe)
        streak = None if run.outcome is Outcome.PASS else " ".join([run.outcome, *run.reasons])
        if streak and streak == state.streak:
            execute(_DROP_HELD, latest)
            execute(_KEEP, _evidence_row(result, Hold.LATEST))
            return state
        if state.streak:
            execute(_LET_GO, latest)
        state = state if streak == state.streak else replace(state, streak=streak)
        if streak:
            execute(_KEEP, _evidence_row(result, None))
        elif (
            has_media
            or state.pass_kept_for != result.fingerprint
            or abs(run.started_at - (state.pass_kept_at or 0.0)) >= _PASS_RENEWED_AFTER
        ):
            self._passes[run.probe] = result
            state = replace(state, pass_kept_at=run.started_at, pass_kept_for=result.fingerprint)
        return state

    def keep(self, result: RunToStore, *, for_an_incident: bool = False) -> None:
        """Keep a run's evidence, whatever the rule in `add` says."""
        if for_an_incident or result.run.id not in self._kept:
            self._kept[result.run.id] = result, for_an_incident

    def write(self) -> None:
        add(self.connection, *self._runs)
        self.baselines.write()
        execute = self.connection.execute
        # A run that is kept takes no hold under which the next would replace it.
        if passes := [each for each in self._passes.values() if each.run.id not in self._kept]:
            execute(_DROP_HELD, [{"name": e.run.probe, "held": Hold.PASS.value} for e in passes])
            execute(_KEEP, [_evidence_row(each, Hold.PASS) for each in passes])
        for run_id, (result, for_an_incident) in self._kept.items():
            if not self.connection.scalar(select(evidence.c.run_id).filter_by(run_id=run_id)):
                execute(_KEEP, _evidence_row(result, None))
            execute(_LET_GO.filter_by(run_id=run_id), _latest_of(result.run.probe))
            if for_an_incident:
                hold_for_incident(self.connection, [run_id])


def _latest_of(probe: str) -> dict[str, str]:
    return {"name": probe, "held": Hold.LATEST.value}


def _evidence_row(result: RunToStore, hold: Hold | None) -> dict[str, object]:
    row = {"run_id": result.run.id, "probe": result.run.probe, "hold": hold and hold.value}
    return {**row, "data": zlib.compress(result.evidence(), 1)}


def hold_for_incident(connection: Connection, run_ids: Collection[str]) -> None:
    held = update(evidence).where(evidence.c.run_id.in_(run_ids))
    connection.execute(held.values(hold=Hold.INCIDENT.value))


def latest(
    connection: Connection,
    *,
    probes: Collection[str] | None = None,
    failed: bool = False,
    limit: int | None = None,
    before: str | None = None,
) -> list[Run]:
    """Runs, newest first. `before` is the id at which the previous page ended."""
    query = select(runs.c.record).order_by(runs.c.started_at.desc(), runs.c.id.desc()).limit(limit)
    if probes is not None:
        query = query.where(runs.c.probe.in_(probes))
    if failed:
        query = query.where(runs.c.outcome == Outcome.FAIL.value)
    if before:
        edge = select(runs.c.started_at).where(runs.c.id == before).scalar_subquery()
        earlier = (runs.c.started_at < edge) | (runs.c.id < before)
        query = query.where(runs.c.started_at <= edge, earlier)
    return [Run.from_record(json.loads(record)) for record in connection.scalars(query)]


def of_probe(connection: Connection, probe: str) -> Iterator[Run]:
    """Oldest first."""
    query = select(runs.c.record).filter_by(probe=probe).order_by(runs.c.started_at, runs.c.id)
    for record in connection.scalars(query.execution_options(yield_per=1000)):
        yield Run.from_record(json.loads(record))


def probe_names(connection: Connection) -> list[str]:
    return list(connection.scalars(select(runs.c.probe).distinct()))


def starting_with(connection: Connection, prefix: str) -> list[Run]:
    """The runs that an id, or its beginning, could mean: at most two."""
    prefix = prefix.strip().upper()
    query = select(runs.c.record).where(runs.c.id.between(prefix, prefix.ljust(26, "Z"))).limit(2)
    return [Run.from_record(json.loads(record)) for record in connection.scalars(query)]


def with_evidence(
    connection: Connection,
    *,
    probe: str | None = None,
    outcome: Outcome | None = None,
    layer: Layer | None = None,
    limit: int,
) -> list[Run]:
    """Runs that have evidence, newest first. It searches the evidence, which is far smaller."""
    kept = select(evidence.c.run_id)
    if probe is not None:
        kept = kept.where(evidence.c.probe == probe)
    query = select(runs.c.record).where(runs.c.id.in_(kept))
    if outcome:
        query = query.where(runs.c.outcome == outcome.value)
    if layer:
        query = query.where(runs.c.layer == layer.value)
    found = connection.scalars(query.order_by(runs.c.id.desc()).limit(limit))
    return [Run.from_record(json.loads(record)) for record in found]


def evidence_of(connection: Connection, run_id: str) -> bytes | None:
    data = connection.scalar(select(evidence.c.data).where(evidence.c.run_id == run_id))
    return zlib.decompress(data) if data else None
