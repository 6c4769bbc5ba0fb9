"""The page of one incident, and the route that its forms are sent to."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watcher.model.debt import Loss
from watcher.model.drift import Drift
from watcher.model.reasons import Layer
from watcher.model.run import Run
from watcher.monitoring.events import IncidentEvent
from watcher.monitoring.incidents import Incident
from watcher.monitoring.state import ProbeState
from watcher.monitoring.troubles import faults_by_layer
from watcher.settings.access import Role
from watcher.store import drifts, events, incidents, losses, runs, states
from watcher.web.api import backend_of
from watcher.web.incidents_api import incident_to_act_on, named_incident
from watcher.web.pages import accepting, asked_runs, exhibits, incident_forms
from watcher.web.pages.briefing import Briefing, last_alert
from watcher.web.pages.forms import Form, Refused, confirm, form_of
from watcher.web.pages.rendering import page, page_number
from watcher.web.pages.runbooks import anchor_for
from watcher.web.pages.silences import end_silence, silences_of, start_silence
from watcher.web.pages.visitor import visitor_of
from watcher.web.pages.whereabouts import place_of_fault
from watcher.web.routes import RoleRoute

EVENTS_A_PAGE = 50
_ANCHORS = {"note": "notes", "remove_ticket": "notes", "silence": "silence", "unsilence": "silence"}


@dataclass(frozen=True)
class _StoredIncident:
    """All that the page shows from the store, read at one moment so that its parts agree."""

    incident: Incident
    state: ProbeState
    timeline: Sequence[IncidentEvent]
    drifts: Sequence[Drift]
    losses: Sequence[Loss]
    run: Run | None
    """The probe's latest run if it shows this incident's fault, or else the latest alert's run."""
    evidence: bytes | None


def _read(connection: Connection, number: int) -> _StoredIncident:
    incident = incidents.get(connection, number)
    probe = incident.probe or ""
    state = states.get(connection, probe)
    run = _run_to_show(connection, incident, state)
    is_drifting = incident.drifts and incident.resolved_at is None
    return _StoredIncident(
        incident=incident,
        state=state,
        timeline=events.timelines(connection, [number])[number],
        drifts=drifts.present(connection, probe) if is_drifting else incident.drifts,
        losses=losses.of_probe(connection, probe),
        run=run,
        evidence=runs.evidence_of(connection, run.id) if run else None,
    )


def _run_to_show(connection: Connection, incident: Incident, state: ProbeState) -> Run | None:
    """Another request may be failing now than when the alert was raised."""
    if not (alert := last_alert(incident)):
        return None
    if incident.resolved_at is None and state.last_run_id:
        for run in runs.starting_with(connection, state.last_run_id):
            if incident.layer in faults_by_layer(run):
                return run
    return next(iter(runs.starting_with(connection, alert.run_id)), None) if alert.run_id else None


async def _show(request: Request, refused: Refused | None = None) -> Response:
    backend, named = backend_of(request), await named_incident(request)
    asked = await asked_runs.look_up(request, named.probe or "")
    stored = await backend.store.read(lambda c: _read(c, named.id))
    silences = await silences_of(request, named.probe)
    snapshot, incident, run = backend.snapshot(), stored.incident, stored.run
    brief = Briefing(incident, stored.state, bool(stored.losses), snapshot, visitor_of(request))
    config, probe = snapshot.config, brief.probe
    number = page_number(request, len(stored.timeline), EVENTS_A_PAGE)
    from_here_on = stored.timeline[::-1][(number - 1) * EVENTS_A_PAGE :]

    def render() -> Response:
        kept = exhibits.read(run.kind, stored.evidence) if run and stored.evidence else None
        visits = kept.evidence.visits if kept else ()
        return page(
            request,
            "incident.html",
            status=refused.status if refused else 200,
            incident=incident,
            brief=brief,
            place=place_of_fault(incident.layer, run, visits, probe, config.targets),
            drifts=stored.drifts,
            losses=stored.losses,
            shown_losses=accepting.keys_of(stored.losses),
            shown_holder=incident_forms.holder_key(incident),
            tickets=incident_forms.tickets_by_key(request, incident),
            probe=probe,
            promises=config.promises_of(probe.name) if probe else [],
            silences=silences,
            timeline=from_here_on[:EVENTS_A_PAGE],
            number=number,
            has_older_events=len(from_here_on) > EVENTS_A_PAGE,
            runbook_anchor=anchor_for(incident),
            layers=list(Layer),
            asked=asked,
            refused=refused,
        )

    return await asyncio.to_thread(render)


async def _do(request: Request, form: Form, incident: Incident, action: str) -> str | Refused:
    """Return the name of the words that confirm the action, or why it was refused."""
    match action:
        case "ack" | "resolve" | "note":
            return await incident_forms.handle(request, form, incident.id, action)
        case "correct" | "withdraw":
            return await incident_forms.correct(request, form, incident, action)
        case "remove_ticket":
            return await incident_forms.remove_ticket(request, form, incident.id)
        case "accept_loss":
            return await accepting.accept_losses(request, form, incident.probe or "")
        case "silence":
            return await start_silence(request, form, incident.probe, incident.id)
        case "unsilence":
            return await end_silence(request, form, incident.probe)
    others = "run, silence, unsilence, accept_loss, correct, withdraw or remove_ticket"
    raise HTTPException(404, f"an incident takes ack, resolve, note, {others}")


async def _act(request: Request) -> Response:
    incident, form = await incident_to_act_on(request), await form_of(request)
    path, action = f"incidents/{incident.id}", request.path_params["action"]
    if action == "run":
        return await asked_runs.ask(request, form, incident.probe or "", path)
    if isinstance(outcome := await _do(request, form, incident, action), Refused):
        return await _show(request, outcome)
    return await confirm(request, path, outcome, _ANCHORS.get(action, ""))


ROUTES = [
    RoleRoute("/incidents/{id}", _show, Role.VIEWER),
    RoleRoute("/incidents/{id}/{action}", _act, Role.OPERATOR, methods=["POST"]),
]
