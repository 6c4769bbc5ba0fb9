"""What a heartbeat remembers between looks, and the deadlines that follow from it."""

from dataclasses import dataclass, replace

from watcher.kinds.heartbeat.settings import HeartbeatProbe
from watcher.kinds.kind import Look
from watcher.kinds.memory import Memory
from watcher.model.evidence import Evidence
from watcher.model.signals import Heard, Signal
from watcher.monitoring.state import ProbeState
from watcher.settings.schedule import Every, Schedule

_JUST = 0.001
NOT_READ = "was not read"


@dataclass(frozen=True)
class Started:
    """A `/start` whose finish has not come."""

    at: float
    rid: str | None
    slot: float
    limit: float
    overran: bool = False


@dataclass(frozen=True, kw_only=True)
class HeartbeatMemory(Memory):
    """Which slots have been judged or met, and which runs of the job are under way."""

    epoch: float | None
    """The probe's `active_since`: after a pause or another schedule, nothing here applies."""
    began_at: float
    judged: float
    """Every slot up to this time has had its one judgement."""
    anchor: float
    """With `every`, what the periods are counted from."""
    claimed: tuple[float, ...] = ()
    """Later slots that a signal has already met."""
    started: tuple[Started, ...] = ()
    last_number: int = 0
    recent: tuple[float, ...] = ()
    """When the job last finished, oldest first."""
    unobserved: int = 0
    """How many slots, one after another, could not be observed."""
    failing: bool = False


@dataclass(frozen=True, kw_only=True)
class HeartbeatEvidence(Evidence):
    """The pings or files that one look found."""

    memory: HeartbeatMemory
    """As it was before this look."""
    heard: Heard
    written: tuple[Signal, ...] = ()
    """Oldest first."""
    trouble: str | None = None
    """Why the files could not be listed."""
    audit: bool = False
    """One verdict on everything, for a person who asked, instead of one for each ping."""


def slots_of(probe: HeartbeatProbe, anchor: float) -> Schedule:
    if not probe.every:
        return probe.schedule
    period = round(probe.every * 1000)
    return Every(period, round(anchor * 1000) % period)


def slot_opens_at(probe: HeartbeatProbe, slot: float) -> float:
    """From when a signal counts for a slot."""
    if probe.every:
        return slot - probe.every
    return slot - min(probe.early, (slot - probe.schedule.latest(slot - _JUST)) / 2)


def first_memory(probe: HeartbeatProbe, at: float, epoch: float | None) -> HeartbeatMemory:
    at = round(at, 3)
    return HeartbeatMemory(
        epoch=epoch, began_at=at, anchor=at, judged=at if probe.every else at - _JUST
    )


def current_memory(probe: HeartbeatProbe, state: ProbeState, now: float) -> HeartbeatMemory:
    loaded_at = now if state.active_since is None else state.active_since
    if (memory := HeartbeatMemory.load(state.memory)) is None:
        return first_memory(probe, probe.since_at or loaded_at, state.active_since)
    if memory.epoch == state.active_since:
        return memory
    # `since` has been audited once, and its misses must not be counted again.
    fresh = first_memory(probe, max(loaded_at, probe.since_at or 0.0), state.active_since)
    return replace(fresh, failing=memory.failing, last_number=memory.last_number)


def next_look(probe: HeartbeatProbe, state: ProbeState, now: float) -> Look:
    memory = current_memory(probe, state, now)
    slots = slots_of(probe, memory.anchor).after(memory.judged)
    unmet = next((slot for slot in slots if slot not in memory.claimed), float("inf"))
    due = min([unmet + probe.grace, *(each.limit for each in memory.started if not each.overran)])
    return Look(due, poll=min(max(1.0, probe.grace / 10), 15.0) if probe.file else None)
