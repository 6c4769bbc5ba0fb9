"""Databases as releases wrote them.

The files in formats/ never change; a new format adds three.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.support.postgres import query
from watcher.kinds.table import KINDS
from watcher.model.codec import read_evidence
from watcher.store import debts, incidents, pings, runs, selftests, silences, states, tables
from watcher.store.connect import connect

FORMATS = Path(__file__).with_name("formats")


def assert_has_the_tables_in_use(connection):
    context = MigrationContext.configure(connection, opts={"compare_server_default": True})
    assert compare_metadata(context, tables.metadata) == []
    assert context.get_current_revision() == tables.REVISION


@pytest.mark.parametrize("dump", sorted(FORMATS.glob("postgresql/*.sql")))
def test_a_released_format_migrates_to_the_tables_in_use_on_postgresql(postgres_url, dump):
    query(postgres_url, dump.read_text())
    with closing(connect(postgres_url)) as database, database.reading() as connection:
        assert_has_the_tables_in_use(connection)


@pytest.mark.parametrize("dump", sorted(FORMATS.glob("*.sql")))
def test_a_released_format_opens_whole(tmp_path, dump):
    with closing(sqlite3.connect(tmp_path / "old.db")) as old:
        old.executescript(dump.read_text())
    printed = json.loads(dump.with_suffix(".json").read_text())
    with closing(connect(str(tmp_path / "old.db"))) as database, database.reading() as c:
        assert_has_the_tables_in_use(c)
        for name, found in (("runs", runs.latest(c)), ("incidents", incidents.latest(c))):
            for then, now in zip(printed[name], found, strict=True):
                assert then.items() <= json.loads(json.dumps(now.record())).items()
        for run in runs.latest(c):
            assert read_evidence(runs.evidence_of(c, run.id), KINDS[run.kind].evidence).version
        outcomes = {name: row.outcome for name, row in states.every(c).items()}
        assert outcomes == {"home": "pass", "job": "pass", "things": "fail"}
        assert [debt.values["id"] for debt in debts.leftovers(c)] == [3]
        assert selftests.every(c)["home"].ok
        assert [each.reason for each in silences.active(c, 0)] == ["moving"]
        (ping,) = pings.heard(c, "job", 0, since=0, after_number=0, limit=None).pings
        assert ping.body == b"done"
