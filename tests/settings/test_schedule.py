"""Slots: spread, stable, and cron as Debian means it."""

from collections import Counter
from datetime import datetime
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from watcher.base.time import clock_time
from watcher.settings.schedule import Cron, Every


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("line", "zone", "start", "slots"),
    [
        ("0 2 * * *", "Europe/Copenhagen", "2018-10-27T12:00Z", ["10-28T00:00", "10-29T01:00"]),
        (
            "0 6 * * *",
            "America/New_York",
            "2024-03-09T00:00Z",
            ["03-09T11:00", "03-10T10:00", "03-11T10:00"],
        ),
        ("0 9 * * 1", "UTC", "2023-05-01T00:00Z", ["05-01T09:00", "05-08T09:00"]),
        (
            "0 16 1,2,3 * FRI",
            "UTC",
            "2023-05-01T00:00Z",
            [f"05-{d:02}T16:00" for d in (1, 2, 3, 5, 12)],
        ),
        ("30 2 * * *", "America/New_York", "2027-03-14T00:00Z", ["03-14T07:00", "03-15T06:30"]),
        ("30 1 * * *", "America/New_York", "2027-11-07T06:10Z", ["11-08T06:30"]),
        ("0 9 * * 7", "UTC", "2027-01-01T12:00Z", ["01-03T09:00"]),
        ("@daily", "Asia/Seoul", "2027-01-01T12:00Z", ["01-01T15:00"]),
    ],
)
def test_cron_slots(line, zone, start, slots):
    found = islice(Cron(line, zone).after(at(start)), len(slots))
    assert [clock_time(slot)[5:16] for slot in found] == slots


def test_starts_are_spread_over_the_period_by_name_alone():
    offsets = [Every.spread(60, f"probe-{n}").next(0) for n in range(6000)]
    per_second = Counter(int(offset) % 60 for offset in offsets)
    assert (len(per_second), max(per_second.values()) < 140) == (60, True)
    assert Every.spread(300, "home") == Every(300_000, 92100)


SCHEDULES = st.builds(Every.spread, st.floats(0.1, 1e5), st.text(max_size=5)) | st.builds(
    Cron,
    st.sampled_from(["*/15 * * * *", "30 2 * * *", "0,30 1-3 * * *", "0 * * * *", "@weekly"]),
    st.sampled_from(["UTC", "America/New_York", "Europe/Paris", "Australia/Lord_Howe"]),
)
DST_CHANGES = ["2024-03-10T07:00Z", "2024-11-03T06:00Z", "2024-10-27T01:00Z", "2024-04-06T15:00Z"]


@given(SCHEDULES, st.sampled_from(DST_CHANGES), st.floats(-8000, 8000))
def test_looking_back_and_looking_ahead_agree(schedule, change, shift):
    now = at(change) + round(shift, 3)
    latest, following = schedule.latest(now), schedule.next(now)
    assert latest <= now < following
    assert (schedule.next(latest), schedule.latest(following)) == (following, following)
    assert schedule.count(latest, following) == 1


def test_keys_are_those_that_released_databases_hold():
    assert Every.spread(3600, "job").key == "Every(period_ms=3600000, offset_ms=1329500)"
    assert Cron("0 9 * * 1", "Europe/Paris").key == "Cron(line='0 9 * * 1', zone='Europe/Paris')"
