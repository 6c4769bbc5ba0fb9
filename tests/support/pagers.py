"""PagerDuty and Opsgenie on loopback, in place of their hosts, for this process and for a daemon.

    def test_a_page(project, pagers):
        project.write({"probes": [...], "notify": [pagers.pagerduty.url]})
        with project.serve():
            eventually(lambda: pagers.pagerduty.open)

Each keeps alerts as its API's reference says, and refuses what the service refuses.
"""

import os
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests

from tests.support.servers import Answer

_REQUEST = requests.Session.request
_AT_START = """\
import os, sys, traceback
try:
    sys.path.append({root!r})
    import requests
    from tests.support.pagers import redirected
    requests.Session.request = redirected({url!r})
except BaseException:  # Python would go on, with the real hosts
    traceback.print_exc()
    os._exit(1)
"""


def redirected(mock):
    """A `Session.request` that sends what is not for loopback to `mock`/HOST/PATH instead."""

    def request(session, method, url, **options):
        session.trust_env = False
        if urlsplit(url).hostname != "127.0.0.1":
            url = f"{mock}/{url.partition('://')[2]}"
        return _REQUEST(session, method, url, **options)

    return request


@dataclass
class Alert:
    key: str
    title: str
    text: str
    severity: str
    responders: list = field(default_factory=list)
    repeats: int = 0


class Service:
    """The alerts of one account. Set `refusal` to a status, and it answers only with that."""

    def __init__(self, url):
        self.url, self.refusal = url, None
        self.open = {}
        """The open alerts, by key."""
        self.opened, self.closed = [], []
        """Every alert that was opened, and that was closed, in order."""
        self.stray_closes = []
        """The key of each close that found no open alert. The services accept those."""

    def trigger(self, key, *fields):
        key = key or uuid.uuid4().hex
        if key in self.open:
            self.open[key].repeats += 1
        else:
            self.open[key] = Alert(key, *fields)
            self.opened.append(self.open[key])

    def close(self, key):
        if key in self.open:
            self.closed.append(self.open.pop(key))
        else:
            self.stray_closes.append(key)


class Pagers:
    """A script for a server. A request for any other host gets 404."""

    def __init__(self):
        self.pagerduty = Service(f"pagerduty://{'0123456789abcdef' * 2}@pagerduty-api-key")
        self.opsgenie = Service("opsgenie://opsgenie-api-key")

    def __call__(self, seen):
        if seen.path == "/events.pagerduty.com/v2/enqueue":
            return Answer(self.pagerduty.refusal or self._pagerduty(seen.json), {})
        if seen.path.startswith("/api.opsgenie.com/v2/alerts"):
            status = self.opsgenie.refusal or self._opsgenie(seen)
            return Answer(status, {"requestId": str(uuid.uuid4())})  # which is no alert's id
        return Answer(404)

    def _pagerduty(self, event):
        key, payload = event.get("dedup_key", ""), event.get("payload", {})
        if len(event["routing_key"]) != 32 or len(key) > 255:
            return 400
        if event["event_action"] == "resolve" and key:
            self.pagerduty.close(key)
            return 202
        if not (
            event["event_action"] == "trigger"
            and 0 < len(payload.get("summary", "")) <= 1024
            and payload.get("severity") in ("critical", "error", "warning", "info")
            and payload.get("source")
        ):
            return 400
        text = "\n".join(payload.get("custom_details", {}).values())
        self.pagerduty.trigger(key, payload["summary"], text, payload["severity"])
        return 202

    def _opsgenie(self, seen):
        if seen.headers.get("authorization") != "GenieKey opsgenie-api-key":
            return 401
        sent = seen.json
        match seen.path.split("/")[4:]:
            case [] if 0 < len(sent["message"]) <= 130 and len(sent["description"]) <= 15_000:
                fields = sent["message"], sent["description"], sent.get("priority", "P3")
                self.opsgenie.trigger(sent.get("alias"), *fields, sent.get("responders", []))
            case [name, "close"]:
                by_alias = seen.query.get("identifierType") == "alias"
                self.opsgenie.close(name if by_alias else f"the id {name}")
            case _:
                return 422
        return 202


@pytest.fixture
def pagers(project, server, monkeypatch, tmp_path_factory):
    """A Pagers, with its `server`. Add to `project.env` after this, and do not replace it."""
    mock = Pagers()
    mock.server = server(mock)
    monkeypatch.setattr(requests.Session, "request", redirected(mock.server.url))
    folder = tmp_path_factory.mktemp("pagers")
    root = str(Path(__file__).parents[2])
    (folder / "sitecustomize.py").write_text(_AT_START.format(root=root, url=mock.server.url))
    project.env["PYTHONPATH"] = os.pathsep.join([str(folder), root])
    return mock
