"""Promises against probes: their states, and the worst case that the settings allow."""

import time
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.history import writing
from tests.support.people import ON_CALL
from tests.support.programs import eventually
from tests.support.proving import Bench
from tests.support.runs import made_run
from tests.support.servers import Answer
from watcher.config.problems import ConfigError
from watcher.kinds.heartbeat.memory import first_memory
from watcher.kinds.heartbeat.pace import Delays, Pace
from watcher.model.reasons import Layer, Outcome
from watcher.monitoring.chance import runs_to_alert
from watcher.monitoring.detection_time import longest_wait
from watcher.monitoring.entries import SilenceEntry
from watcher.monitoring.muting import Muting, Silence
from watcher.monitoring.promises import Proof
from watcher.monitoring.slots import adopt
from watcher.monitoring.state import ProbeState, after_run
from watcher.monitoring.troubles import Health, Trouble
from watcher.reports.coverage import coverage
from watcher.reports.routes import Routes
from watcher.settings.probe import AlertAfter
from watcher.settings.schedule import Cron, Every
from watcher.store import scrapes, silencing
from watcher.store import selftests as stored_proofs
from watcher.transports.notifications import recipients

NOW = datetime(2026, 6, 1, tzinfo=UTC).timestamp()
HOUR, DAY = 3600, 86400
HOME = {"name": "home", "kind": "http", "url": "http://127.0.0.1:1/", "every": "5m"}


def promised(project, *probes, top=None, **promise):
    promise = {"name": "up", "probes": [probe["name"] for probe in probes]} | promise
    return project.write({"probes": list(probes), "promises": [promise]} | (top or {})).load()


def judged(config, states=None, proofs=None, now=NOW, silenced=(), **options):
    scraped_at, failing = options.pop("scraped_at", 0), options.pop("failing", ())
    assumed = options.pop("assumed", True)
    if proofs is None:
        proofs = {
            n: Proof(n, config.fingerprint(p), True, NOW, "") for n, p in config.probes.items()
        }
    muting = Muting(config.probes, states or {}, silenced, config.shared.maintenance, now)
    routes = Routes(config, now, scraped_at, failing, assumed=assumed)
    (found,) = coverage(config, muting, proofs, routes, **options)
    return found


def terms(config):
    return {term.name: term.seconds for term in judged(config).detectors[0].terms}


def test_the_worst_case_of_a_request_is_its_gap_its_timeout_and_the_alert_path(project):
    config = promised(project, HOME | {"alert_after": 3, "timeout": "10s"})
    assert terms(config) == {"gap": 300, "alert_after": 600, "timeouts": 10, "alert_path": 90}
    assert judged(config).worst_case_seconds == 1000


def test_a_run_that_outlasts_its_period_skips_slots(project):
    config = promised(project, HOME | {"every": "10s", "timeout": "25s"})
    assert terms(config) == {"gap": 10, "overlap": 20, "timeouts": 25, "alert_path": 90}


def test_a_cycle_adds_the_watch_after_each_write(project):
    url = "http://127.0.0.1:1/{{ marker }}"
    steps = {
        "create": {"method": "PUT", "url": url},
        "read": {"url": url},
        "list": {"url": "http://127.0.0.1:1/"},
        "delete": {"method": "DELETE", "url": url},
    }
    cycle = {"name": "c", "kind": "cycle", "every": "10m", "steps": steps}
    config = promised(project, cycle, detect_within="25m")
    assert terms(config) == {"gap": 600, "timeouts": 12 * 30, "watch": 300, "alert_path": 90}
    assert judged(config).state == "covered"

    steps["create"]["done"] = {"url": url, "until": {"status": 200}, "for": "10s"}
    order = ["create", "read", "delete", {"wait": "1m"}, "read"]
    found = terms(promised(project, cycle | {"order": order}))
    assert (found["timeouts"], found["watch"]) == (5 * 30 + 60, 300 + 10)


