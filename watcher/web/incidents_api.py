"""/api/v1: incidents, the audit log, and the webhook by which Alertmanager says it has paged."""

import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from sqlalchemy import Connection
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from watcher.model.evidence import parse_json
from watcher.model.reasons import Layer
from watcher.monitoring.entries import CorrectionEntry, FaultEntry, NoteEntry, SeenEntry
from watcher.monitoring.handling import check_nothing_is_new
from watcher.monitoring.incidents import Incident
from watcher.monitoring.people import Actor
from watcher.settings.access import Role
from watcher.settings.label_filter import labels_of
from watcher.store import events, incidents
from watcher.web.api import MAX_PAGE, backend_of, flag, number, page_before, page_size
from watcher.web.callers import actor_of, require_rights_over
from watcher.web.entries import MAX_BODY, body_of, json_object, valid_entry
from watcher.web.routes import RoleRoute
from watcher.web.team_filter import team_of

_TYPED = ("summary", "ticket", "tickets", "notes", "reason", "changes", "events")


def _records(
    request: Request, connection: Connection, found: Sequence[Incident]
) -> list[dict[str, Any]]:
    """What was typed at a terminal may have been through no removal of secrets."""
    hide, records = backend_of(request).config.redactor.data, incidents.records(connection, found)
    for record in records:
        record.update({key: hide(record[key]) for key in _TYPED})
        for alert in record["alerts"]:
            alert["changes"] = hide(alert["changes"])
    return records


async def _written(
    request: Request, work: Callable[[Connection], Incident], status: int = 200
) -> Response:
    [record] = await backend_of(request).store.write(lambda c: _records(request, c, [work(c)]))
    return JSONResponse(record, status)


async def _list(request: Request) -> Response:
    query, team, before = request.query_params, team_of(request), page_before(request)
    probes, limit = query.getlist("probe")[:MAX_PAGE] or None, page_size(request)
    is_open = flag(request, "open") if "open" in query else None

    def read(connection: Connection) -> list[dict[str, Any]]:
        found = incidents.latest(
            connection, probes=probes, team=team, is_open=is_open, before=before, limit=limit
        )
        return _records(request, connection, found)

    return JSONResponse(await backend_of(request).store.read(read))


async def _record(request: Request) -> Response:
    backend, by = backend_of(request), actor_of(request)
    entry = valid_entry(backend, FaultEntry, await json_object(request))
    require_rights_over(request, entry.probe, entry.promise)
    labels = labels_of(backend.config.probes, entry.probe)
    return await _written(
        request, lambda c: incidents.record(c, entry, by, time.time(), labels=labels), 201
    )


async def named_incident(request: Request) -> Incident:
    wanted = number(request.path_params["id"], "an id")
    return await backend_of(request).store.read(lambda c: incidents.get(c, wanted))


async def incident_to_act_on(request: Request) -> Incident:
    """Return the incident that the path names, or answer 403 if it is another team's."""
    incident = await named_incident(request)
    require_rights_over(request, incident.probe, incident.promise)
    return incident


async def _one(request: Request) -> Response:
    incident = await named_incident(request)
    [record] = await backend_of(request).store.read(lambda c: _records(request, c, [incident]))
    return JSONResponse(record)


def _unless_there_is_news(
    action: Callable[[Connection, int, Actor, float], Incident],
) -> Callable[[Request], Awaitable[Response]]:
    """Return a route's handler. It needs no body, and reads only `news_count` from one."""

    async def handle(request: Request) -> Response:
        incident, by = await incident_to_act_on(request), actor_of(request)
        sent = parse_json(await body_of(request, MAX_BODY))
        fields = {"news_count": sent.get("news_count")} if isinstance(sent, dict) else {}
        seen = valid_entry(backend_of(request), SeenEntry, fields)

        def act(connection: Connection) -> Incident:
            check_nothing_is_new(incidents.get(connection, incident.id), seen.news_count)
            return action(connection, incident.id, by, time.time())

        return await _written(request, act)

    return handle


async def _note(request: Request) -> Response:
    entry = valid_entry(backend_of(request), NoteEntry, await json_object(request))
    incident, by = await incident_to_act_on(request), actor_of(request)
    return await _written(request, lambda c: incidents.note(c, incident.id, entry, by, time.time()))


async def _correct(request: Request) -> Response:
    entry = valid_entry(backend_of(request), CorrectionEntry, await json_object(request))
    incident, by = await incident_to_act_on(request), actor_of(request)
    require_rights_over(request, entry.probe or incident.probe, entry.promise or incident.promise)
    return await _written(
        request, lambda c: incidents.correct(c, incident.id, entry, by, time.time())
    )


async def _audit(request: Request) -> Response:
    backend, limit, before = backend_of(request), page_size(request), page_before(request)
    found = await backend.store.read(lambda c: events.audit(c, limit, before=before))
    return JSONResponse(backend.config.redactor.data([entry.record() for entry in found]))


async def _alertmanager(request: Request) -> Response:
    backend = backend_of(request)
    alerts = (await json_object(request)).get("alerts")
    if not isinstance(alerts, list):
        raise HTTPException(400, "this is not an Alertmanager webhook: it has no list of alerts")
    firing = set()
    for alert in alerts:
        match alert:
            case {"status": "firing", "labels": {"probe": str(probe), "layer": str(layer)}}:
                if probe in backend.config.probes and layer in Layer.__members__.values():
                    firing.add((probe, layer, str(alert["labels"].get("reason", ""))))

    def stamp(connection: Connection) -> int:
        return sum(
            incidents.mark_alerted(connection, probe, layer, time.time(), reason)
            for probe, layer, reason in firing
        )

    return JSONResponse({"stamped": await backend.store.write(stamp)})


_ACTIONS = {
    "ack": _unless_there_is_news(incidents.acknowledge),
    "resolve": _unless_there_is_news(incidents.resolve),
    "note": _note,
    "correct": _correct,
}
ROUTES = [
    RoleRoute("/api/v1/incidents", _list, Role.VIEWER),
    RoleRoute("/api/v1/incidents", _record, Role.OPERATOR, methods=["POST"]),
    RoleRoute("/api/v1/incidents/{id}", _one, Role.VIEWER),
    *(
        RoleRoute(f"/api/v1/incidents/{{id}}/{name}", handler, Role.OPERATOR, methods=["POST"])
        for name, handler in _ACTIONS.items()
    ),
    RoleRoute("/api/v1/audit", _audit, Role.VIEWER),
    RoleRoute("/api/v1/alertmanager", _alertmanager, Role.METRICS, methods=["POST"]),
]
