"""The webhook inbox: a daemon receives, and a run in any process with its database counts."""

import gzip
import sqlite3
from contextlib import ExitStack, closing

import httpx
import pytest

from tests.support.cms import THEIRS, readme
from tests.support.fleet import Fleet
from tests.support.programs import eventually
from watcher.store import inbox
from watcher.store.connect import connect

TOKEN = "0123456789abcdef-hooks"
HOOK = {"target": "hooks", "delivered": {"within": "1s", "hold": "1s"}}


class Sender:
    """Before it answers a create, it calls `send(title)`, which by default posts one webhook."""

    def __init__(self, cms):
        self.url, self.statuses, self.send = None, [], self.post
        cms.twist = self

    def __call__(self, seen, answer):
        answered = answer()
        if seen.method == "POST":
            self.send(answered.body["title"])
        return answered

    def post(self, title, headers=None, **request):
        request = request or {"json": {"action": "opened", "title": title}}
        url = f"{self.url}/inbox/{TOKEN}"
        reply = httpx.post(url, headers=headers, trust_env=False, timeout=30, **request)
        self.statuses.append(reply.status_code)


@pytest.fixture
def sender(cms):
    return Sender(cms)


def configure(project, cms, hook=None, token=TOKEN, **settings):
    probe = readme({"hook": HOOK | (hook or {})}, **{"paused": True} | settings)
    project.write({"targets": cms.targets | {"hooks": {"inbox": token}}, "probes": [probe]})


@pytest.fixture
def daemon(project, cms, sender):
    configure(project, cms)
    project.env["WATCHER_TOKEN"] = "the-admins-own-token"
    with project.serve() as served:
        sender.url = served.url
        yield served


def run_beside(project):
    [run] = project.json("run", "p")
    return run


def stored_webhooks(project):
    with closing(sqlite3.connect(project.db)) as connection:
        return connection.execute("SELECT count(*) FROM webhooks").fetchone()[0]


def test_a_run_beside_the_daemon_wants_exactly_one(project, cms, sender, daemon):
    once = run_beside(project)
    proof = project.json("selftest", "p")[0]
    sender.send = lambda title: None
    never = run_beside(project)
    sender.send = lambda title: (sender.post(title), sender.post(title.upper()))
    twice = run_beside(project)

    assert [run["reason"] for run in (once, never, twice)] == [None, "not_delivered", "duplicated"]
    assert (proof["result"], sender.statuses, cms.things) == ("proven", [200] * 3, THEIRS)
    assert "hook got 1 webhook within" in once["summary"]
    assert "opened" in daemon.http.get(f"/runs/{twice['id']}").text


def test_present_reads_a_webhooks_headers_and_body_and_no_secret_is_stored(
    project, cms, sender, daemon
):
    def send(title):
        for event in ("issues", "labels"):
            sender.post(title, {"X-Event": event, "Authorization": "Bearer senders-own-secret"})

    sender.send = send
    present = {"headers": {"x-event": "issues"}, "json": {"$.action": "opened"}}
    configure(project, cms, {"present": present})

    assert run_beside(project)["outcome"] == "pass"
    with closing(sqlite3.connect(project.db)) as connection:
        dump = "".join(connection.iterdump())
    assert ("x-event" in dump, "senders-own-secret" in dump, TOKEN in dump) == (True, False, False)


@pytest.mark.parametrize(("times", "reason"), [(1, None), (2, "duplicated")])
def test_each_item_of_a_batch_is_a_webhook(project, cms, sender, daemon, times, reason):
    def send(title):
        ours, theirs = ({"action": "opened", "title": text} for text in (title, "theirs"))
        sender.post(title, json=[theirs, *[ours] * times])

    sender.send = send
    configure(project, cms, {"present": {"json": {"$.action": "opened"}}})

    assert run_beside(project)["reason"] == reason


def test_it_keeps_only_what_holds_a_live_marker_and_only_during_the_run(
    project, cms, sender, daemon
):
    def send(title):
        titles.append(title)
        for text in (title, "someone else's event", "canary watcheraaaaaaaaaaaaaa"):
            sender.post(text)

    titles, sender.send = [], send
    assert run_beside(project)["outcome"] == "pass"
    sender.post(titles[0])
    assert (sender.statuses, stored_webhooks(project) <= 1) == ([200] * 4, True)

    with closing(connect(str(project.db))) as database, database.writing() as connection:
        inbox.prune(connection)
    assert stored_webhooks(project) == 0


def test_only_its_own_token_opens_it(daemon):
    def status(token):
        return httpx.post(f"{daemon.url}/inbox/{token}", trust_env=False).status_code

    assert [status(TOKEN), status(f"{TOKEN}/"), status(TOKEN[:-1]), status("")] == [
        200,
        200,
        401,
        401,
    ]


REFUSED = {
    "too large": (lambda s, title: s.post(title, content=title.encode() + b" " * 5_000_000), 413),
    "compressed": (
        lambda s, title: s.post(title, {"content-encoding": "gzip"}, content=gzip.compress(b"x")),
        415,
    ),
    "too many": (lambda s, title: [s.post(title) for _ in range(inbox.MOST_A_RUN + 1)], 200),
}


@pytest.mark.parametrize(("send", "status"), REFUSED.values(), ids=REFUSED)
def test_what_the_inbox_turns_away_is_not_the_senders_fault(project, sender, daemon, send, status):
    sender.send = lambda title: send(sender, title)

    run = run_beside(project)

    assert (run["reason"], sender.statuses[-1]) == ("probe_error", status)
    assert "turned away" in run["summary"]


def test_without_a_daemon_the_sender_is_not_blamed(project, cms, sender):
    configure(project, cms)
    sender.send = lambda title: None

    run = run_beside(project)

    assert (run["reason"], cms.things) == ("probe_error", THEIRS)
    assert "watcher serve" in run["summary"]


def test_nor_is_it_if_the_daemon_does_not_know_this_inbox(project, cms, sender, daemon):
    configure(project, cms, token="another-token-of-sixteen")
    sender.send = lambda title: None

    assert run_beside(project)["reason"] == "probe_error"


@pytest.mark.slow
@pytest.mark.parametrize("comes_back", [False, True])
def test_nor_is_it_if_the_daemon_goes_away_meanwhile(project, cms, sender, daemon, comes_back):
    def restart(title):
        daemon.kill()
        if comes_back:
            daemons.enter_context(project.serve())

    sender.send = restart
    with ExitStack() as daemons:
        run = run_beside(project)

    assert run["reason"] == "probe_error"
    assert "stopped listening" in run["summary"]


@pytest.mark.slow
def test_in_a_fleet_any_replica_receives_for_a_worker(project, cms, sender, postgres_url):
    with Fleet(project, postgres_url) as fleet:
        configure(project, cms, paused=False, every="1s")
        _, second = fleet.scheduler(), fleet.scheduler()
        sender.url = second.url
        fleet.worker("one")

        eventually(lambda: any(run.outcome == "pass" for run in fleet.runs("p")), 60)
        sender.send = lambda title: (sender.post(title), sender.post(title))
        eventually(lambda: any(run.reason == "duplicated" for run in fleet.runs("p")), 60)

        assert "not_delivered" not in [run.reason for run in fleet.runs("p")]
