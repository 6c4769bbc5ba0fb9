"""The watcher works when installed outside the checkout, from a wheel and from a git URL."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cms import THEIRS, cycle
from tests.support.programs import program
from tests.support.project import ROOT

UV = Path(sys.executable).with_name("uv")
pytestmark = [pytest.mark.timeout(600), pytest.mark.program]  # uv, and a package index


def call(*command, cwd):
    # GIT_DIR and its kin, set inside a hook, would aim git at the checkout.
    ours = ("WATCHER_", "PYTHONPATH", "VIRTUAL_ENV", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    result = subprocess.run(
        list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True, timeout=500
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def wheel(folder):
    call(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", folder, cwd=ROOT)
    (built,) = folder.glob("*.whl")
    return built


def git_url(folder):
    """A repository of the files as they are now, committed or not."""
    git = program("git", "git")
    ignored = shutil.ignore_patterns(".git", ".venv", ".*_cache", ".hypothesis", "__pycache__")
    shutil.copytree(ROOT, folder, ignore=ignored)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    call(git, "init", cwd=folder)
    call(git, "add", ".", cwd=folder)
    call(git, *author, "commit", "--no-gpg-sign", "--no-verify", "-m", "Snapshot", cwd=folder)
    return f"git+{folder.as_uri()}"


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".pyc")
    return {str(file.relative_to(folder)): file.read_text() for file in files}


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_watcher_writes_the_examples_and_runs_a_cycle(source, project, cms, tmp_path):
    venv, lock = tmp_path / "venv", ROOT / "requirements.lock"
    package = source(tmp_path / "source")
    call(UV, "venv", "--python", sys.executable, venv, cwd=tmp_path)
    call(UV, "pip", "install", "--python", venv, "--constraints", lock, package, cwd=tmp_path)
    shutil.rmtree(tmp_path / "source")
    watcher = venv / "bin/watcher"

    where = call(venv / "bin/python", "-c", "import watcher; print(watcher.__file__)", cwd=tmp_path)
    assert Path(where.strip()).is_relative_to(venv)

    call(watcher, "init", "new", cwd=tmp_path)
    call(watcher, "validate", cwd=tmp_path / "new")
    assert "wordpress.yaml" in contents(tmp_path / "new/probes")
    assert contents(tmp_path / "new/probes") == contents(ROOT / "probes")
    assert contents(tmp_path / "new/alerts") == contents(ROOT / "alerts")
    assert contents(tmp_path / "new/dashboards") == contents(ROOT / "dashboards")

    project.write({"targets": cms.targets, "probes": [cycle()]})
    run = json.loads(call(watcher, "run", "--json", cwd=project.folder))
    assert (run["kind"], run["outcome"]) == ("cycle", "pass")
    assert {"POST /things", "DELETE /things/3"} <= set(cms.server.lines)
    assert cms.things == THEIRS
