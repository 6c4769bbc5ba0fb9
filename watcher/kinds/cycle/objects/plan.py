"""Chooses the next read, save or write for one object. It does no I/O.

The plan only gathers evidence. Whether that evidence is enough is for `rules.py` to say.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from watcher.kinds.cycle.objects import rules
from watcher.kinds.cycle.objects.layout import PlannedWrite, Reader
from watcher.kinds.cycle.objects.rules import Refusal, Why
from watcher.kinds.cycle.objects.situation import Situation

_MOST_TIMES = 3
"""How often one read is sent for one write, if its answer keeps growing too old to count."""
_MORE_READS_MAY_HELP = (
    Why.VALUE_UNKNOWN,
    Why.OTHER_OBJECT,
    Why.NOT_SHOWN,
    Why.NEEDS_SOURCE,
    Why.ID_WAS_REUSED,
    Why.WAS_THERE_BEFORE,
    Why.MAY_BE_AN_EDIT,
)


@dataclass(frozen=True)
class Ask:
    reader: Reader


@dataclass(frozen=True)
class AskControl:
    """Ask this reader about the live object of the run that is under way."""

    reader: Reader


@dataclass(frozen=True)
class TryFilter:
    """Read the write's exact URL."""


@dataclass(frozen=True)
class Save:
    """Put on disk that the write may arrive. That also renews the lease."""


@dataclass(frozen=True)
class Send:
    pass


@dataclass
class Asked:
    """What has been tried for one object since our last write."""

    times: Counter[str] = field(default_factory=Counter)
    filter_tests: int = 0
    controls: set[str] = field(default_factory=set)
    silent_targets: set[str | None] = field(default_factory=set)
    """The targets that gave no reply at all. Asking them more would only cost more timeouts."""


def next_for_write(
    write: PlannedWrite, situation: Situation, asked: Asked, *, is_saved: bool
) -> Ask | TryFilter | Save | Send | Refusal:
    by_trust = sorted(situation.readers, key=write.rank_of)
    if refusal := rules.may_write(write, situation):
        if refusal.why is Why.FILTER_UNTESTED and asked.filter_tests < _MOST_TIMES:
            return TryFilter()
        reader = _next_reader(by_trust, situation, asked)
        return Ask(reader) if reader and refusal.why in _MORE_READS_MAY_HELP else refusal

    # The write is allowed. These reads could still stop it, or let us see later that it worked.
    proofs = rules.proofs_of_the_id(write, situation) if write.ids else []
    wanted = by_trust if not situation.record.shown_by or (write.ids and not proofs) else []
    wanted = [reader for reader in wanted if _can_ask(reader, asked)]
    if situation.is_sweep and proofs and not any(proof.reader.step.source for proof in proofs):
        wanted += filter(None, [situation.layout.collection])
    if reader := next((r for r in wanted if not asked.times[r.name]), None):
        return Ask(reader)
    return Send() if is_saved else Save()


def next_for_gone(
    situation: Situation, asked: Asked, *, has_control: bool
) -> Ask | AskControl | None:
    """Return the next read that could show the object to be gone, or None if there is no more."""
    if rules.is_gone(situation):
        # Revisits ask the readers that found it gone, and the most trusted should be among them.
        best = next((r for r in situation.readers if r.name in situation.record.shown_by), None)
        is_unasked = best and best.name not in situation.readings and _can_ask(best, asked)
        return Ask(best) if best and is_unasked else None
    for reader in situation.readers:
        if _can_ask(reader, asked) and not asked.times[reader.name]:
            return Ask(reader)
    for reader in situation.readers if has_control else ():
        reading = situation.readings.get(reader.name)
        if reading and reading.misses and reader.name not in asked.controls:
            return AskControl(reader)
    return None


def _next_reader(readers: Iterable[Reader], situation: Situation, asked: Asked) -> Reader | None:
    """A reader is asked once, and again if its proof grew old while others were asked."""
    for reader in readers:
        reading, times = situation.readings.get(reader.name), asked.times[reader.name]
        has_old_proof = reading and reading.proves_id and rules.is_old(reading.at, situation)
        if _can_ask(reader, asked) and (times == 0 or (times < _MOST_TIMES and has_old_proof)):
            return reader
    return None


def _can_ask(reader: Reader, asked: Asked) -> bool:
    return reader.target not in asked.silent_targets
