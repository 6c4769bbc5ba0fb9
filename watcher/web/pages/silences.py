"""Silences, as several pages show, start and end them."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from sqlalchemy import Connection
from starlette.exceptions import HTTPException
from starlette.requests import Request

from watcher.base.time import clock_time
from watcher.monitoring.entries import ExtensionEntry, SilenceEntry
from watcher.monitoring.handling import CannotBeDone, check_nothing_is_new
from watcher.monitoring.muting import Silence
from watcher.monitoring.people import Actor
from watcher.settings.label_filter import EVERY_PROBE, labels_of
from watcher.settings.probe import Probe
from watcher.store import incidents, silences, silencing
from watcher.store.database import StoreError
from watcher.web.api import backend_of, number
from watcher.web.callers import actor_of
from watcher.web.entries import valid_entry
from watcher.web.pages.forms import Form, Refused
from watcher.web.silences_api import limit_for, require_rights_over_silence


def with_reach(found: Iterable[Silence], probes: Mapping[str, Probe]) -> list[tuple[Silence, int]]:
    """Return each silence with the number of probes that it mutes."""
    return [(each, sum(each.covers(p.name, p.labels) for p in probes.values())) for each in found]


async def silences_of(request: Request, probe: str | None) -> list[tuple[Silence, int]]:
    backend = backend_of(request)
    active = await backend.store.read(lambda c: silences.active(c, time.time()))
    labels = labels_of(backend.config.probes, probe)
    ours = (each for each in active if probe and each.covers(probe, labels))
    return with_reach(ours, backend.config.probes)


async def start_silence(
    request: Request, form: Form, probe: str | None, incident: int | None = None
) -> str | Refused:
    """Silence a probe, or extend the silence that is in force for exactly that probe."""
    backend, by = backend_of(request), actor_of(request)
    probes = backend.config.probes
    try:
        entry = valid_entry(backend, SilenceEntry, {**form.typed, "probe": probe})
        limit = limit_for(request, entry.probe, EVERY_PROBE)
    except HTTPException as error:
        return Refused("silence", error.detail, form.typed)

    def write(connection: Connection) -> str | Refused:
        now, labels = time.time(), labels_of(probes, probe)
        try:
            if incident:
                check_nothing_is_new(incidents.get(connection, incident), form.news_count)
        except CannotBeDone as error:
            return Refused.out_of_date("silence", str(error), form.typed)
        active = silences.active(connection, now)
        own = [each for each in active if each.probe == probe and each.covers(probe, labels)]
        if not own:
            silencing.start(connection, entry, by, now, limit, probes)
            return "silence"
        longest = max(own, key=lambda silence: silence.ends_at)
        if _was_set_by_this_form(longest, entry, by, form, now):
            return "silence" if longest.starts_at >= form.shown_at else "extend"
        extension = ExtensionEntry.model_validate({"for": entry.for_, "reason": entry.reason})
        silencing.extend(connection, longest, extension, by, now)
        return "extend"

    try:
        return await backend.store.write(write)
    except CannotBeDone as error:
        return Refused("silence", str(error), form.typed)


def _was_set_by_this_form(
    silence: Silence, entry: SilenceEntry, by: Actor, form: Form, now: float
) -> bool:
    is_alike = (silence.set_by, silence.reason) == (by, entry.reason)
    return is_alike and form.shown_at <= silence.ends_at - entry.for_ <= now


async def end_silence(request: Request, form: Form, probe: str | None = None) -> str | Refused:
    """End a silence, unless it was extended after the page showed it. It may have ended already.

    The answer says whether `probe` is still muted, or with no probe, any that the silence covered.
    """
    backend, wanted = backend_of(request), number(form.typed.get("silence", ""), "silence")

    def end(connection: Connection) -> Silence | None:
        if silence := silences.in_force(connection, wanted, now := time.time()):
            require_rights_over_silence(request, silence)
            if form.typed.get("until") not in (None, repr(silence.ends_at)):
                raise CannotBeDone(
                    f"{silence.set_by} has extended this silence until "
                    f"{clock_time(silence.ends_at)} since you looked at it, so it was not ended"
                )
            silencing.end(connection, silence, actor_of(request), now)
        return silence

    try:
        ended = await backend.store.write(end)
    except CannotBeDone as error:
        return Refused.out_of_date("unsilence", str(error))
    with suppress(StoreError):  # the silence has ended all the same
        await backend.refresh()
    snapshot = backend.snapshot()
    running = (each for each in snapshot.config.probes.values() if not each.paused)
    covered = (each.name for each in running if ended and ended.covers(each.name, each.labels))
    still_muted = [name for name in ([probe] if probe else covered) if name in snapshot.muted]
    if any(map(snapshot.muting.silence_of, still_muted)):
        return "still_silenced"
    if still_muted:
        return "still_muted"
    return "unsilence" if ended or probe else "ended_before"