def test_a_job_on_weekdays_can_be_broken_for_a_weekend_and_its_grace(project):
    job = {"name": "j", "kind": "heartbeat", "cron": "0 9 * * 1-5", "grace": "30m"}
    found = terms(promised(project, job))
    assert (found["gap"], found["grace"]) == (3 * DAY, 1800)


@pytest.mark.parametrize(
    ("line", "zone", "runs", "seconds"),
    [
        ("*/5 * * * *", "UTC", 1, 300),
        ("*/7 * * * *", "UTC", 2, 840),
        ("0 6 * * *", "America/New_York", 1, 25 * HOUR),
        ("*/15 2 * * *", "Europe/Paris", 1, 46.25 * HOUR),  # that hour is skipped in spring
        ("*/30 9-17 * * 1-5", "UTC", 2, 64 * HOUR),
        ("@monthly", "UTC", 1, 31 * DAY),
        ("0 0 31 * *", "UTC", 1, 61 * DAY),
        ("0 0 29 2 *", "UTC", 1, 1461 * DAY),
    ],
)
def test_the_longest_wait_on_a_cron_line(line, zone, runs, seconds):
    assert longest_wait(Cron(line, zone), runs, 0, 0, 2026) == seconds


@given(st.integers(1, 600), st.integers(1, 4), st.integers(0, 900), st.integers(0, 900))
def test_the_wait_on_a_period_is_what_stepping_through_its_slots_gives(period, runs, first, later):
    schedule, at = Every(period * 1000), 0.0
    for busy in [first, *[later] * (runs - 1)]:
        at = schedule.next(at + busy)
    assert longest_wait(schedule, runs, first, later, 2026) == at


def test_each_state_is_the_first_that_applies(project):
    paused = HOME | {"paused": True}
    assert judged(promised(project, paused, probes=[])).state == "no_detector"
    assert judged(promised(project, paused, detect_within=419), proofs={}).state == "blind"
    assert judged(promised(project, HOME, detect_within=419), proofs={}).state == "too_slow"
    assert judged(promised(project, HOME, detect_within=420), proofs={}).state == "unproven"
    assert judged(promised(project, HOME, detect_within=420)).state == "covered"


def test_a_probe_is_blind_when_it_is_overdue_or_itself_at_fault(project):
    config = promised(project, HOME)
    row = adopt(ProbeState(), config.probes["home"], NOW, restarted=True)
    assert judged(config, {"home": row}, now=NOW + 60).state == "covered"
    assert judged(config, {"home": row}, now=NOW + 361).state == "blind"
    for layer, state in ((Layer.PROBE, "blind"), (Layer.SERVICE, "covered")):
        failing = replace(row, health=Health({layer: Trouble(None, NOW, False, "run")}))
        assert judged(config, {"home": failing}).state == state


def test_a_probe_that_the_running_daemon_has_not_loaded_is_blind(project):
    hourly = promised(project, HOME | {"every": "1h"}).probes["home"]
    config = promised(project, HOME)
    for loaded, state in ((config.probes["home"], "covered"), (hourly, "blind"), (None, "blind")):
        rows = {"home": adopt(ProbeState(), loaded, NOW, restarted=True)} if loaded else {}
        assert judged(config, rows, served=True).state == state


CRITICAL_ONLY = {"notify": [{"url": "json://127.0.0.1:1/", "severity": "critical"}]}
NIGHTS = {"maintenance": [{"cron": "0 2 * * *", "for": "1h"}]}
HALF_DAYS = {"maintenance": [{"cron": f"0 {hour} * * *", "for": "12h"} for hour in (0, 12)]}
NIGHTLY = {"every": None, "cron": "30 2 * * *"}
JOB = {"name": "job", "kind": "heartbeat", "cron": "30 2 * * *"}
A_YEAR = [Silence(probe="home", reason="later", starts_at=0, ends_at=NOW + 365 * DAY)]


