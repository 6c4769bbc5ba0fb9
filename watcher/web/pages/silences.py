"""Silences, as several pages show, start and end them."""

import math
import time
from collections.abc import Iterable, Mapping

from sqlalchemy import Connection
from starlette.exceptions import HTTPException
from starlette.requests import Request

from watcher.monitoring.entries import SilenceEntry
from watcher.monitoring.muting import Silence
from watcher.settings.label_filter import EVERY_PROBE, labels_of
from watcher.settings.probe import Probe
from watcher.store import silences, silencing
from watcher.web.api import backend_of, number
from watcher.web.callers import actor_of
from watcher.web.entries import valid_entry
from watcher.web.pages.forms import Form, Refused
from watcher.web.silences_api import limit_for, require_rights_over_silence


def with_reach(found: Iterable[Silence], probes: Mapping[str, Probe]) -> list[tuple[Silence, int]]:
    """Each with the number of probes that it mutes."""
    return [(each, sum(each.covers(p.name, p.labels) for p in probes.values())) for each in found]


async def silences_of(request: Request, probe: str | None) -> list[tuple[Silence, int]]:
    backend = backend_of(request)
    active = await backend.store.read(lambda c: silences.active(c, time.time()))
    labels = labels_of(backend.config.probes, probe)
    ours = (each for each in active if probe and each.covers(probe, labels))
    return with_reach(ours, backend.config.probes)


async def start_silence(request: Request, form: Form, probe: str | None) -> Refused | None:
    backend = backend_of(request)
    try:
        entry = valid_entry(backend, SilenceEntry, {**form.typed, "probe": probe})
        limit = limit_for(request, entry.probe, EVERY_PROBE)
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
            silencing.start(connection, entry, actor_of(request), now, limit, backend.config.probes)

    await backend.store.write(add_once)
    return None


async def end_silence(request: Request, form: Form) -> None:
    """It is no error if the silence has ended meanwhile."""
    wanted = number(form.typed.get("silence", ""), "silence")

    def end(connection: Connection) -> None:
        if silence := silences.in_force(connection, wanted, now := time.time()):
            require_rights_over_silence(request, silence)
            silencing.end(connection, silence, actor_of(request), now)

    await backend_of(request).store.write(end)
