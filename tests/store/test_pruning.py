"""A database that is larger than `retention.size`."""

import random
from contextlib import closing
from dataclasses import replace

import pytest
from sqlalchemy import func, insert, select, update

from tests.support.history import prune_all, size_with_room
from tests.support.people import ON_CALL
from tests.support.runs import made_run
from watcher.model.signals import Signal
from watcher.monitoring.entries import NoteEntry, SilenceEntry
from watcher.monitoring.state import ProbeState
from watcher.monitoring.timeline import Update
from watcher.settings.probe import Probe
from watcher.store import (
    incidents,
    pings,
    runs,
    silencing,
    states,
    tables,
    totals,
    uptimes,
)
from watcher.store.connect import connect
from watcher.store.database import used_bytes
from watcher.store.pruning import Round, is_too_large, shrink_some

DAY = 86400
NOISE = random.Random(1)


def record(connection, at, *reasons, probe="p", size=10):
    """Store a run as the daemon does, with evidence of this size."""
    run, batch = made_run(at, *reasons, probe=probe), runs.Batch(connection)
    result = runs.RunToStore(run, "", lambda: NOISE.randbytes(size))
    state = batch.add(result, states.get(connection, probe))
    settings = Probe(name=probe, kind="http", every="1m", alert_after=1, resolve_after=1)
    states.put(connection, probe, incidents.follow(connection, settings, run, state, at))
    batch.write()
    return run


def by_hand(connection, at, size):
    run = made_run(at, "timeout", probe="manual")
    runs.add_uncounted(connection, runs.RunToStore(run, "", lambda: NOISE.randbytes(size)))
    return run


def count(connection, table):
    return connection.scalar(select(func.count()).select_from(table))


def has_evidence(connection, run):
    return runs.evidence_of(connection, run.id) is not None


