"""A project whose runs are stored, to be self-tested and replayed in-process."""

import time
from contextlib import closing

from watcher.model.run import Trigger
from watcher.selftest.replay import replay
from watcher.selftest.selftest import positive_controls, selftest
from watcher.store import runs
from watcher.store.connect import connect


class Bench:
    def __init__(self, project):
        self.project, self.probe, self.top, self.last = project, {}, {}, None

    def set(self, top=None, **settings):
        """Changes the probe `p`, key by key. None removes one."""
        merged = {"name": "p", "kind": "http"} | self.probe | settings
        self.probe = {key: value for key, value in merged.items() if value is not None}
        self.top |= top or {}
        self.project.write({"probes": [self.probe], **self.top})
        return self

    async def run(self, name="p"):
        config = self.project.load()
        async with self.project.runner() as runner:
            return self.keep(await runner.run(config, config.probes[name], Trigger.MANUAL))

    def keep(self, finished):
        with closing(connect(str(self.project.db))) as database, database.writing() as c:
            runs.add_uncounted(c, finished)
        self.last = finished.run
        return finished.run

    def _read(self, work):
        with closing(connect(str(self.project.db))) as database, database.reading() as c:
            return work(c)

    def selftest(self, name="p"):
        config = self.project.load()
        candidates = self._read(lambda c: positive_controls(c, name))
        test = selftest(config, config.probes[name], candidates, time.time())
        assert "crashed" not in test.summary
        return test

    def replay(self):
        stored = self._read(lambda c: runs.evidence_of(c, self.last.id))
        record = replay(self.project.load(), self.last, stored).record()
        assert "crashed" not in record["summary"]
        return record

    async def proven(self, name="p"):
        """Run, and see that the pass replays alike and proves the probe."""
        run = await self.run(name)
        assert run.outcome != "fail", run.summary
        assert self.replay()["changed"] is False, self.replay()["summary"]
        test = self.selftest(name)
        assert test.result == "proven", test.summary
        return test


def catchers(test):
    return {each.defect: list(each.caught_by) for each in test.trials}
