"""probes/search-index.yaml on real Meilisearch: `make meilisearch`."""

from contextlib import suppress

import httpx
import pytest
import yaml

from tests.real.installing import from_conda_forge
from tests.support.programs import eventually, started
from tests.support.project import ROOT
from tests.support.servers import free_port

KEY = "a-master-key-for-this-test"
EXAMPLE = ROOT / "probes/search-index.yaml"
THEIRS = [{"id": "theirs", "title": "canary of someone else"}]


@pytest.fixture
def index(project, tmp_path):
    """A client. Whatever a test does, the index ends with the document that it began with."""
    address = f"127.0.0.1:{free_port()}"
    command = [from_conda_forge("meilisearch", "meilisearch"), "--no-analytics"]
    command += ["--http-addr", address, "--db-path", tmp_path / "data", "--master-key", KEY]
    project.env = {"SEARCH_URL": f"http://{address}", "SEARCH_KEY": KEY}
    options = {"headers": {"authorization": f"Bearer {KEY}"}, "trust_env": False, "timeout": 30}
    with (
        started(command, tmp_path / "log", cwd=tmp_path),
        httpx.Client(base_url=f"http://{address}", **options) as http,
    ):

        def documents():
            return http.get("/indexes/canaries/documents").json().get("results")

        def is_up():
            with suppress(httpx.TransportError):
                return http.get("/health").is_success

        eventually(is_up, 60)
        http.post("/indexes/canaries/documents?primaryKey=id", json=THEIRS).raise_for_status()
        eventually(documents, 60)
        yield http
        assert documents() == THEIRS


@pytest.mark.timeout(900)
def test_fifty_cycles_pass_and_leave_nothing(index, project):
    result = project.cli("run", "-c", EXAMPLE, "--repeat", 50, timeout=800)

    print(f"\n{result.stdout[result.stdout.rindex('[50/50]') :]}")
    assert "50 runs: 50 passed, 0 degraded, 0 failed" in result.stdout
    assert "warning" not in result.stdout
    assert project.cli("cleanup", "-c", EXAMPLE).stdout == "There are no leftovers.\n"


def test_a_task_that_fails_is_a_lost_write(index, project):
    config = yaml.safe_load(EXAMPLE.read_text())
    config["probes"][0]["steps"]["create"]["json"] = [{"id": "not an id: {{ marker }}"}]

    [run] = project.write(config).json("run")

    print(f"\n{run['summary']}")
    assert run["reasons"] == ["write_lost"]
    assert "Document identifier" in run["summary"]
