"""The drill can fail: how it judges a fault's page, and how it counts pages."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from tools.drill.results import Result
from tools.drill.stage import pages_in

GOOD = Result("A fault", "refused", 30, "refused", 30, words="safety", summary="the safety system")


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({}, None),
        ({"seconds": 30.1}, "LATE"),
        ({"given": "timeout"}, "WRONG REASON"),
        ({"summary": "no credit"}, "WRONG CAUSE: no credit"),
        ({"given": None, "seconds": None}, "NO PAGE"),
    ],
)
def test_a_page_must_come_in_time_for_the_right_reason(change, problem):
    result = replace(GOOD, **change)
    assert result.problem == problem
    assert str(result).endswith(problem or "ok")


def test_an_alert_is_one_page_however_often_it_is_sent_until_it_starts_anew():
    def sent(at, starts, status):
        alert = {"fingerprint": "a", "startsAt": starts, "status": status, "labels": {}}
        alert["annotations"] = {}
        return SimpleNamespace(at=at, json={"alerts": [alert]})

    told = [(1, "x", "firing"), (2, "x", "firing"), (3, "x", "resolved"), (4, "y", "firing")]
    pages = pages_in([sent(*each) for each in told])
    assert [(page.at, page.resolved) for page in pages] == [(1, True), (4, False)]
