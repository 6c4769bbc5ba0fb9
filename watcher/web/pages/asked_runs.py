"""Run now: asking for a run, and what has become of it."""

import time
from dataclasses import dataclass

from sqlalchemy import Connection
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watcher.model.run import Run
from watcher.store import page_queries, runs, triggers
from watcher.web.api import backend_of
from watcher.web.callers import actor_of
from watcher.web.pages.forms import Form
from watcher.web.pages.rendering import redirect

_DOUBLE_CLICK_SECONDS = 10.0
"""Later than this, the same form asks for another run, as after the browser's Back button."""


@dataclass(frozen=True)
class AskedRun:
    """With no `run` and not `awaited`, it was lost."""

    run: Run | None
    awaited: bool


async def ask(request: Request, form: Form, name: str, path: str) -> Response:
    """Ask for a run that begins from now on, and lead to the page at `path` to wait for it."""
    backend, by, sending = backend_of(request), actor_of(request), repr(form.shown_at)
    if (probe := backend.config.probes.get(name)) is None:
        raise HTTPException(404, "there is no such probe")
    if probe.paused:
        raise HTTPException(409, "the probe is paused; resume it in the config first")

    def ask_once(connection: Connection) -> str:
        now = time.time()
        since = now - _DOUBLE_CLICK_SECONDS
        first_click = page_queries.run_asked_for(connection, name, by, sending, since)
        return first_click or triggers.ask(connection, name, by, now, sending)

    return redirect(request, f"{path}?asked={await backend.store.write(ask_once)}")


async def look_up(request: Request, probe: str) -> AskedRun | None:
    """Return what has become of the run that the page's query names, if it names one."""
    backend, run_id = backend_of(request), request.query_params.get("asked")
    if run_id is None:
        return None
    is_open = run_id in await backend.asked_runs(probe)  # first, since it may end meanwhile
    found = await backend.store.read(lambda c: runs.starting_with(c, run_id))
    run = next((each for each in found if (each.id, each.probe) == (run_id, probe)), None)
    if run:  # a worker may have stored it just now
        await backend.refresh()
    return AskedRun(run, is_open and not run)
