"""Run now: asking for a run, and what has become of it."""

import time
from dataclasses import dataclass

from starlette.requests import Request

from watcher.model.run import Run, Trigger, is_made_since
from watcher.store import runs, triggers
from watcher.web.api import backend_of
from watcher.web.callers import actor_of
from watcher.web.pages.forms import Form

_LATEST = 20
"""The runs among which one that the same form asked for is looked for."""


@dataclass(frozen=True)
class AskedRun:
    """With no `run` and not `awaited`, it was lost."""

    run: Run | None
    awaited: bool


async def ask(request: Request, form: Form, probe: str) -> str:
    """The id of the run that answers the form."""
    backend = backend_of(request)
    asked = await backend.asked_runs(probe)
    ended = await backend.store.read(lambda c: runs.latest(c, probes=[probe], limit=_LATEST))
    asked += [each.id for each in ended if each.trigger is Trigger.TRIGGER]
    earlier = next((each for each in asked if is_made_since(each, form.shown_at)), None)
    return earlier or await backend.store.write(
        lambda c: triggers.ask(c, probe, actor_of(request), time.time())
    )


async def look_up(request: Request, probe: str, run_id: str) -> AskedRun:
    backend = backend_of(request)
    is_open = run_id in await backend.asked_runs(probe)  # first, since it may end meanwhile
    found = await backend.store.read(lambda c: runs.starting_with(c, run_id))
    run = next((each for each in found if (each.id, each.probe) == (run_id, probe)), None)
    return AskedRun(run, is_open and not run)
