"""The table of commands, and what is imported before one is chosen."""

import subprocess
import sys

import pytest
from typer.testing import CliRunner

from watcher.cli.main import COMMANDS, app


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_nothing_heavy_is_imported_until_a_command_is_chosen(option):
    command = [sys.executable, "-X", "importtime", "-m", "watcher", option]
    result = subprocess.run(command, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "watcher.cli.main" in imported
    assert not imported & {"pydantic", "httpx", "sqlalchemy"}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_loads_and_its_help_opens_with_the_summary_that_is_listed(name):
    result = CliRunner().invoke(app, [name, "-h"], catch_exceptions=False)
    usage, summary, *_ = result.stdout.split("\n\n")
    assert result.exit_code == 0
    assert usage.split()[2] == name
    assert summary.split() == COMMANDS[name].split()


def test_a_misspelt_command_gets_a_suggestion():
    result = CliRunner().invoke(app, ["clenup"])
    assert (result.exit_code, "Did you mean 'cleanup'?" in result.stderr) == (2, True)
