"""Webhooks from a real Gitea to a real `watcher serve`, and repeated creates: `make gitea`."""

import secrets
from dataclasses import dataclass

import httpx
import pytest

from tests.real.cycles import check_is_proven, example, run_once, verdicts
from tests.support.programs import eventually
from tests.support.servers import free_port
from tests.support.services import PASSWORD, USER, gitea

SETTINGS = "[webhook]\nALLOWED_HOST_LIST = loopback\n"
TOKEN = "0123456789abcdef-gitea"
QUICK = {"within": "6s", "hold": "3s"}
PASSED = ("pass", [])

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def admin():
    with gitea(SETTINGS) as service:
        url = service.spec.rpartition("/")[0]
        options = {"auth": (USER, PASSWORD), "trust_env": False, "timeout": 60}
        with httpx.Client(base_url=f"{url}/api/v1", **options) as client:
            yield client


@dataclass
class Repository:
    admin: httpx.Client
    path: str
    inbox_port: int

    def hook(self, *, active=True, token=TOKEN):
        """Return the body of the request that registers a webhook to the watcher's inbox."""
        url = f"http://127.0.0.1:{self.inbox_port}/inbox/{token}"
        config = {"url": url, "content_type": "json"}
        return {"type": "gitea", "active": active, "events": ["issues"], "config": config}

    def add_hook(self):
        added = self.admin.post(f"{self.path}/hooks", json=self.hook())
        return added.raise_for_status().json()["id"]

    def contents(self):
        """Return this repository's issues, and the names of all repositories."""
        issues = self.admin.get(f"{self.path}/issues?state=all").raise_for_status().json()
        repositories = self.admin.get("/user/repos?limit=50").raise_for_status().json()
        return issues, [repository["name"] for repository in repositories]


@pytest.fixture
def repository(project, admin):
    """Yield a repository with someone else's issue, and check that the test leaves it as it was."""
    name = secrets.token_hex(4)
    admin.post("/user/repos", json={"name": name}).raise_for_status()
    made = Repository(admin, f"/repos/{USER}/{name}", free_port())
    admin.post(f"{made.path}/issues", json={"title": "theirs"}).raise_for_status()
    wanted = {"name": name, "scopes": ["write:repository", "write:issue", "write:user"]}
    project.env = {
        "SHOP_URL": str(admin.base_url).rstrip("/"),
        "SHOP_TOKEN": admin.post(f"/users/{USER}/tokens", json=wanted).json()["sha1"],
        "INBOX_TOKEN": TOKEN,
    }
    before = made.contents()

    yield made

    assert made.contents() == before
    assert project.json("cleanup") == []


def issue_steps(path):
    issue = path + "/issues/{{ id }}"
    return {
        "create": {
            "method": "POST",
            "url": f"{path}/issues",
            "json": {"title": "canary {{ marker }}"},
            "capture": {"id": "$.number"},
        },
        "read": {"url": issue},
        "delete": {"method": "DELETE", "url": issue},
        "find": {"url": f"{path}/issues?state=all", "capture": {"id": "$[*].number"}},
    }


def manuals_config(path, **delivered):
    """Return the manual's config and its probe, with Gitea's issues in place of the orders.

    The probe is paused, so that the daemon only receives and each run is the test's own.
    """
    config = example("webhooks.md")
    [probe] = config["probes"]
    probe["paused"] = True
    probe["steps"] |= issue_steps(path)
    probe["steps"]["hook"]["delivered"] |= delivered
    return config, probe


def reader_of(action, after):
    present = {"headers": {"X-Gitea-Event": "issues"}, "json": {"$.action": action}}
    return {"target": "hooks", "delivered": QUICK | {"after": after}, "present": present}


def test_the_manuals_webhook_arrives_once(project, repository):
    repository.add_hook()
    project.write(manuals_config(repository.path)[0])

    with project.serve(port=repository.inbox_port):
        assert verdicts(project, 3) == [PASSED] * 3
    check_is_proven(project)


def test_the_daemons_own_runs_pass_while_other_events_arrive(project, repository, admin):
    repository.add_hook()
    config, probe = manuals_config(repository.path, **QUICK)
    probe |= {"paused": False, "every": "10s"}
    project.write(config)
    theirs = admin.post(f"{repository.path}/issues", json={"title": "busy"}).json()["number"]

    with project.serve(port=repository.inbox_port) as served:
        for count in range(20):
            edit = {"title": f"busy {count}"}
            admin.patch(f"{repository.path}/issues/{theirs}", json=edit).raise_for_status()
        eventually(lambda: sum(bool(run["outcome"]) for run in served.runs()) >= 3, 120)
        outcomes = [run["outcome"] for run in served.runs() if run["outcome"]]
    admin.delete(f"{repository.path}/issues/{theirs}").raise_for_status()

    assert set(outcomes) == {"pass"}


