"""The coverage page: promises against probes, with each worst case term by term."""

import asyncio
import heapq

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from watcher.reports.coverage import RANK, Coverage, CoverageState, Detector, dead_watcher
from watcher.reports.snapshot import Snapshot
from watcher.web.api import backend_of
from watcher.web.pages.rendering import page, page_number

PAGE = 50


def _weakest(coverage: Coverage, most: int) -> list[Detector]:
    return heapq.nsmallest(most, coverage.detectors, lambda d: (RANK[d.state], -(d.seconds or 0.0)))


def _render(request: Request, snapshot: Snapshot) -> Response:
    chosen = request.query_params.get("promise")
    found = [each for each in snapshot.coverage if not chosen or each.promise.name == chosen]
    if chosen and not found:
        raise HTTPException(404, "there is no such promise")
    found.sort(key=lambda each: (not each.falls_short, RANK[each.state]))
    wanted = page_number(request, len(found), PAGE)
    shown = found[(wanted - 1) * PAGE : wanted * PAGE]
    return page(
        request,
        "coverage.html",
        chosen=chosen,
        promises=[(each, _weakest(each, 100 if chosen else 5)) for each in shown],
        total=len(found),
        covered=sum(each.state is CoverageState.COVERED for each in found),
        number=wanted,
        more=len(found) > wanted * PAGE,
        dead_watcher=dead_watcher(snapshot.config),
    )


async def _coverage(request: Request) -> Response:
    return await asyncio.to_thread(_render, request, backend_of(request).snapshot())


ROUTES = [Route("/coverage", _coverage)]
