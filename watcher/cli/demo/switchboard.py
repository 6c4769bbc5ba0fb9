"""The page `/demo`: a switch for each fault, and what the watcher made of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watcher.cli.demo.trials import Catch, FaultTrial, Trials
from watcher.demo.cases import DRIFTED
from watcher.model.reasons import Layer, Outcome
from watcher.model.run import RecordedFault
from watcher.monitoring.detection_time import total
from watcher.monitoring.incidents import Incident
from watcher.monitoring.state import ProbeState
from watcher.reports.snapshot import Snapshot
from watcher.settings.access import Role
from watcher.web.api import backend_of
from watcher.web.pages.forms import fields_of
from watcher.web.pages.rendering import page, redirect
from watcher.web.routes import RoleRoute


class Stage(StrEnum):
    """How far a fault has come, from its switch to the end of its incident."""

    LEFT_OUT = "left_out"
    LEARNING = "learning"
    OFF = "off"
    LOOKING = "looking"
    CAUGHT = "caught"
    RECOVERING = "recovering"
    INTERMITTENT = "intermittent"
    UNACKNOWLEDGED = "unacknowledged"
    RESOLVED = "resolved"


@dataclass(frozen=True)
class SwitchRow:
    trial: FaultTrial
    stage: Stage
    bound: float | None = None
    incident: int | None = None
    remark: str = ""
    changes: Sequence[str] = ()
    news_count: int = 0


class Switchboard:
    def __init__(self, trials: Trials, left_out: Mapping[str, str]) -> None:
        self._trials, self._left_out = trials, left_out

    def routes(self) -> list[RoleRoute]:
        return [
            RoleRoute("/demo", self._show, Role.VIEWER),
            RoleRoute(
                "/demo/off", self._mend_all, Role.ADMIN, methods=["POST"], needs_a_name=False
            ),
            RoleRoute(
                "/demo/{fault}", self._switch, Role.ADMIN, methods=["POST"], needs_a_name=False
            ),
        ]

    async def _show(self, request: Request) -> Response:
        snapshot = backend_of(request).snapshot()
        rows = [self._row(trial, snapshot) for trial in self._trials.by_fault.values()]
        unwatched = [each.promise for each in snapshot.coverage if not each.detectors]
        alert_path = snapshot.config.shared.alert_path
        return page(request, "demo.html", rows=rows, unwatched=unwatched, alert_path=alert_path)

    async def _switch(self, request: Request) -> Response:
        name = request.path_params["fault"]
        trial = self._trials.by_fault.get(name)
        if trial is None or trial.case.probe in self._left_out:
            raise HTTPException(404, "there is no such switch; /demo has them all")
        if (position := (await fields_of(request)).get("switch")) not in ("on", "off"):
            raise HTTPException(400, "send switch=on or switch=off")
        self._trials.faults.switch(name, on=position == "on")
        return redirect(request, f"demo#{name}")

    async def _mend_all(self, request: Request) -> Response:
        for name, trial in self._trials.by_fault.items():
            if trial.on:
                self._trials.faults.switch(name, on=False)
        return redirect(request, "demo")

    def _row(self, trial: FaultTrial, snapshot: Snapshot) -> SwitchRow:
        name, catch = trial.case.probe, trial.catch
        if (probe := snapshot.config.probes.get(name)) is None:
            why = self._left_out.get(name, f"the config has no probe named {name}")
            return SwitchRow(trial, Stage.LEFT_OUT, remark=why)
        if trial.case.reason == DRIFTED:
            return _drift_row(trial, snapshot, snapshot.state(probe))
        bound, state = total(snapshot.config.bound(probe)), snapshot.state(probe)
        if catch is None:
            # One fault can hide another: an empty translation has no paragraphs to damage.
            failing = state.summary if state.outcome is Outcome.FAIL else ""
            return SwitchRow(trial, Stage.LOOKING if trial.on else Stage.OFF, bound, remark=failing)
        trouble = state.health.troubles.get(catch.fault.layer)
        if trial.on:
            stage = Stage.CAUGHT
        elif trouble and trouble.sticky and trouble.good_runs:
            stage = Stage.UNACKNOWLEDGED
        elif trouble and trouble.alerted and trouble.intermittent and trial.passed_since:
            stage = Stage.INTERMITTENT
        elif trouble and not trial.passed_since:
            stage = Stage.RECOVERING
        else:
            return SwitchRow(trial, Stage.RESOLVED, bound)
        if (incident := _open_in(snapshot, name, catch.fault.layer)) is None:
            return SwitchRow(trial, stage, bound)
        return SwitchRow(
            trial,
            stage,
            bound,
            incident.id,
            changes=incident.changes_in_words,
            news_count=incident.news_count,
        )


def _open_in(snapshot: Snapshot, probe: str, layer: Layer) -> Incident | None:
    return next((i for i in snapshot.incidents if (i.probe, i.layer) == (probe, layer)), None)


def _drift_row(trial: FaultTrial, snapshot: Snapshot, state: ProbeState) -> SwitchRow:
    """No run shows a drift, so its incident is the catch. It has no bound."""
    incident = _open_in(snapshot, trial.case.probe, Layer.TREND)
    if incident and incident.run_id and trial.since is not None and not trial.catch:
        seen = RecordedFault(DRIFTED, Layer.TREND, incident.summary)
        trial.catch = Catch(incident.run_id, seen, max(0.0, incident.detected_at - trial.since))
    if trial.catch and incident:
        stage = Stage.CAUGHT if trial.on else Stage.RECOVERING
        return SwitchRow(trial, stage, incident=incident.id)
    if trial.catch or trial.on:
        return SwitchRow(trial, Stage.RESOLVED if trial.catch else Stage.LOOKING)
    if trial.case.runs_to_learn:
        knows = sum(state.runs.values()) > trial.case.runs_to_learn
    else:
        knows = any(trial.case.words in series for series in state.trends)
    return SwitchRow(trial, Stage.OFF if knows else Stage.LEARNING)
