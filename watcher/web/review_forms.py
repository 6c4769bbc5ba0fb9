"""What the forms on the review's page do: record a fault, and record or change an action item."""

import hashlib
import json
import time
from collections.abc import Awaitable, Callable, Mapping
from urllib.parse import urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watcher.base.fields import Settings, suggest
from watcher.monitoring.action_items import ActionCorrection, ActionEntry, ActionScope
from watcher.monitoring.entries import FaultEntry
from watcher.reports.review.period import Period
from watcher.reports.review.scopes import scope_of_item
from watcher.settings.access import Role
from watcher.settings.label_filter import labels_of
from watcher.store import action_items, incidents, states
from watcher.web.actions_api import add_action_item, change_action_item, general_scope, named_item
from watcher.web.api import backend_of, number
from watcher.web.callers import actor_of, require_rights_over
from watcher.web.entries import valid_entry
from watcher.web.pages.forms import Refused, fields_of
from watcher.web.pages.rendering import redirect
from watcher.web.review import review_page, team_query
from watcher.web.review_building import asked_period, period_query
from watcher.web.routes import RoleRoute
from watcher.web.team_filter import filter_of

_Typed = Mapping[str, str]
_Work = Callable[[Request, _Typed], Awaitable[dict[str, object]]]
"""Does what a form asks, and returns the query that makes the page confirm it."""


def _form(path: str, work: _Work) -> RoleRoute:
    """A form leads back to the review. If it is refused, it is shown again with what was typed."""

    async def endpoint(request: Request) -> Response:
        typed = await fields_of(request)
        try:
            confirmation = await work(request, typed)
        except HTTPException as error:
            refused = Refused(request.url.path, error.detail, typed, error.status_code)
            return await review_page(request, refused)
        query = {**period_query(request), **team_query(request), **confirmation}
        return redirect(request, "review?" + urlencode(query))

    return RoleRoute(path, endpoint, Role.OPERATOR, methods=["POST"])


def _fields_for(model: type[Settings], typed: _Typed) -> dict[str, str]:
    return {name: typed[name].strip() for name in model.model_fields if name in typed}


def _sending(request: Request, typed: _Typed) -> str:
    """Return a text that is the same only when the same form is sent with the same content.

    It is made from what was typed, because `now` or `friday` may mean another time at each sending.
    """
    sent = json.dumps([request.url.path, sorted(typed.items())])
    return hashlib.sha256(sent.encode()).hexdigest()[:16]


def _shown_period(request: Request, typed: _Typed) -> Period:
    """Return the period that the page showed, which for `7d` is no longer that of its address."""
    return asked_period(request, {key: typed[key] for key in ("since", "until") if key in typed})


async def _record_fault(request: Request, typed: _Typed) -> dict[str, object]:
    backend = backend_of(request)
    entry = valid_entry(backend, FaultEntry, _fields_for(FaultEntry, typed))
    await _check_probe(request, entry.probe)
    require_rights_over(request, entry.probe, entry.promise)
    by, sending = actor_of(request), _sending(request, typed)
    labels = labels_of(backend.config.probes, entry.probe)
    added = await backend.store.write(
        lambda c: incidents.record(c, entry, by, time.time(), sending, labels)
    )
    return {"recorded": added.id}


async def _check_probe(request: Request, name: str | None) -> None:
    """A misspelt probe would break no promise. One that has been removed still has its row."""
    backend = backend_of(request)
    if name and not await backend.store.read(lambda c: states.some(c, [name])):
        hint = suggest(name, backend.config.probes)
        raise HTTPException(400, f"probe: there is no probe {name!r}; {hint}")


async def _record_action(request: Request, typed: _Typed) -> dict[str, object]:
    backend, sending = backend_of(request), _sending(request, typed)
    section = "decisions" if "item" in request.path_params else "actions"
    # The first sending may have moved the item, so a second one must not look for it.
    if earlier := await backend.store.read(lambda c: action_items.changed_by(c, sending)):
        return {"saved": earlier.id, "in": section}
    if request.path_params.get("answer") == "accept" and "accept_until" not in typed:
        raise HTTPException(400, "say until which date the risk is accepted")
    entry = valid_entry(backend, ActionEntry, _fields_for(ActionEntry, typed))
    period, scope = _shown_period(request, typed), general_scope(request)
    if key := request.path_params.get("item"):
        item = await named_item(request, key, period)
        if item.fingerprint != typed.get("faults"):
            raise HTTPException(
                409, "this item has changed or was decided since you looked; read it again"
            )
        scope = scope_of_item(item, filter_of(request))
        await _check_no_one_has_decided(request, scope, period)
    added = await add_action_item(request, entry, scope, period.until, sending)
    return {"saved": added.id, "in": section}


async def _check_no_one_has_decided(request: Request, scope: ActionScope, shown: Period) -> None:
    """Another tab's review ends at another time, so the page cannot show what was decided there."""
    backend, now = backend_of(request), time.time()
    for action in await backend.store.read(action_items.every):
        is_unseen = action.in_review(shown.until) is None and not action.closing
        if is_unseen and (action.scope.item, action.scope.faults) == (scope.item, scope.faults):
            problem = f"{action.recorded.by} has decided this since your page was made"
            raise HTTPException(
                409, backend.config.redactor.text(f"{problem}. {action.sentence(now)}")
            )


async def _change_action(request: Request, typed: _Typed) -> dict[str, object]:
    fields, until = _fields_for(ActionCorrection, typed), _shown_period(request, typed).until
    seen = number(typed["changes"], "changes") if "changes" in typed else None
    changed = await change_action_item(request, fields, until, _sending(request, typed), seen)
    return {"saved": changed.id}


ROUTES = [
    _form("/review", _record_fault),
    _form("/review/actions", _record_action),
    _form("/review/actions/{id}/{step}", _change_action),
    _form("/review/items/{item}/{answer}", _record_action),
]
