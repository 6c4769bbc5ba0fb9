"""Fixtures that tests share."""

import gc
from contextlib import ExitStack

import pytest
from hypothesis import settings

from tests.support.agent import Agent
from tests.support.cms import Cms
from tests.support.postgres import postgres
from tests.support.project import Project
from tests.support.servers import serving
from watcher.transports.clock import StallMeter

pytest.register_assert_rewrite("tests.support.services", "tests.support.specs")
pytest_plugins = ["tests.support.marking", "tests.support.pagers", "tests.support.paging"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported lasts the whole session, so the garbage collector need never visit it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)  # as in the daemon
        gc.enable()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, forking=True)


@pytest.fixture
def server():
    """Call it with a script to start a server that lasts as long as the test."""
    with ExitStack() as servers:
        yield lambda script, **options: servers.enter_context(serving(script, **options))


@pytest.fixture
def steady(monkeypatch):
    """No stall is measured, so that a loaded machine excuses no timeout."""
    monkeypatch.setattr(StallMeter, "seconds", 0.0)


@pytest.fixture
def cms(server):
    """A Cms, with its `server` and the `targets` that name it."""
    store = Cms()
    store.server = server(store)
    store.targets = {"cms": {"base_url": store.server.url}}
    return store


@pytest.fixture
def agent(server):
    """An MCP server, with its `server` and the `targets` that name it."""
    scripted = Agent()
    scripted.server = server(scripted)
    scripted.targets = {"agent": {"mcp": {"url": f"{scripted.server.url}/mcp"}}}
    return scripted


@pytest.fixture(scope="session")
def postgres_server():
    with postgres() as started:
        yield started


@pytest.fixture
def postgres_url(postgres_server):
    """Of an empty database."""
    return postgres_server.new_database()
