"""One Chromium for each module, and runs of `page` steps in it."""

import pytest
import pytest_asyncio

from tests.support.chat import BROWSER
from tests.support.programs import program
from watcher.model.run import Trigger
from watcher.transports.browser.chromium import Chromium


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def chromium():
    """Starting one costs more than most of these tests."""
    program("chromium", "chromium")
    yield (shared := Chromium())
    await shared.aclose()


@pytest.fixture
def finish(project, chromium, steady):
    async def run(probe, **top):
        probes = [{"name": "p", "kind": "flow", "timeout": "60s"} | probe]
        config = project.write({"browser": BROWSER, "probes": probes, **top}).load()
        async with project.runner() as runner:
            own, runner.network.chromium = runner.network.chromium, chromium
            finished = await runner.run(config, config.probes["p"], Trigger.MANUAL)
            runner.network.chromium = own
        return finished

    return run


@pytest.fixture
def visit(finish):
    async def run(url, timeout="60s", **step):
        return (await finish({"timeout": timeout, "steps": {"see": {"page": url} | step}})).run

    return run
