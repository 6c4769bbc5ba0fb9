"""Each command of the guide, typed into one shell, prints what the guide says."""

import os
import re
import signal
import subprocess
from contextlib import suppress

import httpx

from tests.support.programs import eventually, program
from tests.support.project import ROOT
from tests.support.servers import free_port

_STEP = re.compile(r"```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)


def is_up(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success


def test_a_newcomer_gets_from_install_to_a_page_and_a_review(tmp_path):
    program("curl", "curl")
    site, watcher = free_port(), free_port()
    guide = (ROOT / "docs/guide.md").read_text()
    guide = re.sub("8100|9810", lambda port: str(site if port[0] == "8100" else watcher), guide)
    awaited = [f"http://127.0.0.1:{site}/", f"http://127.0.0.1:{watcher}/api/v1/runs"]
    env = {k: v for k, v in os.environ.items() if not re.match(r"WATCHER_|MAKE|\w+_proxy", k, re.I)}
    options = {"cwd": ROOT, "env": env | {"TMPDIR": str(tmp_path)}, "start_new_session": True}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["bash"], text=True, **options, **pipes) as shell:
        try:
            for commands, shown in _STEP.findall(guide):
                print(
                    f"{commands}\nstatus=$?; echo; echo END $status", file=shell.stdin, flush=True
                )
                printed = ""
                while not (line := shell.stdout.readline()).startswith("END "):
                    assert line, printed
                    printed += line
                assert int(line.split()[1]) == int(shown.startswith("FAIL")), printed
                for wanted in shown.splitlines():
                    pattern = ".*".join(map(re.escape, re.split(" ?… ?", wanted)))
                    assert re.search(pattern, printed), printed
                if commands.endswith("&\n"):
                    eventually(lambda: is_up(awaited[0]), 60)
                    del awaited[0]
            assert "Traceback" not in shell.communicate("wait\n", 60)[0]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
