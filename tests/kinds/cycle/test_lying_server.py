"""Cycles, sweeps and revisits against a server that lies, in seeded histories.

Whatever it says, no stranger's object changes, and none of ours is forgotten. The manual lists the
few histories that are excused. `make simulation` tries 5,000, and half as many with copies.
"""

import os

import pytest

from tests.support.servers import Answer, serving
from tests.support.simulation.copier import HistoryWithCopies
from tests.support.simulation.history import History, without_real_time
from tests.support.simulation.removed_rules import RULES

HISTORIES = int(os.environ.get("WATCHER_HISTORIES", 50))
AT_A_TIME = 10


async def play(project, seeds, history=History):
    async with project.runner() as runner, project.runner() as other:
        for seed in seeds:
            with serving(Answer()) as site:
                await history(seed, project, (runner, other), site).play()


LATER = [pytest.param(n, marks=pytest.mark.slow) for n in range(AT_A_TIME, HISTORIES, AT_A_TIME)]


@pytest.mark.parametrize("first", [0, *LATER])
async def test_nothing_of_theirs_changes_and_nothing_of_ours_is_forgotten(
    project, monkeypatch, first
):
    without_real_time(monkeypatch)
    await play(project, range(first, first + AT_A_TIME))


@pytest.mark.parametrize("first", [0, *LATER[: len(LATER) // 2]])
async def test_the_same_holds_with_repeats_and_copies(project, monkeypatch, first):
    without_real_time(monkeypatch)
    await play(project, range(first, first + AT_A_TIME), HistoryWithCopies)


RARE = {
    "a cache shows our previous object under our id": 1051,
    "a list's row under our old id only quotes the marker": 1601,
    "the only reader that found it gone is edited away": 1654,
    "a list was read before a search corrected the id": 1708,
    "an upsert is deleted by its marker": 2688,
    "an update's old id meets a copy": 3256,
    "a search gives no reply, and a list shows the reuse": 3314,
    "a cache shows our object after a read has shown its successor": 4344,
}


@pytest.mark.parametrize("seed", RARE.values(), ids=RARE)
async def test_a_history_that_is_too_rare_for_the_first_seeds(project, monkeypatch, seed):
    without_real_time(monkeypatch)
    await play(project, [seed])


RARE_WITH_COPIES = {
    "a quotation has our old id, beside a late copy": 538,
    "find is mistyped, and answers 404": 714,
}


@pytest.mark.parametrize("seed", RARE_WITH_COPIES.values(), ids=RARE_WITH_COPIES)
async def test_a_rare_history_with_copies(project, monkeypatch, seed):
    without_real_time(monkeypatch)
    await play(project, [seed], HistoryWithCopies)


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
async def test_the_simulation_fails_without_any_one_rule(project, monkeypatch, rule):
    without_real_time(monkeypatch)
    await play(project, [rule.seed])
    monkeypatch.setattr(rule.holder, rule.attribute, rule.replacement)
    with pytest.raises(AssertionError, match=r"stranger's|forgotten|not listed|overwritten again"):
        await play(project, [rule.seed])
