"""The review's ranked list of what needs a decision, and the list of what is already decided."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from watcher.base.text import first_names
from watcher.base.time import day_of
from watcher.monitoring.action_items import ActionItem, ActionScope, ActionState
from watcher.monitoring.incidents import Incident
from watcher.reports.review.fault_findings import fault_findings
from watcher.reports.review.figures import Review
from watcher.reports.review.findings import Finding, Topic
from watcher.reports.review.gap_findings import gap_findings

_ONE_BY_ONE = 5
"""So many findings of a topic get an item each. The rest share one, which bounds the list."""


@dataclass(frozen=True, kw_only=True)
class Decision:
    """One item of the review. Its fields, apart from those left out of its repr, are its JSON."""

    item: str
    """The key by which an action names it."""
    kind: str
    grave: bool
    seen: str
    decide: str
    section: str
    harm_seconds: float
    incidents: list[int]
    actions: list[int]
    """The action items that are about any of its faults, the newest first."""
    asked_again: str | None
    """Why an earlier decision does not settle it."""
    findings: Sequence[Finding] = field(repr=False)
    action_items: Sequence[ActionItem] = field(repr=False)

    @property
    def faults(self) -> list[str]:
        return sorted({key for finding in self.findings for key in finding.faults})

    @property
    def fingerprint(self) -> str:
        """A text that changes when the item comes to stand for other faults, or is decided."""
        parts = [*self.faults, *map(str, self.actions)]
        return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:16]

    @property
    def related(self) -> list[Incident]:
        return _incidents_of(self.findings)


@dataclass(frozen=True)
class Agenda:
    to_decide: list[Decision]
    decided: list[Decision]

    def item(self, key: str) -> Decision | None:
        return next((item for item in (*self.to_decide, *self.decided) if item.item == key), None)


class _EarlierDecisions:
    """The action items of a review, found by the faults that they are about."""

    def __init__(self, review: Review) -> None:
        self._config, until = review.config, review.period.current.until
        self._until = until
        self._by_fault: dict[str, list[ActionItem]] = defaultdict(list)
        for action in review.every_action:
            for key in action.scope.faults if action.state(until) != ActionState.WITHDRAWN else ():
                self._by_fault[key].append(action)

    def _answers(self, finding: Finding) -> dict[str, list[ActionItem]]:
        """Return the action items that can answer each of a finding's faults."""
        reaching = {a.id for a in self.about(finding.faults) if self._reaches(a.scope, finding)}
        return {
            key: [action for action in self._by_fault.get(key, ()) if action.id in reaching]
            for key in finding.faults
        }

    def _reaches(self, scope: ActionScope, finding: Finding) -> bool:
        """One fault can break several promises, and each of them needs its own decision."""
        promises = {promise for _, promise in scope.subjects if promise}
        if promises and finding.promise and finding.promise not in promises:
            return False
        return self._config.is_within(scope.limit, finding.probe, finding.promise)

    def undecided(self, finding: Finding) -> list[str]:
        return [
            key
            for key, actions in self._answers(finding).items()
            if not any(action.decides(finding.faults[key], self._until) for action in actions)
        ]

    def settle(self, finding: Finding) -> bool:
        return bool(finding.faults) and not self.undecided(finding)

    def about(self, keys: Iterable[str]) -> list[ActionItem]:
        found = {action.id: action for key in keys for action in self._by_fault.get(key, ())}
        return [found[number] for number in sorted(found, reverse=True)]

    def why_again(self, findings: Sequence[Finding]) -> str | None:
        if not (undecided := [key for finding in findings for key in self.undecided(finding)]):
            return None
        answers = {a.id for f in findings for found in self._answers(f).values() for a in found}
        for lapsed in [action for action in self.about(undecided) if action.id in answers][:1]:
            name = lapsed.name.capitalize()
            if lapsed.closing:
                day = day_of(lapsed.closing.made.at)
                return f"{name} was marked done on {day}, but the fault came back or is still open."
            return f"{name} expired after {lapsed.day}."
        related = self.about(key for finding in findings for key in finding.faults)
        for earlier in [action for action in related if action.id in answers][:1]:
            return f"This includes a newer or different fault than {earlier.name} was about."
        return None


def agenda(review: Review) -> Agenda:
    earlier = _EarlierDecisions(review)
    undecided: dict[Topic, list[Finding]] = defaultdict(list)
    decided: dict[Topic, list[Finding]] = defaultdict(list)
    for finding in (*fault_findings(review), *gap_findings(review)):
        (decided if earlier.settle(finding) else undecided)[finding.topic].append(finding)
    return Agenda(_ranked(undecided, earlier, ""), _ranked(decided, earlier, "-decided"))


def _rank(finding: Finding) -> tuple[bool, float, int]:
    return not finding.grave, -finding.harm_seconds, -finding.failed_runs


def _ranked(
    by_topic: Mapping[Topic, list[Finding]], earlier: _EarlierDecisions, suffix: str
) -> list[Decision]:
    """Urgent items come first, and then those that did the most harm."""
    items = [
        _decision(key, findings, earlier)
        for topic, of_topic in by_topic.items()
        for key, findings in _grouped(topic.kind, sorted(of_topic, key=_rank), suffix)
    ]
    return sorted(items, key=lambda item: _rank(item.findings[0]))


def _grouped(
    kind: str, worst_first: list[Finding], suffix: str
) -> Iterator[tuple[str, list[Finding]]]:
    alone = [finding for finding in worst_first[:_ONE_BY_ONE] if finding.key]
    for finding in alone:
        yield f"{kind}:{finding.key}", [finding]
    if rest := worst_first[len(alone) :]:
        yield kind + suffix, rest


def _decision(key: str, findings: list[Finding], earlier: _EarlierDecisions) -> Decision:
    worst, topic, is_alone = findings[0], findings[0].topic, len(findings) == 1
    names = first_names(list(dict.fromkeys(finding.name for finding in findings)))
    actions = earlier.about(fault for finding in findings for fault in finding.faults)
    return Decision(
        item=key,
        kind=topic.kind,
        grave=worst.grave,
        seen=worst.seen if is_alone and worst.seen else f"{topic.lead}: {names}.",
        decide=worst.decide if is_alone and worst.decide else topic.decide,
        section=topic.section,
        harm_seconds=round(worst.harm_seconds, 3),
        incidents=[incident.id for incident in _incidents_of(findings)],
        actions=[action.id for action in actions],
        asked_again=earlier.why_again(findings),
        findings=findings,
        action_items=actions,
    )


def _incidents_of(findings: Iterable[Finding]) -> list[Incident]:
    return list({i.id: i for finding in findings for i in finding.incidents}.values())
