"""The route /review, which shows the operations review as a page or gives it as a file."""

import secrets
import time
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any
from urllib.parse import urlencode

from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watcher.base.time import day_of
from watcher.model.reasons import Layer
from watcher.monitoring.action_items import LONGEST_TEXT, ActionItem
from watcher.monitoring.incidents import Finder, Incident
from watcher.reports.review.actions import without_secrets
from watcher.reports.review.decisions import Decision
from watcher.reports.review.formats import FORMATS, as_fragment, render
from watcher.reports.review.period import Period
from watcher.reports.review.scopes import scope_of_item
from watcher.settings.access import Role
from watcher.store import action_items, incidents
from watcher.web.actions_api import general_scope, may_decide
from watcher.web.api import backend_of, flag, number
from watcher.web.callers import caller_of
from watcher.web.pages.forms import Refused
from watcher.web.pages.rendering import macros, page, root_of
from watcher.web.review_building import asked_period, built, period_query
from watcher.web.routes import RoleRoute
from watcher.web.team_filter import filter_of

_TYPES = {"html": "text/html", "md": "text/markdown", "json": "application/json"}
_PRESETS = {
    "7d": "7 days",
    "30d": "30 days",
    "last week": "Last week",
    "this month": "This month",
    "last month": "Last month",
}


def team_query(request: Request) -> dict[str, str]:
    """Return the label filter as a query, so that a link or a form stays with the page's team."""
    team = filter_of(request)
    return {"label": str(team)} if team.is_set or "label" in request.query_params else {}


@dataclass
class _PageForms:
    """The forms of one showing of the page. A caller gets only those that they may send."""

    request: Request
    period: Period | None
    refused: Refused | None
    saved: ActionItem | None
    """The action item that a form has just recorded or changed."""
    form_id: str = field(default_factory=partial(secrets.token_hex, 8))
    has_shown_refusal: bool = False

    @cached_property
    def _macros(self) -> Any:
        return macros("review_forms.html", forms=self, longest_text=LONGEST_TEXT)

    def address(self, path: str) -> str:
        query = urlencode(period_query(self.request) | team_query(self.request))
        return f"{root_of(self.request)}{path}?{query}"

    def refusal_of(self, path: str) -> Refused | None:
        """Return what came back to the form that is sent to this path, if anything did."""
        if self.refused is None or self.refused.form != f"/{path}":
            return None
        self.has_shown_refusal = True
        return self.refused

    def confirmation(self, section: str) -> Markup:
        """Confirm a form in the section that it was in, so that the meeting goes on from there."""
        if self.saved is None or section != self.request.query_params.get("in", "actions"):
            return Markup()
        return Markup(self._macros.confirmation(self.saved, time.time()))

    def for_item(self, item: Decision) -> Markup:
        allowed = may_decide(self.request, scope_of_item(item, filter_of(self.request)))
        return Markup(self._macros.item_forms(item) if allowed else "")

    def for_action(self, action: ActionItem) -> Markup:
        allowed = may_decide(self.request, action.scope)
        return Markup(self._macros.action_forms(action) if allowed else "")

    def for_new_action(self) -> Markup:
        allowed = self.period and may_decide(self.request, general_scope(self.request))
        return Markup(self._macros.new_action_form() if allowed else "")


async def _review(request: Request) -> Response:
    if (format_ := FORMATS.get(request.query_params.get("format", "").lower() or "html")) is None:
        raise HTTPException(400, "format: choose html, md or json")
    if not (as_file := flag(request, "download")) and format_ == "html":
        return await review_page(request)
    period, url = asked_period(request), backend_of(request).config.shared.external_url
    text = await built(request, period, lambda review: render(review, format_, url))
    headers = {"cache-control": "no-store"}
    if as_file:
        name = f"review-{day_of(period.until)}.{format_}"
        headers["content-disposition"] = f'attachment; filename="{name}"'
    return Response(text, 200, headers, _TYPES[format_])


async def review_page(request: Request, refused: Refused | None = None) -> Response:
    config, team = backend_of(request).config, filter_of(request)
    period, figures, not_shown = None, "", ""
    try:
        period = asked_period(request)
    except HTTPException as error:
        not_shown = error.detail
    forms = _PageForms(request, period, refused, await _just_saved(request))
    base = root_of(request).removesuffix("/")
    new_action_form = forms.for_new_action()
    if period:
        figures = await built(request, period, lambda review: as_fragment(review, base, forms))
    caller = caller_of(request)
    return page(
        request,
        "review.html",
        status=refused.status if refused else 400 if not_shown else 200,
        asked=period_query(request),
        team_query=team_query(request),
        team_label=config.redactor.text(str(team)),
        presets=_PRESETS,
        period=period,
        figures=figures,
        not_shown=not_shown,
        forms=forms,
        new_action_form=new_action_form,
        may_record=caller.has(Role.OPERATOR),
        fault_refusal=forms.refusal_of("review"),
        recorded=await _just_recorded(request),
        layers=[layer.value for layer in Layer],
        promises=[promise.name for promise in config.promises_with(team)],
    )


async def _just_recorded(request: Request) -> Incident | None:
    if "recorded" not in request.query_params:
        return None
    wanted = number(request.query_params["recorded"], "recorded")
    found = await backend_of(request).store.read(lambda c: incidents.get(c, wanted))
    return found if found.found_by is Finder.PERSON else None


async def _just_saved(request: Request) -> ActionItem | None:
    if "saved" not in request.query_params:
        return None
    backend, wanted = backend_of(request), number(request.query_params["saved"], "saved")
    try:
        stored = await backend.store.read(lambda c: action_items.get(c, wanted))
    except action_items.NoSuchActionItem:
        return None
    return without_secrets(stored, backend.config.redactor)


ROUTES = [RoleRoute("/review", _review, Role.VIEWER)]
