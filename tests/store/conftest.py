"""The database that the store's tests run on."""

from contextlib import closing

import pytest

from watcher.store.database import Database


@pytest.fixture
def database(tmp_path):
    with closing(Database.open(str(tmp_path / "watcher.db"))) as opened:
        yield opened
