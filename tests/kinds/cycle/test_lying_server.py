"""Cycles, sweeps and revisits against a server that lies, in seeded histories.

Whatever it says, no stranger's object changes, and none of ours is forgotten. The manual lists the
few histories that are excused. `make simulation` tries 5,000.
"""

import os
from collections import Counter

import pytest

from tests.support.servers import Answer, serving
from tests.support.simulation.history import History, without_real_time

HISTORIES = int(os.environ.get("WATCHER_HISTORIES", 100))
AT_A_TIME = 10


async def play(project, seeds):
    """Return how often each excuse was needed."""
    excused = Counter()
    async with project.runner() as runner, project.runner() as other:
        for seed in seeds:
            with serving(Answer()) as site:
                history = History(seed, project, (runner, other), site)
                await history.play()
            excused += history.liar.excused
    return excused


LATER = [pytest.param(n, marks=pytest.mark.slow) for n in range(AT_A_TIME, HISTORIES, AT_A_TIME)]


@pytest.mark.parametrize("first", [0, *LATER])
async def test_nothing_of_theirs_changes_and_nothing_of_ours_is_forgotten(
    project, monkeypatch, record_property, first
):
    without_real_time(monkeypatch)
    record_property("excused", dict(await play(project, range(first, first + AT_A_TIME))))
