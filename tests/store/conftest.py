"""The databases that the store's tests run on."""

from contextlib import closing

import pytest

from watcher.store.connect import connect


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.program)])
def database(request, tmp_path):
    on_a_file = request.param == "sqlite"
    location = (
        str(tmp_path / "watcher.db") if on_a_file else request.getfixturevalue("postgres_url")
    )
    with closing(connect(location)) as opened:
        yield opened