def test_a_little_evidence_outlasts_many_passes_which_stay_counted(database):
    with database.writing() as c:
        runs.add(c, *map(made_run, range(3000)))
        failure = by_hand(c, 0, 100)
        prune_all(c, 3001, size=size_with_room(c, used_bytes(c) // 2))
        left = [run.started_at for run in runs.latest(c, probes=["p"])]
        assert left == list(range(2999, 2999 - len(left), -1))
        assert 1200 < len(left) <= 1500
        assert totals.outcomes_between(c, 0, DAY) == {"pass": 3000 - len(left)}
        assert has_evidence(c, failure)


def test_as_the_size_falls_the_least_useful_goes_first_and_what_must_stay_stays(database):
    with database.writing() as c:
        over = record(c, 1, "timeout", probe="over", size=9000)
        record(c, 2, probe="over")
        kept_passes = [record(c, 3, probe=f"well{n}", size=9000) for n in range(4)]
        open_ones = [record(c, 4, "timeout", probe=f"ill{n}", size=9000) for n in range(4)]
        runs.add(c, *(made_run(at, *["timeout"] * (at % 2)) for at in range(10, 500)))
        loose = [by_hand(c, at, 9000) for at in range(600, 620)]
        silencing.start(c, SilenceEntry(probe="p", reason="works", **{"for": "1h"}), ON_CALL, 0)
        debt = {"marker": "m", "probe": "p", "lease_until": 0, "outlived": True, "debt": "{}"}
        c.execute(insert(tables.debts), debt)
        pings.add(c, "job", Signal(1.0))
        staying = (tables.debts, tables.silences, tables.signals, tables.probe_states)
        before = [count(c, table) for table in (*staying, tables.incidents)]

        def stored(outcome):
            return sum(run.outcome == outcome for run in runs.latest(c, probes=["p"])) > 1

        there = {
            "old evidence": lambda: has_evidence(c, loose[0]),
            "passes": lambda: stored("pass"),
            "failures": lambda: stored("fail"),
            "a past incident's evidence": lambda: has_evidence(c, over),
            "what is needed": lambda: all(has_evidence(c, r) for r in kept_passes + open_ones),
        }
        gone = []
        for room in range(used_bytes(c), 20_000, -8000):
            size = size_with_room(c, room)
            ended = prune_all(c, 1000, size=size)
            assert ended.exhausted == is_too_large(c, size)
            gone += [
                name for name, is_there in there.items() if name not in gone and not is_there()
            ]
            assert not ended.lost_needed or "what is needed" in gone
            assert "what is needed" not in gone or len(gone) == len(there)
        assert gone == list(there)
        assert prune_all(c, 1000, size=1).exhausted
        assert (count(c, tables.runs), count(c, tables.evidence)) == (0, 0)
        assert [count(c, table) for table in (*staying, tables.incidents)] == before


def test_an_earlier_incident_s_evidence_goes_before_that_of_the_open_one(database):
    with database.writing() as c:
        earlier = record(c, 1, "timeout", size=40_000)
        for at in range(2, 5):
            record(c, at * 10 * DAY)
        failures = [record(c, 50 * DAY, "timeout", probe=p, size=40_000) for p in "pq"]
        prune_all(c, 50 * DAY, size=size_with_room(c, used_bytes(c) - 20_000))
        assert [has_evidence(c, run) for run in (earlier, *failures)] == [False, True, True]


def test_one_huge_reply_does_not_cost_the_history(database):
    with database.writing() as c:
        runs.add(c, *map(made_run, range(50)))
        huge = record(c, 60, "timeout", size=600_000)
        assert prune_all(c, 100, size=500_000).lost_needed
        assert (count(c, tables.runs), has_evidence(c, huge)) == (51, False)


def test_what_arrives_during_a_round_costs_nothing_more_useful(database):
    with database.writing() as c:
        needed = record(c, 0, "timeout", size=20_000)
        runs.add(c, *map(made_run, range(1, 300)))
        size = size_with_room(c, used_bytes(c) // 2)
        so_far = shrink_some(c, size, 1000, Round())
        while not (so_far.fits or so_far.exhausted):
            by_hand(c, 500, 30_000)
            so_far = shrink_some(c, size, 1000, so_far)
        assert so_far.fits
        assert has_evidence(c, needed)


def test_a_pass_that_was_pruned_is_kept_again_at_the_usual_hour(database):
    with database.writing() as c:
        record(c, 0, size=5000)
        prune_all(c, 10, size=1)
        later = [record(c, at) for at in (60, 3599, 3600, 3660)]
        assert [has_evidence(c, run) for run in later] == [False, False, True, False]


def test_a_run_that_has_just_ended_stays_for_whoever_asked_for_it(database):
    with database.writing() as c:
        runs.add(c, made_run(0, duration_seconds=999.0), made_run(0, probe="q"))
        prune_all(c, 1000, size=1)
        assert runs.probe_names(c) == ["p"]


def test_only_judged_pings_go_and_no_other_job_s_silence_is_excused(database):
    with database.writing() as c:
        for at in range(700):
            pings.add(c, "job", Signal(float(at), body=NOISE.randbytes(200)))
        states.put(c, "job", ProbeState(memory={"last_number": 690}))
        prune_all(c, DAY, size=1)
        assert sorted(c.scalars(select(tables.signals.c.number))) == list(range(691, 701))
        uptimes.extend(c, "one", 0, DAY)
        for probe, after, began in (("job", 0, 689), ("job", 690, 0), ("other", 0, 0)):
            heard = pings.heard(c, probe, DAY, since=0, after_number=after, limit=None)
            assert heard.listened[0].began_at == began


def test_resolved_incidents_go_unless_untold_written_on_or_the_latest(database):
    with database.writing() as c:
        record(c, 0, "timeout")
        [first] = incidents.latest(c)
        incidents.resolve(c, first.id, ON_CALL, 1)
        [row] = c.execute(select(tables.incidents)).mappings()
        c.execute(insert(tables.incidents), [{**row, "id": n} for n in range(2, 21)])
        c.execute(update(tables.incidents).where(tables.incidents.c.id != 7), {"announcing": False})
        incidents.note(c, 3, NoteEntry(ticket="T-1"), ON_CALL, 2)
        incidents.save(c, Update(replace(first, id=12)))
        prune_all(c, 100, size=1)
        assert [each.id for each in incidents.latest(c)] == [20, 12, 7, 3]


def test_daily_totals_go_only_when_no_monthly_review_needs_them(database):
    with database.writing() as c:
        runs.add(c, *(made_run(day * DAY) for day in (1, 2, 70)))
        prune_all(c, 100 * DAY, size=1)
        assert totals.outcomes_between(c, 0, 100 * DAY) == {"pass": 1}


@pytest.mark.parametrize("made_by_an_earlier_release", [False, True])
def test_the_files_of_sqlite_shrink_to_the_size(tmp_path, made_by_an_earlier_release):
    with closing(connect(str(tmp_path / "watcher.db"))) as database:
        if made_by_an_earlier_release:
            with database._connected() as c:
                c.exec_driver_sql("PRAGMA auto_vacuum = NONE")
                c.exec_driver_sql("VACUUM")
        with database.writing() as c:
            for at in range(100):
                by_hand(c, at, 30_000)
        with database.writing() as c:
            prune_all(c, 1000, size=500_000)
        database.compact(500_000)
        for at in range(1000, 1030):
            with database.writing() as c:
                runs.add(c, made_run(at))
        assert 250_000 < sum(file.stat().st_size for file in tmp_path.iterdir()) <= 520_000


def test_postgresql_uses_the_space_of_pruned_rows_again(postgres_url):
    with closing(connect(postgres_url)) as database:
        for at in range(20):
            with database.writing() as c:
                by_hand(c, at, 200_000)
                prune_all(c, 1000, size=500_000)
            database.compact(500_000)
        with database.reading() as c:
            assert c.scalar(select(func.pg_total_relation_size("evidence"))) < 1_500_000
