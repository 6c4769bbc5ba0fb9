"""What people type for `note`, `record` and `silence`."""

import pytest


@pytest.mark.slow
def test_a_secret_is_not_stored_and_a_misspelt_promise_is_pointed_out(project):
    probe = {"name": "job", "kind": "heartbeat", "token": "the-ping-token"}
    project.write({"probes": [probe], "promises": [{"name": "backups"}]})
    times = ["--began", "2d ago", "--detected", "now"]
    result = project.cli(
        "record", "curl /ping/the-ping-token failed", *times, "--promise", "backup"
    )
    assert "curl /ping/[removed] failed" in result.stdout
    assert "did you mean 'backups'" in result.stderr
    assert b"the-ping-token" not in project.db.read_bytes()
