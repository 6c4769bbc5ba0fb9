"""The sample Alertmanager config routes, groups and inhibits as the manual says."""

import pytest

from tests.support.alertmanager import ROUTING, alertmanager, amtool, delivered
from tests.support.programs import eventually
from tests.support.servers import Answer


def test_amtool_accepts_the_sample():
    result = amtool("check-config", ROUTING)

    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        ("alertname=WatcherWatchdog severity=none", "deadman"),
        ("alertname=WatcherDown severity=critical", "on-call"),
        ("alertname=WatcherLeftovers severity=warning probe=p", "on-call"),
        ("alertname=WatcherStaleRead severity=critical probe=p layer=x", "on-call-and-ledger"),
        ("alertname=WatcherIncident severity=warning probe=p layer=x", "on-call-and-ledger"),
        ("alertname=WatcherIncident severity=info probe=p layer=x", "nobody"),
    ],
)
def test_an_alert_goes_to_one_receiver(labels, receiver):
    result = amtool("config", "routes", "test", f"--config.file={ROUTING}", *labels.split())

    assert result.stdout.split() == [receiver], result.stderr


def test_a_dead_watcher_inhibits_only_its_own_lesser_alerts(tmp_path, server):
    pager, deadman, ledger = (server(Answer()) for _ in range(3))
    urls = {"pager": pager.url, "deadman": deadman.url, "watcher": ledger.url}
    with alertmanager(tmp_path, **urls) as http:

        def fire(name, instance, *probes, **labels):
            labels |= {"alertname": name, "job": "watcher", "instance": instance}
            alerts = [{"labels": labels | {"probe": probe}} for probe in probes or [""]]
            http.post("/api/v2/alerts", json=alerts).raise_for_status()

        def inhibited():
            alerts = http.get("/api/v2/alerts").json()
            return [a["labels"]["probe"] for a in alerts if a["status"]["inhibitedBy"]]

        fire("WatcherDown", "a")
        eventually(lambda: pager.requests)
        fire("WatcherProbeOverdue", "a", "inhibited")
        fire("WatcherProbeOverdue", "b", "elsewhere")
        fire("WatcherIncident", "a", "one", "two", layer="service")
        eventually(lambda: len(pager.requests) >= 3 and ledger.requests)

        assert inhibited() == ["inhibited"]

    messages = [[a["labels"].get("probe", "") for a in s.json["alerts"]] for s in pager.requests]
    assert sorted(map(sorted, messages)) == [[""], ["elsewhere"], ["one", "two"]]
    assert sorted(labels["probe"] for labels in delivered(ledger, "firing")) == ["one", "two"]
    assert ledger.lines == ["POST /api/v1/alertmanager"]
