"""Open and intermittent incidents, windows by reader, and the slots of an outage."""

from dataclasses import replace

import pytest

from tests.support import history as h
from tests.support.history import BEGINNING, DAY, END, HOUR, START
from tests.support.runs import made_run
from watcher.model.drift import Drift, Unit
from watcher.model.verdict import Window
from watcher.monitoring.drift.incident import after_run
from watcher.monitoring.slots import decide
from watcher.monitoring.state import ProbeState
from watcher.reports.review.formats import as_markdown
from watcher.reports.review.period import Period
from watcher.reports.windows import Bounds, summarise
from watcher.settings.schedule import Every
from watcher.store import incidents, missed_slots, uptimes


def test_each_reader_has_the_windows_that_the_pages_give_it(project):
    def read(at, *lows):
        named = zip(("row", "replica", "cached"), lows, strict=True)
        windows = [Window("update", n, 9, int(low > 0), low, low + 1, 0, True) for n, low in named]
        return replace(h.cycle(at, 1), windows=tuple(windows))

    history = [read(START, 0, 2, 60), read(START + 1, 0, 0, 30), read(START + 2, 0, 4, 45)]
    h.stored(project.write(h.CONFIG), history)
    [probe] = h.reviewed(project).stale
    found = [(r.reader, r.stale, r.median, r.longest) for r in probe.current.by_reader]
    assert found == [
        ("cached", 3, Bounds(45, 46), Bounds(60, 61)),
        ("replica", 2, Bounds(3, 4), Bounds(4, 5)),
        ("row", 0, None, None),
    ]
    assert set(found) == {(s.reader, s.stale, s.median, s.longest) for s in summarise(history)}
    assert "| cached after update (articles) | 3 " in as_markdown(h.reviewed(project))


def test_every_open_incident_is_counted_and_listed_whoever_found_it(project):
    probes = project.write(h.CONFIG).load().probes
    times = {"last_usual_at": START - 60, "began_at": START, "detected_at": START + 60}
    drift = Drift(series="duration", unit=Unit.SECONDS, usual=1.0, now=4.0, **times)
    with h.writing(project) as connection:
        for name in ("home", "search"):
            run = made_run(START, "timeout", probe=name)
            incidents.follow(connection, probes[name], run, ProbeState(), START + 1)
        context = incidents.surroundings(connection, probes["articles"], START + 60)
        drifted = after_run(
            None, probes["articles"], [drift], made_run(START), context, lambda _: ()
        )
        incidents.save(connection, drifted)
        h.recorded(connection, "oldest", START - 50 * DAY, START - 40 * DAY, probe="home")
        h.recorded(connection, "promised", START, START + 9, promise="whole-translations")
        for number in range(20):
            h.recorded(connection, "open", START, START + 10 + number)
            h.recorded(connection, "over", BEGINNING, START + number, START + HOUR)
    text = as_markdown(h.reviewed(project))
    assert "Still open: 25, the oldest first" in text
    assert "Incident 4 (home) is still open after 47 d: “oldest”." in text
    found = h.figures(project)
    asked_about = {number for item in found["decisions"] for number in item["incidents"]}
    assert asked_about >= set(found["incidents"]["still_open"])
    assert text.count("| open (for ") == 25


def test_an_intermittent_fault_shows_its_share(project):
    probe, row = project.write(h.CONFIG).load().probes["home"], ProbeState()
    with h.writing(project) as connection:
        for number in range(21):
            run = made_run(START + number, *["timeout"] * (number % 10 == 0), probe="home")
            row = incidents.follow(connection, probe, run, row, run.ended_at)
    text = as_markdown(h.reviewed(project))
    assert "Faults that come and go: home (3 of 21 runs)." in text
    assert "Intermittent: 3 of 21 runs failed, in 3 episodes." in text


def test_the_slots_of_a_long_outage_are_each_in_their_own_period(project):
    down, up, schedule = END - 41 * DAY, END - DAY, Every(60_000)
    row = ProbeState(schedule=schedule.key, last_slot=down)
    with h.writing(project.write(h.CONFIG)) as connection:
        uptimes.extend(connection, "before", down - DAY, down + 1)
        uptimes.extend(connection, "after", up, END)
        _, after = decide(row, schedule, up, up, None)
        missed_slots.follow(connection, [("home", row, after)])
    weeks = [Period(END - (n + 1) * 7 * DAY, END - n * 7 * DAY) for n in range(7)]
    found = [h.figures(project, week, END)["missed"]["watcher"]["downtime"] for week in weeks]
    slots = [each["current"]["slots"] for each in found]
    assert slots == pytest.approx([days * 1440 for days in (6, 7, 7, 7, 7, 6, 0)], abs=1)
    assert sum(slots) == 40 * 1440 - 1
    assert [each["previous"] for each in found[:-1]] == [each["current"] for each in found[1:]]
