"""Which tests `make check` leaves out, and what becomes of one that it should have."""

import os
import subprocess
import sys

from tests.support.programs import UNMARKED
from tests.support.project import ROOT

SAMPLES = """
import subprocess
import pytest
from tests.support import programs
from tests.support.programs import program

def helper(): return program("sh", "dash")

@pytest.fixture
def shell(): return helper()

def test_through_a_fixture(shell, request): assert request.node.get_closest_marker("program")
def test_of_a_daemon(request): assert request.node.get_closest_marker("slow") or request.serve
def test_plain(request): assert not list(request.node.iter_markers())
def test_hidden(): getattr(programs, "program")("sh", "dash")
def test_in_a_child(): subprocess.run("nginx -v", shell=True)
"""


def test_a_test_that_starts_a_program_is_marked_or_fails(tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_samples.py").write_text(SAMPLES)
    command = [sys.executable, "-m", "pytest", "-p", "tests.support.marking", "-rA", "-vv"]
    command += ["--import-mode=importlib", "--tb=no", f"--basetemp={tmp_path / 'temp'}"]
    env = os.environ | {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    del env[UNMARKED]
    said = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    for name in ("through_a_fixture", "of_a_daemon", "plain"):
        assert f"PASSED tests/test_samples.py::test_{name}" in said
    assert "test_hidden - Failed: this test needs sh" in said
    assert "test_in_a_child - Failed: this test started nginx" in said
