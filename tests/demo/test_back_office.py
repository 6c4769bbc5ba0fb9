"""What goes on behind the practice site."""

import json

from watcher.demo import back_office
from watcher.demo.site import Site


def test_the_agents_log_is_rotated_and_loses_no_call(tmp_path, monkeypatch):
    monkeypatch.setattr(back_office, "MAX_LOG_BYTES", 150)
    site = Site()
    staff = back_office.Office(site, tmp_path, "")
    for on in (False, True, False):
        site.faults.switch("unknown-tool-calls", on)
        staff.run_agent()

    def outcomes(name):
        lines = (tmp_path / "office" / name).read_text().splitlines()
        return [json.loads(line)["outcome"] for line in lines]

    assert outcomes("tool-calls.old") == ["ok", "unknown_tool"]
    assert outcomes("tool-calls.jsonl") == ["ok"]
