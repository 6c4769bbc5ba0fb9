"""Excerpts of a passing cycle: one step, and what else its verdict can rest on.

Judging every reader again for each reader's defects would take time with the square of their
number.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

from watcher.checks.mutation.narrowing import with_fields
from watcher.kinds.cycle.evidence import CycleEvidence
from watcher.kinds.cycle.repeats import REPEATED_CREATE
from watcher.kinds.cycle.series import series_of
from watcher.kinds.cycle.settings import CycleProbe
from watcher.kinds.cycle.sightings import Seen
from watcher.kinds.cycle.staleness import Measured
from watcher.kinds.cycle.steps import WRITES
from watcher.kinds.polling import done_of
from watcher.model.evidence import Role


def _positions(names: Iterable[str]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for position, name in enumerate(names):
        found[name].append(position)
    return found


class Excerpts:
    """Cuts a pass down to the writes, one step, and two readers that followed each write.

    All that one reader's verdict asks of the others is whether any of them saw the write.
    """

    def __init__(self, probe: CycleProbe, evidence: CycleEvidence) -> None:
        self._probe, self._evidence = probe, evidence
        self._visits = _positions(visit.step for visit in evidence.visits)
        self._listed = _positions(probe.sequence)
        every = series_of(probe, [v for v in evidence.visits if v.role is not Role.CLEANUP])
        self.erring = {s.reader for s in every if any(e.seen is Seen.ERROR for _, e in s.seen)}
        """The readers of which some read was an error that the run could overlook."""
        witnesses = {series.reader for series in every if series.showing}
        timed = (series for series in every if series.after and series.step.shows != "never")
        self._always = {*WRITES, REPEATED_CREATE, *map(done_of, WRITES)}
        for _, group in groupby(timed, key=lambda series: id(series.write)):
            measured = (Measured.of(s, evidence.memory, s.reader in witnesses) for s in group)
            self._always.update([each.series.reader for each in measured if each.followed][:2])

    def around(self, step: str) -> tuple[CycleProbe, CycleEvidence]:
        probe, evidence, names = self._probe, self._evidence, {step, *self._always}

        def kept(positions: dict[str, list[int]]) -> list[int]:
            return sorted(each for name in names for each in positions.get(name, ()))

        steps = {name: probe.steps[name] for name in names if name in probe.steps}
        order = [probe.sequence[each] for each in kept(self._listed)]
        visits = tuple(evidence.visits[each] for each in kept(self._visits))
        fields = {"steps": steps, "order": order}
        return with_fields(probe, fields), replace(evidence, visits=visits)
