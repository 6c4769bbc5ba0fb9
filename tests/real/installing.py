"""Programs that are fetched once, and kept outside the repo."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "watcher-tests"


def prepare(what, *command):
    print(f"\n{what}, once, in {CACHE}", flush=True)
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=1200)
    if result.returncode:
        pytest.exit(f"{what} failed:\n{result.stdout}{result.stderr}", 2)


def from_conda_forge(program, package):
    """Its path: on PATH, or else where micromamba has installed it."""
    if on_path := shutil.which(program):
        return Path(on_path)
    name = package.partition("=")[0]
    prefix = CACHE / name
    # The program appears before its libraries do, so it is no sign of a finished install.
    finished = prefix / ".installed"
    if not finished.exists():
        if not (micromamba := shutil.which("micromamba")):
            pytest.exit(f"put {program} on PATH, or micromamba to install it", 2)
        shutil.rmtree(prefix, ignore_errors=True)
        options = ["--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"]
        prepare(f"installing {name}", micromamba, "create", *options, package)
        finished.touch()
    return prefix / "bin" / program


def from_pypi(program, requirement):
    """Its path, in an environment of its own."""
    prefix, uv = CACHE / requirement.replace("==", "-"), [sys.executable, "-m", "uv"]
    if not (finished := prefix / ".installed").exists():
        prepare(
            f"making room for {program}", *uv, "venv", "--clear", "--python", sys.executable, prefix
        )
        prepare(f"installing {program}", *uv, "pip", "install", "--python", prefix, requirement)
        finished.touch()
    return prefix / "bin" / program
