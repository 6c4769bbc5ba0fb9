"""Silences as the pages of a probe and of an incident show, start and end them."""

import time
from fnmatch import fnmatchcase

from starlette.exceptions import HTTPException
from starlette.requests import Request

from watcher.monitoring.muting import Silence
from watcher.store import silences
from watcher.web import incidents_api
from watcher.web.api import backend_of, number
from watcher.web.pages.forms import Refused, fields_of


async def active_for(request: Request, probe: str | None) -> list[Silence]:
    """A probe's silences, from the store: the daemon's copy may lack one just entered."""
    active = await backend_of(request).store.read(lambda c: silences.active(c, time.time()))
    return [each for each in active if probe and fnmatchcase(probe, each.probe)]


async def start(request: Request, probe: str | None) -> Refused | None:
    typed = await fields_of(request)
    try:
        await incidents_api.silence(backend_of(request), typed | {"probe": probe})
    except HTTPException as error:
        return Refused("silence", error.detail, typed)
    return None


async def end(request: Request) -> None:
    """End a silence. It is no error if it has ended meanwhile."""
    wanted = number((await fields_of(request)).get("silence", ""), "silence")
    await backend_of(request).store.write(lambda c: silences.end(c, wanted, time.time()))
