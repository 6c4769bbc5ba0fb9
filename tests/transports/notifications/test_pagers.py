"""Services that keep alerts, through real Apprise, with their hosts replaced by loopback."""

import pytest

from tests.support.programs import eventually
from tests.support.servers import Answer
from watcher.transports.notifications import Message, recipients, send


def tell(url, *fields, **more):
    [recipient] = recipients(url)
    assert recipient.keeps_alerts
    return send(recipient, Message(*fields, **more))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("pagerduty", ""),
        ("pagerduty", "?dedup=fixed&action=trigger&overflow=split"),
        ("pagerduty", "?action=resolve"),
        ("opsgenie", ""),
        ("opsgenie", "?alias=fixed&entity=site&action=new&overflow=split"),
        ("opsgenie", "?action=delete"),
        ("opsgenie", "?:success=note&:failure=close"),
    ],
)
def test_of_ten_long_alerts_a_reminder_opens_none_and_a_recovery_closes_one(pagers, name, options):
    service, keys = getattr(pagers, name), [f"fault-{n}" for n in range(10)]
    url, body = service.url + options, f"status 500 {'x ' * 20_000} https://wiki.example"
    for key in keys:
        assert tell(url, "CRITICAL " * 200, body, False, key) is None
    assert tell(url, "STILL OPEN", body, False, "fault-4") is None
    assert tell(url, "RESOLVED", body, True, "fault-3") is None
    assert [alert.key for alert in service.opened] == keys
    assert ([alert.key for alert in service.closed], service.stray_closes) == (["fault-3"], [])
    assert service.opened[0].text.startswith("status 500")
    assert service.opened[0].text.endswith("https://wiki.example")


def test_a_daemon_pages_the_mocks(project, pagers, server):
    probe = {"name": "home", "kind": "http", "url": server(Answer(500)).url, "every": "300ms"}
    project.write({"probes": [probe], "notify": f"{pagers.pagerduty.url}, {pagers.opsgenie.url}"})
    with project.serve():
        eventually(lambda: pagers.pagerduty.open and pagers.opsgenie.open)
    for service in (pagers.pagerduty, pagers.opsgenie):
        [alert] = service.opened
        assert "home" in alert.title
        assert "status 500" in alert.text
