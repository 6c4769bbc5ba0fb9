"""Opening, migrating and writing."""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.script import ScriptDirectory

from tests.support.runs import made_run
from watcher.store import runs, tables
from watcher.store.async_store import AsyncStore
from watcher.store.connect import connect
from watcher.store.database import StoreError


def test_a_new_file_is_for_its_owner_alone(tmp_path):
    connect(str(tmp_path / "new.db")).close()
    assert (tmp_path / "new.db").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("CREATE TABLE invoices (id)", "belongs to another program"),
        ("CREATE TABLE alembic_version AS SELECT '9999' AS version_num", "upgrade the watcher"),
        ("CREATE TABLE alembic_version AS SELECT '0007' AS version_num", "0007, which this"),
    ],
)
def test_a_database_that_is_not_ours_is_refused_and_left_alone(tmp_path, script, message):
    with closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.execute(script)
        with pytest.raises(StoreError, match=message):
            connect(str(tmp_path / "other.db"))
        assert connection.execute("SELECT count(*) FROM sqlite_master").fetchone() == (1,)


def test_a_file_that_is_no_database_is_refused_and_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("my notes " * 100)
    with pytest.raises(StoreError, match="not a database"):
        connect(str(tmp_path / "notes.txt"))
    assert (tmp_path / "notes.txt").read_text() == "my notes " * 100


async def test_one_bad_write_does_not_sink_those_that_commit_with_it(database):
    store = AsyncStore(database)
    first, last = made_run(1), made_run(2)

    def half_done(connection):
        runs.add(connection, made_run(3))
        raise ValueError("a bug")

    results = await asyncio.gather(
        store.write(lambda c: runs.add(c, first)),
        store.write(half_done),
        store.write(lambda c: runs.add(c, last)),
        return_exceptions=True,
    )
    assert [type(result) for result in results] == [type(None), ValueError, type(None)]
    assert (await store.read(runs.latest), store.error) == ([last, first], None)
    await store.aclose()


def test_the_last_migration_is_the_format_of_a_new_database():
    scripts = ScriptDirectory(str(Path(tables.__file__).with_name("migrations")))
    assert scripts.get_heads() == [tables.REVISION]
