"""When runs open and resolve incidents, and how long a fault lived unseen."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.runs import made_run
from watcher.config.problems import ConfigError
from watcher.model.reasons import Layer
from watcher.monitoring.incidents import Incident
from watcher.monitoring.troubles import Health, advance, dismiss
from watcher.settings.probe import Probe

RUNS = {
    ".": lambda at: made_run(at),
    "c": lambda at: made_run(at, "expectation_failed"),
    "s": lambda at: made_run(at, "stale_read"),
    "b": lambda at: made_run(at, "expectation_failed", "stale_read"),
    "n": lambda at: made_run(at, "connect_failed", complete=False),
    "5": lambda at: made_run(at, "server_error", unchecked=True),
    "4": lambda at: made_run(at, "unexpected_status", unchecked=True),
    "i": lambda at: made_run(at, "interrupted", complete=False, conclusive=False),
    "x": lambda at: made_run(at, "stale_read", "interrupted", complete=False),
}


def play(pattern, alert_after=1, resolve_after=1, health=None, every=1):
    """The events: `+` opens an incident, `^` reopens it and `-` resolves it."""
    health, events = health or Health(), []
    alerting = Probe(name="p", kind="http", every=60, alert_after=alert_after).alerting
    for at, letter in enumerate(pattern):
        step = advance(health, RUNS[letter](at * every), alerting, resolve_after)
        events += [f"{at}-{layer}" for layer in step.resolved]
        events += [f"{at}+{layer}" for layer in step.opened]
        events += [f"{at}^{layer}" for layer in step.reopened]
        health = step.health
    return " ".join(events), health


@pytest.mark.parametrize(
    ("pattern", "settings", "events"),
    [
        (".ss.", {}, "1+read_path 3-read_path"),
        ("cbc.", {}, "0+contract 1+read_path 2-read_path 3-contract"),
        ("sn.", {}, "0+read_path 1+network 2-read_path 2-network"),
        ("c5c", {}, "0+contract 1+service 2-service"),
        ("isi", {}, "1+read_path"),
        ("x", {}, "0+read_path"),
        ("ss.ss.sss", {"alert_after": 3}, "8+read_path"),
        ("5454", {"alert_after": 2}, "1+unknown 2-unknown 3^unknown"),
        ("ccbcbb", {"alert_after": 2}, "1+contract 5+read_path"),
        ("s" * 10 + ".s..", {"resolve_after": 2}, "0+read_path 13-read_path"),
        ("s.s.s", {"alert_after": {"failures": 3, "of": 5}}, "4+read_path"),
        ("s.s..s", {"alert_after": {"failures": 3, "of": 5}}, ""),
        ("sss.s..", {"alert_after": {"failures": 3, "of": 50}}, "2+read_path 3-read_path"),
    ],
)
def test_what_a_series_of_runs_opens_and_resolves(pattern, settings, events):
    assert play(pattern, **settings)[0] == events


OUTAGE = "s" * 30


@pytest.mark.parametrize(
    ("pattern", "signs"),
    [
        (OUTAGE + ".", "+-"),
        ("s." + OUTAGE + ".", "+-^-"),
        (OUTAGE + ".s.", "+-^-"),
        (OUTAGE + "." * 20 + "s.", "+-+-"),
        ("s" + "." * 101 + "s.", "+-+-"),
        ("s" + "." * 100 + "s" + "." * 99, "+-^"),
        ("s" + "." * 100 + "s" + "." * 100, "+-^-"),
        ((OUTAGE + ".") * 20, "+-^-^"),
    ],
)
def test_only_a_fault_that_keeps_returning_waits_for_proof(pattern, signs):
    assert "".join(event.strip("0123456789")[0] for event in play(pattern)[0].split()) == signs


def test_a_fault_that_has_not_been_seen_for_a_day_is_over():
    assert play("s.s.", every=86400)[0] == "0+read_path 1-read_path 2+read_path 3-read_path"
    assert play("s.s" + "." * 30, every=3600)[0].endswith("2^read_path 26-read_path")


def test_faults_that_alert_after_lets_pass_keep_no_outage_open():
    noise = ("." * 40 + "s") * 3
    assert play(noise + ".sss." + noise, alert_after=3)[0] == "126+read_path 127-read_path"


@pytest.mark.parametrize(("share", "at_least", "at_most"), [(0.06, 120, 250), (0.5, 15, 25)])
def test_a_day_of_an_intermittent_fault_resolves_once_and_as_its_share_allows(
    share, at_least, at_most
):
    for seed in range(15):
        dice = random.Random(seed)
        day = "".join("s" if dice.random() < share else "." for _ in range(1440)).rstrip(".")
        *events, end = play(day + "." * 300)[0].split()
        assert [event.strip("0123456789")[0] for event in events] == ["+", "-", "^"]
        assert at_least <= int(end.partition("-")[0]) - len(day) + 1 <= at_most


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (0, "alert_after: is out of range"),
        ("3 of 50", "alert_after: must be a whole number"),
        ({"failures": 3}, "alert_after.of: is missing"),
        ({"failures": 50, "of": 3}, "alert_after.failures: is more than `of`"),
        ({"failures": 3, "of": 5000}, "alert_after.of: is out of range"),
        ({"failure": 3, "of": 50}, "did you mean 'failures'"),
    ],
)
def test_a_wrong_alert_after_is_refused(project, written, message):
    with pytest.raises(ConfigError, match=message):
        project.write(
            {"probes": [{"name": "j", "kind": "heartbeat", "alert_after": written}]}
        ).load()


@pytest.mark.parametrize(
    ("pattern", "layer", "bounds"),
    [
        ("..sss", "read_path", (1, 2)),
        ("sss", "read_path", (None, 0)),
        (".nnsss", "read_path", (0, 3)),
        (".ccbbb", "read_path", (2, 3)),
        (".55ccc", "contract", (0, 3)),
    ],
)
def test_a_fault_began_between_the_last_run_that_ruled_it_out_and_the_first_bad(
    pattern, layer, bounds
):
    trouble = play(pattern, alert_after=3)[1].troubles[layer]
    assert (trouble.last_good_at, trouble.first_bad_at) == bounds


@pytest.mark.parametrize(
    ("fields", "high"),
    [({"last_good_at": 40}, 90), ({}, None), ({"last_good_at": 40, "exact": True}, 30)],
)
def test_detection_latency_is_a_pair_of_bounds(fields, high):
    incident = Incident(
        layer=Layer.JOB, first_summary="", first_bad_at=100, detected_at=130, **fields
    )
    assert (incident.detection_min_seconds, incident.detection_max_seconds) == (30, high)


def test_a_fault_that_outlives_a_resolution_by_hand_opens_again_with_no_known_onset():
    events, health = play("s", health=dismiss(play(".s")[1], Layer.READ_PATH))
    assert (events, health.troubles["read_path"].last_good_at) == ("0+read_path", None)


@given(st.text(list(RUNS), max_size=30), st.integers(1, 3), st.integers(1, 3))
def test_a_layer_opens_and_resolves_in_turn_and_all_end_after_good_runs(pattern, alert, resolve):
    events = play(pattern + "." * 300, alert, resolve)[0].replace("^", "+").split()
    for layer in Layer:
        signs = "".join(event.strip("0123456789")[0] for event in events if event.endswith(layer))
        assert signs == "+-" * (len(signs) // 2)


@given(st.text("csbn54", min_size=3, max_size=3))
def test_failing_runs_in_a_row_always_open_something(pattern):
    assert "+" in play(pattern, alert_after=3)[0]
