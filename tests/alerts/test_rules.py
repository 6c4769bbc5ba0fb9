"""The shipped rules pass promtool, and each has tests, a runbook and a row in the manual."""

import re

import pytest
import yaml

from tests.support.project import ROOT
from tests.support.prometheus import RULES, promtool, shipped_rules
from watcher.core.reasons import Layer

FOLDER = RULES.parent
ALERTS = {rule["alert"]: rule for rule in shipped_rules() if "alert" in rule}
each_alert = pytest.mark.parametrize("name", ALERTS)


def runbooks():
    sections = re.split(r"^## (\w+)\n", (FOLDER / "runbooks.md").read_text(), flags=re.MULTILINE)
    return dict(zip(sections[1::2], sections[2::2], strict=True))


@pytest.mark.parametrize(
    "command",
    [
        "check rules --lint-fatal rules.yml",
        "check config prometheus.yml",
        "test rules rules_test.yml",
    ],
)
def test_promtool_accepts_the_shipped_files(command):
    result = promtool(*command.split(), cwd=FOLDER)

    assert result.returncode == 0, result.stdout + result.stderr


@each_alert
def test_an_alert_is_tested_firing_and_quiet(name):
    tests = yaml.safe_load((FOLDER / "rules_test.yml").read_text())["tests"]
    cases = [case for test in tests for case in test.get("alert_rule_test", [])]

    fires = {bool(case["exp_alerts"]) for case in cases if case["alertname"] == name}

    assert fires == ({True} if name == "WatcherWatchdog" else {True, False})


@each_alert
def test_an_alert_has_a_fixed_summary_and_names_a_runbook_that_says_what_to_do(name):
    annotations = ALERTS[name]["annotations"]

    assert "{{" not in annotations["summary"]
    assert "{{" in annotations["description"] or name == "WatcherWatchdog"
    assert annotations["runbook"].endswith(f"#{name.lower()}")
    assert "**Confirm.**" in runbooks()[name]
    assert "**Do.**" in runbooks()[name]


def test_the_runbooks_and_the_manual_list_exactly_the_alerts():
    rows = re.findall(r"^\| `(Watcher\w+)`", (ROOT / "docs/alerts.md").read_text(), re.MULTILINE)

    assert sorted(runbooks()) == sorted(rows) == sorted(ALERTS)


def test_the_commands_and_options_in_the_runbooks_exist(project):
    commands = {}
    for name, rest in re.findall(r"`watcher (\w+)([^`]*)`", (FOLDER / "runbooks.md").read_text()):
        commands.setdefault(name, set()).update(re.findall(r"--[\w-]+", rest))
    project.env = {"COLUMNS": "200", "TERM": "dumb"}

    assert commands
    for name, options in commands.items():
        result = project.cli(name, "--help")
        assert result.returncode == 0, result.stderr
        assert options <= set(re.findall(r"--[\w-]+", result.stdout)), name


def test_every_layer_gets_the_labels_of_its_probe():
    joined = re.findall(r'watcher:incident_open:latest\{layer="(\w+)"\}', RULES.read_text())

    assert sorted(joined) == sorted(Layer)


def test_the_sample_scrapes_the_job_that_the_rules_look_for():
    jobs = yaml.safe_load((FOLDER / "prometheus.yml").read_text())["scrape_configs"]

    assert set(re.findall(r'up\{job="(\w+)"', RULES.read_text())) == {j["job_name"] for j in jobs}
