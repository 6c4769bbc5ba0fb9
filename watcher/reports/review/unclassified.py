"""The review's groups of unclassified failures, each with a rule."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import Connection

from watcher.checks.classify import Rule
from watcher.config.loaded import Config
from watcher.kinds.table import KINDS
from watcher.model.codec import read_evidence
from watcher.model.reasons import Layer
from watcher.model.verdict import Fault
from watcher.reports.review.classify_rules import RuleOffer, naming_rule, offer_rule
from watcher.reports.review.failure_groups import FailureKey, Group, Groups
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
    named: str | None
    """The reason that the config's rules would give it now."""
    rule: str | None
    rule_checked: bool
    advice: str
    runs_by_probe: dict[str, int] = field(repr=False)
    key: str = field(repr=False)
    """Tells the group from others, in this review and in later ones."""


def unclassified(
    connection: Connection, config: Config, groups: Pair[Groups]
) -> list[Unclassified]:
    """The groups of the period, the largest first, and those that have been named since last."""
    found, offered = [], 0
    for key, group in sorted(groups.current.items(), key=lambda item: -item[1].runs):
        run, offer = group.latest_runs[-1], RuleOffer(None, False, "Name the larger ones first.")
        rule = None
        if offered < MOST_RULES:
            run, example = _example(connection, config, group)
            if rule := _named_by(config, key, group, example):
                advice = f"Named since: it is now {rule.reason}, in the layer {rule.its_layer}."
                offer = RuleOffer(None, False, advice)
            else:
                offer, offered = offer_rule(key, groups.current, example), offered + 1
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
                named=rule.reason if rule else None,
                rule=offer.rule,
                rule_checked=offer.checked,
                advice=offer.advice,
                runs_by_probe=dict(group.probes),
                key=hashlib.sha256(ascii(key).encode()).hexdigest()[:16],
            )
        )
    return sorted(found, key=lambda each: each.named is not None)


def _named_by(config: Config, key: FailureKey, group: Group, example: Fault | None) -> Rule | None:
    """A rule that names the group, if there is one for each of its probes."""
    if shared := naming_rule(key, example, config.shared.classify):
        return shared
    probes = (config.probes[name] for name in group.probes if name in config.probes)
    own = [naming_rule(key, example, probe.classify) for probe in probes]
    return own[0] if own and all(own) else None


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
