"""The rules for sizes, shares and texts, on seeded series."""

import itertools
import random
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from tests.support.noise import A_DAY, STEP, noise
from watcher.model.drift import Measure, Unit
from watcher.monitoring.drift.baseline import Baseline, trends
from watcher.reports.drift_replay import Replay


class Series:
    def __init__(self, min_ratio=1.5, step=STEP, **measure):
        self.replay, self.now, self._step = Replay(min_ratio), 1_700_000_000, step
        self._measure = Measure("x", 0, **measure)

    def feed(self, values):
        """Each alarm, with the number of the value that raised it, from 1."""
        found = []
        for number, value in enumerate(values, 1):
            self.now += self._step
            alarms = self.replay.add([self._measure._replace(value=value)], self.now)
            found += [(number, each) for each in alarms]
        return found

    @property
    def drifted(self):
        return bool(self.replay.baseline.drifts)


def values(seed, **how):
    return (value for _, value in noise(seed, **how))


def times(factor, source, count):
    return [factor * each for each in islice(source, count)]


def quiet(seed=1):
    rng = random.Random(seed)
    return (0.4 * rng.uniform(0.95, 1.05) for _ in itertools.count())


@pytest.mark.parametrize("spell", [5, 20])
def test_a_slow_spell_on_the_first_day_does_not_hide_a_lasting_slowdown(spell):
    series, source = Series(), quiet()
    series.feed([*times(1, source, 60), *times(4, source, spell), *times(1, source, 15)])
    began = series.now + STEP
    [(number, drift)] = series.feed(times(4, source, 3 * A_DAY))
    assert (number <= 12, drift.began_at) == (True, pytest.approx(began, abs=STEP))


@pytest.mark.parametrize("seed", [1, 2])
def test_a_doubling_alarms_once_is_never_absorbed_and_ends_with_its_cause(seed):
    series, source = Series(), values(seed)
    assert series.feed(times(1, source, 15 * A_DAY)) == []
    began = series.now
    [(number, drift)] = series.feed(times(2, source, 30 * A_DAY))
    assert number < A_DAY / 2
    assert drift.began_at == pytest.approx(began, abs=3 * 3600)
    assert series.replay.baseline.drifts["x"].ratio == pytest.approx(2, rel=0.2)
    assert (series.feed(times(1, source, A_DAY)), series.drifted) == ([], False)


@pytest.mark.parametrize("seed", range(10))
def test_five_times_is_found_on_a_young_probe(seed):
    series, source = Series(), values(seed)
    assert series.feed(times(1, source, 50)) == []
    assert len(series.feed(times(5, source, 15))) == 1


def test_a_slow_rise_is_found_on_the_first_day_and_after_two_weeks():
    young, source = Series(step=10), quiet()
    assert len(young.feed(next(source) * 1.002**n for n in range(1000))) == 1
    old, source = Series(), values(3)
    old.feed(times(1, source, 14 * A_DAY))
    assert old.feed(next(source) * 3 ** (n / A_DAY / 14) for n in range(7 * A_DAY))


@pytest.mark.parametrize("history", [50, 5 * A_DAY])
def test_what_is_brief_small_or_better_is_no_drift(history):
    series, source = Series(least=0.03), quiet()
    for factor, count in [(1, history), (20, 8), (1, 60), (1.3, 100), (1, 50), (0.1, 100)]:
        assert series.feed(times(factor, source, count)) == []
    fast = Series(least=0.03)
    assert fast.feed([0.002] * history + [0.025] * 100) == []
    assert len(fast.feed([0.3] * 15)) == 1


def test_min_ratio_is_the_least_that_counts_and_coverage_says_so():
    for min_ratio, alarms in [(1.2, 1), (1.5, 0)]:
        series, source = Series(min_ratio), quiet()
        series.feed(times(1, source, 5 * A_DAY))
        [trend] = trends(series.replay.baseline, [Measure("x", 0)], min_ratio, {}).values()
        assert (trend.smallest, len(series.feed(times(1.35, source, 20)))) == (min_ratio, alarms)


@pytest.mark.parametrize("slow", [0.1, 0.3, 0.5])
def test_hits_and_misses_of_a_cache_are_no_drift(slow):
    rng = random.Random(1)
    assert Series().feed(1.0 if rng.random() < slow else 0.05 for _ in range(20 * A_DAY)) == []


@pytest.mark.parametrize(("step", "hours"), [(60, 0.5), (300, 9)])
def test_what_happens_every_day_is_told_of_at_most_on_the_first(step, hours):
    series, a_day = Series(step=step), 86400 // step
    day = [1.5 if 5 <= n * step / 3600 < 5 + hours else 0.4 for n in range(a_day)]
    assert [number for number, _ in series.feed(day * 9) if number > a_day] == []


