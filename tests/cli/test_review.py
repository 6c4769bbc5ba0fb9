"""`watcher review`: its formats and its arguments."""

import json

import pytest
from typer.testing import CliRunner

from tests.support import history as h
from watcher.cli.main import app
from watcher.cli.options import UsageError


def command(project, *arguments):
    places = ["-c", project.config_path, "--db", project.db]
    words = ["review", *map(str, (*arguments, *places))]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    return result.stdout


def test_the_format_goes_by_the_option_then_the_file_then_is_markdown(project):
    project.write(h.CONFIG)
    assert command(project).startswith("# Operations review")
    assert json.loads(command(project, "--json"))["decisions"][0]["kind"] == "no_data"
    for name, options, opening in [
        ("new/a.HTML", [], "<!doctype html>"),
        ("a.json", [], "{"),
        ("a.txt", [], "# "),
        ("b.html", ["--format", "md"], "# "),
    ]:
        assert command(project, "-o", project.folder / name, *options) == ""
        assert (project.folder / name).read_text().startswith(opening)
        assert (project.folder / name).stat().st_mode & 0o777 == 0o600
    assert not project.db.exists()


def test_a_month_is_understood_in_a_period_and_a_fault_and_a_probe_is_checked(project):
    project.write(h.CONFIG)
    times = ["--began", "2025-08", "--detected", "2 hours ago"]
    done = project.cli("record", "Wrong totals", *times, "--probe", "invoice")
    assert "did you mean" in done.stderr
    found = json.loads(command(project, "--json", "--since", "2025-08"))
    assert found["period"]["current"]["until"] == "2025-09-01T00:00:00.000Z"
    assert "2025-08-01T00:00:00" in done.stdout


def test_bad_arguments_are_refused(project):
    project.write(h.CONFIG)
    for arguments, said in [
        (["--format", "pdf"], "choose html, md or json"),
        (["--format", "html", "--json"], "disagree"),
        (["--until", "soon"], "--until: 'soon' is not a time"),
        (["-o", project.folder], "cannot write"),
        (["-o", project.db], "is the config or the database"),
    ]:
        with pytest.raises(UsageError, match=said):
            command(project, *arguments)
