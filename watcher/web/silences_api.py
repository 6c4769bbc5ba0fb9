"""/api/v1: silences and marks. Both name probes by a glob, and keep an operator's limit."""

import time
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from watcher.base.text import clip
from watcher.config.loaded import Config, NoSuchProbe, match_names
from watcher.monitoring.entries import ExtensionEntry, MarkEntry, SilenceEntry
from watcher.monitoring.marks import Mark
from watcher.monitoring.muting import Silence
from watcher.settings.access import Role
from watcher.settings.label_filter import LabelFilter
from watcher.store import marking, marks, silences, silencing
from watcher.web.api import backend_of, number, page_size
from watcher.web.callers import Caller, actor_of, caller_of
from watcher.web.entries import json_object, valid_entry
from watcher.web.routes import RoleRoute
from watcher.web.team_filter import filter_of, team_of

_TYPED = ("reason", "text", "url")


def limit_for(request: Request, pattern: str, asked: LabelFilter) -> LabelFilter:
    """Return the labels that a new silence or mark is limited to: the caller's, and those asked.

    The request is refused if the name or glob then fits no probe.
    """
    probes, own = backend_of(request).config.probes, caller_of(request).limit
    try:
        named = [probes[name] for name in match_names(probes, [pattern])]
    except NoSuchProbe as error:
        raise HTTPException(400, str(error)) from None
    if not any(asked.matches(probe.labels) for probe in named):
        raise HTTPException(400, f"no probe that matches {pattern!r} has the labels {asked}")
    limit = own.narrowed(asked)
    if not any(limit.matches(probe.labels) for probe in named):
        problem = f"you may act only on probes with the labels {own}"
        raise HTTPException(403, f"{problem}, and {pattern!r} names none of them")
    return limit


def may_change(caller: Caller, config: Config, silence: Silence) -> bool:
    """Return whether a caller may extend or end a silence. It must cover no other team's probe."""
    is_limited_alike = caller.has(Role.OPERATOR) and caller.limit.includes(silence.limited_to)
    return is_limited_alike or caller.may_act_on(config, silence.probe)


def require_rights_over_silence(request: Request, silence: Silence) -> None:
    if not may_change(caller := caller_of(request), backend_of(request).config, silence):
        problem = f"you may act only on probes with the labels {caller.limit}"
        raise HTTPException(403, f"{problem}, and silence {silence.id} can cover other probes")


def _asked_labels(request: Request) -> LabelFilter:
    """If a mistyped `label` were ignored, a silence for one team would cover all of them."""
    for name in request.query_params.keys() - {"label"}:
        raise HTTPException(400, f"the query takes only `label`, and not {clip(name, 40)!r}")
    return filter_of(request)


def _records(request: Request, found: Iterable[Silence | Mark]) -> list[dict[str, Any]]:
    """What was typed at a terminal may have been through no removal of secrets."""
    hide = backend_of(request).config.redactor.data
    return [
        {key: hide(value) if key in _TYPED else value for key, value in entry.record().items()}
        for entry in found
    ]


async def _silences(request: Request) -> Response:
    backend, team = backend_of(request), team_of(request)
    found = await backend.store.read(lambda c: silences.active(c, time.time()))
    return JSONResponse(
        _records(request, (s for s in found if not team or team.is_hit_by(s.covers)))
    )


async def _start_silence(request: Request) -> Response:
    backend, by = backend_of(request), actor_of(request)
    entry = valid_entry(backend, SilenceEntry, await json_object(request))
    limit, probes = limit_for(request, entry.probe, _asked_labels(request)), backend.config.probes
    added = await backend.store.write(
        lambda c: silencing.start(c, entry, by, time.time(), limit, probes)
    )
    return JSONResponse(added.record(), 201)


def _silence_to_change(request: Request, connection: Connection) -> Silence:
    wanted = number(request.path_params["id"], "an id")
    if not (silence := silences.in_force(connection, wanted, time.time())):
        raise HTTPException(404, "there is no such silence, or it has ended")
    require_rights_over_silence(request, silence)
    return silence


async def _extend_silence(request: Request) -> Response:
    backend, by = backend_of(request), actor_of(request)
    entry = valid_entry(backend, ExtensionEntry, await json_object(request))
    extended = await backend.store.write(
        lambda c: silencing.extend(c, _silence_to_change(request, c), entry, by, time.time())
    )
    return JSONResponse(_records(request, [extended])[0])


async def _end_silence(request: Request) -> Response:
    by = actor_of(request)
    ended = await backend_of(request).store.write(
        lambda c: silencing.end(c, _silence_to_change(request, c), by, time.time())
    )
    return JSONResponse(_records(request, [ended])[0])


async def _marks(request: Request) -> Response:
    limit, team = page_size(request), team_of(request)
    found = await backend_of(request).store.read(lambda c: marks.latest(c, limit, team))
    return JSONResponse(_records(request, found))


async def _set_mark(request: Request) -> Response:
    backend, by = backend_of(request), actor_of(request)
    entry = valid_entry(backend, MarkEntry, await json_object(request))
    limit, probes = limit_for(request, entry.probe, _asked_labels(request)), backend.config.probes
    added = await backend.store.write(
        lambda c: marking.set_mark(c, entry, by, time.time(), limit, probes)
    )
    return JSONResponse(added.record(), 201)


ROUTES = [
    RoleRoute("/api/v1/silences", _silences, Role.VIEWER),
    RoleRoute("/api/v1/silences", _start_silence, Role.OPERATOR, methods=["POST"]),
    RoleRoute("/api/v1/silences/{id}", _end_silence, Role.OPERATOR, methods=["DELETE"]),
    RoleRoute("/api/v1/silences/{id}/extend", _extend_silence, Role.OPERATOR, methods=["POST"]),
    RoleRoute("/api/v1/marks", _marks, Role.VIEWER),
    RoleRoute("/api/v1/marks", _set_mark, Role.OPERATOR, methods=["POST"]),
]
