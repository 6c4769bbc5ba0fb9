"""Durations, sizes, objectives and times are read exactly or refused, and never misread."""

from datetime import UTC, datetime, timedelta, timezone
from fractions import Fraction
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.fuzz.depth import examples, soup
from watcher.base.time import LONGEST, parse_duration, parse_size, parse_time, spoken
from watcher.kinds.log.evidence import Unreadable
from watcher.kinds.log.times import TimeParser
from watcher.monitoring.promises import Promise, ReviewSchedule

DIGITS = ("0", "1", "9", "30", "9" * 15, "\u0663", ".", ",", "-", "+", "e", "_", " ", "\n", "\0")
ODD = st.floats() | st.integers() | st.none() | st.booleans()
MOMENTS = st.integers(10**9, 4 * 10**9).map(lambda epoch: datetime.fromtimestamp(epoch, UTC))
ZONES = st.integers(-48, 56).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))
TIME_SOUP = soup(
    *DIGITS,
    *("2026-08-01", "13/08/2026", "20260801", "2026", "Aug", "Mon", "W31", "14:30", "02:00:59"),
    *("T", "Z", ":", "/", " PM", " UTC", "GMT", "CEST", "+02:00", "+99", "(", ")", "h", "\ud800"),
    most=7,
)


def read_or_refusal(parse, value):
    try:
        return parse(value)
    except ValueError as error:
        return str(error)


def in_a_log(text):
    return TimeParser(SimpleNamespace(timezone="UTC", date_order="dmy", time_format=None)).read(
        text
    )


def objective(value):
    return Promise(name="p", tolerance="tolerated", objective=value).objective


@examples(60)
@given(soup(*DIGITS, "ms", "s", "m", "h", "d", "W", "inf", "nan", most=6) | ODD)
def test_anything_is_a_duration_within_the_limit_or_is_refused(value):
    found = read_or_refusal(parse_duration, value)
    assert "duration" in found if isinstance(found, str) else 0 <= found <= LONGEST


@examples(30)
@given(st.integers(0, LONGEST * 1000))
def test_a_spoken_duration_reads_back_to_within_its_smaller_unit(milliseconds):
    seconds = milliseconds / 1000
    assert parse_duration(spoken(seconds).replace("min", "m")) == pytest.approx(seconds, rel=0.051)


@examples(60)
@given(soup(*DIGITS, "k", "M", "G", "i", "B", "inf", most=6) | ODD)
def test_anything_is_a_size_or_is_refused(value):
    found = read_or_refusal(parse_size, value)
    assert "is not a size" in found if isinstance(found, str) else found >= 0


@examples(30)
@given(st.integers(0, 999_999), st.integers(1, 4), st.booleans(), st.sampled_from(["", " "]))
def test_a_size_is_what_exact_arithmetic_gives(thousandths, power, binary, gap):
    text = f"{thousandths / 1000}{gap}{' kMGT'[power]}{'i' * binary}B"
    exact = Fraction(thousandths, 1000) * (1024 if binary else 1000) ** power
    assert abs(parse_size(text) - exact) < 1


@examples(60)
@given(soup(*DIGITS, "%", "99", "100", most=5) | st.floats() | st.integers())
def test_anything_is_a_share_or_is_refused(value):
    found = read_or_refusal(objective, value)
    assert "is not a share" in found if isinstance(found, str) else 0 < found <= 1


@examples(30)
@given(st.integers(1001, 100_000), st.sampled_from(".,"), st.sampled_from(["", "%", " %"]))
def test_an_objective_is_the_same_as_a_percentage_and_as_a_share(count, point, sign):
    written = f"{count // 1000}{point}{count % 1000:03}{sign}"
    assert objective(written) == objective(count / 100_000) == count / 100_000
    with pytest.raises(ValidationError, match="not a share"):
        objective(f"{100 + count / 1000}%")


@examples(100)
@given(TIME_SOUP)
def test_anything_is_a_time_or_is_refused(text):
    found = read_or_refusal(parse_time, text)
    assert "is not a time" in found if isinstance(found, str) else found > 0
    try:
        found = in_a_log(text)
    except Unreadable as error:
        found = str(error)
    assert "ambiguous" in found if isinstance(found, str) else found is None or found >= 0


@examples(20)
@given(MOMENTS, ZONES)
def test_a_time_that_strftime_wrote_is_read_back(moment, zone):
    local, epoch = moment.astimezone(zone), moment.timestamp()
    iso = ["%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S.%f%z", "%Y%m%dT%H%M%S%z", "%F %T %z"]
    for form in iso:
        assert parse_time(local.strftime(form)) == epoch, form
    others = [
        "%a, %d %b %Y %T %z",
        "[%d/%b/%Y:%T %z]",
        "%d.%m.%Y %T %z",
        "%B %d, %Y %I:%M:%S %p %z",
    ]
    for form in [*iso, *others, "%d.%m.%Y %H.%M.%S %z"]:
        assert in_a_log(local.strftime(form)) == epoch, form
    for text in (f"{epoch:.0f}", f"{epoch:.0f}000", f"{moment:%Y%m%d%H%M%S}"):
        assert in_a_log(text) == epoch, text


@examples(6)
@given(MOMENTS)
@pytest.mark.parametrize(
    "form",
    [
        "%F %H.%M",
        "%F %H.%M.%S",
        "%F %H,%M",
        "%F %H-%M",
        "%F_%H-%M-%S",
        "%F %H:%M.%S",
        "%d.%m.%Y %H.%M",
        "%d.%m.%Y %H.%M.%S",
        "%d %b %Y %H.%M",
        "%d %b %Y %H-%M",
        "%Y%m%d%H%M%S000",
        "%Y%m%d%H%M",
        "%Y%m%d-%H%M%S",
        "%F %I:%M %p",
    ],
)
def test_an_unusual_spelling_is_the_time_that_was_meant_or_none(form, moment):
    moment = moment if "%S" in form else moment.replace(second=0)
    text = moment.strftime(form)
    found = read_or_refusal(parse_time, text)
    assert isinstance(found, str) or found == moment.timestamp(), text
    assert in_a_log(text) in (None, moment.timestamp()), text


@pytest.mark.parametrize("text", ["2026-08-01+02:00", "2026-08-01-05:00"])
def test_the_zone_of_a_date_is_not_taken_for_its_hour(text):
    assert "is not a time" in read_or_refusal(parse_time, text)
    assert in_a_log(text) is None


FIELD = st.just("*") | soup(*"*/-,#L0157", "31", "mon", "feb", "\u00b2", "9" * 5000, most=3)


@examples(60)
@given(st.lists(FIELD, min_size=4, max_size=6).map(" ".join))
def test_a_cron_line_is_refused_or_has_a_next_slot(line):
    found = read_or_refusal(lambda cron: ReviewSchedule(cron=cron).schedule, line)
    assert "is not a cron line" in found if isinstance(found, str) else found.next(1.8e9) > 1.8e9
