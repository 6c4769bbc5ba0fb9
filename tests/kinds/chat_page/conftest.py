"""One Chromium for each module, and a practice chat page for each test."""

import pytest
import pytest_asyncio

from tests.support.chat import practice_chat, shared_runner


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def module_runner(tmp_path_factory):
    async with shared_runner(tmp_path_factory.mktemp("store")) as runner:
        yield runner


@pytest.fixture
def chat(module_runner, project, steady):
    with practice_chat(module_runner, project) as canary:
        yield canary
