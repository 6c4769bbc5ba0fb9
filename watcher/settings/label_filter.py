"""A choice of probes by their labels, such as `team=pay`."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from watcher.settings.probe import Probe

_MOST_CHARACTERS = 1000
_PAIR = re.compile(r"\s*([A-Za-z_]\w*)\s*[=:]\s*(?:\"([^\"]*)\"|'([^']*)'|([^,]*?))\s*(?:,|$)")

_Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class LabelFilter:
    """A probe matches if it has all the labels of at least one of the alternatives.

    A filter that a person types has one alternative. An operator in two groups has two.
    """

    alternatives: tuple[_Pairs, ...] = ((),)

    @classmethod
    def of(cls, *alternatives: Mapping[str, str]) -> Self:
        distinct = {tuple(sorted(labels.items())) for labels in alternatives}
        return cls() if () in distinct else cls(tuple(sorted(distinct)))

    @classmethod
    def parse(cls, texts: Iterable[str]) -> Self:
        """Read texts like `team=pay` or `team=pay,env=prod`. A probe must have all their labels."""
        labels: dict[str, str] = {}
        for text in texts:
            for name, value in _pairs_in(text.strip()):
                if labels.setdefault(name, value) != value:
                    raise ValueError(f"no probe can have two values for the label {name!r}")
        return cls.of(labels)

    @property
    def is_set(self) -> bool:
        """Whether it leaves any probe out."""
        return () not in self.alternatives

    def matches(self, labels: Mapping[str, str]) -> bool:
        return any(labels.items() >= set(pairs) for pairs in self.alternatives)

    def includes(self, other: "LabelFilter") -> bool:
        """Return whether every probe that could ever match `other` matches this filter too."""
        return all(self.matches(dict(pairs)) for pairs in other.alternatives)

    def narrowed(self, other: "LabelFilter") -> Self:
        """Return the filter for the probes that match both this one and the other."""
        merged = (dict(own + theirs) for own in self.alternatives for theirs in other.alternatives)
        return self.of(*(both for both in merged if self.matches(both)))

    def applied_to(self, pattern: str) -> str:
        """Say in words which probes a name or a glob stands for under this filter."""
        return f"{pattern} with {self}" if self.is_set else pattern

    def record(self) -> list[dict[str, str]] | None:
        """The public JSON form, which is null if no probe is left out."""
        return [dict(pairs) for pairs in self.alternatives] if self.is_set else None

    def __str__(self) -> str:
        return " or ".join(",".join(map(_spelled, pairs)) for pairs in self.alternatives)


EVERY_PROBE = LabelFilter()


@dataclass(frozen=True)
class Team:
    """The probes of a config that a label filter chooses, and the promises that rest on them."""

    labels: LabelFilter
    probes: Mapping[str, Probe]
    promises: frozenset[str]

    def owns(self, probe: str | None, promise: str | None = None) -> bool:
        """Return whether something that is about this probe or promise concerns the team."""
        return probe in self.probes or promise in self.promises

    def is_hit_by(self, covers: Callable[[str, Mapping[str, str]], bool]) -> bool:
        """Return whether a silence's `covers`, or a mark's `concerns`, fits one of its probes."""
        return any(covers(name, probe.labels) for name, probe in self.probes.items())


def labels_of(probes: Mapping[str, Probe], name: str | None) -> Mapping[str, str]:
    """Return a probe's labels. One that is not in the config has none."""
    return probe.labels if (probe := probes.get(name or "")) else {}


def _pairs_in(text: str) -> list[tuple[str, str]]:
    if len(text) > _MOST_CHARACTERS:
        raise ValueError(f"a label filter may have up to {_MOST_CHARACTERS:,} characters")
    pairs, position = [], 0
    while position < len(text):
        if not (found := _PAIR.match(text, position)) or not any(found.groups()[1:]):
            raise ValueError(f"{text!r} is not a label filter; write it like team=pay")
        pairs.append((found[1], found[2] or found[3] or found[4]))
        position = found.end()
    return pairs


def _spelled(pair: tuple[str, str]) -> str:
    name, value = pair
    return f'{name}="{value}"' if "," in value else f"{name}={value}"
