"""The daemon's web application: metrics, health, reload, and the API behind one guard."""

import asyncio
from collections.abc import Sequence

from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from watcher.config.shipped import data_folder
from watcher.reports.metrics import Metrics
from watcher.store.database import StoreError
from watcher.store.incidents import NoSuchIncident
from watcher.web import api, ledger, pages, pings, review
from watcher.web.api import backend_of
from watcher.web.backend import Backend
from watcher.web.guard import Access, Guard


async def _metrics(request: Request) -> Response:
    encode, content_type = choose_encoder(request.headers.get("accept", ""))
    page = await asyncio.to_thread(encode, Metrics(backend_of(request).snapshot()))
    return Response(page, headers={"content-type": content_type})


async def _healthz(_: Request) -> Response:
    return PlainTextResponse("ok\n")


async def _readyz(request: Request) -> Response:
    problem = backend_of(request).not_ready()
    return PlainTextResponse(f"{problem or 'ready'}\n", 503 if problem else 200)


async def _reload(request: Request) -> Response:
    if problems := await backend_of(request).reload():
        return PlainTextResponse("\n".join(["The old config stays in use.", *problems, ""]), 400)
    return PlainTextResponse("reloaded\n")


async def _runbooks(_: Request) -> Response:
    return FileResponse(data_folder("alerts") / "runbooks.md", media_type="text/plain")


async def _index(request: Request) -> Response:
    paths = [r.path for r in request.app.routes if "GET" in r.methods and "{" not in r.path]
    return PlainTextResponse("\n".join(["watcher", "", *paths[1:], ""]))


async def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, NoSuchIncident):
        return JSONResponse({"error": str(error)}, 404)
    return JSONResponse({"error": "the store is not available"}, 503)


def application(backend: Backend, access: Access, routes: Sequence[Route] = ()) -> Starlette:
    app = Starlette(
        routes=[
            Route("/", _index),
            Route("/metrics", _metrics),
            Route("/healthz", _healthz),
            Route("/readyz", _readyz),
            Route("/-/reload", _reload, methods=["POST", "PUT"]),
            Route("/runbooks", _runbooks),
            *api.ROUTES,
            *ledger.ROUTES,
            *pages.ROUTES,
            *review.ROUTES,
            *routes,
            *pings.ROUTES,
        ],
        middleware=[
            Middleware(Guard, access, backend),
            Middleware(GZipMiddleware, compresslevel=1),
        ],
        exception_handlers={
            HTTPException: _refusal,
            StoreError: _refusal,
            NoSuchIncident: _refusal,
        },
    )
    app.state.backend = backend
    return app
