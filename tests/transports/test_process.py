"""A child process is as its command alone would make it, and takes its whole session with it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import is_running
from tests.support.programs import eventually, program
from watcher.transports import guardian, process
from watcher.transports.process import ProcessEnding

ENV = {"PATH": os.defpath}
STRAY = "timeout 170 sh -c 'echo $$ > pid; mv pid stray; exec sleep 170' &"
STRAY += " until [ -e stray ]; do sleep 0.01; done"


async def shell(script, folder):
    return await process.run(Path("/bin/sh"), ["-c", script], folder, ENV, 60)


@pytest.mark.parametrize(
    "script",
    [
        "exit 7",
        "kill -USR1 $$",
        "env; cat",
        "ls /proc/$$/fd",
        "exec grep -E 'SigBlk|SigIgn' /proc/self/status",
        "kill -TERM -$$; sleep 5",
    ],
)
async def test_it_is_as_if_nothing_guarded_it(tmp_path, script):
    options = {"cwd": tmp_path, "env": ENV, "stdin": subprocess.DEVNULL, "start_new_session": True}
    alone = subprocess.run(["/bin/sh", "-c", script], capture_output=True, **options)
    ended = await shell(script, tmp_path)
    assert (ended.status, ended.stdout) == (alone.returncode, alone.stdout)


async def test_a_missing_program_is_not_started(tmp_path):
    ended = await process.run(tmp_path / "absent", [], tmp_path, ENV, 60)
    assert (ended.ending, ended.stderr) == (ProcessEnding.NOT_STARTED, b"No such file or directory")


@pytest.mark.parametrize("platform", ["linux", "darwin"])
async def test_a_group_that_it_made_ends_with_it(tmp_path, monkeypatch, platform):
    program("ps", "procps")
    monkeypatch.setattr(guardian.sys, "platform", platform)
    assert (await shell(STRAY, tmp_path)).status == 0
    eventually(lambda: not is_running(int((tmp_path / "stray").read_text())))


def test_the_guardian_spares_a_session_that_it_was_told_is_over():
    def sleeper():
        return subprocess.Popen(["sleep", "60"], start_new_session=True)

    with sleeper() as over, sleeper() as running:
        told = f"{over.pid}\n{running.pid}\n-{over.pid}\n"
        subprocess.run([sys.executable, "-I", guardian.__file__], input=told.encode(), check=True)
        over.terminate()
        running.terminate()
        assert (over.wait(), running.wait()) == (-15, -9)
