"""`watcher migrate`."""

from contextlib import closing

from sqlalchemy import delete, select

from tests.support.postgres import PASSWORD
from tests.support.programs import eventually
from tests.support.servers import Answer
from watcher.model.signals import Signal
from watcher.store import pings, tables
from watcher.store.connect import connect


def contents(location):
    with closing(connect(location)) as database, database.reading() as connection:
        return {
            name: sorted(map(tuple, connection.execute(select(table))), key=repr)
            for name, table in tables.metadata.tables.items()
        }


def test_a_history_moves_whole_and_only_once(project, server, postgres_url):
    site = server(lambda seen: Answer(500, b"\0\xff") if "bad" in seen.path else Answer())
    probes = [{"name": name, "kind": "http", "url": f"{site.url}/{name}"} for name in ("ok", "bad")]
    project.write({"probes": [*probes, {"name": "job", "kind": "heartbeat"}]})
    with project.serve() as served:
        for _ in range(3):
            served.http.post("/ping/job", content=b"\0 done")
        served.http.post("/api/v1/silences", json={"probe": "ok", "for": "1h", "reason": "why"})
        eventually(lambda: served.metric("watcher_probe_success", probe="ok"))
        served.awaited("/api/v1/incidents")
        refused = project.cli("migrate", "--to", postgres_url)
        assert (refused.returncode, "is using" in refused.stderr) == (2, True)
    with closing(connect(str(project.db))) as database, database.writing() as connection:
        connection.execute(delete(tables.signals).where(tables.signals.c.number == 3))

    moved = project.cli("migrate", "--to", postgres_url)
    assert (moved.returncode, PASSWORD in moved.stdout + moved.stderr) == (0, False)
    before = contents(str(project.db))
    assert contents(postgres_url) == before
    assert all(before[name] for name in ("runs", "evidence", "incidents", "signals", "silences"))

    again = project.cli("migrate", "--to", postgres_url)
    assert (again.returncode, "already holds a history" in again.stderr) == (2, True)
    with closing(connect(postgres_url)) as database, database.writing() as connection:
        pings.add(connection, "job", Signal(1.0))
        assert pings.pinged(connection, 3) == ({"job"}, 4)
