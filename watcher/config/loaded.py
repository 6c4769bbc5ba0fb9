"""A loaded config, and the settings at its top level."""

import math
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Self, TypeGuard

from pydantic import Field, field_validator, model_validator

from watcher.base.fields import Duration, Location, OneOrMore, Settings, refuse, suggest
from watcher.base.redaction import Redactor
from watcher.base.urls import Url
from watcher.checks.classify import Rule, unknown_rule_names
from watcher.kinds.kind import Look
from watcher.kinds.table import KINDS
from watcher.model.inbox import inbox_id
from watcher.monitoring.detection_time import Term, detection_bound, intermittent_bound
from watcher.monitoring.muting import Maintenance, always_in_maintenance
from watcher.monitoring.promises import Promise, Proof
from watcher.monitoring.retention import Retention
from watcher.monitoring.slots import verdict_deadline
from watcher.monitoring.state import ProbeState
from watcher.settings.access import AccessSettings
from watcher.settings.fingerprint import fingerprint, flattened, request_hash
from watcher.settings.label_filter import LabelFilter, Team
from watcher.settings.locations import LocationName, ProxyLocation
from watcher.settings.probe import Probe
from watcher.settings.step import RESERVED_NAMES
from watcher.transports.browser.settings import BrowserSettings
from watcher.transports.notifications.settings import (
    DeadmanOrUrl,
    Egress,
    NotifyEntryOrUrl,
    ReviewSettings,
)
from watcher.transports.settings import Target

OVERDUE_MARGIN = 30.0


class Shared(Settings):
    """The top-level keys other than defaults, targets and probes. Lists add up across files."""

    classify: list[Rule] = Field(default_factory=list)
    retention: Retention = Retention()
    browser: BrowserSettings = BrowserSettings()
    locations: dict[LocationName, ProxyLocation] = Field(default_factory=dict)
    notify: OneOrMore[NotifyEntryOrUrl] = Field(default_factory=list)
    maintenance: list[Maintenance] = Field(default_factory=list)
    deadman: DeadmanOrUrl | None = None
    external_url: Url | None = Field(None, description="Where people reach this watcher.")
    promises: list[Promise] = Field(default_factory=list)
    alert_path: Duration = Field(90.0, description="Allowed from an incident to its page.")
    review: OneOrMore[ReviewSettings] = Field(default_factory=list)
    access: AccessSettings | None = None

    @field_validator("access", mode="before")
    @classmethod
    def _access_is_not_empty(cls, value: object) -> object:
        if not value:
            raise ValueError("is empty; add `tokens` or `proxy`, or remove it to let everyone in")
        return value

    @model_validator(mode="after")
    def _rules_can_fit(self) -> Self:
        refuse(unknown_rule_names(self.classify, RESERVED_NAMES))
        return self

    def egresses(self) -> list[tuple[Location, Egress]]:
        """Return the settings that have their own `tls` and `proxy`, each with its place."""
        reviews = [(("review", index), entry) for index, entry in enumerate(self.review)]
        entries = [(("notify", index), entry) for index, entry in enumerate(self.notify)]
        return [*entries, *reviews, *([(("deadman",), self.deadman)] if self.deadman else [])]

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*super().known_keys(), "defaults", "targets", "probes"]


class NoSuchProbe(Exception):
    """A name or a glob fits no probe."""


