"""Durations and sizes, read and spoken."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from watcher.base.time import parse_duration, parse_size, spoken


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("9ms", 0.009),
        ("1h30m", 5400),
        ("1.5 H", 5400),
        (90, 90),
        ("2w", 1209600),
        ("2 hours", 7200),
        ("1 Hour and 30 mins", 5400),
        ("1 day, 2 hrs", 93600),
        ("1 h 30 min", 5400),
    ],
)
def test_durations_are_read_as_seconds(text, seconds):
    assert parse_duration(text) == seconds


@given(st.tuples(*[st.integers(0, 999)] * 5), st.sampled_from(["", " "]))
def test_parts_add_up_and_the_sum_reads_as_itself(counts, gap):
    d, h, m, s, ms = counts
    seconds = parse_duration(gap.join([f"{d}d", f"{h}h", f"{m}m", f"{s}s", f"{ms}ms"]))
    assert seconds == pytest.approx(((d * 24 + h) * 60 + m) * 60 + s + ms / 1000, abs=1e-6)
    assert parse_duration(seconds) == seconds


@pytest.mark.parametrize(
    "text", ["", "-1", -1.0, "1h30", "1,5s", "1y", "1 month", True, None, "nan", "3651d"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(text)


@pytest.mark.parametrize(("text", "size"), [("10MB", 10**7), ("1 KiB", 1024), ("1.001kb", 1001)])
def test_sizes_are_read_as_bytes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.25, "0.25 s"), (61.24, "61.2 s"), (5400, "1 h 30 min"), (86401, "1 d")]
)
def test_durations_are_spoken_in_at_most_two_units(seconds, text):
    assert spoken(seconds) == text
