"""A review as it is read: honest words, text that stays text, and one file that needs nothing."""

import json
import re
from datetime import UTC, datetime
from fractions import Fraction
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.support import history as h
from tests.support.history import DAY, END, START
from tests.support.people import ON_CALL
from tests.support.runs import made_run
from watcher.monitoring.entries import SilenceEntry
from watcher.monitoring.state import ProbeState
from watcher.reports.formatting import percent, percent_against, span
from watcher.reports.review.formats import as_html, as_json, as_markdown, as_message
from watcher.reports.review.period import BadPeriod, Period, period_of
from watcher.reports.windows import Bounds
from watcher.store import incidents, silencing

HOSTILE = "a|b\\|`c` [d](http://e.test) <img src=f> @all #12 **g** _h_ www.i.test &lt;"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(re.sub(r"(?s)<style>.*</style>", "", html))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def days(*moments):
    return [datetime.fromisoformat(each).replace(tzinfo=UTC).timestamp() for each in moments]


def rendered(markdown):
    return Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))


@pytest.mark.parametrize(
    ("part", "whole", "shown"),
    [
        (99_996, 100_000, "99.996%"),
        (9_896, 10_000, "98.9%"),
        (1, 3_000_000, "0.000033%"),
        (7, 7, "100%"),
        (0, 7, "0%"),
        (0, 0, "no data"),
    ],
)
def test_a_share_is_cut_off(part, whole, shown):
    assert percent(part, whole) == shown


@given(st.integers(1, 10**9), st.integers(1, 10**9), st.integers(1, 99_999))
def test_a_share_reads_on_the_same_side_of_its_objective_as_it_is(good, bad, wanted):
    shown = Fraction(percent_against(good, good + bad, wanted / 100_000)[:-1]) / 100
    objective = Fraction(wanted, 100_000)
    assert 0 < shown < 1
    assert (shown >= objective) == (Fraction(good, good + bad) >= objective)


@pytest.mark.parametrize(
    ("low", "high", "shown"),
    [
        (60.29, 61.21, "60.2 to 61.3 s"),
        (1, 3601, "1 s to 1 h 1 min"),
        (119.99, None, "at least 119.9 s"),
        (92 * DAY, 92 * DAY, "92 d"),
    ],
)
def test_bounds_are_rounded_outwards(low, high, shown):
    assert span(Bounds(low, high)) == shown


@pytest.mark.parametrize(
    ("since", "until", "period"),
    [
        (None, None, (END - 7 * DAY, END)),
        ("30d", "now", (END - 30 * DAY, END)),
        ("2D", "1d ago", (END - 3 * DAY, END - DAY)),
        ("3d ago", "1d", (END - 3 * DAY, END - DAY)),
        ("2025-09-08T11:00+02:00", "", (START, END)),
        ("20250908", "2025-09-09", (START - 9 * 3600, START + 15 * 3600)),
        ("2 hours", None, (END - 7200, END)),
        ("last 3 days", "2 hours ago", (END - 3 * DAY - 7200, END - 7200)),
        ("Last  month", None, days("2025-08-01", "2025-09-01")),
        ("last week", None, days("2025-09-08", "2025-09-15")),
        ("2024-12", None, days("2024-12-01", "2025-01-01")),
        ("2024-02", "2024-02", days("2024-02-01", "2024-03-01")),
        ("2025-07", "last month", days("2025-07-01", "2025-09-01")),
        ("last month", "now", days("2025-08-01", "2025-09-15T09:00")),
        ("this month", None, days("2025-09-01", "2025-09-15T09:00")),
        ("yesterday", None, days("2025-09-14", "2025-09-15T09:00")),
        ("yesterday", "yesterday", days("2025-09-14", "2025-09-15")),
        ("2025-09-08", "2025-09-08", days("2025-09-08", "2025-09-09")),
        ("2025-09-15", "2025-09-15", days("2025-09-15", "2025-09-15T09:00")),
    ],
)
def test_periods_as_people_write_them(since, until, period):
    assert period_of(since, until, END) == Period(*period)


@pytest.mark.parametrize(
    ("since", "until", "said"),
    [
        ("a while", None, "is not a time"),
        ("2025-13", None, "is not a time"),
        ("2025-10", None, "in the future"),
        ("2025-09-08T09:00", "2025-09-08T09:00", "is not before"),
        ("7", None, "is not a time"),
        ("9999d", None, "at most 3650d"),
        ("0d", None, "is not before"),
        ("1d ago", "2d ago", "is not before"),
        (None, "2025-09-16", "in the future"),
    ],
)
def test_a_bad_period_is_refused(since, until, said):
    with pytest.raises(BadPeriod, match=said):
        period_of(since, until, END)


