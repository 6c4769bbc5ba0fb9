"""probes/agent-tools.yaml as it is shipped, on the practice site."""

import asyncio
import re
import shutil
import sys

import httpx
import pytest

from tests.support.programs import eventually, started
from tests.support.project import ROOT
from watcher.demo.site import TOKEN
from watcher.model.run import Trigger


@pytest.fixture
def site(project):
    """A client of a practice site, at which the project's config points."""
    log = project.folder / "site.log"
    with started([sys.executable, "-m", "watcher.demo", "--port", 0, "--ttl", 600], log):
        url = eventually(lambda: re.search(r"listening on (\S+)\n", log.read_text()), 60)[1]
        shutil.copy(ROOT / "probes/agent-tools.yaml", project.config_path)
        project.env = {"MCP_URL": f"{url}/mcp", "MCP_TOKEN": TOKEN}
        headers = {"authorization": f"Bearer {TOKEN}", "connection": "close"}
        with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=30) as client:
            yield client


async def run_of(project, name):
    config = project.load()
    async with project.runner() as runner:
        return (await runner.run(config, config.probes[name], Trigger.MANUAL)).run


def canaries(site):
    return site.get("/api/articles?search=canary").json()["items"]


async def test_one_cycle_reports_three_faults_apart_and_leaves_nothing(project, site):
    healthy = await run_of(project, "agent-articles")
    for fault in ("stale-read", "default-published", "bare-delete"):
        site.put(f"/faults/{fault}").raise_for_status()

    def reads():
        return site.get("/mcp/calls.csv").text.count("get_article")

    # Four reads come before the delete, two of them for the revisit of the healthy run's article.
    # Five more, a second apart, outlast what is allowed.
    enough = reads() + 4 + 5
    running = asyncio.create_task(run_of(project, "agent-articles"))
    await asyncio.to_thread(eventually, lambda: running.done() or reads() >= enough, 120)
    site.delete("/faults/stale-read").raise_for_status()
    run = await running

    assert healthy.outcome == "pass", healthy.summary
    assert all(window.proven for window in healthy.windows)
    assert [(each.reason, each.fails) for each in run.faults] == [
        ("expectation_failed", True),
        ("expectation_failed", True),
        ("stale_read", True),
    ], run.summary
    failed = [check.name for check in run.checks if not check.ok]
    assert {"create: $.status", "delete: $.deleted"} <= set(failed)
    assert [(w.after, w.reader) for w in run.windows if w.stale_reads] == [("delete", "read")]
    assert canaries(site) == []


@pytest.mark.parametrize(
    ("fault", "reason", "words"),
    [
        ("hidden-tool", "tool_missing", ["delete_article"]),
        ("changed-tool", "tool_changed", ["list_articles", "site"]),
    ],
)
async def test_the_tool_list_names_the_tool_that_broke(project, site, fault, reason, words):
    healthy = (await run_of(project, "agent-tool-list")).record()
    site.put(f"/faults/{fault}").raise_for_status()
    run = (await run_of(project, "agent-tool-list")).record()

    assert healthy["outcome"] == "pass", healthy["summary"]
    assert run["reasons"] == [reason], run["summary"]
    assert [word for word in words if word in run["summary"]] == words


async def test_a_tool_that_is_hidden_does_not_keep_a_cycle_from_cleaning_up(project, site):
    site.put("/faults/hidden-tool").raise_for_status()
    run = await run_of(project, "agent-articles")
    assert (run.reasons, "list of tools" in run.summary) == (["expectation_failed"], True)
    assert canaries(site) == []


async def test_a_wrong_token_is_named(project, site):
    project.env["MCP_TOKEN"] = "not-the-token"
    for name in ("agent-tool-list", "agent-articles"):
        assert (await run_of(project, name)).reasons == ["auth_rejected"]
