"""Probes from an MCP server's tools."""

import pytest

from tests.support.agent import NOTE
from tests.support.programs import practice_site
from tests.support.specs import TEXT, discover, thing
from watcher.demo.site import TOKEN


@pytest.mark.slow
def test_the_practice_site_gives_a_passing_cycle_and_a_probe_of_its_tools(project):
    project.env["SITE_TOKEN"] = TOKEN
    with practice_site(project.folder / "site.log", ttl=0) as url:
        arguments = ["mcp", "--target", "site", "--try"]
        found = discover(project, *arguments, "--url", f"{url}/mcp")
        assert list(found.probes["site-article"]["steps"]) == [
            "create",
            "read",
            "list",
            "delete",
            "find",
        ]
        runs = project.write(found.text).json("run")
        assert {run["probe"]: run["outcome"] for run in runs} == {
            "site-tools": "pass",
            "site-article": "pass",
        }
        assert discover(project, *arguments).probes == {}


def test_without_a_trial_no_tool_is_called_and_the_rest_are_listed(project, agent):
    new = thing("text", text=TEXT)
    agent.tools = [
        {"name": f"{verb}{noun}", "inputSchema": new if verb == "add" else NOTE}
        for noun in ("Note", "_invoice")
        for verb in ("add", "get", "remove")
    ]
    agent.tools.insert(0, {"name": "removeNotes", "inputSchema": thing("ids")})
    agent.tools.append({"name": "translate", "inputSchema": new})
    found = discover(project.write({"targets": agent.targets}), "mcp", "--target", "agent")
    assert {name: probe.get("paused") for name, probe in found.probes.items()} == {
        "agent-tools": None,
        "agent-note": True,
    }
    assert agent.calls == []
    assert [each in found.comments for each in ("it may reach money", "translate")] == [True, True]
