"""Seeded series like a probe's durations, with one value every five minutes."""

import math
import random
from itertools import count

STEP, A_DAY = 300, 288


def _t3(rng):
    return rng.gauss(0, 1) / math.sqrt(rng.gammavariate(1.5, 2) / 3)


def noise(seed, *, heavy=0.15, correlated=0.15, memory=0.95, daily=0.35, weekend=0.6, weekly=0.0):
    """Times and values without end. It begins at any hour, and its weekend lies anywhere.

    On the logarithm: Student's t(3), 2% of values ten times larger, AR(1), and a daily sine.
    """
    rng = random.Random(seed)
    start = 1_700_000_000 + rng.randrange(7 * A_DAY) * STEP
    phase, first_day = rng.uniform(0, math.tau), rng.randrange(7 * A_DAY)
    wander = rng.gauss(0, correlated)
    for number in count():
        wander = memory * wander + rng.gauss(0, correlated * math.sqrt(1 - memory**2))
        day = (number + first_day) / A_DAY
        seasons = daily * math.sin(math.tau * day + phase) + weekly * math.sin(math.tau * day / 7)
        value = 0.4 * math.exp(heavy * _t3(rng) + wander + seasons)
        value *= 10 if rng.random() < 0.02 else 1
        yield start + number * STEP, value * (weekend if day % 7 >= 5 else 1)
