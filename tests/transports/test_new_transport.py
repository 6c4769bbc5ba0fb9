"""A transport is one class and one row: `shelf.py` adds nothing else, and all of this works."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

THEIRS = '{"id": 1, "label": "theirs"}'
STEPS = {
    "create": {"do": "put", "item": "canary {{ marker }}", "capture": {"id": "$.id"}},
    "read": {"do": "get", "item": "{{ id }}"},
    "delete": {"do": "drop", "item": "{{ id }}"},
}


class Shelved:
    def __init__(self, project):
        self.project, self.folder = project, project.folder / "shelf"
        self.folder.mkdir()
        (self.folder / "1").write_text(THEIRS)
        self.write(STEPS)

    def write(self, steps):
        stale = {"poll": "20ms", "watch": "200ms"}
        probe = {"name": "p", "kind": "cycle", "target": "t", "steps": steps, "stale": stale}
        target = {"shelf": str(self.folder), "shelf_code": "open-sesame"}
        promise = {"name": "fresh", "probes": ["p"]}
        self.project.write({"probes": [probe], "targets": {"t": target}, "promises": [promise]})

    def cli(self, *arguments):
        command = [sys.executable, Path(__file__).with_name("shelf.py"), *arguments]
        return subprocess.run(command, cwd=self.project.folder, capture_output=True, text=True)

    def json(self, *arguments):
        result = self.cli(*arguments, "--json")
        assert result.stdout, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    @property
    def items(self):
        return [file.read_text() for file in sorted(self.folder.iterdir())]


@pytest.fixture
def shelf(project):
    return Shelved(project)


def test_its_cycle_passes_is_proven_and_covers_a_promise(shelf):
    [run] = shelf.json("run")
    assert (run["outcome"], run["reached"], shelf.items) == ("pass", "verified", [THEIRS])
    assert [(w["after"], w["proven"]) for w in run["windows"]] == [
        ("create", True),
        ("delete", True),
    ]
    assert [each["state"] for each in shelf.json("coverage")] == ["unproven"]
    [test] = shelf.json("selftest")
    assert test["result"] == "proven"
    caught = {each["defect"]: each["caught_by"] for each in test["defects"]}
    assert caught["read still returned the object 0.02 s after delete"] == ["stale_read"]
    assert [each["state"] for each in shelf.json("coverage")] == ["covered"]


def test_its_leftover_is_listed_without_its_secret_and_then_removed(shelf):
    (lock := shelf.project.folder / "locked").touch()
    [run] = shelf.json("run")
    assert ("cleanup_failed" in run["reasons"], len(shelf.items)) == (True, 2)
    assert "locked: [removed]" in run["summary"]
    lock.unlink()
    shelf.project.write(
        {
            "probes": [{"name": "other", "kind": "heartbeat"}],
            "targets": {"renamed": {"shelf": str(shelf.folder), "shelf_code": "open-sesame"}},
        }
    )
    assert (shelf.cli("cleanup").returncode, shelf.items) == (0, [THEIRS])


def test_an_id_that_is_someone_elses_is_not_deleted(shelf):
    misleading = {"item": "1 {{ marker }}", "capture": {"id": {"regex": '"(1) '}}}
    shelf.write(STEPS | {"create": STEPS["create"] | misleading})
    [run] = shelf.json("run")
    assert "leads to another object" in run["summary"]
    assert shelf.items[0] == THEIRS


def test_the_keys_of_other_transports_are_refused_and_so_is_a_repeated_write(shelf):
    read = STEPS["read"] | {"method": "GET", "auth": False}
    shelf.write(STEPS | {"read": read})
    refused = shelf.cli("validate").stderr
    assert "read.method: does not apply to a step with `do`" in refused
    assert "read.auth: does not apply to a step with `do`" in refused
    shelf.write(STEPS | {"more": STEPS["create"]})
    assert "the default order would repeat more" in shelf.cli("validate").stderr


def test_a_create_that_got_no_reply_stays_listed(shelf):
    (shelf.project.folder / "silent").touch()
    [run] = shelf.json("run")
    assert (run["reason"], run["reached"], len(shelf.items)) == ("timeout", "sent", 2)
    assert [debt["settled"] for debt in shelf.json("cleanup")] == [False]
