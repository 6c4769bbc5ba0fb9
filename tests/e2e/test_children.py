"""kill -9 of the watcher ends whatever it had started."""

import os
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.fleet import Fleet
from tests.support.processes import children, descendants, is_running
from tests.support.programs import eventually, program
from tests.support.servers import HANG_UP

# `timeout` moves to a process group of its own.
STUBBORN = """\
trap '' TERM HUP PIPE
sleep 170 &
timeout 170 sh -c "touch $1; exec sleep 170" &
wait
"""
MCP = {"targets": {"agent": {"mcp": {"command": ["sh", "stubborn.sh", "server"]}}}}


def checker(name, **more):
    command = ["sh", "stubborn.sh", name]
    return {"name": name, "kind": "command", "command": command, "timeout": 150} | more


def write(project, *probes, **top):
    (project.folder / "stubborn.sh").write_text(STUBBORN)
    project.write({"probes": list(probes), **top})


def await_files(project, *names):
    eventually(lambda: all((project.folder / name).exists() for name in names), 60)


@contextmanager
def none_left_of(process):
    """Every descendant that it has now must end soon after the block."""
    started = descendants(process.pid)
    try:
        yield started
        eventually(lambda: not any(map(is_running, started)), 60)
    finally:
        for pid in filter(is_running, started):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def test_checkers_controls_and_servers_end_with_serve(project):
    controlled = checker("controlled", controls={"good": [["control"]]})
    tool = {"name": "tool", "kind": "flow", "timeout": 150}
    tool["steps"] = {"call": {"target": "agent", "tool": "add"}}
    write(project, checker("check"), controlled, tool, **MCP)
    with project.serve() as served:
        await_files(project, "check", "control", "server")
        with none_left_of(served.process) as started:
            assert len(started) >= 12
            served.kill()


def test_a_checker_ends_with_run(project):
    write(project, checker("check"))
    with project.start("run", log=project.folder / "log") as process:
        await_files(project, "check")
        with none_left_of(process):
            process.kill()


def test_a_checker_ends_with_a_worker(project, postgres_url):
    write(project, checker("check"))
    with Fleet(project, postgres_url) as fleet:
        worker = fleet.worker("w")
        fleet.scheduler()
        await_files(project, "check")
        with none_left_of(worker):
            worker.kill()


def test_a_lost_guardian_is_replaced_by_one_that_knows_the_running_children(project):
    write(project, checker("check"), checker("quick", command=["true"]))
    with project.serve() as served:
        await_files(project, "check")
        eventually(lambda: served.runs("quick"))
        lines = {p: Path(f"/proc/{p}/cmdline").read_bytes() for p in children(served.process.pid)}
        [guardian] = (pid for pid, line in lines.items() if b"guardian.py" in line)
        os.kill(guardian, signal.SIGKILL)
        eventually(lambda: not is_running(guardian))
        assert project.cli("trigger", "quick").returncode == 0
        eventually(lambda: len(served.runs("quick")) >= 2)
        with none_left_of(served.process):
            served.kill()


@pytest.mark.timeout(300)
def test_chromium_and_its_driver_end_with_the_watcher(project, server):
    def hang(_):
        site.closing.wait(200)
        return HANG_UP

    program("chromium", "chromium")
    site = server(hang)
    probe = {"name": "p", "kind": "flow", "timeout": 150, "steps": {"see": {"page": site.url}}}
    browser = {"args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]}
    write(project, probe, browser=browser)
    with project.start("run", log=project.folder / "log") as process:
        eventually(lambda: site.requests, 120)
        with none_left_of(process) as started:
            assert len(started) >= 3
            process.kill()
