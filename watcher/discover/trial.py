"""Trying cycles through the runner, one at a time, and again after each guess that is put right."""

from dataclasses import replace
from functools import reduce
from typing import Any

from watcher.config.loaded import Config
from watcher.discover.bodies import Keys
from watcher.discover.candidates import Candidate
from watcher.discover.proposals import Unsuitable
from watcher.discover.repairs import Attempt, learn
from watcher.model.codec import read_evidence
from watcher.model.debt import MAIN, Debt, WriteResult
from watcher.model.reasons import Outcome
from watcher.model.run import Trigger
from watcher.runner import Runner

MAX_ATTEMPTS = 6
_BRISK = {"watch": "10s", "poll": "250ms"}


class Trial:
    def __init__(self, runner: Runner, config: Config) -> None:
        self._runner, self._config = runner, config
        self._failures: dict[Candidate, str | None] = {}
        self._markers: set[str] = set()

    async def failure_of(self, candidate: Candidate) -> str | None:
        """None if it passes. Its parents are tried first, since it needs what they teach."""
        if candidate not in self._failures:
            try:
                self._failures[candidate] = await self._try(candidate)
            except Unsuitable as reason:
                self._failures[candidate] = str(reason)
        return self._failures[candidate]

    async def leftovers(self, candidate: Candidate | None = None) -> list[Debt]:
        """Those that this trial has caused."""
        found = await self._runner.debts.leftovers(candidate.name if candidate else None)
        return [each for each in found if each.marker in self._markers]

    async def _try(self, candidate: Candidate) -> str | None:
        tried_ids: list[Keys] = []
        for number in range(1, MAX_ATTEMPTS + 1):
            for parent in candidate.draft().parents:
                if await self.failure_of(parent):
                    return f"it was not tried, because {parent.name} makes its parent and failed"
            if self._runner.stopping:
                return "it was not tried, because the discovery was stopped"
            config = self._with(candidate)
            probe = config.probes[candidate.name]
            finished = await self._runner.run(config, probe, Trigger.MANUAL)
            attempt = Attempt(read_evidence(finished.evidence()).visits, finished.run.summary)
            self._markers.add(attempt.marker)
            if (
                finished.run.outcome is not Outcome.FAIL
                and finished.run.complete
                and not await self.leftovers(candidate)
            ):
                return None
            tried_ids.append(candidate.draft().id)
            ids = [each for each in attempt.other_ids(candidate) if each not in tried_ids]
            demanded = list(candidate.guesses.demanded)
            learnt = (
                await self._find_id(candidate, attempt, ids) if ids else learn(candidate, attempt)
            )
            try:
                left = await self._sweep(candidate)
            except Unsuitable as reason:
                candidate.guesses.demanded = demanded
                return f"{attempt.summary}; and {reason}"
            # Another object is made only once the last is gone, or its delete has been accepted.
            stuck = any(map(_is_stuck, left))
            if not learnt or stuck or number == MAX_ATTEMPTS:
                break
        return attempt.summary

    def _with(self, candidate: Candidate) -> Config:
        probe, present = candidate.settings(stale=_BRISK), self._config
        return Config({probe.name: probe}, present.targets, present.shared, present.redactor)

    async def _sweep(self, candidate: Candidate) -> list[Debt]:
        config = self._with(candidate)
        for debt in await self.leftovers(candidate):
            await self._runner.sweep(config, debt)
        return await self.leftovers(candidate)

    async def _find_id(self, candidate: Candidate, attempt: Attempt, ids: list[Keys]) -> bool:
        """Offer each to a sweep, which deletes by it only once a read by it shows the marker."""
        first = candidate.draft().id
        if not any(each.marker == attempt.marker for each in await self.leftovers(candidate)):
            # It went with its parent, so only another run can tell.
            candidate.guesses.id = ids[0]
            return True
        assert attempt.created
        for keys in ids:
            candidate.guesses.id = keys
            value: Any = reduce(lambda node, key: node[key], keys, attempt.created.json)
            if not (debt := await self._runner.debts.claim(attempt.marker)):
                break
            debt = replace(debt, values=debt.values | ({"id": value} if keys else {}))
            await self._runner.debts.release(debt)
            swept = await self._runner.sweep(self._with(candidate), debt)
            if swept and "read" in swept.objects[MAIN].shown_by:
                return True
        candidate.guesses.id = first
        return False


def _is_stuck(debt: Debt) -> bool:
    own = debt.objects.get(MAIN)
    return not debt.possible and not (own and own.writes.get("delete") is WriteResult.ACCEPTED)
