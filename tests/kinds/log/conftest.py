"""A log probe whose memory passes from run to run, as it does under the daemon."""

import json
import os
import time

import pytest

from watcher.model.run import Trigger
from watcher.monitoring.state import ProbeState


class Watch:
    def __init__(self, project):
        self.project, self.folder, self.memory = project, project.folder, None
        self.settings = {
            "file": "calls.csv",
            "from": "start",
            "tool_field": "tool",
            "tools_from": ["search", "fetch"],
        }

    def write(self, content, name="calls.csv", *, mode="wb", age=0):
        path = self.folder / name
        with path.open(mode) as stream:
            stream.write(content.encode() if isinstance(content, str) else content)
        if age:
            os.utime(path, (time.time() - age,) * 2)
        return path

    def append(self, content, name="calls.csv", **options):
        return self.write(content, name, mode="ab", **options)

    async def run(self, *, manual=False, targets=None, **settings):
        """Settings stay for later runs; None removes one."""
        self.settings = {k: v for k, v in (self.settings | settings).items() if v is not None}
        probe = {"name": "p", "kind": "log", "settle": "1h", "timeout": "2m"} | self.settings
        config = self.project.write({"probes": [probe], "targets": targets or {}}).load()
        trigger = Trigger.MANUAL if manual else Trigger.SCHEDULE
        async with self.project.runner() as runner:
            self.finished = await runner.run(
                config, config.probes["p"], trigger, state=ProbeState(memory=self.memory)
            )
        if self.finished.memory is not None and not manual:
            self.memory = json.loads(json.dumps(self.finished.memory))
        assert "crashed" not in self.finished.run.summary
        return self.finished.run

    async def findings(self, **settings):
        """Of a run that had no trouble with reading."""
        run = await self.run(**settings)
        assert "probe_error" not in run.reasons, run.summary
        return run.details["findings"]


@pytest.fixture
def watch(project):
    return Watch(project)
