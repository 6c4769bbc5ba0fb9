"""The daemon's web application: metrics, health, the API and the pages, behind one guard."""

import asyncio
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from http import HTTPStatus

from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from watcher.monitoring.handling import CannotBeDone
from watcher.reports.metrics import Exposition
from watcher.settings.access import Role
from watcher.store import events
from watcher.store.action_items import NoSuchActionItem
from watcher.store.database import StoreError
from watcher.store.incidents import NoSuchIncident
from watcher.web import (
    accept_api,
    actions_api,
    api,
    inbox,
    incidents_api,
    pages,
    pings,
    review,
    review_forms,
    silences_api,
)
from watcher.web.access import Access, Guard, SafeHeaders, wants_a_page
from watcher.web.api import backend_of
from watcher.web.backend import Backend
from watcher.web.callers import actor_of
from watcher.web.name_prompt import NameNeeded
from watcher.web.pages.names import ask_for_a_name
from watcher.web.pages.rendering import page
from watcher.web.routes import Open, RoleRoute

_SCRAPES = ThreadPoolExecutor(2, "metrics")
"""Its own, so that a scrape waits for no page, reload or file."""
_SENT_BY_A_SCRAPER = "x-prometheus-scrape-timeout-seconds"
"""A person's `curl` or a health check reads /metrics too, and evaluates no alert rule."""
_REFUSALS = (HTTPException, StoreError, NoSuchIncident, NoSuchActionItem, CannotBeDone)


async def _metrics(request: Request) -> Response:
    if _SENT_BY_A_SCRAPER in request.headers:
        backend_of(request).scraped()
    encode, content_type = choose_encoder(request.headers.get("accept", ""))
    snapshot, headers = backend_of(request).snapshot(), {"content-type": content_type}
    if gzipped := "gzip" in request.headers.get("accept-encoding", ""):
        headers["content-encoding"] = "gzip"  # the middleware would block the loop
    render = partial(request.app.state.exposition.render, snapshot, encode, gzipped=gzipped)
    text = await asyncio.get_running_loop().run_in_executor(_SCRAPES, render)
    return Response(text, headers=headers)


async def _healthz(_: Request) -> Response:
    return PlainTextResponse("ok\n")


async def _readyz(request: Request) -> Response:
    problem = backend_of(request).not_ready()
    return PlainTextResponse(f"{problem or 'ready'}\n", 503 if problem else 200)


async def _reload(request: Request) -> Response:
    backend, by = backend_of(request), actor_of(request)
    try:
        problems = await backend.reload()
    except StoreError:
        waiting = "The config is valid, and will be used as soon as the database is back.\n"
        return PlainTextResponse(waiting, 503)
    text = "Asked for a reload, but the config was refused." if problems else "Reloaded the config."
    with suppress(StoreError):  # the reload has happened all the same
        await backend.store.write(lambda c: events.add_action(c, by, time.time(), "reload", text))
    if problems:
        return PlainTextResponse("\n".join(["The old config stays in use.", *problems, ""]), 400)
    return PlainTextResponse("reloaded\n")


async def _refusal(request: Request, error: Exception) -> Response:
    """A page for a browser, and JSON for the API and for everyone else."""
    if isinstance(error, NoSuchIncident | NoSuchActionItem):
        error = HTTPException(404, str(error))
    elif isinstance(error, CannotBeDone):
        error = HTTPException(409, str(error))
    elif not isinstance(error, HTTPException):
        error = HTTPException(503, "the store is not available")
    status, caller = error.status_code, request.scope.get("caller")
    # The page has the watcher's menu and needs its style sheet, which only viewers may see.
    if not (wants_a_page(request) and caller and caller.has(Role.VIEWER)):
        return JSONResponse({"error": error.detail}, status, error.headers)
    words = {"code": status, "phrase": HTTPStatus(status).phrase, "message": error.detail}
    response = page(request, "error.html", status=status, **words)
    response.headers.update(error.headers or {})
    return response


def application(backend: Backend, access: Access, routes: Sequence[RoleRoute] = ()) -> Starlette:
    app = Starlette(
        routes=[
            RoleRoute("/metrics", _metrics, Role.METRICS, Role.VIEWER),
            RoleRoute("/healthz", _healthz, Open.HEALTH_CHECK),
            RoleRoute("/readyz", _readyz, Open.HEALTH_CHECK),
            RoleRoute("/-/reload", _reload, Role.ADMIN, methods=["POST", "PUT"]),
            *api.ROUTES,
            *accept_api.ROUTES,
            *incidents_api.ROUTES,
            *silences_api.ROUTES,
            *pages.ROUTES,
            *review.ROUTES,
            *review_forms.ROUTES,
            *actions_api.ROUTES,
            *routes,
            inbox.route(),
            *pings.ROUTES,
        ],
        middleware=[
            Middleware(SafeHeaders),
            Middleware(Guard, access, backend),
            Middleware(GZipMiddleware, compresslevel=1),
        ],
        exception_handlers={**dict.fromkeys(_REFUSALS, _refusal), NameNeeded: ask_for_a_name},
    )
    app.state.backend, app.state.exposition = backend, Exposition()
    return app