def test_a_daily_job_that_becomes_quick_is_found_within_days():
    series, source = Series(step=86400, falls=True), quiet()
    assert series.feed(times(9000, source, 60)) == []
    [(number, drift)] = series.feed(times(900, source, 10))
    assert (number, drift.usual, drift.now) == (
        4,
        pytest.approx(3600, 0.1),
        pytest.approx(360, 0.1),
    )


def test_a_spike_just_before_a_drift_is_not_its_beginning():
    series = Series()
    series.feed([0.4] * 50 + [9, 0.5, 0.5, 0.5])
    began = series.now + STEP
    assert [each.began_at for _, each in series.feed([2] * 15)] == [began]


def test_a_drift_that_goes_much_further_is_told_again():
    series = Series()
    found = series.feed([0.4] * 50 + [1.2] * 50 + [2] * 50 + [12] * 50)
    assert [each.now for _, each in found] == [1.2, 12]


@pytest.mark.parametrize("history", [50, 15 * A_DAY])
def test_an_accepted_level_is_the_usual_one(history):
    series, source = Series(), values(4, weekend=1)
    series.feed(times(1, source, history))
    assert len(series.feed(times(6, source, 30))) == 1
    series.replay.accept()
    assert series.feed(times(6, source, 3 * A_DAY)) == []
    assert len(series.feed(times(40, source, 20))) == 1


def test_a_drifted_series_that_is_no_longer_there_has_ended():
    series = Series()
    series.feed([0.4] * 50 + [4] * 20)
    for number in range(1, 14):
        assert series.drifted is (number <= 12)
        series.replay.add([], series.now + number * STEP)


def bad_runs(rng, share, count, burst=1):
    flags = (flag for _ in itertools.count() for flag in [rng.random() < share] * burst)
    return list(islice(flags, count))


@pytest.mark.parametrize(("share", "burst"), [(0.01, 1), (0.05, 1), (0.02, 6), (0.3, 1), (0.9, 3)])
def test_a_steady_share_is_no_drift(share, burst):
    assert Series(unit=Unit.SHARE).feed(bad_runs(random.Random(1), share, 30_000, burst)) == []


@pytest.mark.parametrize(
    ("before", "after", "runs"), [(0, 1, 30), (0.02, 0.5, 40), (0.05, 0.3, 150)]
)
def test_a_share_that_rises_alarms_once_and_can_end_or_be_accepted(before, after, runs):
    series, rng = Series(unit=Unit.SHARE), random.Random(2)
    assert series.feed(bad_runs(rng, before, 500)) == []
    [(number, drift)] = series.feed(bad_runs(rng, after, 2000))
    assert (number <= runs, drift.usual) == (True, pytest.approx(before, abs=0.03))
    assert (series.feed(bad_runs(rng, before, 200)), series.drifted) == ([], False)
    assert len(series.feed(bad_runs(rng, after, 500))) == 1
    series.replay.accept()
    assert series.feed(bad_runs(rng, after, 2000)) == []


def test_a_name_drifts_when_the_usual_one_stays_away():
    series = Series(unit=Unit.NAME)
    [(number, drift)] = series.feed([*"a" * 30, *"bb", *"a" * 60, *"b" * 50])
    assert (number, drift.usual, drift.now) == (97, "a", "b")
    assert (series.feed("a" * 5), series.drifted) == ([], False)
    shared, rng = Series(unit=Unit.NAME), random.Random(1)
    assert shared.feed(rng.choice("ab") for _ in range(20_000)) == []
    assert len(shared.feed("c" * 30)) == 1
    shared.replay.accept()
    assert (shared.feed("c" * 30), len(shared.feed("d" * 10))) == ([], 1)


def test_an_answer_drifts_only_if_it_had_always_been_the_same():
    assert len(Series(unit=Unit.ANSWER).feed([*"a" * 25, *"bcdefgh"])) == 1
    assert Series(unit=Unit.ANSWER).feed([*"aaab" * 50, *"c" * 30]) == []


@given(
    st.lists(st.tuples(st.floats(0, 1e30), st.floats(-1e5, 1e6), st.integers(1, 30)), max_size=20)
)
def test_any_values_at_any_times_leave_a_state_that_can_be_stored(stretches):
    replay, now, stored = Replay(1.5), 1e9, TypeAdapter(Baseline)
    for value, gap, count in stretches:
        for _ in range(count):
            now += gap
            measures = [Measure("x", value, least=0.03, falls=each) for each in (False, True)]
            replay.add(measures, now)
            trends(replay.baseline, measures, 1.5, {})
        assert stored.validate_json(stored.dump_json(replay.baseline)) == replay.baseline
    replay.accept()
    assert not replay.baseline.drifts


def test_the_state_is_bounded():
    series = Series(step=1800)
    series.feed([*islice(values(1), 48 * 60), *[50] * 48 * 60])
    past = series.replay.pasts["x"]
    assert (len(past.hours), len(past.held)) == (8 * 24 * 28, 8 * 24 * 7)
    assert len(series.replay.baseline.levels["x"].recent) == 48
