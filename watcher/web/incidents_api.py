"""/api/v1: incidents, silences, marks, and the webhook by which Alertmanager says it has paged."""

import time
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError
from sqlalchemy import Connection
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from watcher.base.fields import Settings
from watcher.config.loaded import NoSuchProbe, match_names
from watcher.config.problems import explain
from watcher.model.evidence import parse_json
from watcher.model.reasons import Layer
from watcher.monitoring.entries import FaultEntry, MarkEntry, NoteEntry, SilenceEntry
from watcher.monitoring.incidents import Incident
from watcher.monitoring.marks import Mark
from watcher.monitoring.muting import Silence
from watcher.settings.access import Role
from watcher.store import incidents, marks, silences
from watcher.web.api import MAX_PAGE, backend_of, flag, number, page_size
from watcher.web.backend import Backend
from watcher.web.routes import RoleRoute

MAX_BODY = 10_000_000
_TYPED = ("summary", "ticket", "tickets", "notes", "reason", "changes", "text", "url")

S = TypeVar("S", bound=Settings)


async def body_of(request: Request, most: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise HTTPException(413, f"the body is larger than the limit of {most / 1e6:g} MB")
    return bytes(body)


async def _object(request: Request) -> dict[str, Any]:
    if not isinstance(found := parse_json(await body_of(request, MAX_BODY)), dict):
        raise HTTPException(400, "the body must be a JSON object")
    return found


def valid_entry(backend: Backend, model: type[S], fields: Mapping[str, Any]) -> S:
    """An entry without secrets, or a 400 that says what is wrong with it."""
    try:
        cleaned = backend.config.redactor.data(dict(fields))
        return model.model_validate(cleaned, context={"now": time.time()})
    except ValidationError as error:
        told = (": ".join([*map(str, place), message]) for place, message in explain(error))
        raise HTTPException(400, "; ".join(told)) from None


def silence_entry(backend: Backend, fields: Mapping[str, Any]) -> SilenceEntry:
    entry = valid_entry(backend, SilenceEntry, fields)
    _check_probe(backend, entry.probe)
    return entry


def _check_probe(backend: Backend, pattern: str) -> None:
    try:
        match_names(backend.config.probes, [pattern])
    except NoSuchProbe as error:
        raise HTTPException(400, str(error)) from None


def _id(request: Request) -> int:
    return number(request.path_params["id"], "an id")


def _shown(request: Request, entry: Incident | Silence | Mark) -> dict[str, Any]:
    """What was typed at a terminal has been through no removal of secrets."""
    hide = backend_of(request).config.redactor.data
    record = entry.record()
    for alert in record.get("alerts", ()):
        alert["changes"] = hide(alert["changes"])
    return {key: hide(value) if key in _TYPED else value for key, value in record.items()}


async def _incidents(request: Request) -> Response:
    query, backend = request.query_params, backend_of(request)
    if request.method == "POST":
        entry = valid_entry(backend, FaultEntry, await _object(request))
        recorded = await backend.store.write(lambda c: incidents.record(c, entry))
        return JSONResponse(recorded.record(), 201)
    probes, limit = query.getlist("probe")[:MAX_PAGE] or None, page_size(request)
    is_open = flag(request, "open") if "open" in query else None
    before = number(query["before"], "before") if "before" in query else None
    found = await backend.store.read(
        lambda c: incidents.latest(c, probes=probes, is_open=is_open, before=before, limit=limit)
    )
    return JSONResponse([_shown(request, each) for each in found])


async def named_incident(request: Request) -> Incident:
    wanted = _id(request)
    return await backend_of(request).store.read(lambda c: incidents.get(c, wanted))


async def _incident(request: Request) -> Response:
    return JSONResponse(_shown(request, await named_incident(request)))


async def _act(request: Request) -> Response:
    wanted, action, store = _id(request), request.path_params["action"], backend_of(request).store
    if action == "note":
        entry = valid_entry(backend_of(request), NoteEntry, await _object(request))
        done = store.write(lambda c: incidents.note(c, wanted, entry, time.time()))
    elif action == "ack":
        done = store.write(lambda c: incidents.acknowledge(c, wanted, time.time()))
    elif action == "resolve":
        done = store.write(lambda c: incidents.resolve(c, wanted, time.time()))
    else:
        raise HTTPException(404, "an incident takes ack, resolve or note")
    return JSONResponse(_shown(request, await done))


async def _silences(request: Request) -> Response:
    backend = backend_of(request)
    if request.method != "POST":
        found = await backend.store.read(lambda c: silences.active(c, time.time()))
        return JSONResponse([_shown(request, each) for each in found])
    entry = silence_entry(backend, await _object(request))
    added = await backend.store.write(lambda c: silences.add(c, entry, time.time()))
    return JSONResponse(added.record(), 201)


async def _end_silence(request: Request) -> Response:
    wanted = _id(request)
    ended = await backend_of(request).store.write(lambda c: silences.end(c, wanted, time.time()))
    if ended is None:
        raise HTTPException(404, "there is no such silence, or it has ended")
    return JSONResponse(_shown(request, ended))


async def _marks(request: Request) -> Response:
    backend = backend_of(request)
    if request.method != "POST":
        limit = page_size(request)
        found = await backend.store.read(lambda c: marks.latest(c, limit))
        return JSONResponse([_shown(request, each) for each in found])
    entry = valid_entry(backend, MarkEntry, await _object(request))
    _check_probe(backend, entry.probe)
    added = await backend.store.write(lambda c: incidents.mark(c, entry, time.time()))
    return JSONResponse(added.record(), 201)


async def _alertmanager(request: Request) -> Response:
    backend = backend_of(request)
    alerts = (await _object(request)).get("alerts")
    if not isinstance(alerts, list):
        raise HTTPException(400, "this is not an Alertmanager webhook: it has no list of alerts")
    firing = set()
    for alert in alerts:
        match alert:
            case {"status": "firing", "labels": {"probe": str(probe), "layer": str(layer)}}:
                if probe in backend.config.probes and layer in Layer.__members__.values():
                    firing.add((probe, layer))

    def stamp(connection: Connection) -> int:
        return sum(incidents.mark_alerted(connection, *each, time.time()) for each in firing)

    return JSONResponse({"stamped": await backend.store.write(stamp)})


ROUTES = [
    RoleRoute("/api/v1/incidents", _incidents, Role.VIEWER),
    RoleRoute("/api/v1/incidents", _incidents, Role.OPERATOR, methods=["POST"]),
    RoleRoute("/api/v1/incidents/{id}", _incident, Role.VIEWER),
    RoleRoute("/api/v1/incidents/{id}/{action}", _act, Role.OPERATOR, methods=["POST"]),
    RoleRoute("/api/v1/silences", _silences, Role.VIEWER),
    RoleRoute("/api/v1/silences", _silences, Role.OPERATOR, methods=["POST"]),
    RoleRoute("/api/v1/silences/{id}", _end_silence, Role.OPERATOR, methods=["DELETE"]),
    RoleRoute("/api/v1/marks", _marks, Role.VIEWER),
    RoleRoute("/api/v1/marks", _marks, Role.OPERATOR, methods=["POST"]),
    RoleRoute("/api/v1/alertmanager", _alertmanager, Role.METRICS, methods=["POST"]),
]