@pytest.mark.parametrize(
    ("probe", "top", "options", "why"),
    [
        (HOME | {"severity": "info"}, {}, {}, "severity, info"),
        (HOME | {"severity": "info"}, {"notify": "json://127.0.0.1:1/"}, {}, None),
        (HOME, {}, {"silenced": A_YEAR}, "silenced until"),
        (HOME | NIGHTLY, NIGHTS, {}, "all of its slots"),
        (HOME, HALF_DAYS, {}, "all of its slots"),
        (HOME, NIGHTS, {}, None),
        (HOME, {"maintenance": [{"cron": "0 1 * * 0", "for": "167h"}]}, {}, None),
        (JOB | {"grace": "10m"}, NIGHTS, {}, "all of its slots"),
        (JOB | {"grace": "1h"}, NIGHTS, {}, None),
        (HOME | {"severity": "warning"}, CRITICAL_ONLY, {}, "nothing scrapes"),
        (
            HOME | {"severity": "warning"},
            CRITICAL_ONLY,
            {"scraped_at": NOW - HOUR},
            "nothing scrapes",
        ),
        (HOME | {"severity": "warning"}, CRITICAL_ONLY, {"scraped_at": NOW - 60}, None),
        (HOME, CRITICAL_ONLY, {}, None),
    ],
)
def test_a_promise_whose_breach_would_reach_no_one_is_muted(project, probe, top, options, why):
    probe = {key: value for key, value in probe.items() if value}
    found = judged(promised(project, probe, top=top), **options).record()
    times = [each[f"{t}_seconds"] for each in (found, *found["probes"]) for t in TIMES]
    if why:
        assert (found["state"], times) == ("muted", [None] * 4)
        assert why in found["why"]
    else:
        assert (found["state"], all(times)) == ("covered", True)


TIMES = ("worst_case", "intermittent")


CHAT, OTHER = "json://127.0.0.1:1/chat", "json://127.0.0.1:1/other"


@pytest.mark.parametrize(
    ("notify", "failing", "scraped_ago", "assumed", "route"),
    [
        ([], [], HOUR, False, None),
        ([], [], 60, False, "prometheus"),
        ([], [], HOUR, True, "prometheus"),
        ([CHAT], [], HOUR, False, "notify"),
        ([CHAT], [CHAT], HOUR, False, None),
        ([CHAT], [CHAT], HOUR, True, None),
        ([CHAT], [CHAT], 60, False, "prometheus"),
        ([CHAT, OTHER], [CHAT], HOUR, False, "notify"),
        ([CHAT, {"url": OTHER, "severity": "info"}], [CHAT], HOUR, False, None),
    ],
)
def test_a_promise_is_covered_only_by_a_route_that_works(
    project, notify, failing, scraped_ago, assumed, route
):
    config = promised(project, HOME, top={"notify": notify})
    keys = [recipients(url)[0].key for url in failing]
    found = judged(config, failing=keys, scraped_at=NOW - scraped_ago, assumed=assumed).record()
    assert (found["probes"][0]["route"], found["route_assumed"]) == (route, assumed)
    assert found["state"] == ("covered" if route else "muted")
    assert bool(found["remedy"]) is (route is None)
    assert bool(found["warning"]) is bool(route and failing)


@pytest.mark.parametrize(("top", "said"), [({}, "Prometheus"), ({"notify": CHAT}, "test-alert")])
def test_without_a_daemon_the_command_says_which_route_it_assumes(project, top, said):
    promised(project, HOME, top=top)
    assert said in project.cli("coverage").stderr


@pytest.mark.parametrize("why", ["paused", "overdue", "not loaded"])
def test_a_blind_probe_has_no_time_to_a_page(project, why):
    config = promised(project, HOME | {"paused": why == "paused"}, detect_within="1m")
    row = adopt(ProbeState(), config.probes["home"], NOW, restarted=True)
    rows = {} if why == "not loaded" else {"home": row}
    found = judged(config, rows, now=NOW + HOUR, served=True).record()
    times = [each[f"{t}_seconds"] for each in (found, *found["probes"]) for t in TIMES]
    assert (found["state"], times, found["probes"][0]["terms"]) == ("blind", [None] * 4, [])


