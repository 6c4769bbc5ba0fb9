"""Stale windows are bounds on the truth."""

from hypothesis import given
from hypothesis import strategies as st

from watcher.core.windows import Freshness, Read, Stale, measure, needs_polling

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
    window = measure("delete", "read", reads, Stale(confirm=confirm), seen=True)
    assert window.min_seconds <= truth + 1e-6
    assert window.max_seconds is None or truth <= window.max_seconds + 1e-6
    assert window.reversals == 0
    still_open = window.stale_reads > 0 and window.max_seconds is None
    assert needs_polling(reads, Stale(confirm=confirm)) == still_open


def test_the_default_watch_outlasts_a_long_allowance():
    assert Stale().watch_seconds == 120
    assert Stale(allow="10m").watch_seconds > 600 + 5
