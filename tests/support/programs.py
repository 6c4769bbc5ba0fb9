"""Outside programs that tests run against, and waiting for things to happen."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

UNMARKED = "TEST_IS_UNMARKED"
"""The variable that is set during a test which lacks the marker `program`."""


def program(name, package):
    """Its path. A missing one skips the test, except in CI."""
    if UNMARKED in os.environ:
        pytest.fail(f"this test needs {name}, so give it the marker `program`")
    if path := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin"):
        return path
    message = f"{name} is not installed (Debian package: {package})"
    if os.environ.get("CI"):
        pytest.fail(message)
    pytest.skip(message)


def eventually(condition, seconds=30):
    """The first true value of `condition()`."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, f"still {value!r} after {seconds} s"
        time.sleep(0.05)
    return value


@contextmanager
def started(command, log, **options):
    """A process, with its output in the file `log`, that ends with the block."""
    with log.open("ab") as stream:
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=subprocess.STDOUT,
            **options,
        )
    with ending(process):
        yield process


@contextmanager
def listening(command, log, address, **options):
    """Like `started`, once it takes connections at the address."""
    with started(command, log, **options) as process:

        def answers():
            assert process.poll() is None, log.read_text()
            with socket.socket() as client:
                return client.connect_ex(address) == 0

        eventually(answers, 60)
        yield process


@contextmanager
def practice_site(log, ttl):
    """Its URL."""
    with started([sys.executable, "-m", "watcher.demo", "--port", 0, "--ttl", ttl], log):
        yield eventually(lambda: re.search(r"listening on (\S+)\n", log.read_text()), 60)[1]


@contextmanager
def ending(process):
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
