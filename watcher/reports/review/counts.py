"""Runs added up, alike whether they are stored or have been pruned into totals."""

from dataclasses import dataclass
from functools import cache

from watcher.kinds.table import KINDS
from watcher.model.reasons import Outcome
from watcher.model.traits import Trait

NOTABLE_SHARE = 0.1


@dataclass(slots=True)
class Counts:
    """The runs of a probe, or of all, by what they count as."""

    runs: int = 0
    degraded: int = 0
    failed: int = 0
    """Outside the layer `probe`."""
    probe_trouble: int = 0
    """Failed in the layer `probe` alone, which says nothing about the target."""
    unclassified: int = 0
    cycles: int = 0
    stale: int = 0
    heartbeats: int = 0
    asked: int = 0
    retried: int = 0
    repaired: int = 0

    @property
    def judged(self) -> int:
        return self.runs - self.probe_trouble

    @property
    def is_often_blind(self) -> bool:
        return self.judged > 0 and self.probe_trouble > NOTABLE_SHARE * self.runs

    @property
    def good(self) -> int:
        return self.judged - self.failed

    def add(self, kind: str | None, outcome: str, traits: int, count: int) -> None:
        for name in _counts_added_to(kind, outcome, traits):
            setattr(self, name, getattr(self, name) + count)


@cache
def _counts_added_to(kind_name: str | None, outcome: str, traits: int) -> list[str]:
    """The names of the counts. A stale read, a retry or a repair would have degraded a pass."""
    kind = KINDS.get(kind_name or "")
    if kind and outcome == Outcome.PASS:
        traits |= kind.pass_traits
    holds = {
        "runs": True,
        "degraded": outcome == Outcome.DEGRADED,
        "failed": traits & Trait.BREAKS,
        "probe_trouble": outcome == Outcome.FAIL and not traits & Trait.BREAKS,
        "unclassified": traits & Trait.UNCLASSIFIED,
        "cycles": traits & Trait.MEASURED and not traits & Trait.UNMEASURED,
        "stale": traits & Trait.STALE,
        "heartbeats": kind and kind.settings.listens,
        "asked": traits & Trait.ASKED,
        "retried": traits & Trait.RETRIED,
        "repaired": traits & Trait.REPAIRED,
    }
    return [name for name, held in holds.items() if held]
