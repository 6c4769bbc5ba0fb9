"""Stale windows are bounds on the truth."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from watcher.kinds.cycle.windows import Freshness, Read, Stale, measure, next_read

TRIPS = st.tuples(st.floats(0.001, 2), st.floats(0.001, 2), st.booleans())


@given(
    truth=st.floats(0, 30),
    trips=st.lists(TRIPS, min_size=1, max_size=40),
    confirm=st.integers(1, 5),
)
def test_the_bounds_hold_the_true_window_whatever_the_latency_and_errors(truth, trips, confirm):
    reads, now = [], 0.0
    for out, back, broken in trips:
        seen = Freshness.STALE if now + out < truth else Freshness.FRESH
        reads.append(Read(now, now + out + back, Freshness.ERROR if broken else seen))
        now += out + back
    stale = Stale(confirm=confirm)
    window = measure("delete", "read", reads, stale, seen=True)
    assert window.min_seconds <= truth + 1e-6
    assert window.max_seconds is None or truth <= window.max_seconds + 1e-6
    assert window.reversals == 0
    if window.stale_reads and window.max_seconds is None:
        assert next_read(reads, stale) is not None


def watched(stale, is_stale, trip=0.01):
    """The window of a reader that is polled as a cycle polls it."""
    reads, due = [], 0.0
    while due is not None and due <= stale.watch_seconds:
        sent = max(due, reads[-1].returned if reads else 0.0)
        seen = Freshness.STALE if is_stale(sent + trip / 2) else Freshness.FRESH
        reads.append(Read(sent, sent + trip, seen))
        due = next_read(reads, stale)
    return measure("delete", "read", reads, stale, seen=True)


def holds(window, truth):
    return window.min_seconds <= truth <= (window.max_seconds or math.inf)


@pytest.mark.parametrize("truth", [0.5, 1.3, 3, 10, 60])
@pytest.mark.slow
def test_with_one_copy_in_eight_stale_the_bounds_hold_the_window_in_95_of_100_runs(truth):
    chance, runs = random.Random(1), 100 if truth > 10 else 400

    def is_stale(at):  # these are the runs whose first read met the stale copy
        return at < 0.01 or (at < truth and chance.randrange(8) == 0)

    windows = [watched(Stale(), is_stale) for _ in range(runs)]
    assert sum(holds(each, truth) for each in windows) >= 0.95 * runs
    assert all(each.max_seconds and each.max_seconds < truth + 10 for each in windows)


@pytest.mark.slow
def test_copies_reads_enough_to_meet_one_stale_copy_of_eight_in_99_of_100_runs():
    chance = random.Random(1)
    windows = [
        watched(Stale(copies=8), lambda at: at < 1 and chance.randrange(8) == 0) for _ in range(500)
    ]
    saw = [each for each in windows if each.stale_reads]
    assert len(saw) >= 495
    assert sum(holds(each, 1) for each in saw) >= 0.95 * len(saw)


@given(truth=st.floats(0.01, 100), copies=st.sampled_from([None, 1]))
def test_with_one_copy_the_bounds_are_no_wider_than_a_poll(truth, copies):
    window = watched(Stale(copies=copies), lambda at: at < truth)
    assert holds(window, truth)
    assert window.max_seconds - window.min_seconds <= 1 + 0.011


def test_a_copy_that_lags_long_after_the_others_is_not_missed():
    chance = random.Random(1)
    windows = [
        watched(Stale(), lambda at: at < 2 or (at < 8 and chance.randrange(8) == 0))
        for _ in range(100)
    ]
    assert sum(holds(each, 8) for each in windows) >= 95


def test_a_bound_that_the_watch_is_too_short_to_make_credible_is_left_open():
    stale_reads = iter([True, False, True])
    window = watched(Stale(watch="10s"), lambda _: next(stale_reads, False), trip=1)
    assert (window.reversals, window.max_seconds) == (1, None)


def test_the_default_watch_outlasts_a_long_allowance():
    assert Stale().watch_seconds == 120
    assert Stale(allow="10m").watch_seconds > 600 + 5