def test_a_window_that_will_end_is_a_warning(project):
    found = judged(promised(project, HOME, top=NIGHTS), now=NOW + 2.5 * HOUR)
    assert (found.state, found.warning) == ("covered", "home pages no one: in maintenance")


@pytest.mark.parametrize(
    ("outcomes", "state"),
    [("d", "unproven"), ("pd", "covered"), ("p" + "d" * 26, "unproven"), ("ddp", "covered")],
)
def test_a_script_that_only_ever_warns_covers_nothing(project, outcomes, state):
    config = promised(project, {"name": "p", "kind": "command", "command": ["true"], "every": "1h"})
    row = ProbeState()
    for hour, letter in enumerate(outcomes):
        outcome = Outcome.PASS if letter == "p" else Outcome.DEGRADED
        row = after_run(row, made_run(NOW + hour * HOUR, outcome=outcome))
    assert judged(config, {"p": row}).state == state


@pytest.mark.parametrize(
    ("keys", "seconds"),
    [
        ({}, 59 * 300 + 30 + 90),
        ({"every": None, "cron": "0 9 * * 1-5"}, 3 * DAY + 58 * 7 / 5 * DAY + 30 + 90),
        ({"alert_after": 8}, None),
    ],
)
def test_how_long_a_fault_in_one_run_of_20_would_live(project, keys, seconds):
    probe = {key: value for key, value in (HOME | keys).items() if value}
    assert judged(promised(project, probe)).intermittent_seconds == pytest.approx(seconds)


@pytest.mark.parametrize(("failures", "of"), [(1, 1), (1, 99), (2, 2), (2, 60), (3, 12), (3, 50)])
def test_the_runs_to_an_alert_are_those_that_following_every_history_gives(failures, of):
    after, quiet, runs = AlertAfter(failures=failures, of=of), {(): 1.0}, 0
    while sum(quiet.values()) > 0.05:
        chances, runs = Counter(), runs + 1
        for ages, chance in quiet.items():
            chances[after.recent(ages, failed=False)] += chance * 0.95
            chances[after.recent(ages, failed=True)] += chance * 0.05
        quiet = {ages: chance for ages, chance in chances.items() if len(ages) < failures}
    assert runs_to_alert(after, 0.05, 0.95) == pytest.approx(runs, abs=1)


def test_a_worst_case_is_never_worded_as_less_than_it_is(project):
    config = promised(project, HOME | {"every": "1d"}, detect_within="1d")
    assert judged(config).why == "home: a page could take 1 d 1 h (1 d promised)"


async def test_the_command_names_gaps_and_silences_and_no_secret(project):
    project.env["SHOP_KEY"] = key = "hunter2hunter2"
    promises = [{"name": "up", "text": "with ${SHOP_KEY}", "probes": "p"}]
    bench = Bench(project).set({"promises": promises}, kind="command", command=["true"])
    proof = (await bench.proven()).proof
    with writing(project) as connection:
        stored_proofs.put(connection, proof)
    said = project.cli("coverage").stdout
    assert "no bad control shows that the script itself can fail" in said
    assert "A fault in 1 run of 20: a page within" in said
    with writing(project) as connection:
        entry = SilenceEntry.model_validate({"probe": "p", "for": "30d", "reason": key})
        silencing.start(connection, entry, ON_CALL, time.time())
    said = project.cli("coverage").stdout
    assert "MUTED up" in said
    assert "p: silenced until" in said
    assert "from fault to page" not in said
    assert key not in said


