"""The route /review, which builds the operations review on demand, and records faults."""

import asyncio
import hashlib
import json
import secrets
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watcher.base.fields import suggest
from watcher.model.reasons import Layer
from watcher.monitoring.entries import FaultEntry
from watcher.monitoring.incidents import Finder, Incident
from watcher.reports.review.figures import Review, build
from watcher.reports.review.formats import FORMATS, as_fragment, render
from watcher.reports.review.period import BadPeriod, Period, period_of, whole_days
from watcher.settings.access import Role
from watcher.settings.label_filter import labels_of
from watcher.store import incidents, states
from watcher.web.api import backend_of, number
from watcher.web.callers import actor_of
from watcher.web.entries import valid_entry
from watcher.web.pages.forms import fields_of
from watcher.web.pages.rendering import page, redirect
from watcher.web.routes import RoleRoute

_TYPES = {"md": "text/markdown", "json": "application/json"}
_PRESETS = {
    "7d": "7 days",
    "30d": "30 days",
    "last week": "Last week",
    "this month": "This month",
    "last month": "Last month",
}
_BUILDER = ThreadPoolExecutor(1, "review")
"""One at a time, and on none of the threads that the probes' own reads wait for."""


def _asked(request: Request) -> dict[str, str]:
    """The parts of the query that choose the period."""
    query = request.query_params
    return {key: query[key] for key in ("since", "until", "first", "last") if query.get(key)}


def _period(asked: Mapping[str, str], now: float) -> Period:
    if "first" in asked or "last" in asked:
        return whole_days(asked.get("first", ""), asked.get("last", ""), now)
    return period_of(asked.get("since"), asked.get("until"), now)


async def _built(
    request: Request, period: Period, now: float, write: Callable[[Review], str]
) -> str:
    backend = backend_of(request)

    def written() -> str:
        with backend.store.database.reading() as connection:
            review = build(connection, backend.config, period, now, served=True)
        return write(review)

    return await asyncio.get_running_loop().run_in_executor(_BUILDER, written)


async def _review(request: Request) -> Response:
    if (format_ := FORMATS.get(request.query_params.get("format", "").lower() or "html")) is None:
        raise HTTPException(400, "format: choose html, md or json")
    if format_ == "html":
        return await _page(request, {})
    try:
        period = _period(_asked(request), now := time.time())
    except BadPeriod as error:
        raise HTTPException(400, f"{error.field}: {error}") from None
    text = await _built(request, period, now, lambda review: render(review, format_, None))
    return Response(text, 200, {"cache-control": "no-store"}, _TYPES[format_])


async def _page(request: Request, typed: Mapping[str, str], not_saved: str = "") -> Response:
    """`typed` is what a form held that was refused, and `not_saved` says why."""
    asked, now, period, figures, not_shown = _asked(request), time.time(), None, "", ""
    try:
        period = _period(asked, now)
        figures = await _built(request, period, now, lambda review: as_fragment(review, "."))
    except BadPeriod as error:
        not_shown = f"{error.field}: {error}"
    return page(
        request,
        "review.html",
        status=400 if not_shown or not_saved else 200,
        asked=asked,
        presets=_PRESETS,
        period=period,
        figures=figures,
        not_shown=not_shown,
        not_saved=not_saved,
        typed=typed,
        form_id=secrets.token_hex(8),
        recorded=await _just_recorded(request),
        layers=[each.value for each in Layer],
        promises=[each.name for each in backend_of(request).config.shared.promises],
    )


async def _just_recorded(request: Request) -> Incident | None:
    if "recorded" not in request.query_params:
        return None
    wanted = number(request.query_params["recorded"], "recorded")
    found = await backend_of(request).store.read(lambda c: incidents.get(c, wanted))
    return found if found.found_by is Finder.PERSON else None


async def _record(request: Request) -> Response:
    backend, typed = backend_of(request), await fields_of(request)
    try:
        fields = {name: typed[name].strip() for name in FaultEntry.model_fields if name in typed}
        entry = valid_entry(backend, FaultEntry, fields)
        await _check_probe(request, entry.probe)
    except HTTPException as error:
        return await _page(request, typed, error.detail)
    # Of the text and not of the entry, in which `now` is another time at each sending.
    sending = hashlib.sha256(json.dumps([typed.get("form_id"), fields]).encode()).hexdigest()[:16]
    by, labels = actor_of(request), labels_of(backend.config.probes, entry.probe)
    added = await backend.store.write(
        lambda c: incidents.record(c, entry, by, time.time(), sending, labels)
    )
    return redirect(request, "review?" + urlencode(_asked(request) | {"recorded": added.id}))


async def _check_probe(request: Request, name: str | None) -> None:
    """A misspelt probe would break no promise. One that has been removed still has its row."""
    backend = backend_of(request)
    if name and not await backend.store.read(lambda c: states.some(c, [name])):
        hint = suggest(name, backend.config.probes)
        raise HTTPException(400, f"probe: there is no probe {name!r}; {hint}")


ROUTES = [
    RoleRoute("/review", _review, Role.VIEWER),
    RoleRoute("/review", _record, Role.OPERATOR, methods=["POST"]),
]
