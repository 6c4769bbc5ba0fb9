"""The review's groups of unclassified failures, each with a rule."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import ValidationError
from sqlalchemy import Connection

from watcher.model.codec import read_evidence
from watcher.model.evidence import Visit
from watcher.reports.review.failure_groups import Group, Groups
from watcher.reports.review.period import Pair
from watcher.reports.review.rules import RuleOffer, suggest
from watcher.store import runs

MOST_RULES = 50


@dataclass(frozen=True, kw_only=True)
class Unclassified:
    reason: str
    runs: Pair[int]
    probes: list[str]
    first_at: float
    last_at: float
    message: str
    run: str
    rule: str | None
    rule_checked: bool
    advice: str


def unclassified(connection: Connection, groups: Pair[Groups]) -> list[Unclassified]:
    """The largest first."""
    found: list[Unclassified] = []
    for like, group in sorted(groups.current.items(), key=lambda item: -item[1].runs):
        run, suggestion = group.run_ids[-1], RuleOffer(None, False, "Name the larger ones first.")
        if len(found) < MOST_RULES:
            run, visits = _with_evidence(connection, group)
            suggestion = suggest(like, groups.current, visits)
        before = groups.previous.get(like)
        found.append(
            Unclassified(
                reason=like.reason,
                runs=Pair(group.runs, before.runs if before else 0),
                probes=[name for name, _ in group.probes.most_common()],
                first_at=group.first_at,
                last_at=group.last_at,
                message=group.message,
                run=run,
                rule=suggestion.rule,
                rule_checked=suggestion.checked,
                advice=suggestion.advice,
            )
        )
    return found


def _with_evidence(connection: Connection, group: Group) -> tuple[str, Sequence[Visit]]:
    for run in reversed(group.run_ids):
        if stored := runs.evidence_of(connection, run):
            with suppress(ValidationError):  # written by another release
                return run, read_evidence(stored).visits
    return group.run_ids[-1], ()
