"""The page of a run, with its evidence, and the files in that evidence."""

import asyncio
import re
from dataclasses import dataclass

from pydantic import JsonValue
from sqlalchemy import Connection
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watcher.checks.media.formats import MIME_TYPES
from watcher.model.reasons import Layer, Outcome
from watcher.model.run import Run
from watcher.monitoring.incidents import Incident
from watcher.reports import timeline
from watcher.settings.access import Role
from watcher.store import page_queries, runs
from watcher.web.api import backend_of, flag
from watcher.web.pages import charts, exhibits
from watcher.web.pages.rendering import page, redirect
from watcher.web.routes import RoleRoute

_MOST_ENTRIES = 200
_TEXT_BUDGET = 400_000
_LONGEST_EXCERPT = 20_000
_EXTENSIONS = {mime: name for name, mime in MIME_TYPES.items()}
_INERT = "default-src 'none'; frame-ancestors 'none'; sandbox"


@dataclass(frozen=True)
class _Details:
    """The kind's own fields: a table for each list of records, and the rest as they are."""

    tables: dict[str, tuple[list[str], list[dict[str, JsonValue]]]]
    facts: dict[str, JsonValue]


def _details(run: Run) -> _Details:
    details = _Details({}, {})
    for name, value in run.details.items():
        items = value if isinstance(value, list) else []
        if records := [item for item in items if isinstance(item, dict)]:
            filled = [key for key in records[0] if any(r.get(key) is not None for r in records)]
            details.tables[name] = filled, records
        elif value not in (None, "", [], {}):
            details.facts[name] = value
    return details


def _stored(connection: Connection, wanted: str) -> tuple[Run, bytes | None]:
    found = runs.starting_with(connection, wanted)
    if len(found) > 1:
        raise HTTPException(404, "more than one run begins like that; give more of its id")
    if not found:
        raise HTTPException(404, "there is no such run: it has not ended, or retention removed it")
    return found[0], runs.evidence_of(connection, found[0].id)


def _may_be_acknowledged_from(run: Run, incident: Incident) -> bool:
    """Return whether no alert is newer than the run, and acknowledging would close nothing."""
    alert = incident.latest_alert
    is_up_to_date = alert is not None and (alert.run_id or "") <= run.id
    would_close = any(symptom.sticky for symptom in incident.counts.symptoms.values())
    return is_up_to_date and not would_close and not incident.acknowledged_at


async def _run(request: Request) -> Response:
    backend = backend_of(request)
    read = backend.store.read
    run, stored = await read(lambda c: _stored(c, request.path_params["id"]))
    incidents = await read(lambda c: page_queries.incidents_of(c, run))
    nearest = () if stored else await read(lambda c: page_queries.nearest_evidence(c, run))
    probe = backend.config.probes.get(run.probe)

    def render() -> Response:
        kept = exhibits.read(run.kind, stored) if stored else None
        fold = not flag(request, "polls")
        entries = timeline.entries_of(kept.evidence.visits, run.windows, fold=fold) if kept else []
        if left_out := max(0, len(entries) - _MOST_ENTRIES):
            # The beginning stays, and the end, which has the clean-up.
            del entries[_MOST_ENTRIES // 2 : -_MOST_ENTRIES // 2]
        limit = min(_LONGEST_EXCERPT, _TEXT_BUDGET // (2 * len(entries) + 20))
        return page(
            request,
            "run.html",
            run=run,
            incidents=incidents,
            acknowledgeable=[each.id for each in incidents if _may_be_acknowledged_from(run, each)],
            details=_details(run),
            kept=kept,
            unreadable=bool(stored and not kept),
            nearest=nearest,
            entries=entries,
            left_out=left_out,
            span=max(0.001, run.duration_seconds, *(entry.ended for entry in entries)),
            media=exhibits.media_of(kept) if kept else [],
            missing=kept and run.outcome is Outcome.FAIL and exhibits.missing_media(probe, kept),
            excerpt=lambda body: exhibits.excerpt(body, limit),
            windows=charts.time_line(probe, run),
        )

    return await asyncio.to_thread(render)


async def _file(request: Request) -> Response:
    wanted, key = request.path_params["id"], request.path_params["key"]
    run, stored = await backend_of(request).store.read(lambda c: _stored(c, wanted))
    found = await asyncio.to_thread(exhibits.find, run.kind, stored, key) if stored else None
    if not found:
        raise HTTPException(404, "this run's evidence has no such file, or is no longer kept")
    name = f"{run.id}-{key[:8]}.{_EXTENSIONS.get(found.mime or '', 'bin')}"
    headers = {
        "content-type": found.mime or "application/octet-stream",
        "content-disposition": f'{"inline" if found.mime else "attachment"}; filename="{name}"',
        "content-security-policy": _INERT,
        "cross-origin-resource-policy": "same-origin",
        "cache-control": "private, max-age=3600",
    }
    if found.mime:
        return _ranged(request, found.data, headers)
    return Response(found.data, 200, headers)


def _ranged(request: Request, data: bytes, headers: dict[str, str]) -> Response:
    """Browsers seek in a video by ranges. A form of range that they do not use gets the whole."""
    headers = headers | {"accept-ranges": "bytes"}
    asked = re.fullmatch(r"bytes=([0-9]{1,15})-([0-9]{0,15})", request.headers.get("range", ""))
    if not asked:
        return Response(data, 200, headers)
    first, last = int(asked[1]), min(int(asked[2] or len(data)), len(data) - 1)
    if first > last:
        return Response(b"", 416, {"content-range": f"bytes */{len(data)}"})
    extent = {"content-range": f"bytes {first}-{last}/{len(data)}"}
    return Response(data[first : last + 1], 206, headers | extent)


async def _evidence(request: Request) -> Response:
    """Where an alert's link leads."""
    backend, name = backend_of(request), request.path_params["name"]
    layer = request.query_params.get("layer") or None
    if layer and layer not in Layer.__members__.values():
        raise HTTPException(400, f"layer must be one of {', '.join(Layer)}")
    run_id = await backend.store.read(lambda c: page_queries.run_behind(c, name, layer))
    if not run_id and name not in backend.config.probes:
        raise HTTPException(404, "there is no such probe")
    return redirect(request, f"runs/{run_id}" if run_id else f"probes/{name}")


ROUTES = [
    RoleRoute("/runs/{id}", _run, Role.VIEWER),
    RoleRoute("/runs/{id}/files/{key}", _file, Role.VIEWER),
    RoleRoute("/probes/{name}/evidence", _evidence, Role.VIEWER),
]
