"""/api/v1/actions: the actions and accepted risks that people have decided on."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from watcher.base.text import clip
from watcher.monitoring.action_items import (
    ActionCorrection,
    ActionEntry,
    ActionItem,
    ActionScope,
    ActionStep,
    Occurrence,
)
from watcher.monitoring.handling import CannotBeDone
from watcher.reports.review.actions import listed_now, without_secrets
from watcher.reports.review.decisions import Decision, agenda
from watcher.reports.review.period import Period
from watcher.reports.review.scopes import scope_of_incident, scope_of_item
from watcher.settings.access import Role
from watcher.store import action_items, incidents
from watcher.web.api import backend_of, flag, number, page_before, page_size
from watcher.web.callers import actor_of, caller_of
from watcher.web.entries import json_object, valid_entry
from watcher.web.review_building import asked_period, built, team_labels
from watcher.web.routes import RoleRoute

_STEPS = {step.value: step for step in ActionStep if step is not ActionStep.RECORD}


def may_decide(request: Request, scope: ActionScope) -> bool:
    """An operator who is limited by labels may decide only what is wholly their team's."""
    caller, config = caller_of(request), backend_of(request).config
    if scope.subjects:
        return all(caller.may_act_on(config, *subject) for subject in scope.subjects)
    return caller.has(Role.OPERATOR) and caller.limit.includes(scope.team)


def _require_rights(request: Request, scope: ActionScope) -> None:
    if not may_decide(request, scope):
        own = f"you may decide only about probes with the labels {caller_of(request).limit}"
        raise HTTPException(
            403, f"{own}, and this also concerns other probes, or the watcher as a whole"
        )


def general_scope(request: Request) -> ActionScope:
    """Return the scope of an action that answers no item or incident, and so is just a team's."""
    team = team_labels(request)
    return ActionScope(team=team if team.is_set else caller_of(request).limit)


async def named_item(request: Request, key: str, period: Period) -> Decision:
    if (item := await built(request, period, lambda review: agenda(review).item(key))) is None:
        raise HTTPException(404, f"this review has no item {clip(key, 80)!r}, or no longer has it")
    return item


async def add_action_item(
    request: Request,
    entry: ActionEntry,
    scope: ActionScope,
    review_until: float | None,
    sending: str | None = None,
) -> ActionItem:
    _require_rights(request, scope)
    scope = replace(scope, limit=caller_of(request).limit)
    made = Occurrence(by=actor_of(request), at=time.time(), review_until=review_until)
    return await backend_of(request).store.write(
        lambda c: action_items.add(c, entry, scope, made, sending)
    )


async def _named_action_item(request: Request) -> ActionItem:
    wanted = number(request.path_params["id"], "an id")
    return await backend_of(request).store.read(lambda c: action_items.get(c, wanted))


async def change_action_item(
    request: Request,
    fields: Mapping[str, Any],
    review_until: float | None = None,
    sending: str | None = None,
    seen_changes: int | None = None,
) -> ActionItem:
    """Take the step that the request's path names. Only a correction has `fields`."""
    if (step := _STEPS.get(request.path_params["step"])) is None:
        raise HTTPException(404, f"an action takes one of these steps: {', '.join(_STEPS)}")
    backend, action = backend_of(request), await _named_action_item(request)
    _require_rights(request, action.scope)
    typed = valid_entry(backend, ActionCorrection, fields)
    made = Occurrence(by=actor_of(request), at=time.time(), review_until=review_until)
    try:
        return await backend.store.write(
            lambda c: action_items.change(c, action.id, step, made, typed, sending, seen_changes)
        )
    except CannotBeDone as error:
        raise HTTPException(409, backend.config.redactor.text(str(error))) from None


def _shown(request: Request, action: ActionItem, status: int = 200) -> Response:
    hidden = without_secrets(action, backend_of(request).config.redactor)
    return JSONResponse(hidden.record(time.time()), status)


async def _list(request: Request) -> Response:
    backend, team, now = backend_of(request), team_labels(request), time.time()
    everything, limit = flag(request, "all"), page_size(request)
    before = page_before(request)
    found = await backend.store.read(
        lambda c: listed_now(c, backend.config, team, now, with_ended=everything)
    )
    newest_first = [action for action in reversed(found) if before is None or action.id < before]
    return JSONResponse([action.record(now) for action in newest_first[:limit]])


async def _add(request: Request) -> Response:
    backend, fields, team = backend_of(request), await json_object(request), team_labels(request)
    item, incident = fields.pop("item", None), fields.pop("incident", None)
    entry, scope, until = valid_entry(backend, ActionEntry, fields), general_scope(request), None
    if item is not None and incident is not None:
        raise HTTPException(400, "give either an item or an incident, and not both")
    if item is not None:
        period = asked_period(request)
        scope = scope_of_item(await named_item(request, str(item), period), team)
        until = period.until
    elif incident is not None:
        wanted = number(str(incident), "incident")
        found = await backend.store.read(lambda c: incidents.get(c, wanted))
        scope = scope_of_incident(found, team, time.time())
    return _shown(request, await add_action_item(request, entry, scope, until), 201)


async def _get(request: Request) -> Response:
    return _shown(request, await _named_action_item(request))


async def _change(request: Request) -> Response:
    fields = await json_object(request) if request.path_params["step"] == ActionStep.CORRECT else {}
    return _shown(request, await change_action_item(request, fields))


ROUTES = [
    RoleRoute("/api/v1/actions", _list, Role.VIEWER),
    RoleRoute("/api/v1/actions", _add, Role.OPERATOR, methods=["POST"]),
    RoleRoute("/api/v1/actions/{id}", _get, Role.VIEWER),
    RoleRoute("/api/v1/actions/{id}/{step}", _change, Role.OPERATOR, methods=["POST"]),
]
