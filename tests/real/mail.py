"""Gitea's real welcome mail, counted in a real Mailpit: `make mail`.

Gitea sends to a relay, which is a second Mailpit. Each fault is a mistake in the relay's settings.
"""

from contextlib import contextmanager

import httpx
import pytest

from tests.real.cycles import check_is_proven, example, verdicts
from tests.real.installing import from_conda_forge
from tests.support.programs import listening
from tests.support.servers import free_port
from tests.support.services import PASSWORD, USER, gitea

MAILER = """
[mailer]
ENABLED = true
PROTOCOL = smtp
SMTP_ADDR = 127.0.0.1
SMTP_PORT = {port}
FROM = gitea@example.com
"""
QUICK = {"within": "6s", "hold": "3s"}
PASSED = ("pass", [])

pytestmark = pytest.mark.timeout(600)


@contextmanager
def mailpit(folder, smtp_port, settings):
    """Yield a client for the API of a new Mailpit, whose environment is `settings`."""
    port = free_port()
    command = [from_conda_forge("mailpit", "mailpit=1.30.1"), "--database", folder / f"{port}.db"]
    command += ["--listen", f"127.0.0.1:{port}", "--smtp", f"127.0.0.1:{smtp_port}"]
    command += ["--disable-version-check", "--smtp-disable-rdns"]
    with (
        listening(command, folder / f"{port}.log", ("127.0.0.1", port), env=settings),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def sender():
    """Yield a client for Gitea's admin, and the port to which Gitea sends its mail."""
    port = free_port()
    with gitea(MAILER.format(port=port)) as service:
        url = service.spec.rpartition("/")[0]
        options = {"auth": (USER, PASSWORD), "trust_env": False, "timeout": 60}
        with httpx.Client(base_url=f"{url}/api/v1", **options) as admin:
            yield admin, port


class Mail:
    """The mail catcher that the watcher reads, and the relay in front of it."""

    def __init__(self, folder, catcher, catcher_port, relay_port):
        self.folder, self.catcher = folder, catcher
        self.catcher_port, self.relay_port = catcher_port, relay_port

    def relay(self, *, relays=True, forwards=False):
        """Start the relay. Each of its two rules passes one copy of every mail to the catcher."""
        settings = {}
        if relays:
            settings |= self._rule("RELAY") | {"MP_SMTP_RELAY_ALL": "true"}
        if forwards:
            settings |= self._rule("FORWARD") | {"MP_SMTP_FORWARD_TO": "archive@example.com"}
        return mailpit(self.folder, self.relay_port, settings)

    def _rule(self, name):
        return {f"MP_SMTP_{name}_HOST": "127.0.0.1", f"MP_SMTP_{name}_PORT": str(self.catcher_port)}


def mails_in(client):
    return client.get("/api/v1/messages").raise_for_status().json()["total"]


@pytest.fixture
def mail(project, sender, tmp_path):
    """Yield the mail servers, and check that the test leaves Gitea's accounts as they were."""
    admin, relay_port = sender
    wanted = {"name": tmp_path.name, "scopes": ["write:admin", "read:user"]}
    token = admin.post(f"/users/{USER}/tokens", json=wanted).raise_for_status().json()["sha1"]

    def accounts():
        return [user["login"] for user in admin.get("/admin/users").raise_for_status().json()]

    before, port = accounts(), free_port()
    with mailpit(tmp_path, port, {}) as catcher:
        project.env = {
            "SHOP_URL": str(admin.base_url).rstrip("/"),
            "SHOP_TOKEN": token,
            "MAILPIT_URL": str(catcher.base_url),
        }
        yield Mail(tmp_path, catcher, port, relay_port)

        assert accounts() == before
        assert project.json("cleanup") == []


def manuals_config(**delivered):
    """Return the manual's config and its `mail` reader, with Gitea's accounts as the customers."""
    config = example("webhooks.md", 1)
    steps = config["probes"][0]["steps"]
    account = {"username": "{{ marker }}", "password": PASSWORD, "send_notify": True}
    steps["create"]["json"] |= account
    steps["create"] |= {"url": "/admin/users", "capture": {"id": "$.login"}}
    steps["read"]["url"] = "/users/{{ id }}"
    steps["delete"]["url"] = "/admin/users/{{ id }}"
    steps["find"] = {"url": "/users/search?q={{ marker }}", "capture": {"id": "$.data[*].login"}}
    steps["mail"]["delivered"] |= delivered
    return config, steps["mail"]


def test_the_manuals_welcome_mail_arrives_once(project, mail):
    project.write(manuals_config()[0])

    with mail.relay():
        assert verdicts(project, 3) == [PASSED] * 3

    assert mails_in(mail.catcher) == 3
    check_is_proven(project)


def test_a_relay_that_keeps_the_mail_is_not_delivered(project, mail):
    project.write(manuals_config(**QUICK)[0])

    with mail.relay(relays=False) as relay:
        assert verdicts(project, 2) == [("fail", ["not_delivered"])] * 2
        assert (mails_in(relay), mails_in(mail.catcher)) == (2, 0)
    with mail.relay():
        assert verdicts(project, 1) == [PASSED]


def test_a_relay_with_two_rules_for_one_mail_is_duplicated(project, mail):
    project.write(manuals_config(**QUICK)[0])

    with mail.relay(forwards=True) as relay:
        assert verdicts(project, 2) == [("fail", ["duplicated"])] * 2
        assert (mails_in(relay), mails_in(mail.catcher)) == (2, 4)


def test_two_mails_pass_if_two_are_expected(project, mail):
    project.write(manuals_config(**QUICK, count=2)[0])

    with mail.relay(forwards=True):
        assert verdicts(project, 1) == [PASSED]
    with mail.relay():
        assert verdicts(project, 1) == [("fail", ["not_delivered"])]


def test_a_mail_with_another_subject_does_not_count(project, mail):
    config, reader = manuals_config(**QUICK)
    reader["present"] = {"json": {"$.Subject": {"contains": "Invoice"}}}
    project.write(config)

    with mail.relay():
        assert verdicts(project, 1) == [("fail", ["not_delivered"])]

    assert mails_in(mail.catcher) == 1
