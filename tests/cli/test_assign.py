"""`watcher assign`, and dates as people type them."""

import json
import time
from datetime import datetime

import pytest
from typer.testing import CliRunner

from tests.reports.review.test_decisions import CONFIG, ITEM, fails
from tests.support.history import DAY, END
from watcher.base.time import clock_time, parse_day
from watcher.cli.main import app
from watcher.cli.options import UsageError
from watcher.monitoring.entries import parse_past
from watcher.reports.review.period import period_of


def watcher(project, *words):
    places = ["-c", str(project.config_path), "--db", str(project.db), "--json"]
    result = CliRunner().invoke(app, [*words, *places], catch_exceptions=False)
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_an_action_is_recorded_corrected_done_and_listed(project):
    def states(*options):
        return [(a["id"], a["state"]) for a in watcher(project, "assign", "--list", *options)]

    fails(project.write(CONFIG), time.time() - DAY)
    watcher(project, "assign", "Ad a retry", "--owner", "Ana", "--incident", "1", "--as", "Bo")
    watcher(
        project, "assign", "Move it", "--owner", "Cy", "--due", "2020-01-01", "--label", "team=web"
    )
    [action] = watcher(project, "assign", "Add a retry", "--correct", "1", "--due", "2w")
    assert (action["text"], action["owner"], action["by"]) == ("Add a retry", "Ana", "Bo")
    assert [change["text"] for change in action["changes"]] == ["Ad a retry", "Add a retry"]
    assert states() == [(2, "overdue"), (1, "open")]
    assert states("--label", "team=pay") == [(1, "open")]
    assert watcher(project, "review")[0]["decided"][0]["item"] == ITEM

    watcher(project, "assign", "--done", "1")
    watcher(project, "assign", "--withdraw", "2")
    assert (states(), states("--all")) == ([], [(1, "done"), (2, "withdrawn")])
    watcher(project, "assign", "--reopen", "1")
    assert states() == [(1, "open")]


def test_a_risk_is_accepted_on_the_review_of_a_past_period(project):
    fails(project.write(CONFIG), END - DAY)
    period = ["--until", clock_time(END)]
    watcher(project, "assign", "Rare", "--accept-until", "3 months", "--item", ITEM, *period)
    [found] = watcher(project, "review", *period, "--label", "team=pay")
    assert (found["actions"][0]["state"], found["decided"][0]["item"]) == ("accepted", ITEM)
    assert watcher(project, "review", "--until", clock_time(END + DAY))[0]["actions"] == []


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "give TEXT --owner NAME"),
        (["x", "--done", "1"], "give TEXT --owner NAME"),
        (["x"], "--owner: is missing"),
        (["--owner", "Ana"], "TEXT: is missing"),
        (["x" * 1001, "--owner", "Ana"], "1000"),
        (["x", "--owner", "Ana", "--due", "1/2/2027"], "--due: '1/2/2027' is ambiguous"),
        (["x", "--accept-until", "2020-01-01"], "has already passed"),
        (["x", "--accept-until", "2w", "--due", "2w"], "give only one"),
        (["x", "--owner", "Ana", "--incident", "9"], "there is no incident 9"),
        (["x", "--owner", "Ana", "--item", "no-data"], "did you mean 'no_data'"),
        (["x", "--owner", "Ana", "--label", "team=py"], "no probe has the labels"),
        (["--done", "9"], "there is no action 9"),
        (["--done", "1"], "withdraw it to end it early"),
        (["--correct", "1"], "needs a new text, owner or date"),
        (["--correct", "1", "--due", "2w"], "has no due date"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(project, words, said):
    before = watcher(project.write(CONFIG), "assign", "Rare", "--accept-until", "2w")
    with pytest.raises(UsageError, match=said):
        watcher(project, "assign", *words)
    assert watcher(project, "assign", "--all") == before


@pytest.mark.parametrize(
    ("texts", "day"),
    [
        (["2025-10-01", "1 Oct 2025", "October 1, 2025", "2025/10/1", "16d"], "2025-10-01"),
        (["friday", " Fri "], "2025-09-19"),
        (["monday", "next week", "1w", "in a week", "7 days"], "2025-09-22"),
        (["next month", "1 month"], "2025-10-15"),
        (["today"], "2025-09-15"),
    ],
)
def test_deadlines_as_people_type_them_on_a_monday(texts, day):
    assert {str(parse_day(text, END)) for text in texts} == {day}


@pytest.mark.parametrize("text", ["next friday", "01/02", "3m", "15", "2025-02-30", "99 years", ""])
def test_an_unclear_deadline_is_refused(text):
    with pytest.raises(ValueError, match="write"):
        parse_day(text, END)


@pytest.mark.parametrize(
    ("text", "day"),
    [("3 months ago", "2025-02-28"), ("a year ago", "2024-05-31"), ("a week ago", "2025-05-24")],
)
def test_months_and_years_ago_follow_the_calendar(text, day):
    now = datetime.fromisoformat("2025-05-31T09:00Z").timestamp()
    assert clock_time(parse_past(text, now)) == f"{day}T09:00:00Z"
    assert period_of(text, None, now).since == parse_past(text, now)
    assert clock_time(period_of("last 3 months", None, now).since) == "2025-02-28T09:00:00Z"
