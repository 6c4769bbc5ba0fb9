"""Real databases for the tests of SQL and Redis."""

from contextlib import ExitStack

import pytest

from tests.support.databases import Articles, mariadb, redis_server
from tests.support.relays import relay_to


@pytest.fixture(scope="session")
def mariadb_server(tmp_path_factory):
    with mariadb(tmp_path_factory.mktemp("mariadb")) as started:
        yield started


_REAL = [pytest.param(each, marks=pytest.mark.program) for each in ("postgres", "mariadb")]


def _articles(request, folder):
    if request.param == "sqlite":
        return Articles(f"sqlite:///{folder}/site.db").fill()
    return Articles(request.getfixturevalue(f"{request.param}_server").new_database()).fill()


@pytest.fixture(params=[*_REAL, "sqlite"])
def articles(request, tmp_path):
    return _articles(request, tmp_path)


@pytest.fixture(params=_REAL)
def served_articles(request, tmp_path):
    return _articles(request, tmp_path)


@pytest.fixture
def keys(tmp_path):
    with redis_server(tmp_path) as started:
        yield started


@pytest.fixture
def relay():
    with ExitStack() as relays:
        yield lambda port: relays.enter_context(relay_to(port))


@pytest.fixture
def on_postgres(postgres_url):
    return Articles(postgres_url).fill()


@pytest.fixture
def on_mariadb(mariadb_server):
    return Articles(mariadb_server.new_database()).fill()
