"""`python -m watcher.demo` as a real process."""

import re
import socket
import subprocess
import sys

import httpx
import pytest

from watcher.demo.site import TOKEN

COMMAND = [sys.executable, "-m", "watcher.demo"]


def refusal(*arguments):
    result = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, timeout=30)
    assert (result.returncode, result.stdout) == (2, "")
    return result.stderr


def test_it_serves_on_the_port_that_it_prints():
    arguments = [
        "--port",
        "0",
        "--ttl",
        "7",
        "--fault",
        "stale-read",
        "stale-list",
        "--fault",
        "bare-delete",
    ]
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            line = process.stdout.readline()
            announced = re.fullmatch(r"listening on (http://127\.0\.0\.1:\d+)\n", line)
            assert announced
            with httpx.Client(base_url=announced[1], trust_env=False) as client:
                faults = client.get("/faults").json()
                reply = client.get("/api/articles", headers={"Authorization": f"Bearer {TOKEN}"})
        finally:
            process.terminate()
    on = [fault["name"] for fault in faults if fault["on"]]
    assert on == ["stale-read", "stale-list", "bare-delete"]
    assert reply.headers["Cache-Control"] == "max-age=7"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--port 0 --fault typo", "the known ones are stale-read"),
        ("--port 0 --ttl nan", "expected a finite number of seconds"),
        ("--port 70000", "expected 0 to 65535"),
        ("--port 0 --watcher http://127.0.0.1:1", "give both, or neither"),
        ("--port 0 --webhook inbox", "loopback IP address"),
    ],
)
def test_bad_usage_exits_2(arguments, message):
    assert message in refusal(*arguments.split())


def test_a_busy_port_exits_2():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "cannot listen" in refusal("--port", str(busy.getsockname()[1]))
