"""The rule for drift on seeded noise: false alarms, and how soon real changes are found."""

from copy import copy
from itertools import islice
from statistics import median

from tests.support.noise import A_DAY, noise
from tools.benchmarks.rig import report
from watcher.model.drift import Measure
from watcher.reports.drift_replay import Replay
from watcher.settings.probe import DriftSettings

SEEDS = range(10_000, 10_200)
"""The rule was tuned on those below 200."""
_DAYS = 42
_NEVER = float("inf")


def _runs_to_an_alarm(replay, points, factor):
    """On a copy, with each value multiplied by the factor for its number."""
    replay = copy(replay)
    replay.pasts = dict(replay.pasts)
    for number, (at, value) in enumerate(points):
        if replay.add([Measure("x", value * factor(number))], at):
            return number + 1
    return _NEVER


def _spread(delays, unit, per=1):
    ordered = sorted(each / per for each in delays)
    tenth, last = ordered[len(ordered) * 9 // 10], ordered[-1]
    return f"median {median(ordered):.3g} {unit}; 9 in 10 within {tenth:.3g}; all within {last:.3g}"


def table(folder, seconds):
    alarms, fivefold, tripling, doubling = 0, [], [], {7: [], 14: [], 28: []}
    for seed in SEEDS:
        points, replay = list(islice(noise(seed), _DAYS * A_DAY)), Replay(DriftSettings().min_ratio)
        for number, (at, value) in enumerate(points):
            day, later = number / A_DAY, islice(points, number, None)
            if number == 50:
                fivefold.append(_runs_to_an_alarm(replay, islice(later, 15), lambda _: 5))
            elif day in doubling:
                doubling[day].append(_runs_to_an_alarm(replay, later, lambda _: 2))
            if day == 14:
                later = points[number:]
                tripling.append(_runs_to_an_alarm(replay, later, lambda n: 3 ** (n / A_DAY / 14)))
            alarms += len(replay.add([Measure("x", value)], at))
    runs = len(SEEDS) * _DAYS * A_DAY
    report(f"False alarms in {runs:,} runs", f"{alarms}: {alarms / runs * 1e5:.2f} in 100,000")
    for days, delays in doubling.items():
        report(f"A doubling, after {days} days", _spread(delays, "runs"))
    found = sum(each < _NEVER for each in fivefold)
    report("Five times, after 50 runs", f"{found} of {len(SEEDS)} within 15 runs")
    report("A tripling over 14 days, after 14 days", _spread(tripling, "days", A_DAY))