def test_a_deactivated_hook_is_not_delivered(project, repository, admin):
    hook = f"{repository.path}/hooks/{repository.add_hook()}"
    project.write(manuals_config(repository.path, **QUICK)[0])

    with project.serve(port=repository.inbox_port):
        admin.patch(hook, json=repository.hook(active=False)).raise_for_status()
        assert verdicts(project, 2) == [("fail", ["not_delivered"])] * 2
        admin.patch(hook, json=repository.hook(active=True)).raise_for_status()
        assert verdicts(project, 1) == [PASSED]


def test_a_hook_that_is_registered_twice_is_duplicated(project, repository, admin):
    repository.add_hook()
    second = repository.add_hook()
    project.write(manuals_config(repository.path, **QUICK)[0])

    with project.serve(port=repository.inbox_port):
        assert verdicts(project, 2) == [("fail", ["duplicated"])] * 2
        admin.delete(f"{repository.path}/hooks/{second}").raise_for_status()
        assert verdicts(project, 1) == [PASSED]


def test_gitea_is_not_blamed_when_no_daemon_listens(project, repository):
    repository.add_hook()
    project.write(manuals_config(repository.path, **QUICK)[0])

    assert run_once(project)["reason"] == "probe_error"


def test_each_write_has_its_own_webhook(project, repository):
    """The update sends two webhooks, `edited` and `closed`, and `present` tells them apart."""
    repository.add_hook()
    config, probe = manuals_config(repository.path, **QUICK)
    closed = example("webhooks.md", language="text")["closed"]
    closed["delivered"] |= QUICK
    probe["steps"] |= {
        "update": {
            "method": "PATCH",
            "url": repository.path + "/issues/{{ id }}",
            "json": {"state": "closed", "body": "{{ revision }}"},
        },
        "closed": closed,
        "edited": reader_of("edited", "update"),
        "deleted": reader_of("deleted", "delete"),
    }
    project.write(config)

    with project.serve(port=repository.inbox_port):
        assert verdicts(project, 3) == [PASSED] * 3
        check_is_proven(project)
        del probe["steps"]["update"]["json"]["state"]
        project.write(config)
        assert verdicts(project, 1) == [("fail", ["not_delivered"])]


@pytest.mark.parametrize(
    ("hooks", "verdict"),
    [(1, PASSED), (0, ("fail", ["not_delivered"])), (2, ("fail", ["duplicated"]))],
    ids=["one hook", "no hook", "two hooks"],
)
def test_setup_adds_the_hook_to_the_runs_own_repository(project, repository, hooks, verdict):
    own = f"/repos/{USER}/" + "{{ marker }}"
    config, probe = manuals_config(own)
    probe["steps"]["hook"] = reader_of("opened", "create")
    hook = repository.hook(token="${INBOX_TOKEN}")
    add_hook = {"method": "POST", "url": f"{own}/hooks", "json": hook}
    probe["setup"] = {
        "repo": {"method": "POST", "url": "/user/repos", "json": {"name": "{{ marker }}"}},
        **{f"add-hook-{number}": add_hook for number in range(hooks)},
    }
    probe["teardown"] = {"repo": {"method": "DELETE", "url": own}}
    project.write(config)

    with project.serve(port=repository.inbox_port):
        assert verdicts(project, 2) == [verdict] * 2
    if verdict == PASSED:
        check_is_proven(project)


@pytest.mark.parametrize("together", [False, True])
def test_a_repeated_create_makes_two_issues_and_both_are_deleted(project, repository, together):
    """Gitea ignores the `Idempotency-Key` of the manual's example."""
    config = example("duplicates.md")
    [probe] = config["probes"]
    steps = issue_steps(repository.path)
    steps["create"] = probe["steps"]["create"] | steps["create"] | {"together": together}
    probe["steps"] = steps
    project.write(config)
    before = repository.contents()

    for _ in range(3):
        assert verdicts(project, 1) == [("fail", ["duplicated"])]
        assert repository.contents() == before
