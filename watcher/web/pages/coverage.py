"""The coverage page: promises against probes, with each worst case term by term."""

import asyncio
import heapq
import time
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watcher.monitoring.people import Actor
from watcher.reports.coverage import RANK, Coverage, CoverageState, Detector, dead_watcher
from watcher.reports.snapshot import Snapshot
from watcher.settings.access import Role
from watcher.store import outbox
from watcher.store.database import StoreError
from watcher.transports.notifications.trial import NOT_TESTED, Trial, send_test_alerts
from watcher.web.api import backend_of
from watcher.web.backend import Backend
from watcher.web.callers import actor_of
from watcher.web.pages.forms import form_of
from watcher.web.pages.rendering import page, page_number
from watcher.web.routes import RoleRoute
from watcher.web.team_filter import team_of

PAGE = 50


def _weakest(coverage: Coverage, most: int) -> list[Detector]:
    return heapq.nsmallest(most, coverage.detectors, lambda d: (RANK[d.state], -(d.seconds or 0.0)))


def _render(request: Request, snapshot: Snapshot, trials: list[Trial] | None = None) -> Response:
    chosen = request.query_params.get("promise")
    found = [each for each in snapshot.coverage if not chosen or each.promise.name == chosen]
    if not chosen and (team := team_of(request)):
        found = [each for each in found if each.promise.name in team.promises]
    if chosen and not found:
        raise HTTPException(404, "there is no such promise")
    found.sort(key=lambda each: (not each.falls_short, RANK[each.state]))
    wanted = page_number(request, len(found), PAGE)
    shown = found[(wanted - 1) * PAGE : wanted * PAGE]
    return page(
        request,
        "coverage.html",
        is_filtered=not chosen,
        chosen=chosen,
        promises=[(each, _weakest(each, 100 if chosen else 5)) for each in shown],
        total=len(found),
        covered=sum(each.state is CoverageState.COVERED for each in found),
        number=wanted,
        more=len(found) > wanted * PAGE,
        dead_watcher=dead_watcher(snapshot.config),
        routes=snapshot.routes,
        trials=trials,
        not_tested=NOT_TESTED,
    )


async def _coverage(request: Request) -> Response:
    return await asyncio.to_thread(_render, request, backend_of(request).snapshot())


async def _test_alert(request: Request) -> Response:
    """A form that is sent twice, by a double click or a reload, gets the first one's answers."""
    form, state, backend = await form_of(request), request.app.state, backend_of(request)
    if getattr(state, "tested_at", -1.0) < form.shown_at:
        state.tested_at = time.time()
        state.testing = asyncio.create_task(_send_and_record(backend, actor_of(request)))
    trials = await asyncio.shield(state.testing)
    return await asyncio.to_thread(_render, request, backend.snapshot(), trials)


async def _send_and_record(backend: Backend, by: Actor) -> list[Trial]:
    config = backend.config
    trials = await asyncio.to_thread(send_test_alerts, config.shared.notify, config.redactor.text)
    outcomes = {trial.recipient.key: trial.receipt.delivered for trial in trials}
    with suppress(StoreError):  # the answers are worth showing all the same
        await backend.store.write(lambda c: outbox.note_test(c, outcomes, by, time.time()))
        await backend.refresh()
    return trials


ROUTES = [
    RoleRoute("/coverage", _coverage, Role.VIEWER),
    RoleRoute("/coverage/test-alert", _test_alert, Role.ADMIN, methods=["POST"]),
]
