"""Windows over many runs."""

from tests.support.runs import made_run
from watcher.model.verdict import Window
from watcher.reports.windows import Bounds, summarise


def cycles(*bounds):
    return [
        made_run(at, windows=(Window("delete", "read", 9, int(low > 0), low, high, 0, True),))
        for at, (low, high) in enumerate(bounds)
    ]


def test_the_median_is_of_the_stale_cycles_and_an_open_window_stays_open():
    [summary] = summarise(cycles((0, 0.1), (0, 0.1), (3, 4), (120, None), (60, 61)))
    assert (summary.cycles, summary.stale) == (5, 3)
    assert (summary.median, summary.longest) == (Bounds(60, 61), Bounds(120, None))


def test_without_a_stale_cycle_there_is_no_window():
    [summary] = summarise(cycles((0, 0.1)))
    assert (summary.stale, summary.median, summary.longest) == (0, None, None)


def test_a_window_that_errors_hid_proves_nothing():
    [summary] = summarise(cycles((0, None), (0, 0.1), (5, None)))
    assert (summary.cycles, summary.stale, summary.unproven) == (3, 1, 1)
