"""A review's figures, against what the tests work out from the history itself."""

from collections import Counter
from dataclasses import replace
from statistics import median

import pytest
from pydantic import TypeAdapter

from tests.support import history as h
from tests.support.history import BEGINNING, DAY, END, HOUR, START, WEEK
from tests.support.people import ON_CALL
from tests.support.project import Project
from tests.support.runs import made_run
from watcher.base.time import timestamp
from watcher.model.debt import Debt
from watcher.model.reasons import Cause
from watcher.model.run import Trigger
from watcher.monitoring.entries import NoteEntry
from watcher.monitoring.state import ProbeState, after_misses
from watcher.reports.review.period import Period
from watcher.store import incidents, missed_slots, tables, uptimes
from watcher.store.database import used_bytes

PERIODS = {"current": WEEK, "previous": Period(BEGINNING, START)}


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("team"))
    return h.team(project), h.figures(project, now=END + 2 * HOUR)


def counting(history, period, *probes):
    return [
        run
        for run in history
        if period.since <= run.started_at < period.until
        and run.trigger == "schedule"
        and run.conclusive
        and (not probes or run.probe in probes)
    ]


def promise(found, name):
    return next(each for each in found["promises"] if each["name"] == name)


@pytest.mark.parametrize("which", PERIODS)
def test_runs_cycles_and_repairs_are_counted(team, which):
    history, found = team
    runs = counting(history, PERIODS[which])
    asked = [run.details for run in runs if run.probe == "invoice-json"]
    assert found["runs"][which] == {
        "runs": len(runs),
        "degraded": sum(run.outcome == "degraded" for run in runs),
        "failed": sum(run.outcome == "fail" and run.layer != "probe" for run in runs),
        "probe_trouble": sum(run.layer == "probe" for run in runs),
        "unclassified": sum(run.layer == "unknown" for run in runs),
        "cycles": sum(run.probe == "articles" for run in runs),
        "stale": sum(run.reason == "stale_read" for run in runs),
        "heartbeats": sum(run.probe == "daily-digest" for run in runs),
        "asked": len(asked),
        "retried": sum(len(each["attempts"]) > 1 for each in asked),
        "repaired": sum(bool(each["repairs"]) for each in asked),
    }
    by_day = Counter(timestamp(run.started_at)[:10] for run in runs)
    assert {day["since"][:10]: day["runs"] for day in found["days"][which]} == by_day


def test_promises_stand_against_their_objectives(team):
    history, found = team
    assert {
        p["name"]: (p["previous"]["result"], p["current"]["result"]) for p in found["promises"]
    } == {
        "deleted-means-gone": ("kept", "broken"),
        "whole-translations": ("broken", "broken"),
        "site-answers": ("met", "missed"),
        "shop-answers": ("no_data", "no_data"),
        "totals-are-right": ("kept", "kept"),
    }
    runs = [run for run in counting(history, WEEK, "home", "search") if run.layer != "probe"]
    site = promise(found, "site-answers")["current"]
    assert (site["runs"], site["failed"]) == (len(runs), sum(bool(run.faults) for run in runs))
    assert promise(found, "whole-translations")["coverage"] == "no_detector"


def test_a_fault_that_a_person_found_after_92_days_leads_the_incidents(team):
    history, found = team
    first = found["incidents"]["detected"][0]
    assert (first["found_by"], first["detection_max_seconds"]) == ("person", 92 * DAY)
    layers, last = Counter(model=1), {}
    for run in counting(history, Period(BEGINNING, END)):
        if run.outcome == "fail" and last.get(run.probe) != "fail" and run.ended_at >= START:
            layers[run.layer] += 1
        last[run.probe] = run.outcome
    assert found["incidents"]["current"] == {
        "count": layers.total(),
        "by_probe": layers.total() - 1,
        "by_person": 1,
        "by_layer": layers,
        "median_unseen": {"min_seconds": 1, "max_seconds": HOUR + 1},
        "longest_unseen": {"min_seconds": 92 * DAY, "max_seconds": 92 * DAY},
    }
    assert [each["summary"] for each in found["incidents"]["carried_over"]] == [
        "Sitemap lists drafts"
    ]


def test_four_missed_slots_are_dated_by_the_slot_though_one_was_judged_after_the_period(team):
    history, found = team
    assert max(run.started_at for run in history if run.reason == "missed_run") > END
    assert found["missed"]["job"] == {"current": 4, "previous": 0}
    assert [each["first_at"] for each in found["missed"]["by_date"]] == [
        f"2025-09-{day}T12:00:00.000Z" for day in (10, 11, 12, 14)
    ]


