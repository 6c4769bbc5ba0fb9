"""The commands record who ran them, correct what was mistyped, and filter by team."""

import getpass

import pytest

from tests.support.servers import Answer


@pytest.fixture
def teams(project, server):
    url = server(Answer()).url
    probes = [
        {"name": team, "kind": "http", "url": url, "labels": {"team": team}}
        for team in ("pay", "web")
    ]
    promises = [{"name": f"{team}-works", "probes": team} for team in ("pay", "web")]
    return project.write({"probes": probes, "promises": promises})


def record(project, *about):
    [incident] = project.json("record", "lost", "--began", "9d ago", "--detected", "now", *about)
    return incident


def test_a_command_is_recorded_under_the_given_name_or_the_login(teams):
    record(teams)
    teams.json("ack", 1, "--as", "day shift")
    teams.env["WATCHER_USER"] = "night shift"
    [incident] = teams.json("correct", 1, "--withdraw", "--reason", "a duplicate")

    assert [(event["kind"], event["by"], event["verified"]) for event in incident["events"]] == [
        ("opened", getpass.getuser(), False),
        ("acknowledged", "day shift", False),
        ("corrected", "night shift", False),
    ]
    shown = teams.cli("incidents", 1).stdout
    assert "Incident 1: withdrawn" in shown
    assert "day shift (unverified name): Acknowledged the incident." in shown


def test_a_silence_needs_a_unit_and_stays_one_silence_when_it_is_extended(teams):
    refused = teams.cli("silence", "pay", "--for", "2", "--reason", "deploy")
    assert (refused.returncode, "write 2h for hours" in refused.stderr) == (2, True)

    [first] = teams.json("silence", "*", "--label", "team=pay", "--for", "2h", "--reason", "deploy")
    [longer] = teams.json("silence", "--extend", first["id"], "--for", "4h")
    assert (longer["ends_at"] > first["ends_at"], longer["limited_to"]) == (True, [{"team": "pay"}])
    assert teams.json("silence", "--list") == [longer]
    assert teams.json("silence", "--list", "--label", "team=web") == []
    assert teams.cli("silence", "--extend", first["id"], "--for", "1h").returncode == 2


def test_one_label_filter_applies_to_the_commands(teams):
    def listed(command, field):
        return [each[field] for each in teams.json(command, "--label", "team=pay")]

    for about in (["--probe", "web"], ["--probe", "pay"], ["--promise", "pay-works"]):
        record(teams, *about)
    teams.json("run", "web")

    assert listed("run", "probe") == listed("runs", "probe") == ["pay"]
    assert (listed("incidents", "id"), listed("coverage", "promise")) == ([3, 2], ["pay-works"])
    mistyped = teams.cli("incidents", "--label", "team=pya")
    assert (mistyped.returncode, "did you mean 'team=pay'" in mistyped.stderr) == (2, True)
