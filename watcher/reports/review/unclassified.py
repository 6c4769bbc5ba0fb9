"""The review's groups of unclassified failures, each with a rule."""

from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection

from watcher.config.loaded import Config
from watcher.kinds.table import KINDS
from watcher.model.codec import read_evidence
from watcher.model.reasons import Layer
from watcher.model.verdict import Fault
from watcher.reports.review.classify_rules import RuleOffer, offer_rule
from watcher.reports.review.failure_groups import Group, Groups
from watcher.reports.review.period import Pair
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


def unclassified(
    connection: Connection, config: Config, groups: Pair[Groups]
) -> list[Unclassified]:
    """The groups of the period, the largest first."""
    found: list[Unclassified] = []
    for key, group in sorted(groups.current.items(), key=lambda item: -item[1].runs):
        run, offer = group.latest_runs[-1], RuleOffer(None, False, "Name the larger ones first.")
        if len(found) < MOST_RULES:
            run, example = _example(connection, config, group)
            offer = offer_rule(key, groups.current, example)
        before = groups.previous.get(key)
        found.append(
            Unclassified(
                reason=key.reason,
                runs=Pair(group.runs, before.runs if before else 0),
                probes=[name for name, _ in group.probes.most_common()],
                first_at=group.first_at,
                last_at=group.last_at,
                message=group.message,
                run=run,
                rule=offer.rule,
                rule_checked=offer.checked,
                advice=offer.advice,
            )
        )
    return found


def _example(connection: Connection, config: Config, group: Group) -> tuple[str, Fault | None]:
    """One of the group's runs, and its fault: only judging it again ties that to a reply."""
    for run_id in (*reversed(group.latest_runs), group.first_run):
        if stored := runs.evidence_of(connection, run_id):
            [run] = runs.starting_with(connection, run_id)
            # Its probe may be gone or another by now, which must not stop the review.
            with suppress(Exception):
                kind, probe = KINDS[run.kind], config.probes[run.probe]
                faults = kind.judge(probe, read_evidence(stored, kind.evidence)).in_order
                return run_id, next(f for f in faults if f.fails and f.layer is Layer.UNKNOWN)
    return group.latest_runs[-1], None