def match_names(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """The names that fit any of the globs, each of which must fit one."""
    known = dict.fromkeys(names)
    chosen: list[str] = []
    for pattern in patterns:
        start = re.split(r"[*?\[]", pattern)[0]  # comparing it is far quicker than matching
        near = (name for name in known if name.startswith(start))
        found = [pattern] if pattern in known else [n for n in near if fnmatchcase(n, pattern)]
        if not found:
            raise NoSuchProbe(f"no probe matches {pattern!r}; {suggest(pattern, known)}")
        chosen += found
    return list(dict.fromkeys(chosen))


@dataclass(frozen=True)
class Config:
    """A valid config: its probes and targets, and what follows from them, worked out once."""

    probes: Mapping[str, Probe]
    targets: Mapping[str, Target]
    shared: Shared
    redactor: Redactor
    own_redactors: Mapping[str, Redactor] = field(default_factory=dict, repr=False, compare=False)
    """By probe. Each knows only the secrets that are left out of that probe's hashes."""
    _fingerprints: dict[str, str] = field(default_factory=dict, repr=False, compare=False)
    _requests: dict[str, str] = field(default_factory=dict, repr=False, compare=False)
    _former: dict[str, set[str]] = field(default_factory=dict, repr=False, compare=False)
    _longest: dict[str, float] = field(default_factory=dict, repr=False, compare=False)
    _deadlines: dict[str, tuple[ProbeState, float | None]] = field(
        default_factory=dict, repr=False, compare=False
    )
    _bounds: dict[str, tuple[Term, ...]] = field(default_factory=dict, repr=False, compare=False)
    _one_in_20: dict[str, float | None] = field(default_factory=dict, repr=False, compare=False)
    _maintained: dict[str, bool] = field(default_factory=dict, repr=False, compare=False)

    def worst_case(self, probe: Probe) -> float:
        if probe.name not in self._longest:
            self._longest[probe.name] = KINDS[probe.kind].worst_case(probe, self.targets)
        return self._longest[probe.name]

    def keeps_objects(self, name: str) -> bool:
        """Return whether the probe of this name still wants the objects that it has kept."""
        probe = self.probes.get(name)
        return probe is not None and KINDS[probe.kind].keeps_objects(probe)

    def next_look(self, probe: Probe, state: ProbeState, now: float) -> Look:
        """When a probe that listens has to look for its job next."""
        next_look = KINDS[probe.kind].next_look
        assert next_look
        return next_look(probe, state, now)

    def deadline(self, probe: Probe, state: ProbeState, now: float) -> float | None:
        """When its next verdict is overdue."""
        # A cron line is slow to evaluate, and most rows are the same from one call to the next.
        known = self._deadlines.get(probe.name)
        if known is None or known[0] is not state:
            known = self._deadlines[probe.name] = state, self._deadline(probe, state, now)
        return known[1]

    def _deadline(self, probe: Probe, state: ProbeState, now: float) -> float | None:
        longest = self.worst_case(probe) + OVERDUE_MARGIN
        if probe.listens and not probe.paused:
            due = self.next_look(probe, state, now).due
            return due + longest if due < math.inf else None
        return verdict_deadline(state, probe.schedule, longest)

    def bound(self, probe: Probe) -> tuple[Term, ...]:
        """The longest that it can take from a fault to its page, term by term."""
        if probe.name not in self._bounds:
            longest, path = self.worst_case(probe), self.shared.alert_path
            self._bounds[probe.name] = detection_bound(probe, longest, path, time.time())
        return self._bounds[probe.name]

    def intermittent_bound(self, probe: Probe) -> float | None:
        """The time to a page for a fault in 1 run of 20, with 95% confidence."""
        if probe.name not in self._one_in_20:
            longest, terms = self.worst_case(probe), self.bound(probe)
            self._one_in_20[probe.name] = intermittent_bound(probe, longest, terms, time.time())
        return self._one_in_20[probe.name]

    def always_in_maintenance(self, probe: Probe) -> bool:
        if probe.name not in self._maintained:
            always = always_in_maintenance(probe, self.shared.maintenance, time.time())
            self._maintained[probe.name] = always
        return self._maintained[probe.name]

    @cached_property
    def _promised(self) -> Mapping[str, Mapping[str, Probe]]:
        names = {each.name: match_names(self.probes, each.probes) for each in self.shared.promises}
        return {promise: {n: self.probes[n] for n in found} for promise, found in names.items()}

    def probes_of(self, promise: Promise) -> list[Probe]:
        return list(self._promised[promise.name].values())

    @cached_property
    def promise_names(self) -> Mapping[str, list[str]]:
        """By probe, the names of the promises that rest on it."""
        found: dict[str, list[str]] = {}
        for promise, probes in self._promised.items():
            for name in probes:
                found.setdefault(name, []).append(promise)
        return found

    def probes_with(self, labels: LabelFilter) -> dict[str, Probe]:
        return {name: probe for name, probe in self.probes.items() if labels.matches(probe.labels)}

    def promises_with(self, labels: LabelFilter) -> list[Promise]:
        """Return the promises that rest on at least one of these probes, or all if none is set."""
        return [
            promise
            for promise in self.shared.promises
            if not labels.is_set or any(labels.matches(p.labels) for p in self.probes_of(promise))
        ]

    def team(self, labels: LabelFilter) -> Team | None:
        """Return what a filter chooses, or None if it is not set.

        One that fits no probe raises NoSuchProbe, or a typing error would look like good news.
        """
        if not labels.is_set:
            return None
        if not (probes := self.probes_with(labels)):
            known = {f"{k}={v}" for probe in self.probes.values() for k, v in probe.labels.items()}
            raise NoSuchProbe(f"no probe has the labels {labels}; {suggest(str(labels), known)}")
        return Team(labels, probes, frozenset(each.name for each in self.promises_with(labels)))

    def is_within(self, limit: LabelFilter, probe: str | None, promise: str | None) -> bool:
        """Return whether a limit covers something that is about this probe, promise or both.

        Unless there is no limit, it must be about some probe of the config, and only about probes
        that match.
        """
        if not limit.is_set:
            return True
        names = [probe] if probe else []
        if promise:
            if not (promised := self._promised.get(promise)):
                return False
            names += promised
        return bool(names) and all(
            name in self.probes and limit.matches(self.probes[name].labels) for name in names
        )

    def promises_of(self, probe: str) -> list[Promise]:
        return [each for each in self.shared.promises if probe in self._promised[each.name]]

    @cached_property
    def by_ping_path(self) -> Mapping[str, Probe]:
        return {probe.ping_path: probe for probe in self.probes.values() if probe.ping_path}

    @cached_property
    def inboxes(self) -> frozenset[str]:
        """The ids of the inboxes at which the daemon receives webhooks."""
        tokens = (target.inbox_token for target in self.targets.values())
        return frozenset(inbox_id(token) for token in tokens if token)

    def own_redactor(self, probe: Probe) -> Redactor:
        """Return the redactor for a probe's hashes. It is not enough for text that is shown."""
        return self.own_redactors.get(probe.name, self.redactor)

    def fingerprint(self, probe: Probe) -> str:
        """Changes with the probe's settings and its targets', but not with their secrets."""
        if probe.name not in self._fingerprints:
            models, redactor = self._with_targets(probe), self.own_redactor(probe)
            self._fingerprints[probe.name] = fingerprint(models, redactor)
        return self._fingerprints[probe.name]

    def request_hash(self, probe: Probe) -> str:
        if probe.name not in self._requests:
            models, redactor = self._with_targets(probe), self.own_redactor(probe)
            self._requests[probe.name] = request_hash(models, redactor)
        return self._requests[probe.name]

    def former_request_hash(self, probe: Probe) -> str:
        """Return the hash that earlier releases stored, which left out every secret of a config."""
        return request_hash(self._with_targets(probe), self.redactor)

    def settings_of(self, probe: Probe) -> dict[str, str]:
        targets = {name: self.targets[name] for name in sorted(probe.target_names())}
        return flattened(probe, targets, self.redactor)

    def is_current(self, proof: Proof | None) -> TypeGuard[Proof]:
        """Whether there is a self-test, and it was made with today's settings."""
        if proof is None or (probe := self.probes.get(proof.probe)) is None:
            return False
        if proof.fingerprint == self.fingerprint(probe):
            return True
        if probe.name not in self._former:
            self._former[probe.name] = {
                fingerprint(self._with_targets(probe), redactor, as_written=as_written)
                for redactor in (self.own_redactor(probe), self.redactor)
                for as_written in (False, True)
            }
        return proof.fingerprint in self._former[probe.name]

    def _with_targets(self, probe: Probe) -> list[Settings]:
        return [probe, *(self.targets[name] for name in sorted(probe.target_names()))]
