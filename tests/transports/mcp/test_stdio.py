"""MCP servers as child processes, however they behave."""

import json
import sys
from pathlib import Path

import pytest

from tests.support import sdk_server
from tests.support.agent import CYCLE
from tests.support.programs import eventually

CALL = {"target": "agent", "tool": "add", "timeout": "4s"}


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_a_cycle_passes_on_a_noisy_server_that_is_ended_afterwards(project):
    target = {"mcp": {"command": [sys.executable, sdk_server.__file__]}}
    project.write(
        {"targets": {"agent": target}, "probes": [CYCLE | {"name": "p", "timeout": "90s"}]}
    )
    result = project.cli("run", "--json")
    run = json.loads(result.stdout)
    assert (run["outcome"], result.stderr) == ("pass", "")
    [shown] = project.json("show", run["id"])
    assert is_gone(shown["evidence"]["visits"][-1]["values"]["id"])


@pytest.mark.parametrize(
    ("script", "reason", "said"),
    [
        (
            "echo 'no such database' >&2; exec >&-; sleep 0.5; exit 3",
            "connection_lost",
            "no such database",
        ),
        ("trap '' TERM; sleep 300", "timeout", "no reply"),
        ("yes noise", "too_large", "max_body"),
        ("exec tr -d '\\n' </dev/zero", "too_large", "max_body"),
        ("yes noise >&2", "timeout", "noise"),
    ],
)
@pytest.mark.slow
async def test_a_bad_server_gets_a_verdict_and_leaves_no_process(project, script, reason, said):
    command = ["sh", "-c", f"sleep 300 >/dev/null 2>&1 & echo $$ $! >pids; {script}"]
    run = await project.run(
        CALL, targets={"agent": {"mcp": {"command": command}, "max_body": 20_000}}
    )
    assert (run.reason, run.reached, said in run.summary) == (reason, "not_sent", True), run.summary
    eventually(lambda: all(map(is_gone, (project.folder / "pids").read_text().split())), 10)


async def test_a_server_that_is_not_installed_is_the_probes_own_fault(project):
    run = await project.run(CALL, targets={"agent": {"mcp": {"command": ["no-such-server"]}}})
    assert (run.reason, "no-such-server could not be started" in run.summary) == (
        "probe_error",
        True,
    )


async def test_a_server_gets_its_own_variables_alone_and_its_secrets_are_removed(
    project, monkeypatch
):
    monkeypatch.setenv("WATCHER_TOKEN", "the-watchers-own")
    script = 'echo "[$WATCHER_TOKEN] [$API_KEY]" >&2; sleep 0.5'
    target = {"mcp": {"command": ["sh", "-c", script], "env": {"API_KEY": "hunter2hunter2"}}}
    assert "[] [[removed]]" in (await project.run(CALL, targets={"agent": target})).summary
