"""The pages of incidents: the list, one incident, and what a person can do about it."""

import time

from sqlalchemy import Connection
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watcher.model.reasons import Layer
from watcher.monitoring.entries import NoteEntry
from watcher.monitoring.messages import how_resolved
from watcher.settings.access import Role
from watcher.store import drifts, incidents, page_queries
from watcher.web.api import backend_of, number
from watcher.web.callers import actor_of
from watcher.web.entries import valid_entry
from watcher.web.incidents_api import incident_to_act_on, named_incident
from watcher.web.pages.forms import Form, Refused, confirm, form_of
from watcher.web.pages.rendering import page
from watcher.web.pages.runbooks import anchor_for
from watcher.web.pages.search import matches, terms_of
from watcher.web.pages.silences import end_silence, silences_of, start_silence
from watcher.web.routes import RoleRoute

PAGE = 50
_STATES = {"": None, "open": True, "resolved": False}
_ANCHORS = {"note": "notes", "silence": "silence", "unsilence": "silence"}


async def _list(request: Request) -> Response:
    query = request.query_params
    state, probe = query.get("state", ""), query.get("probe", "").strip()
    search = query.get("q", "").strip()
    if state not in _STATES:
        raise HTTPException(400, "state must be open or resolved")
    before = number(query["before"], "before") if "before" in query else None
    probes = [probe] if probe else await _probes_matching(request, search)
    found = await backend_of(request).store.read(
        lambda c: incidents.latest(
            c, probes=probes, is_open=_STATES[state], before=before, limit=PAGE + 1
        )
    )
    return page(
        request,
        "incidents.html",
        incidents=found[:PAGE],
        older=found[PAGE - 1].id if len(found) > PAGE else None,
        state=state,
        search=probe or search,
        muted=backend_of(request).snapshot().muted,
    )


async def _probes_matching(request: Request, search: str) -> list[str] | None:
    if not (terms := terms_of(search)):
        return None
    backend = backend_of(request)
    labels = {name: probe.labels for name, probe in backend.config.probes.items()}
    names = await backend.store.read(page_queries.probes_with_incidents)
    return [name for name in names if matches(terms, name, labels.get(name, {}))]


async def _one(request: Request, refused: Refused | None = None) -> Response:
    backend, incident = backend_of(request), await named_incident(request)
    probe = backend.config.probes.get(incident.probe or "")
    drifted = list(incident.drifts)
    if drifted and probe and incident.resolved_at is None:
        drifted = await backend.store.read(lambda c: drifts.present(c, probe.name))
    return page(
        request,
        "incident.html",
        status=400 if refused else 200,
        incident=incident,
        drifts=drifted,
        probe=probe,
        promises=backend.config.promises_of(probe.name) if probe else [],
        silences=await silences_of(request, incident.probe),
        muted=probe and backend.snapshot().muted.get(probe.name),
        runbook_anchor=anchor_for(incident),
        layers=list(Layer),
        how_resolved=how_resolved,
        refused=refused,
    )


async def _write(request: Request, form: Form, wanted: int, action: str) -> Refused | None:
    """The three buttons of the note's form each save what was typed into it."""
    backend, by, entry = backend_of(request), actor_of(request), None
    try:
        if form.typed or action == "note":
            entry = valid_entry(backend, NoteEntry, form.typed)
    except HTTPException as error:
        return Refused("note", error.detail, form.typed)

    def write(connection: Connection) -> None:
        now, notes = time.time(), incidents.get(connection, wanted).notes
        if entry:
            is_there = any(each.text == entry.text and each.at >= form.shown_at for each in notes)
            new = entry.model_copy(update={"text": None}) if is_there else entry
            incidents.note(connection, wanted, new, by, now)
        if action == "ack":
            incidents.acknowledge(connection, wanted, by, now)
        elif action == "resolve":
            incidents.resolve(connection, wanted, by, now)

    await backend.store.write(write)
    return None


async def _act(request: Request) -> Response:
    incident, form, refused = await incident_to_act_on(request), await form_of(request), None
    match action := request.path_params["action"]:
        case "ack" | "resolve" | "note":
            refused = await _write(request, form, incident.id, action)
        case "silence":
            refused = await start_silence(request, form, incident.probe)
        case "unsilence":
            await end_silence(request, form)
        case _:
            raise HTTPException(404, "an incident takes ack, resolve, note, silence or unsilence")
    if refused:
        return await _one(request, refused)
    done = f"{action}_note" if action in ("ack", "resolve") and form.typed else action
    return await confirm(request, f"incidents/{incident.id}", done, _ANCHORS.get(action, ""))


ROUTES = [
    RoleRoute("/incidents", _list, Role.VIEWER),
    RoleRoute("/incidents/{id}", _one, Role.VIEWER),
    RoleRoute("/incidents/{id}/{action}", _act, Role.OPERATOR, methods=["POST"]),
]