@pytest.mark.parametrize(
    ("top", "scraped_ago", "said"),
    [
        ({}, 5, "A dead watcher is paged for within 2 min 30 s"),
        ({}, 3600, "No one would hear of a dead watcher"),
        ({"deadman": "http://127.0.0.1:1/"}, 3600, "only the `deadman` would tell"),
    ],
)
def test_a_dead_watcher_has_a_time_to_a_page_only_if_it_is_scraped(project, top, scraped_ago, said):
    project.write({"probes": [HOME], "promises": [{"name": "up", "probes": "home"}]} | top)
    with writing(project) as connection:
        scrapes.note(connection, time.time() - scraped_ago)
    assert said in project.cli("coverage").stdout


def test_a_proof_counts_only_if_it_passed_for_these_settings(project):
    config = promised(project, HOME)
    good = Proof("home", config.fingerprint(config.probes["home"]), True, NOW, "")
    for proof in (replace(good, ok=False), replace(good, fingerprint="older")):
        assert judged(config, proofs={"home": proof}).state == "unproven"


def test_a_promise_is_as_weak_as_its_weakest_probe(project):
    slow = HOME | {"name": "home-fr", "every": "1h"}
    found = judged(promised(project, HOME, slow, probes="home*", detect_within="15m"))
    assert (found.state, found.worst_case_seconds) == ("too_slow", 3720)
    assert found.why.startswith("home-fr: ")


@pytest.mark.parametrize("written", ["99.5%", "99,5 %", 99.5, 0.995])
def test_an_objective_reads_as_people_write_it(project, written):
    config = promised(project, HOME, tolerance="Tolerated", objective=written)
    assert config.shared.promises[0].objective == 0.995


@pytest.mark.parametrize(
    ("promises", "message"),
    [
        ([{"name": "a", "probes": ["hom"]}], "did you mean 'home'"),
        ([{"name": "a"}, {"name": "a"}], "duplicate promise 'a'"),
        ([{"name": "a", "objective": "99%"}], "tolerance: tolerated"),
        ([{"name": "a", "tolerance": "tolerated", "objective": "101%"}], "like 99%"),
    ],
)
def test_a_wrong_promise_is_refused(project, promises, message):
    with pytest.raises(ConfigError, match=message):
        project.write({"probes": [HOME], "promises": promises}).load()


def test_the_command_and_the_metric_agree_once_the_daemon_has_proven_a_probe(project, server):
    home = HOME | {"url": server(lambda _: Answer(200, "Welcome")).url}
    home |= {"expect": {"text": {"contains": "Welcome"}}}
    promises = [{"name": "up", "probes": "home"}, {"name": "nice", "tolerance": "tolerated"}]
    project.write({"probes": [home], "promises": promises})
    before = project.cli("coverage")
    assert before.returncode == 1
    assert "UNPROVEN up" in before.stdout
    assert "5 min" in before.stdout
    with project.serve() as served:
        eventually(lambda: served.metric("watcher_promise_state", promise="up", state="covered"))
        assert served.metric("watcher_promise_state", promise="up") == 1
        assert served.metric("watcher_promise_state", promise="nice", state="no_detector") == 1
        assert project.json("coverage") == served.http.get("/api/v1/coverage").json()
        assert project.cli("coverage").returncode == 0


@pytest.mark.parametrize(
    ("grace", "usual", "warns"),
    [
        ("30m", None, False),
        ("3h", None, True),
        ("3h", Delays(50, 1800, 1000**2), True),
        ("3h", Delays(50, 300, 60**2), False),
    ],
)
def test_it_warns_if_a_jobs_later_reports_could_hide_a_skipped_run(project, grace, usual, warns):
    job = {"name": "job", "kind": "heartbeat", "cron": "0 * * * *", "grace": grace}
    config, states = promised(project, job), {}
    if usual:
        memory = replace(first_memory(config.probes["job"], NOW, None), pace=Pace(usual))
        states["job"] = ProbeState(memory=memory.dump())
    assert ("skipped run" in (judged(config, states).warning or "")) == warns
