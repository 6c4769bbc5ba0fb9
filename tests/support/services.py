"""Real services that describe themselves in OpenAPI, each holding objects of other people."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import yaml

from tests.real.installing import from_conda_forge, from_pypi
from tests.support.programs import listening
from tests.support.servers import free_port

USER, PASSWORD = "admin1", "a-password-1"


@dataclass
class Service:
    spec: str
    contents: object
    """A function that gives all that it holds."""


@contextmanager
def _client(port, path):
    def check(response):
        assert response.is_success, response.read()

    options = {"auth": (USER, PASSWORD), "trust_env": False, "timeout": 60}
    hooks = {"response": [check]}
    with httpx.Client(
        base_url=f"http://127.0.0.1:{port}{path}", event_hooks=hooks, **options
    ) as http:
        yield http


def discovered(project, service, *options, good=("pass",)):
    """The cycles that pass a trial and then two runs, all of which leave the service as it was."""
    project.env = {"IT_USER": USER, "IT_PASSWORD": PASSWORD}
    before = service.contents()
    project.config_path.unlink(missing_ok=True)
    arguments = ["openapi", service.spec, "--target", "it", "--try", "-o", "watcher.yaml"]
    result = project.cli("discover", *arguments, *options, timeout=600)
    print("\n".join(line for line in result.stderr.splitlines() if line.startswith("FAIL")))
    assert result.returncode == 0, result.stderr
    names = [each["name"] for each in yaml.safe_load(project.config_path.read_text())["probes"]]
    runs = project.json("run", "--repeat", 2, "--concurrency", 1)
    assert [(run["probe"], run["summary"]) for run in runs if run["outcome"] not in good] == []
    assert len(runs) == 2 * len(names)
    assert service.contents() == before
    return names


@contextmanager
def kinto(folder):
    command, port = from_pypi("kinto", "kinto==26.5.0"), free_port()
    init = [command, "init", "--backend", "memory", "--cache-backend", "memory"]
    subprocess.run([*init, "--host", "127.0.0.1"], cwd=folder, check=True, capture_output=True)
    settings = folder / "config/kinto.ini"
    settings.write_text(settings.read_text().replace("account:admin", f"account:{USER}"))
    start = [command, "start", "--port", port]
    with (
        listening(start, folder / "log", ("127.0.0.1", port), cwd=folder),
        _client(port, "/v1") as http,
    ):
        http.put(f"/accounts/{USER}", json={"data": {"password": PASSWORD}}, auth=None)
        for path in ("", "/groups/staff", "/collections/posts", "/collections/posts/records/first"):
            http.put(f"/buckets/blog{path}", json={"data": {"title": "theirs"}})
        below = ["groups", "collections", "collections/posts/records"]
        paths = ["/accounts", "/buckets", *(f"/buckets/blog/{each}" for each in below)]
        yield Service(f"{http.base_url}__api__", lambda: [http.get(path).json() for path in paths])


@contextmanager
def prefect(folder):
    port = free_port()
    command = [
        from_pypi("prefect", "prefect==3.10.0"),
        "server",
        "start",
        "--no-ui",
        "--no-services",
    ]
    quiet = {"PREFECT_SERVER_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1"}
    env = os.environ | quiet | {"PREFECT_HOME": str(folder)}
    command += ["--host", "127.0.0.1", "--port", port]
    with (
        listening(command, folder / "log", ("127.0.0.1", port), env=env),
        _client(port, "/api") as http,
    ):
        flow = http.post("/flows/", json={"name": "theirs"}).json()["id"]
        theirs = {
            "flow_runs": {"flow_id": flow},
            "deployments": {"name": "theirs", "flow_id": flow},
            "task_runs": {"task_key": "theirs", "dynamic_key": "0"},
            "concurrency_limits": {"tag": "theirs", "concurrency_limit": 2},
            "v2/concurrency_limits": {"name": "theirs", "limit": 2},
            "work_pools": {"name": "theirs"},
            "work_queues": {"name": "theirs"},
            "artifacts": {"key": "theirs"},
            "variables": {"name": "theirs", "value": "1"},
            "automations": {"name": "theirs", "trigger": {"posture": "Reactive"}, "actions": []},
        }
        for path, body in theirs.items():
            http.post(f"/{path}/", json=body)
        kinds = [*theirs, "flows", "block_types", "block_schemas", "block_documents"]

        def contents():
            listed = (http.post(f"/{each}/filter", json={}).json() for each in kinds)
            return [sorted((item["id"], item["updated"]) for item in each) for each in listed]

        yield Service(f"{http.base_url}openapi.json", contents)


@contextmanager
def gitea(settings=""):
    """Start Gitea, with `settings` as further sections of its app.ini.

    Gitea refuses to run as root, so it gets a folder that another user can enter.
    """
    port, as_root = free_port(), os.geteuid() == 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(from_conda_forge("gitea", "gitea=1.25.5"), folder)
        (folder / "app.ini").write_text(
            f"WORK_PATH = {folder}\n[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\n"
            "DISABLE_SSH = true\nOFFLINE_MODE = true\n"
            f"[database]\nDB_TYPE = sqlite3\nPATH = {folder}/gitea.db\n"
            "[security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n" + settings
        )
        options = {"cwd": folder, "env": os.environ | {"HOME": name}}
        if as_root:
            for each in (folder, *folder.iterdir()):
                shutil.chown(each, "nobody")
            options |= {"user": "nobody", "env": options["env"] | {"USER": "nobody"}}
        command = [folder / "gitea", "-c", folder / "app.ini"]
        user = ["--admin", "--username", USER, "--password", PASSWORD, "--email", "a@example.com"]
        for step in (
            ["migrate"],
            ["admin", "user", "create", *user, "--must-change-password=false"],
        ):
            subprocess.run(
                [*command, *step],
                check=True,
                stdout=subprocess.DEVNULL,
                stderr=sys.stderr,
                **options,
            )
        address = ("127.0.0.1", port)
        with (
            listening([*command, "web"], folder / "log", address, **options),
            _client(port, "/api/v1") as http,
        ):
            yield Service(f"http://127.0.0.1:{port}/swagger.v1.json", _fill_gitea(http))


def _fill_gitea(http):
    """In the second repository, each issue's `id` is the `number` of an earlier one or a later."""
    http.post("/orgs", json={"username": "theirs"})
    http.post("/user/actions/variables/theirs", json={"value": "1"})
    for repo, issues in (("first", 1), ("second", 5)):
        http.post("/user/repos", json={"name": repo, "auto_init": True})
        http.post(f"/repos/{USER}/{repo}/labels", json={"name": "theirs", "color": "#112233"})
        for _ in range(issues):
            http.post(f"/repos/{USER}/{repo}/issues", json={"title": "theirs"})
    below = ["issues", "labels", "milestones", "branches", "tags", "releases", "branch_protections"]
    paths = [f"/repos/{USER}/second/{each}" for each in (*below, "actions/variables")]
    paths += ["/orgs", "/admin/users", "/user/actions/variables", "/user/applications/oauth2"]
    paths += ["/orgs/theirs/labels"]

    def contents():
        repos = [each["full_name"] for each in http.get("/repos/search").json()["data"]]
        teams = [each["name"] for each in http.get("/orgs/theirs/teams").json()]
        return repos, teams, [http.get(path).json() for path in paths]

    return contents
