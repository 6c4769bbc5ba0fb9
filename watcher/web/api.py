"""/api/v1: probes, runs and coverage."""

import json
import time
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from watcher.base.time import timestamp
from watcher.reports.coverage import smallest_changes
from watcher.reports.snapshot import Snapshot
from watcher.settings.access import Role
from watcher.settings.probe import Probe
from watcher.store import runs, triggers
from watcher.web.backend import Backend
from watcher.web.callers import actor_of, require_rights_over
from watcher.web.routes import RoleRoute
from watcher.web.team_filter import team_of

MAX_PAGE = 1000


def backend_of(request: Request) -> Backend:
    return request.app.state.backend  # type: ignore[no-any-return]


def number(text: str, name: str, most: int = 2**62) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 20 and 0 < int(text) <= most):
        raise HTTPException(400, f"{name} must be a number from 1 to {most}")
    return int(text)


def page_size(request: Request) -> int:
    return number(request.query_params.get("limit", "100"), "limit", MAX_PAGE)


def page_before(request: Request) -> int | None:
    """Return the id at which the previous page of a list ended, if the query gives one."""
    query = request.query_params
    return number(query["before"], "before") if "before" in query else None


def flag(request: Request, name: str) -> bool:
    return request.query_params.get(name, "false").lower() not in ("0", "false", "no")


def _probe_record(snapshot: Snapshot, probe: Probe) -> dict[str, Any]:
    state = snapshot.state(probe)
    # A job on `every` has no slots ahead of its last signal.
    has_no_slots = probe.paused or (probe.listens and probe.every)
    times = {
        "last_run_at": state.last_run_at,
        "last_success_at": state.last_success_at,
        "next_slot_at": None if has_no_slots else probe.schedule.next(snapshot.now),
        "deadline_at": snapshot.deadline(probe),
    }
    return {
        "name": probe.name,
        "kind": probe.kind,
        "severity": probe.severity,
        "labels": snapshot.config.redactor.data(probe.labels),
        "description": snapshot.config.redactor.data(probe.description),
        "paused": probe.paused,
        "muted": snapshot.config.redactor.data(snapshot.muted.get(probe.name)),
        "outcome": state.outcome,
        "reason": state.reason,
        "summary": state.summary,
        "last_run": state.last_run_id,
        **{name: at and timestamp(at) for name, at in times.items()},
        "leftovers": snapshot.leftovers.get(probe.name, 0),
        "smallest_changes": smallest_changes(probe, state),
    }


def named_probe(request: Request) -> Probe:
    probe = backend_of(request).config.probes.get(request.path_params["name"])
    if probe is None:
        raise HTTPException(404, "there is no such probe")
    return probe


def probe_to_act_on(request: Request) -> Probe:
    """Return the probe that the path names, or answer 403 if it is another team's."""
    probe = named_probe(request)
    require_rights_over(request, probe.name)
    return probe


async def _probes(request: Request) -> Response:
    snapshot = backend_of(request).snapshot()
    probes = (team_of(request) or snapshot.config).probes
    return JSONResponse([_probe_record(snapshot, probe) for probe in probes.values()])


async def _probe(request: Request) -> Response:
    return JSONResponse(_probe_record(backend_of(request).snapshot(), named_probe(request)))


async def _trigger(request: Request) -> Response:
    probe, store, by = probe_to_act_on(request), backend_of(request).store, actor_of(request)
    if probe.paused:
        raise HTTPException(409, "the probe is paused")
    run_id = await store.write(lambda c: triggers.ask(c, probe.name, by, time.time()))
    return JSONResponse({"probe": probe.name, "run": run_id}, 202)


async def _runs(request: Request) -> Response:
    query, limit, failed = request.query_params, page_size(request), flag(request, "failed")
    probes, before = query.getlist("probe")[:MAX_PAGE] or None, query.get("before")
    if team := team_of(request):
        probes = [name for name in probes or team.probes if name in team.probes]
    found = await backend_of(request).store.read(
        lambda c: runs.latest(c, probes=probes, failed=failed, limit=limit, before=before)
    )
    return JSONResponse([run.record() for run in found])


async def _run(request: Request) -> Response:
    store = backend_of(request).store
    found = await store.read(lambda c: runs.starting_with(c, request.path_params["id"]))
    if len(found) != 1:
        raise HTTPException(404, "there is no such run")
    evidence = await store.read(lambda c: runs.evidence_of(c, found[0].id))
    return JSONResponse(found[0].record() | {"evidence": evidence and json.loads(evidence)})


async def _coverage(request: Request) -> Response:
    snapshot, team = backend_of(request).snapshot(), team_of(request)
    found = (each for each in snapshot.coverage if not team or each.promise.name in team.promises)
    return JSONResponse(snapshot.config.redactor.data([each.record() for each in found]))


ROUTES = [
    RoleRoute("/api/v1/coverage", _coverage, Role.VIEWER),
    RoleRoute("/api/v1/probes", _probes, Role.VIEWER),
    RoleRoute("/api/v1/probes/{name}", _probe, Role.VIEWER),
    RoleRoute("/api/v1/probes/{name}/trigger", _trigger, Role.OPERATOR, methods=["POST"]),
    RoleRoute("/api/v1/runs", _runs, Role.VIEWER),
    RoleRoute("/api/v1/runs/{id}", _run, Role.VIEWER),
]
