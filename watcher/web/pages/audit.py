"""The audit log: everything that people did, newest first."""

from starlette.requests import Request
from starlette.responses import Response

from watcher.settings.access import Role
from watcher.store import events
from watcher.web.api import backend_of, page_before
from watcher.web.pages.rendering import page
from watcher.web.routes import RoleRoute

PAGE = 50


async def _audit(request: Request) -> Response:
    backend, before = backend_of(request), page_before(request)
    found = await backend.store.read(lambda c: events.audit(c, PAGE + 1, before=before))
    return page(
        request,
        "audit.html",
        entries=found[:PAGE],
        older=found[PAGE - 1].id if len(found) > PAGE else None,
        probes=backend.config.probes,
    )


ROUTES = [RoleRoute("/audit", _audit, Role.VIEWER)]
