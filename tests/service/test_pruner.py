"""The daemon holds its database to `retention.size`, and all that reads it copes."""

import itertools
import logging
import random
from contextlib import aclosing, closing

from tests.support.programs import eventually
from tests.support.servers import Answer
from watcher.monitoring.retention import Retention
from watcher.service.pruner import Pruner
from watcher.store.async_store import AsyncStore
from watcher.store.connect import connect


def test_a_flapping_error_page_leaves_the_files_at_the_size(project, server):
    turns, noise = itertools.count(), random.Random(1)

    def flap(_):
        return (
            Answer(200, "well") if next(turns) % 2 else Answer(500, noise.randbytes(60_000).hex())
        )

    probe = {"name": "p", "kind": "http", "url": server(flap).url, "every": "1h"}
    project.write({"retention": {"size": "650kB"}, "probes": [probe]})
    with project.serve() as served:

        def failures_after_asking():
            served.http.post("/api/v1/probes/p/trigger")
            return served.metric("watcher_runs_total", outcome="fail") or 0

        eventually(lambda: failures_after_asking() >= 7, 90)
        eventually(lambda: sum(f.stat().st_size for f in project.folder.glob("*.db*")) <= 650_000)
        assert served.runs("p")
        assert "retention.size" not in served.log.read_text()


def test_pages_and_commands_cope_when_no_run_is_left(project, server):
    site = server(Answer(418, "odd"))
    job = {"name": "job", "kind": "heartbeat", "every": "1h", "grace": "1m"}
    probe = {"name": "p", "kind": "http", "url": site.url, "every": "3000d", "alert_after": 1}
    project.write({"retention": {"size": "1kB"}, "probes": [probe, job]})
    with project.serve() as served:
        assert served.http.post("/ping/job").status_code == 200
        [incident] = served.awaited("/api/v1/incidents")
        eventually(lambda: not served.runs())
        for path in ("/", "/probes/p", "/incidents", f"/incidents/{incident['id']}", "/review"):
            assert served.http.get(path, follow_redirects=True).status_code == 200, path
        gone = served.http.get(f"/runs/{incident['run']}")
        assert (gone.status_code, "retention" in gone.text) == (404, True)
        assert served.log.read_text().count("exceeds retention.size") == 1
    for command in ("show", "replay"):
        result = project.cli(command, incident["run"])
        assert (result.returncode, "retention" in result.stderr) == (2, True)
    assert project.cli("review").returncode == 0
    assert project.json("selftest", "p")[0]["result"] == "not_proven"
    with closing(connect(str(project.db))) as database, database.reading() as connection:
        assert not connection.exec_driver_sql("SELECT * FROM signals").all(), "a judged ping stayed"


async def test_a_size_that_cannot_be_met_is_reported_once(project, caplog):
    with closing(connect(str(project.db))) as database:
        async with aclosing(AsyncStore(database)) as store:
            pruner = Pruner(store)
            for size in (10**6, 1, 1, 10**6, 1):
                await pruner.keep_within(Retention(size=size))
    assert [record.levelno for record in caplog.records] == [logging.WARNING]
