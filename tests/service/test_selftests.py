"""The daemon's self-tests: when they run, in which order, and how many at once."""

import asyncio
from contextlib import asynccontextmanager
from functools import partial

from tests.support.servers import Answer
from watcher.model.run import Trigger
from watcher.service import selftests as proving
from watcher.service.recorder import Recorder, record_run
from watcher.service.selftests import SelfTester
from watcher.service.store_cache import StoreCache


class Parts:
    def __init__(self, runner, config):
        self.runner, self.recorder = runner, Recorder(runner, config, lambda _: None)
        self.cache = StoreCache(runner.store, self.recorder)
        self.tester = SelfTester(runner.store, self.recorder, self.cache)

    async def run(self):
        config = self.recorder.config
        for probe in config.probes.values():
            finished = await self.runner.run(config, probe, Trigger.SCHEDULE)
            change = partial(record_run, probe=probe, finished=finished, slot=None)
            await self.recorder.change(probe.name, change)

    async def tick(self):
        await self.tester.tick(self.recorder.config)
        await self.cache.refresh()
        return dict(self.cache.proofs)


@asynccontextmanager
async def daemon(project, monkeypatch, *probes, **top):
    waits, sleep = [], asyncio.sleep
    monkeypatch.setattr(proving.asyncio, "sleep", lambda s: waits.append(s) or sleep(0))
    config = project.write({"probes": list(probes), **top}).load()
    async with project.runner() as runner:
        parts = Parts(runner, config)
        parts.waits = waits
        await parts.recorder.adopt(config, restarted=True)
        yield parts


async def test_a_probe_is_proven_once_for_each_settings_after_a_pass(project, server, monkeypatch):
    probe = {"name": "p", "kind": "http", "url": server(lambda _: Answer()).url}
    async with daemon(project, monkeypatch, probe) as parts:
        assert await parts.tick() == {}
        await parts.run()
        first = await parts.tick()
        await parts.run()
        assert first["p"].ok
        assert await parts.tick() == first

        config = project.write({"probes": [probe | {"expect": {"status": 200}}]}).load()
        await parts.recorder.adopt(config, restarted=False)
        assert await parts.tick() == first
        await parts.run()
        assert (await parts.tick())["p"].fingerprint == config.fingerprint(config.probes["p"])


async def test_a_failure_is_logged_and_tried_again_with_the_next_kept_pass(
    project, server, monkeypatch, caplog
):
    url = server(lambda _: Answer(200, "hi")).url
    probe = {"name": "p", "kind": "http", "url": url, "expect": {"text": {"matches": ".*"}}}
    async with daemon(project, monkeypatch, probe) as parts:
        await parts.run()
        first = await parts.tick()
        await parts.run()
        assert await parts.tick() == first
        monkeypatch.setattr("watcher.store.runs._PASS_RENEWED_AFTER", 0.0)
        await parts.run()
        assert (await parts.tick())["p"].at > first["p"].at
    assert not first["p"].ok
    assert "p: the self-test failed: no defect trips the check text" in caplog.text


async def test_a_checker_that_loses_its_teeth_loses_its_proof_until_it_is_repaired(
    project, monkeypatch
):
    script, sound = project.folder / "check.sh", '[ "$1" != bad ] || exit 2'
    probe = {"name": "p", "kind": "command", "command": ["sh", "check.sh"]}
    async with daemon(project, monkeypatch, probe | {"controls": {"bad": ["bad"]}}) as parts:
        results = []
        for text in (sound, "true", sound):
            script.write_text(text)
            await parts.run()
            results.append((await parts.tick())["p"].ok)
    assert results == [True, False, True]


async def test_promised_probes_come_first_and_work_is_paid_for_with_rest(project, monkeypatch):
    monkeypatch.setattr(proving, "SHARE", 0.001)
    jobs = [{"name": f"job{n}", "kind": "heartbeat"} for n in range(5)]
    promise = {"name": "a", "text": "It runs.", "tolerance": "never", "probes": ["job3"]}
    promises = [promise | {"detect_within": "1d"}]
    async with daemon(project, monkeypatch, *jobs, promises=promises) as parts:
        assert list(await parts.tick()) == ["job3"]
        assert parts.waits[-1] > 0
        monkeypatch.setattr(proving, "SHARE", 1000.0)
        assert len(await parts.tick()) == 5
