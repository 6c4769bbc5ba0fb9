"""Collecting a job's signals: stored pings, or its files."""

import asyncio
from dataclasses import replace
from pathlib import Path

from watcher.base.text import file_text
from watcher.kinds.context import Context
from watcher.kinds.heartbeat.memory import (
    NOT_READ,
    HeartbeatEvidence,
    HeartbeatMemory,
    current_memory,
    first_memory,
    slot_opens_at,
    slots_of,
    timings_of,
)
from watcher.kinds.heartbeat.pace import Pace
from watcher.kinds.heartbeat.settings import HeartbeatProbe
from watcher.model.signals import Signal
from watcher.transports.files import matching_paths, regular_files

_PINGS_AT_ONCE = 10
MAX_FILE = 10_000_000
_MAX_IN_ONE_RUN = 200_000_000


async def observe(probe: HeartbeatProbe, context: Context) -> HeartbeatEvidence:
    now = context.clock.now()
    memory = current_memory(probe, context.state, now)
    if context.manual:
        timings, pace = (
            timings_of(probe, memory),
            Pace(memory.pace.usual, longest=memory.pace.longest),
        )
        memory = _for_an_audit(probe, context.state.active_since, now)
        memory = replace(memory, timings=timings, pace=pace)
    schedule = slots_of(probe, memory.anchor)
    under_way = (each.at for each in memory.started if not each.overran)
    oldest_slot = min((schedule.latest(memory.judged), *memory.pace.suspects))
    since = min(now, slot_opens_at(probe, oldest_slot), *under_way, *memory.finish_pace.suspects)
    heard = await context.pings.heard(
        probe.name,
        since=max(since, memory.began_at - (0.0 if probe.every else probe.early)),
        after_number=memory.last_number,
        limit=None if context.manual or probe.file else _PINGS_AT_ONCE,
    )
    # A daemon that did not have this probe yet was not listening for it.
    loaded_at = context.state.active_since or now
    listened = [replace(s, began_at=max(s.began_at, loaded_at)) for s in heard.listened]
    heard = replace(heard, listened=tuple(s for s in listened if s.began_at < s.ended_at))
    evidence = HeartbeatEvidence(memory=memory, heard=heard, audit=context.manual)
    if not probe.file:
        return evidence
    evidence = replace(evidence, heard=replace(heard, pings=()))
    try:
        async with asyncio.timeout(probe.timeout):
            files = await asyncio.to_thread(_files, probe, since)
    except TimeoutError:
        return replace(evidence, trouble="listing and reading them took longer than `timeout`")
    except OSError as error:
        return replace(evidence, trouble=f"{error.filename}: {error.strerror}")
    return replace(evidence, written=files)


def _for_an_audit(probe: HeartbeatProbe, loaded_at: float | None, now: float) -> HeartbeatMemory:
    """A memory that begins at `since`, or else at the last slot whose grace has ended."""
    if probe.since_at is not None:
        return first_memory(probe, probe.since_at, None)
    last_due = now - probe.grace
    start = last_due - probe.every - 0.001 if probe.every else probe.schedule.latest(last_due)
    return first_memory(probe, start if probe.file else max(start, loaded_at or start), None)


def _files(probe: HeartbeatProbe, newer_than: float) -> tuple[Signal, ...]:
    assert probe.file
    found = [
        Signal(status.st_mtime, file=str(Path(path)))
        for path, status in regular_files(matching_paths(probe.file))
        if status.st_mtime >= newer_than
    ]
    found.sort(key=lambda signal: signal.at)
    if not probe.expect.stated:
        return tuple(replace(signal, unread=NOT_READ) for signal in found)
    read, total = [], 0
    for signal in found:
        read.append(_with_content(signal, is_text=not probe.expect.media))
        if (total := total + len(read[-1].body)) > _MAX_IN_ONE_RUN:
            raise OSError(
                0, "the files to check add up to over 200 MB; use a later `since`", probe.file
            )
    return tuple(read)


def _with_content(signal: Signal, *, is_text: bool) -> Signal:
    try:
        with Path(str(signal.file)).open("rb") as stream:
            body = stream.read(MAX_FILE + 1)
    except OSError as error:
        return replace(signal, unread=f"cannot be read: {error.strerror}")
    if len(body) > MAX_FILE:
        return replace(signal, unread="is larger than the limit of 10 MB")
    try:
        return replace(signal, body=file_text(body).encode() if is_text else body)
    except UnicodeDecodeError as error:
        advice = "have the job write it in that encoding, or remove `expect`"
        return replace(signal, unread=f"is not UTF-8 text (at byte {error.start}); {advice}")
