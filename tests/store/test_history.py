"""Which runs and which evidence are kept."""

import random

import pytest
from sqlalchemy import select

from tests.support.history import prune_all
from tests.support.people import ON_CALL
from tests.support.runs import made_run
from watcher.model.reasons import Layer
from watcher.model.run import RecordedFault
from watcher.model.signals import Signal, Stretch
from watcher.monitoring.state import ProbeState
from watcher.settings.probe import Probe
from watcher.store import incidents, pings, runs, states, tables, uptimes

DAY = 86400


def counted(connection, result, state):
    batch = runs.Batch(connection)
    state = batch.add(result, state)
    batch.write()
    return state


def store(database, history, fingerprint=lambda run: "same", size=10):
    state, noise = ProbeState(), random.Random(1)
    with database.writing() as connection:
        for run in history:
            result = runs.RunToStore(run, fingerprint(run), lambda: noise.randbytes(size))
            state = counted(connection, result, state)


def kept(database):
    """The start times of the stored runs, and of those with evidence."""
    with database.reading() as connection:
        found = runs.latest(connection)[::-1]
        with_evidence = [run for run in found if runs.evidence_of(connection, run.id)]
    return [run.started_at for run in found], [run.started_at for run in with_evidence]


def prune(database, now, **limits):
    with database.writing() as connection:
        prune_all(connection, now, **limits)


def test_of_a_streak_the_first_and_the_latest_keep_their_evidence(database):
    reasons = [[], [], *[["timeout"]] * 4, *[["server_error"]] * 3, [], ["server_error"]]
    store(database, [made_run(at, *each) for at, each in enumerate(reasons)])
    assert kept(database) == (list(range(11)), [0, 2, 5, 6, 8, 10])


def test_the_one_kept_pass_is_renewed_hourly_and_when_settings_change(database):
    store(database, [made_run(at) for at in (0, 3599, 3600, 3700)])
    assert kept(database)[1] == [3600]
    store(
        database,
        [made_run(at) for at in (4000, 4001, 4002)],
        lambda run: str(run.started_at > 4000),
    )
    assert kept(database)[1] == [4001]


def test_old_runs_become_daily_totals_and_the_latest_pass_stays(database):
    failures = [made_run(DAY + n, "timeout") for n in range(600)]
    store(database, [made_run(5), made_run(6), *failures, made_run(40 * DAY, "timeout")])
    prune(database, 40 * DAY)
    assert kept(database)[0] == [5, 40 * DAY]
    columns = ("probe", "day", "outcome", "reason", "layer", "runs")
    with database.reading() as connection:
        totals = connection.execute(select(tables.daily_totals.c[*columns])).all()
    assert sorted(totals) == [
        ("p", 0, "pass", "", "", 1),
        ("p", 1, "fail", "timeout", "service", 600),
    ]


def test_pages_of_runs_neither_skip_nor_repeat(database):
    history = [made_run(at // 3) for at in range(20)]
    # A triggered run gets its id when it is asked for, and may start much later.
    history.append(made_run(0, started_at=5.5))
    store(database, history)
    seen = []
    with database.reading() as connection:
        while page := runs.latest(connection, limit=1, before=seen[-1].id if seen else None):
            seen += page
    assert sorted(run.id for run in seen) == sorted(run.id for run in history)


def test_an_incident_keeps_its_first_evidence_at_any_age(database):
    probe, state = Probe(name="p", kind="http", every="1m", alert_after=2), ProbeState()
    with database.writing() as connection:
        for at in range(5):
            run = made_run(at, "timeout")
            state = counted(connection, runs.RunToStore(run, "", lambda: b"{}"), state)
            state = incidents.follow(connection, probe, run, state, at)
    prune(database, 400 * DAY)
    assert kept(database) == ([0, 1], [0, 1])


def test_where_pings_have_been_pruned_no_one_counts_as_having_listened(database):
    with database.writing() as connection:
        uptimes.extend(connection, "one", 0, 40 * DAY)
        for day in (1, 39):
            pings.add(connection, "p", Signal(day * DAY))
    prune(database, 40 * DAY)
    with database.reading() as connection:
        heard = pings.heard(connection, "p", 40 * DAY, since=0, after_number=0, limit=None)
    assert ([ping.at for ping in heard.pings], heard.listened) == (
        [39 * DAY],
        (Stretch(5 * DAY, 40 * DAY),),
    )


@pytest.mark.parametrize("steps", ["bad good good ack", "bad ack good", "bad ack bad good ack"])
def test_an_incident_about_rows_opens_at_once_and_stays_until_acknowledged(database, steps):
    probe = Probe(name="p", kind="log", every="1m", alert_after=3)
    row = RecordedFault("unknown_tool_called", Layer.MODEL, "a row", onset=0.0, sticky=True)
    still_open = []
    with database.writing() as connection:
        for at, step in enumerate(steps.split(), 1):
            if step == "ack":
                incidents.acknowledge(connection, 1, ON_CALL, at)
            else:
                run = made_run(at, faults=(row,) * (step == "bad"))
                state = incidents.follow(connection, probe, run, states.get(connection, "p"), at)
                states.put(connection, "p", state)
            still_open.append(incidents.get(connection, 1).resolved_at is None)
    assert still_open == [True] * (len(still_open) - 1) + [False]
