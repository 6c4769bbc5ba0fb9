"""How many runs it takes until a fault that each run sees by chance meets `alert_after`.

This is a discrete scan statistic. Up to one window it is binomial. Beyond, it is the approximation
of Naus (1982), from the exact chances of no alert in two and in three windows.
"""

import math
from functools import cache, lru_cache

from watcher.settings.probe import AlertAfter

_OUT_OF_REACH = 200
"""More failures than a rare fault puts into the longest window."""


@lru_cache(maxsize=256)
def runs_to_alert(after: AlertAfter, share: float, confidence: float) -> float:
    k, window, doubt = after.failures, after.of, 1 - confidence
    if k > _OUT_OF_REACH:
        return math.inf

    def exactly(failures: int, runs: int = window) -> float:
        if failures > runs:
            return 0.0
        return math.comb(runs, failures) * share**failures * (1 - share) ** (runs - failures)

    @cache
    def at_most(failures: int, runs: int = window) -> float:
        return math.fsum(exactly(each, runs) for each in range(failures + 1))

    def shortfall(r: int) -> float:
        return (r - 1) * at_most(r - 2) - window * share * at_most(r - 3, window - 1)

    if (one := at_most(k - 1)) <= doubt:
        return next(runs for runs in range(k, window + 1) if at_most(k - 1, runs) <= doubt)
    two = one**2 - exactly(k) * shortfall(k)
    pairs = (k - 1) * (k - 2) * at_most(k - 3)
    pairs -= 2 * (k - 2) * window * share * at_most(k - 4, window - 1)
    pairs += window * (window - 1) * share**2 * at_most(k - 5, window - 2)
    three = one**3 - 2 * exactly(k) * one * shortfall(k) + exactly(k) ** 2 * pairs / 2
    three += sum(
        exactly(2 * k - r) * (at_most(r - 1) ** 2 - exactly(r) * shortfall(r)) for r in range(1, k)
    )
    if three / two > 1 - 1e-12:
        return math.inf
    return math.ceil(window * (2 + math.log(doubt / two) / math.log(three / two)))
