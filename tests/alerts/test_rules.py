"""The shipped rules pass promtool, and each has tests, a runbook and a row in the manual."""

import json
import re

import pytest
import yaml

from tests.support.project import ROOT
from tests.support.prometheus import RULES, promtool, shipped_rules
from watcher.base.time import parse_duration
from watcher.reports.conditions import WAITS

FOLDER = RULES.parent
ALERTS = {rule["alert"]: rule for rule in shipped_rules() if "alert" in rule}
TESTS = sorted(FOLDER.glob("*_test.yml"))
BASE = '{{ or $externalLabels.watcher_url (print "http://" $labels.instance) }}'
each_alert = pytest.mark.parametrize("name", ALERTS)


def runbooks():
    sections = re.split(r"^## (\w+)\n", (FOLDER / "runbooks.md").read_text(), flags=re.MULTILINE)
    return dict(zip(sections[1::2], sections[2::2], strict=True))


@pytest.mark.parametrize(
    "command",
    [
        "check rules --lint-fatal rules.yml",
        "check config prometheus.yml",
        *(f"test rules {file.name}" for file in TESTS),
    ],
)
def test_promtool_accepts_the_shipped_files(command):
    result = promtool(*command.split(), cwd=FOLDER)

    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def cases():
    tests = [test for file in TESTS for test in yaml.safe_load(file.read_text())["tests"]]
    return [case for test in tests for case in test.get("alert_rule_test", [])]


@each_alert
def test_an_alert_is_tested_firing_and_quiet(name, cases):
    fires = {bool(case["exp_alerts"]) for case in cases if case["alertname"] == name}

    assert fires == ({True} if name == "WatcherWatchdog" else {True, False})


@each_alert
def test_an_alert_has_a_fixed_summary_and_names_a_runbook_that_says_what_to_do(name):
    annotations = ALERTS[name]["annotations"]

    assert "{{" not in annotations["summary"]
    assert "{{" in annotations["description"] or name == "WatcherWatchdog"
    assert annotations["runbook"].endswith(f"#{name.lower()}")
    assert annotations["runbook_url"] == annotations["runbook"]
    assert "**Confirm.**" in runbooks()[name]
    assert "**Do.**" in runbooks()[name]


@each_alert
def test_an_alert_links_to_the_watcher_unless_none_may_be_there(name):
    annotations = ALERTS[name]["annotations"]
    links = {key: text for key, text in annotations.items() if text.startswith(BASE + "/")}

    if name in ("WatcherDown", "WatcherMissing", "WatcherWatchdog"):
        assert not links
    elif ALERTS[name]["expr"].startswith("watcher:incident{") and name != "WatcherDrift":
        assert links.keys() == {"evidence", "runbook", "runbook_url"}
    else:
        assert links.keys() == {"page", "runbook", "runbook_url"}


def test_the_runbooks_and_the_manual_list_exactly_the_alerts():
    rows = re.findall(r"^\| `(Watcher\w+)`", (ROOT / "docs/alerts.md").read_text(), re.MULTILINE)

    assert sorted(runbooks()) == sorted(rows) == sorted(ALERTS)


@pytest.mark.slow
def test_the_commands_and_options_in_the_runbooks_exist(project):
    commands = {}
    for name, rest in re.findall(
        r"`watcher ([\w-]+)([^`]*)`", (FOLDER / "runbooks.md").read_text()
    ):
        commands.setdefault(name, set()).update(re.findall(r"--[\w-]+", rest))
    project.env = {"COLUMNS": "200", "TERM": "dumb"}

    assert commands
    for name, options in commands.items():
        result = project.cli(name, "--help")
        assert result.returncode == 0, result.stderr
        assert options <= set(re.findall(r"--[\w-]+", result.stdout)), name


def test_the_rules_pass_on_each_condition_without_a_wait_of_their_own():
    passed_on = {name for name, rule in ALERTS.items() if f'condition="{name}"' in rule["expr"]}

    assert passed_on == WAITS.keys() - {"WatcherReloadFailed"}
    assert [name for name in WAITS if "for" in ALERTS[name]] == []


def test_notify_is_told_all_that_a_working_watcher_can_tell():
    incidents = {name for name, r in ALERTS.items() if r["expr"].startswith("watcher:incident{")}
    of_a_dead_watcher = {"WatcherDown", "WatcherMissing", "WatcherReplicaDown", "WatcherWatchdog"}
    others = {"WatcherConditionsStalled", "WatcherStoreFailing", "WatcherMuted"}

    assert ALERTS.keys() - incidents - of_a_dead_watcher - others == WAITS.keys()


def test_the_manual_gives_the_wait_of_each_condition():
    manual = (ROOT / "docs/alerts.md").read_text()
    waits = dict(re.findall(r"^\| `(Watcher\w+)` \|[^|]*\|([^|]*)\|", manual, re.MULTILINE))
    short = {name: waits[name].replace("min", "m").replace(" ", "") for name in WAITS}

    assert {name: parse_duration(text or 0) for name, text in short.items()} == WAITS


def test_an_inhibition_ends_before_the_alert_whose_recovery_it_would_swallow():
    names = list(ALERTS)
    earlier = [ALERTS[name]["annotations"] for name in names[: names.index("WatcherMuted")]]

    assert "$labels.probe" not in str(earlier)


def test_the_sample_scrapes_the_job_that_the_rules_look_for():
    jobs = yaml.safe_load((FOLDER / "prometheus.yml").read_text())["scrape_configs"]

    assert set(re.findall(r'up\{job="(\w+)"', RULES.read_text())) == {j["job_name"] for j in jobs}


def test_the_sample_tells_the_replicas_of_a_fleet_apart_and_leaves_a_lone_watcher_alone(tmp_path):
    sample = (FOLDER / "prometheus.yml").read_text().replace("rules.yml", str(RULES))
    config = tmp_path / "prometheus.yml"
    config.write_text(re.sub(r"# (- targets:|  labels:)", r"\1", sample))

    result = promtool("check", "service-discovery", "--timeout=2s", config, "watcher")

    targets = [each["labels"] for each in json.loads(result.stdout)]
    assert {(labels["instance"], labels.get("fleet_replica")) for labels in targets} == {
        ("127.0.0.1:9810", None),
        ("watcher.example.com", "one.example.com:9810"),
        ("watcher.example.com", "two.example.com:9810"),
    }