def test_html_and_markdown_hold_the_same_figures_and_html_needs_no_other_file(project):
    h.team(project)
    review = h.reviewed(project)
    page, markdown = Page(as_html(review, None)), rendered(as_markdown(review))
    for figure in ("92 d", "3 of 165 runs failed", "58 to 59.5 s", "2025-09-14", "12.1%"):
        assert figure in page.text
        assert figure in markdown.text
    assert "svg" in page.tags
    assert not page.tags & {"script", "link", "img", "form"}
    assert {address[0] for address in page.addresses} == {"#"}
    assert "https://w.test/incidents/13" in Page(as_html(review, "https://w.test/")).addresses


def test_a_period_with_no_data_says_so_and_claims_nothing(project):
    review = h.reviewed(project.write(h.CONFIG))
    texts = (Page(as_html(review, None)).text, as_markdown(review), as_message(review, None)[1])
    for text in texts:
        figures = text.partition("How this is counted")[0].replace("Promises not kept", "")
        assert "No data: no run in this period" in figures
        assert "not yet watching" in figures
        assert not re.search(r"100%|\b0%|\bmet\b|\bkept\b|Nothing needs", figures)


def test_no_missed_slot_is_a_zero_only_where_a_job_was_watched(project):
    project.write(h.CONFIG)
    h.stored(project, [made_run(START, probe="home"), made_run(START - 1, probe="daily-digest")])
    assert "| Slots missed by jobs | no data | 0 |" in as_markdown(h.reviewed(project))


@pytest.mark.parametrize("since", ["1s", "1971-01-01"])
def test_the_shortest_and_the_longest_period_can_be_shown(project, since):
    h.stored(project.write(h.CONFIG), [made_run(END - 1, "timeout", probe="home")])
    review = h.reviewed(project, period_of(since, None, END))
    assert "1 of 1 run failed" in as_html(review, None)
    assert sum(day["failed"] for day in json.loads(as_json(review))["days"]["current"]) == 1


def test_a_fault_with_no_good_run_before_it_has_no_upper_bound(project):
    probe, run = project.write(h.CONFIG).load().probes["home"], made_run(START, "timeout")
    with h.writing(project) as connection:
        incidents.follow(connection, probe, run, ProbeState(), START + 30)
    caption = "incident 1, found by a probe that had not passed before"
    assert f"| at least 30 s ({caption}) |" in as_markdown(h.reviewed(project))


def test_text_from_targets_and_people_stays_text(project):
    probe = {"name": "p", "kind": "http", "url": "http://127.0.0.1:9"}
    project.write({"probes": [probe], "promises": [{"name": "it", "text": HOSTILE}]})
    said = f"status 409 with {json.dumps(HOSTILE + chr(10) + '```' + chr(0xD800))}"
    h.stored(project, [h.saying(START, "unexpected_status", said)])
    with h.writing(project) as connection:
        h.recorded(connection, f"{HOSTILE}\n# b", START, START + 1)
        entry = SilenceEntry.model_validate({"probe": HOSTILE, "for": "9d", "reason": HOSTILE})
        silencing.start(connection, entry, ON_CALL, START)
    review = h.reviewed(project)
    page, markdown = Page(as_html(review, None)), rendered(as_markdown(review))
    assert "img" not in page.tags
    assert not markdown.tags & {"a", "img", "em"}
    assert page.text.count(HOSTILE) == markdown.text.replace("\u200b", "").count(HOSTILE) == 6
    outside_code = re.sub(r"(?ms)^```yaml$.*?^```$", "", as_markdown(review))
    assert not re.search(r"@all|#12|://|www\.", outside_code)
    assert json.loads(as_json(review))["promises"][0]["text"] == HOSTILE


def test_a_secret_that_a_person_typed_is_removed(project):
    with h.writing(project.write(h.CONFIG)) as connection:
        h.recorded(connection, "the key not-a-real-key leaked", START, START + 1)
    assert "the key [removed] leaked" in as_json(h.reviewed(project))


def test_long_lists_are_capped_and_say_so_but_not_in_json(project):
    with h.writing(project.write(h.CONFIG)) as connection:
        for number in range(40):
            h.recorded(connection, f"fault-{number:02}", START - number, START, START + 1)
    review = h.reviewed(project)
    for text in (as_html(review, None), as_markdown(review)):
        assert set(re.findall(r"fault-(\d+)", text)) == set(map(str, range(25, 40)))
        assert "The first 15 of 40." in text
    [line] = as_json(review).splitlines()
    assert len(json.loads(line)["incidents"]["detected"]) == 40
