"""The pages of incidents: the list, one incident, and what a person can do about it."""

import time

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from watcher.model.reasons import Layer
from watcher.monitoring.entries import NoteEntry
from watcher.monitoring.incidents import Incident
from watcher.monitoring.messages import how_resolved
from watcher.store import incidents
from watcher.web.api import backend_of, number
from watcher.web.incidents_api import named_incident, valid_entry
from watcher.web.pages.forms import Refused, end_silence, fields_of, silences_of, start_silence
from watcher.web.pages.rendering import page, redirect
from watcher.web.pages.runbooks import anchor_for

PAGE = 50
_STATES = {"": None, "open": True, "resolved": False}


async def _list(request: Request) -> Response:
    query = request.query_params
    state, probe = query.get("state", ""), query.get("probe", "").strip()
    if state not in _STATES:
        raise HTTPException(400, "state must be open or resolved")
    before = number(query["before"], "before") if "before" in query else None
    probes, is_open = [probe] if probe else None, _STATES[state]
    found = await backend_of(request).store.read(
        lambda c: incidents.latest(c, probes=probes, is_open=is_open, before=before, limit=PAGE + 1)
    )
    older = found[PAGE - 1].id if len(found) > PAGE else None
    shown = found[:PAGE]
    return page(request, "incidents.html", incidents=shown, older=older, state=state, probe=probe)


async def _one(request: Request, refused: Refused | None = None) -> Response:
    backend, incident = backend_of(request), await named_incident(request)
    probe = backend.config.probes.get(incident.probe or "")
    return page(
        request,
        "incident.html",
        status=400 if refused else 200,
        incident=incident,
        probe=probe,
        promises=backend.config.promises_of(probe.name) if probe else [],
        silences=await silences_of(request, incident.probe),
        muted=probe and backend.snapshot().muted.get(probe.name),
        runbook_anchor=anchor_for(incident),
        layers=list(Layer),
        how_resolved=how_resolved,
        refused=refused,
    )


async def _note(request: Request, incident: Incident) -> Refused | None:
    backend, typed = backend_of(request), await fields_of(request)
    try:
        entry = valid_entry(backend, NoteEntry, typed)
    except HTTPException as error:
        return Refused("note", error.detail, typed)
    await backend.store.write(lambda c: incidents.note(c, incident.id, entry, time.time()))
    return None


async def _act(request: Request) -> Response:
    store, incident, refused = backend_of(request).store, await named_incident(request), None
    match request.path_params["action"]:
        case "ack":
            await store.write(lambda c: incidents.acknowledge(c, incident.id, time.time()))
        case "resolve":
            await store.write(lambda c: incidents.resolve(c, incident.id, time.time()))
        case "note":
            refused = await _note(request, incident)
        case "silence":
            refused = await start_silence(request, incident.probe)
        case "unsilence":
            await end_silence(request)
        case _:
            raise HTTPException(404, "an incident takes ack, resolve, note, silence or unsilence")
    if refused:
        return await _one(request, refused)
    return redirect(request, f"incidents/{incident.id}")


ROUTES = [
    Route("/incidents", _list),
    Route("/incidents/{id}", _one),
    Route("/incidents/{id}/{action}", _act, methods=["POST"]),
]
