"""The watcher's own command on the reference MCP servers: `make mcp-servers`."""

import socket
import subprocess
from pathlib import Path

import pytest

from tests.real.installing import CACHE
from tests.support.programs import eventually, program, started

VERSION = "2026.8.31"

# server-everything has no option for its address, and would listen on every interface.
ON_LOOPBACK = """
const net = require("node:net");
const original = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, ...rest) {
  this.once("listening", () => console.log(`bound to ${this.address().address}`));
  const callback = rest.find((each) => typeof each === "function");
  return original.call(this, { port: Number(port), host: "127.0.0.1" }, callback);
};
"""


@pytest.fixture(scope="module")
def scripts():
    """Each server's entry point, by its short name."""
    folder = CACHE / f"mcp-servers-{VERSION}"
    packages = {name: f"@modelcontextprotocol/server-{name}" for name in ("memory", "everything")}
    found = {name: folder / "node_modules" / p / "dist/index.js" for name, p in packages.items()}
    if not all(map(Path.exists, found.values())):
        folder.mkdir(parents=True, exist_ok=True)
        install = [program("npm", "npm"), "install", "--ignore-scripts", "--no-audit", "--no-fund"]
        pinned = [f"{package}@{VERSION}" for package in packages.values()]
        subprocess.run([*install, "--prefix", folder, *pinned], check=True)
    return found


@pytest.fixture
def everything(scripts, tmp_path):
    """Its URL. One of its tools returns its environment, so it gets nothing but its port."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    preload, log = tmp_path / "loopback.cjs", tmp_path / "everything.log"
    preload.write_text(ON_LOOPBACK)
    command = [program("node", "nodejs"), "-r", preload, scripts["everything"], "streamableHttp"]
    with started(command, log, env={"PORT": str(port)}):
        eventually(lambda: "bound to 127.0.0.1" in log.read_text(), 60)
        yield f"http://127.0.0.1:{port}/mcp"


def run_once(project, probe, server):
    probes = [{"name": "p", "target": "server"} | probe]
    (run,) = project.write({"targets": {"server": {"mcp": server}}, "probes": probes}).json("run")
    print(f"\n{run['kind']}: {run['outcome']} in {run['duration_seconds']:.1f} s: {run['summary']}")
    return run


def test_a_cycle_passes_on_server_memory_and_leaves_only_what_was_there(project, scripts):
    graph = project.folder / "memory.jsonl"
    theirs = '{"type":"entity","name":"theirs","entityType":"note","observations":[]}'
    graph.write_text(theirs)
    entity = {"name": "{{ marker }}", "entityType": "canary", "observations": []}
    steps = {
        "create": {
            "tool": "create_entities",
            "arguments": {"entities": [entity]},
            "expect": {"json": {"$.entities[0].name": "{{ marker }}"}},
        },
        "read": {"tool": "open_nodes", "arguments": {"names": ["{{ marker }}"]}},
        "list": {"tool": "read_graph"},
        "delete": {
            "tool": "delete_entities",
            "arguments": {"entityNames": ["{{ marker }}"]},
            "expect": {"json": {"$.success": True}},
        },
    }
    order = ["create", "read", "read", "list", "delete", "list", "read"]
    server = {
        "command": [program("node", "nodejs"), str(scripts["memory"])],
        "env": {"MEMORY_FILE_PATH": str(graph)},
    }

    run = run_once(project, {"kind": "cycle", "order": order, "steps": steps}, server)

    assert (run["outcome"], run["reached"]) == ("pass", "verified")
    assert {w["reader"] for w in run["windows"] if w["after"] == "delete" and w["proven"]} == {
        "read",
        "list",
    }
    assert graph.read_text().strip() == theirs


def test_the_tools_of_server_everything_pass_twice_and_a_missing_one_is_named(project, everything):
    probe, server = {"kind": "tools", "require": ["echo", "get-tiny-image"]}, {"url": everything}

    outcomes = [run_once(project, probe, server)["outcome"] for _ in range(2)]
    missing = run_once(project, probe | {"require": ["echo", "shout"]}, server)

    assert outcomes == ["pass", "pass"]
    assert missing["reasons"] == ["tool_missing"]
    assert "shout" in missing["summary"]


def test_server_everything_answers_a_call_and_its_error_is_no_pass(project, everything):
    def echo(arguments):
        step = {"tool": "echo", "arguments": arguments, "expect": {"text": {"contains": "hello"}}}
        return run_once(project, {"kind": "flow", "steps": {"echo": step}}, {"url": everything})

    assert echo({"message": "hello"})["outcome"] == "pass"
    assert echo({})["outcome"] == "fail"
