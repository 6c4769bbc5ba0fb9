"""What the pager is told, with the daemon, real Prometheus and real Alertmanager."""

from contextlib import closing
from dataclasses import replace

import pytest

from tests.support.alertmanager import alertmanager, delivered
from tests.support.programs import eventually
from tests.support.prometheus import RULES, prometheus
from tests.support.servers import Answer, free_port
from watcher.store import outbox
from watcher.store.connect import connect

MUTED = ("silenced", "paused", "maintained")
NAMES = (*MUTED, "renamed", "control")


@pytest.mark.timeout(600)
def test_only_a_recovery_sends_resolved(project, tmp_path, server):
    broken, port = set(NAMES), free_port()
    site = server(lambda seen: Answer(418 if seen.path[1:] in broken else 200))
    pager, deadman, url = server(Answer()), server(Answer()), f"http://127.0.0.1:{port}"
    probes = {
        name: {"name": name, "kind": "http", "every": "2s", "url": f"{site.url}/{name}"}
        for name in NAMES
    }
    config = {"probes": list(probes.values())}

    def told(status):
        names = [labels.get("probe") for labels in delivered(pager, status)]
        return {name: names.count(name) for name in NAMES}

    def let_reminders_pass(count):
        goal = told("firing")["control"] + count
        eventually(lambda: told("firing")["control"] >= goal, 120)

    def reload():
        project.write(config)
        served.http.post("/-/reload").raise_for_status()

    hooks = {"pager": pager.url, "deadman": deadman.url, "watcher": url}
    with (
        alertmanager(tmp_path / "alertmanager", **hooks, remind_every="3s") as router,
        prometheus(
            tmp_path / "prometheus", url, rule_files=[RULES], alertmanagers=[str(router.base_url)]
        ) as scraper,
        project.write(config).serve(port=port) as served,
    ):
        eventually(lambda: min(told("firing").values()) >= 2, 120)

        silence = {"probe": "silenced", "for": "1h", "reason": "a fix is under way"}
        served.http.post("/api/v1/silences", json=silence).raise_for_status()
        probes["paused"]["paused"] = True
        rule = {"when": {"status": 418}, "reason": "teapot", "layer": "service"}
        probes["renamed"]["classify"] = [rule]
        config["maintenance"] = [{"probes": ["maintained"], "cron": "0 * * * *", "for": "61m"}]
        reload()
        eventually(lambda: len(scraper.query('ALERTS{alertname="WatcherMuted"}')) == 3, 60)
        eventually(lambda: scraper.query('watcher_incident_open{reason="teapot"}'), 60)
        let_reminders_pass(2)
        before = told("firing")
        let_reminders_pass(6)  # three times as long as a plain route would remember an alert
        assert not delivered(pager, "resolved")

        broken -= {*MUTED, "renamed"}
        eventually(lambda: told("resolved")["silenced"] and told("resolved")["maintained"], 60)
        assert [told("firing")[name] for name in MUTED] == [before[name] for name in MUTED]
        assert not told("resolved")["paused"]
        probes["paused"]["paused"] = False
        reload()
        eventually(lambda: told("resolved")["paused"], 60)
        let_reminders_pass(3)

    assert told("resolved") == dict.fromkeys(NAMES, 1) | {"control": 0}
    assert len({seen.json["groupKey"] for seen in pager.requests}) == len(NAMES)


@pytest.mark.timeout(300)
def test_a_condition_fires_once_and_outlasts_a_crash(project, tmp_path, server):
    port, name = free_port(), "WatcherPromiseUncovered"
    pager, deadman, url = server(Answer()), server(Answer()), f"http://127.0.0.1:{port}"
    probes = [{"name": "home", "kind": "http", "url": deadman.url}]
    project.write({"probes": probes, "promises": [{"name": "unwatched"}]})

    def told(status):
        return [labels for labels in delivered(pager, status) if labels["alertname"] == name]

    def skip_the_wait():
        with closing(connect(str(project.db))) as database, database.writing() as connection:
            waiting = outbox.own(connection)
            aged = {key: replace(alert, since=alert.since - 3600) for key, alert in waiting.items()}
            outbox.put_own(connection, aged)
        return waiting

    def firing_since():
        alerts = scraper.api("alerts")["alerts"]
        return [alert["activeAt"] for alert in alerts if alert["labels"]["alertname"] == name]

    hooks = {"pager": pager.url, "deadman": deadman.url, "watcher": url}
    with (
        alertmanager(tmp_path / "alertmanager", **hooks) as router,
        prometheus(
            tmp_path / "prometheus", url, rule_files=[RULES], alertmanagers=[str(router.base_url)]
        ) as scraper,
    ):
        with project.serve(port=port) as served:
            eventually(skip_the_wait, 60)
            eventually(lambda: told("firing"), 60)
            since = firing_since()
            served.kill()
        eventually(lambda: scraper.query('ALERTS{alertname="WatcherDown"}'), 60)
        with project.serve(port=port) as served:
            eventually(lambda: scraper.query("watcher:evaluating"), 60)
            assert firing_since() == since
            project.write({"probes": probes})
            served.http.post("/-/reload").raise_for_status()
            eventually(lambda: told("resolved"), 90)

    expected = {"alertname": name, "job": "watcher", "instance": f"127.0.0.1:{port}"}
    expected |= {"promise": "unwatched", "tolerance": "never", "severity": "warning"}
    assert told("firing") == told("resolved") == [expected]
