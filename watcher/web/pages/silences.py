"""Silences, as several pages show, start and end them."""

import math
import time
from collections.abc import Iterable
from fnmatch import fnmatchcase

from sqlalchemy import Connection
from starlette.exceptions import HTTPException
from starlette.requests import Request

from watcher.monitoring.muting import Silence
from watcher.store import silences
from watcher.web.api import backend_of, number
from watcher.web.incidents_api import silence_entry
from watcher.web.pages.forms import Form, Refused


def with_reach(found: Iterable[Silence], probes: Iterable[str]) -> list[tuple[Silence, int]]:
    """Each with the number of probes that it mutes."""
    return [(each, sum(fnmatchcase(name, each.probe) for name in probes)) for each in found]


async def silences_of(request: Request, probe: str | None) -> list[tuple[Silence, int]]:
    backend = backend_of(request)
    active = await backend.store.read(lambda c: silences.active(c, time.time()))
    ours = (each for each in active if probe and fnmatchcase(probe, each.probe))
    return with_reach(ours, backend.config.probes)


async def start_silence(request: Request, form: Form, probe: str | None) -> Refused | None:
    backend = backend_of(request)
    try:
        entry = silence_entry(backend, {**form.typed, "probe": probe})
    except HTTPException as error:
        return Refused("silence", error.detail, form.typed)

    def add_once(connection: Connection) -> None:
        now = time.time()
        if not any(
            (each.probe, each.reason) == (entry.probe, entry.reason)
            and math.isclose(each.ends_at - each.starts_at, entry.for_, abs_tol=0.001)
            for each in silences.active(connection, now)
            if each.starts_at >= form.shown_at
        ):
            silences.add(connection, entry, now)

    await backend.store.write(add_once)
    return None


async def end_silence(request: Request, form: Form) -> None:
    """It is no error if the silence has ended meanwhile."""
    wanted = number(form.typed.get("silence", ""), "silence")
    await backend_of(request).store.write(lambda c: silences.end(c, wanted, time.time()))
