"""The part of the watcher that a review is about: everything, or what one team owns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

from watcher.config.loaded import Config
from watcher.monitoring.action_items import ActionScope
from watcher.monitoring.state import ProbeState
from watcher.settings.label_filter import EVERY_PROBE, LabelFilter, Team


@dataclass(frozen=True)
class Selection:
    """A team together with its former probes. Without a team, it has everything."""

    team: Team | None
    former_probes: frozenset[str] = frozenset()
    """A probe that has left the config has no labels, so it stays with the team of its promises."""

    @classmethod
    def of(cls, config: Config, labels: LabelFilter, rows: Mapping[str, ProbeState]) -> Self:
        if (team := config.team(labels)) is None:
            return cls(None)
        gone = rows.keys() - config.probes.keys()
        return cls(
            team, frozenset(name for name in gone if team.promises & rows[name].promises.keys())
        )

    @property
    def labels(self) -> LabelFilter:
        return self.team.labels if self.team else EVERY_PROBE

    @property
    def probes(self) -> frozenset[str] | None:
        return self.former_probes.union(self.team.probes) if self.team else None

    def has(self, probe: str | None, promise: str | None = None) -> bool:
        return self.team is None or self.team.owns(probe, promise) or probe in self.former_probes

    def is_hit_by(self, covers: Callable[[str, Mapping[str, str]], bool]) -> bool:
        return self.team is None or self.team.is_hit_by(covers)

    def has_action(self, scope: ActionScope) -> bool:
        """An action belongs to the team for which it was recorded, and to those it is about."""
        return self.labels.includes(scope.team) or any(self.has(*s) for s in scope.subjects)
