"""A cycle's evidence in order: each reader's reads after each write, and what each showed."""

from dataclasses import dataclass, field
from itertools import groupby

from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.sightings import Seen, Sighting, shape_in, sight
from watcher.kinds.cycle.steps import WRITES, CycleStep
from watcher.kinds.cycle.windows import Freshness, Read, Stale
from watcher.kinds.polling import done_of
from watcher.model.debt import Shape
from watcher.model.evidence import Role, Visit, at_address
from watcher.transports.meaning import Meaning


@dataclass
class Series:
    """One reader's reads after one write, at one of its addresses."""

    reader: str
    step: CycleStep
    stale: Stale
    write: Visit | None
    acknowledgement: Visit | None
    """The write, or the last read of its `done`."""
    address: str | None = None
    seen: list[tuple[Visit, Sighting]] = field(default_factory=list)
    samples: list[tuple[Visit, Sighting]] = field(default_factory=list)
    """A paid reader's answers after the first that showed the write. They are in no window."""

    @property
    def who(self) -> str:
        return at_address(self.reader, self.address)

    @property
    def after(self) -> str:
        return self.write.step if self.write else ""

    @property
    def acknowledged(self) -> float:
        return self.acknowledgement.ended if self.acknowledgement else 0.0

    @property
    def stalled(self) -> float:
        """The acknowledgement may have come this much sooner than the watcher saw it."""
        last = self.acknowledgement.exchanges[-1:] if self.acknowledgement else ()
        return sum(each.stalled_seconds for each in last)

    @property
    def reads(self) -> list[Read]:
        return [each.as_read(visit, self.after, self.acknowledged) for visit, each in self.seen]

    @property
    def stale_at(self) -> tuple[tuple[float, float], ...]:
        sent = zip((visit.began for visit, _ in self.seen), self.reads, strict=True)
        alike = groupby(sent, lambda pair: pair[1].freshness is Freshness.STALE)
        stretches = ([round(at, 6) for at, _ in reads] for stale, reads in alike if stale)
        return tuple((each[0], each[-1]) for each in stretches)

    @property
    def showing(self) -> Visit | None:
        return next((visit for visit, each in self.seen if each.shows_object), None)

    @property
    def telling(self) -> list[Sighting]:
        """An error among the polls matters where it hides time that is not allowed, or copies.

        A rate limit that the polls ran into and out of again is the watcher's own doing.
        """
        if self.step.paid:  # it is not asked again after an error
            return [sighting for _, sighting in (*self.seen, *self.samples)]
        reads, stale, found = self.reads, self.stale, []
        recovered = reads[-1].freshness is not Freshness.ERROR
        unsampled = not recovered and all(read.freshness is not Freshness.STALE for read in reads)
        for index, (visit, sighting) in enumerate(self.seen):
            quick = index > 0 and reads[index].sent - reads[index - 1].returned < stale.poll / 2
            said = self.step.meaning(visit.reply)
            limited = said is Meaning.THROTTLED or (said is Meaning.UNAVAILABLE and quick)
            late = reads[index].returned > stale.allow
            if visit.role is Role.LISTED or unsampled or (late and not (recovered and limited)):
                found.append(sighting)
        return found


def series_of(probe: CycleProbe, visits: list[Visit]) -> list[Series]:
    """In order of their first reads. `visits` are without those of the clean-up."""
    shapes = _shapes(probe, visits)
    found: list[Series] = []
    current: dict[tuple[str, str | None], Series] = {}
    write = acknowledgement = None
    for visit in visits:
        if visit.step in WRITES:
            write, acknowledgement, current = visit, visit, {}
        elif write and visit.step == done_of(write.step):
            acknowledgement = visit
        elif probe.is_reader(visit.step):
            reader = probe.steps[visit.step]
            if (key := (visit.step, visit.address)) not in current:
                stale = probe.stale_for(visit.step)
                current[key] = Series(visit.step, reader, stale, write, acknowledgement, key[1])
                found.append(current[key])
            seen = current[key].seen
            is_a_sample = reader.paid and current[key].after == "create" and current[key].showing
            if is_a_sample and reader.shows_the_object:
                seen = current[key].samples
            if not visit.alike:
                seen.append((visit, sight(reader, visit, shapes.get(visit.step), write)))
            else:
                seen.append((visit, Sighting(Seen(visit.showed)) if visit.showed else seen[-1][1]))
    # Addresses answer in any order.
    firsts: dict[tuple[int, str], int] = {}
    for each in found:
        firsts.setdefault((id(each.write), each.reader), len(firsts))
    return sorted(found, key=lambda each: (firsts[id(each.write), each.reader], each.address or ""))


def _shapes(probe: CycleProbe, visits: list[Visit]) -> dict[str, Shape]:
    shapes: dict[str, Shape] = {}
    for visit in visits:
        is_wanted = visit.step not in shapes and probe.is_reader(visit.step)
        reader = probe.steps[visit.step] if is_wanted else None
        if reader and not visit.alike and sight(reader, visit).shows_object:
            shapes[visit.step] = shape_in(visit)
    return shapes