def test_windows_stay_bounds(team):
    history, found = team
    stale = [r.windows[0] for r in counting(history, WEEK, "articles") if r.reason]
    [probe] = found["stale"]
    assert probe["current"]["median"] == {
        "min_seconds": median(each.min_seconds for each in stale),
        "max_seconds": median(each.max_seconds or 1e9 for each in stale),
    }
    assert probe["current"]["longest"] == {"min_seconds": 120, "max_seconds": None}
    assert probe["current"]["readers"] == {"read after delete": len(stale)}


def test_the_decisions_are_ranked(team):
    _, found = team
    assert [each["kind"] for each in found["decisions"]] == [
        *("promise_broken", "still_open", "promise_missed", "promise_broken"),
        *("no_detector", "promise_no_data"),
        *("watcher_blind", "missed_slots", "often_repaired", "unclassified", "muted"),
    ]
    assert "unseen for 92 d" in found["decisions"][0]["seen"]
    assert found["watch"]["current"]["blind_seconds"] == 3 * HOUR
    assert (found["paused"], found["silences"][0]["reason"]) == (["old-shop"], "Reindex")


@pytest.mark.parametrize("by", ["size", "age"], ids=["passes", "everything"])
def test_pruning_changes_no_count_and_no_share(project, by):
    h.team(project)
    with h.writing(project) as connection:
        limits = {"size": h.size_with_room(connection, used_bytes(connection) // 6)}
    limits = limits if by == "size" else {"age": 1}
    before = h.figures(project, now=END + 2 * HOUR)
    h.pruned(project, END + 2 * HOUR, **limits)
    after = h.figures(project, now=END + 2 * HOUR)
    assert after["pruned"]["current"]["runs"] > 500
    for field in ("runs", "promises", "generation", "missed", "days", "incidents"):
        assert after[field] == before[field]
    stale = after["stale"][0]["current"]
    assert (stale["stale"], stale["windows"]) == (5, 5 if "size" in limits else 0)


def one_promise(project, history, **settings):
    probes = [{"name": name, "kind": "http", "url": "http://127.0.0.1:9"} for name in "pq"]
    project.write({"probes": probes, "promises": [{"name": "it", "probes": ["p"]} | settings]})
    h.stored(project, history)
    return h.figures(project)["promises"][0]["current"]


@pytest.mark.parametrize(
    ("runs", "result"),
    [
        ([], "no_data"),
        ([made_run(START)], "kept"),
        ([made_run(START, "timeout")], "broken"),
        ([made_run(START - 0.001, "timeout"), made_run(END, "timeout")], "no_data"),
        ([made_run(START, "timeout", probe="q")], "no_data"),
        ([made_run(START, "probe_error")], "no_data"),
        ([made_run(START, "probe_error", "timeout")], "broken"),
        ([h.saying(START, "stale_read", "within what is allowed", fails=False)], "kept"),
        ([made_run(START, trigger=Trigger.MANUAL)], "no_data"),
        ([made_run(START, "timeout", trigger=Trigger.MANUAL)], "no_data"),
        ([made_run(START, "timeout", trigger=Trigger.TRIGGER)], "broken"),
        ([h.saying(START, "interrupted", "unseen", fails=False, conclusive=False)], "no_data"),
    ],
)
def test_what_breaks_a_never_promise_before_and_after_pruning(project, runs, result):
    assert one_promise(project, runs)["result"] == result
    h.pruned(project, END + DAY, age=1)
    assert one_promise(project, [])["result"] == result


@pytest.mark.parametrize(("passes", "result"), [(99, "met"), (98, "missed")])
def test_an_objective_is_met_at_its_very_edge(project, passes, result):
    runs = [made_run(START, "timeout"), *(made_run(START + n) for n in range(passes))]
    assert one_promise(project, runs, tolerance="tolerated", objective="99%")["result"] == result


def test_a_fault_that_ended_before_it_was_found_breaks_the_period_that_found_it(project):
    with h.writing(project) as connection:
        h.recorded(connection, "x", START - 40 * DAY, START + 1, START - 30 * DAY, promise="it")
    assert one_promise(project, [made_run(START)])["result"] == "broken"
    assert h.figures(project)["promises"][0]["previous"]["result"] == "no_data"


def test_an_incident_is_counted_in_one_period_under_its_cause(project):
    project.write(h.CONFIG)
    with h.writing(project) as connection:
        h.recorded(connection, "long", BEGINNING, START - 1, START + DAY, layer="model")
        h.recorded(connection, "over", BEGINNING, START - 2, START - 1, layer="model")
        noted = h.recorded(connection, "at the edge", BEGINNING, START, layer="model")
        incidents.note(connection, noted.id, NoteEntry(cause_layer="quota"), ON_CALL, END)
    found = h.figures(project)["incidents"]
    assert (found["previous"]["by_layer"], found["current"]["by_layer"]) == (
        {"model": 2},
        {"quota": 1},
    )
    assert [each["summary"] for each in found["carried_over"]] == ["long"]


def test_slots_of_earlier_periods_are_listed_when_they_come_to_light(project):
    project.write(h.CONFIG)
    late = h.missing(START + 60, START - 60)
    manual = h.missing(START + 90, START + 1, trigger=Trigger.MANUAL)
    h.stored(project, [late, h.missing(START + 70, START - 60), manual])
    found = h.figures(project)["missed"]
    assert found["job"] == {"current": 0, "previous": 1}
    assert [each["slots"] for each in found["found_late"]] == [1]


def test_slots_beyond_those_that_a_record_lists_are_counted(project):
    run = h.missing(START + 2 * DAY, *(START + 60 * n for n in range(1000)))
    h.stored(project.write(h.CONFIG), [replace(run, details=run.details | {"missed": 1500})])
    by_date = h.figures(project)["missed"]["by_date"]
    assert [each["slots"] for each in by_date] == [15 * 60, 1500 - 15 * 60]


def test_the_watchers_own_misses_go_by_cause(project):
    with h.writing(project.write(h.CONFIG)) as connection:
        for probe, cause, count, at in [
            ("home", Cause.DOWNTIME, 3, START),
            ("search", Cause.DOWNTIME, 2, END - 1),
            ("home", Cause.OVERLAP, 7, START - 1),
            ("home", Cause.OVERLOAD, 9, END),
            ("daily-digest", Cause.JOB, 1, START),
        ]:
            row = after_misses(ProbeState(), cause, count, at)
            missed_slots.follow(connection, [(probe, ProbeState(), row)])
    found = h.figures(project, now=END + HOUR)["missed"]["watcher"]
    assert {c: (f["previous"]["slots"], f["current"]["slots"]) for c, f in found.items()} == {
        "downtime": (0, 5),
        "overlap": (7, 0),
        "overload": (0, 0),
    }
    so_far = h.figures(project, Period(END + 60, END + 120))["missed"]["watcher"]
    assert so_far["overload"]["current"] == {"slots": 9, "probes": 1}


def test_time_before_the_first_start_is_not_blind_and_time_after_the_last_stop_is(project):
    with h.writing(project.write(h.CONFIG)) as connection:
        uptimes.extend(connection, "one", START + DAY, START + 4 * DAY)
        uptimes.extend(connection, "another at the same time", START + 2 * DAY, START + 3 * DAY)
    watch = h.figures(project)["watch"]
    seconds = ("not_yet_seconds", "watching_seconds", "blind_seconds")
    assert [watch["current"][each] / DAY for each in seconds] == [1, 3, 3]
    assert [watch["previous"][each] / DAY for each in seconds] == [7, 0, 0]


def test_leftovers_and_probes_without_a_verdict_need_a_decision(project):
    h.stored(project.write(h.CONFIG), [made_run(START, probe="home")])
    debt = Debt(marker="watcherabc", probe="articles", created_at=START, address="/a", recipe={})
    with h.writing(project) as connection:
        row = {"marker": debt.marker, "probe": debt.probe, "lease_until": 0, "outlived": True}
        stored = TypeAdapter(Debt).dump_json(debt).decode()
        connection.execute(tables.debts.insert().values(**row, debt=stored))
    found = h.figures(project)
    assert [each["marker"] for each in found["leftovers"]] == ["watcherabc"]
    assert found["without_verdict"] == ["search", "articles", "invoice-json", "daily-digest"]
    assert {"leftovers", "without_verdict"} <= {each["kind"] for each in found["decisions"]}


def test_a_healthy_week_needs_no_decision(project):
    project.write({"probes": [{"name": "p", "kind": "http", "url": "http://127.0.0.1:9"}]})
    h.stored(project, [made_run(START + n * HOUR) for n in range(168)])
    with h.writing(project) as connection:
        uptimes.extend(connection, "one", BEGINNING, END)
    assert h.figures(project)["decisions"] == []
