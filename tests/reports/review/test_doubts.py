"""What a review must say beside a promise that looks kept, and what it reads on any store."""

import pytest

from tests.support import history as h
from tests.support.history import DAY, END, HOUR, START
from tests.support.project import Project
from tests.support.runs import made_run
from watcher.reports.review.formats import as_markdown
from watcher.reports.review.headlines import headlines
from watcher.store import runs

HOME = {"name": "p", "kind": "http", "url": "http://127.0.0.1:9/"}
UP = {"name": "up", "probes": "p"}


def kinds(project):
    return {each["kind"] for each in h.figures(project)["decisions"]}


@pytest.mark.parametrize(("crashes", "told"), [(1, False), (99, True)])
def test_runs_that_said_nothing_stand_beside_the_few_that_passed(project, crashes, told):
    project.write({"probes": [HOME], "promises": [UP]})
    h.stored(project, [made_run(START + n, *["probe_error"] * (n < crashes)) for n in range(100)])
    assert ("often_blind" in kinds(project)) is told
    text = as_markdown(h.reviewed(project))
    assert f"100% (of {100 - crashes}; {crashes} more failed because of the probe itself)" in text
    assert h.figures(project)["promises"][0]["current"]["probe_trouble"] == crashes
    assert h.figures(project)["promises"][0]["current"]["result"] == (
        "not_known" if told else "kept"
    )


def test_a_promise_with_no_data_is_not_counted_among_the_kept(project):
    project.write({"probes": [HOME], "promises": [UP, {"name": "unwatched"}]})
    h.stored(project, [made_run(START - DAY), made_run(START)])
    first = next(headlines(h.reviewed(project)))
    assert (first.current, first.previous) == ("0 of 1", "0 of 1")
    assert first.aside == "1 more with no data"


@pytest.mark.parametrize(("name", "told"), [("up", False), (None, False), ("upp", True)])
def test_a_fault_recorded_against_a_misspelt_promise_is_pointed_out(project, name, told):
    with h.writing(project.write({"probes": [HOME], "promises": [UP]})) as connection:
        h.recorded(connection, "It was down", START, START + DAY, promise=name)
    assert ("unknown_promise" in kinds(project)) is told


@pytest.mark.parametrize("severity", ["info", "warning"])
def test_a_promise_whose_breach_would_page_no_one_needs_a_decision(project, severity):
    h.stored(project.write({"probes": [HOME | {"severity": severity}], "promises": [UP]}), [])
    assert ("unheard" in kinds(project)) is (severity == "info")


def test_evidence_that_cannot_be_read_does_not_stop_the_review(project):
    run = h.saying(START, "unexpected_status", 'status 409 with "busy" (expected 2xx)')
    with h.writing(project.write({"probes": [HOME]})) as connection:
        runs.add_uncounted(connection, runs.RunToStore(run, "", lambda: b'{"visits": 1}'))
    [group] = h.figures(project)["unclassified"]
    assert (group["run"], group["rule_checked"]) == (run.id, False)


def test_postgresql_gives_the_figures_of_sqlite_also_from_pruned_days(tmp_path, postgres_url):
    on_a_file, on_a_server = Project(tmp_path), Project(tmp_path)
    on_a_server.db = postgres_url
    found = []
    for project in (on_a_file, on_a_server):
        history = [run for run in h.fortnight() if run.faults or run.started_at % DAY < 2 * HOUR]
        h.stored(project.write(h.CONFIG), history)
        h.pruned(project, END, age=4 * DAY)
        found.append(h.figures(project))
        for group in found[-1]["unclassified"]:
            del group["run"]  # an id is partly random
    assert found[0]["pruned"]["current"]["runs"] > 0
    assert found[0] == found[1]
