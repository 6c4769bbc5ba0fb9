"""A database that is full, locked, damaged or deleted under a daemon."""

import resource
import sqlite3
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from tests.support.cms import THEIRS, cycle
from tests.support.faults import all_pass_again, assert_no_bug, http, missed, rows, tell
from tests.support.programs import eventually
from tests.support.servers import Answer

UP = [f"up-{n}" for n in range(10)]


@pytest.fixture
def lab(project, server, cms):
    lab = SimpleNamespace(answer=Answer(), site=server(Answer()), deadman=server(Answer()))
    probes = [http(name, f"{lab.site.url}/{name}") for name in UP]
    probes += [cycle(), http("breaks", server(lambda _: lab.answer).url)]
    probes += [{"name": "job", "kind": "heartbeat", "every": "1h", "grace": "1h"}]
    # Each look at it is a transaction that changes nothing, and so succeeds on a full disk.
    probes += [{"name": "file", "kind": "heartbeat", "every": "1h", "grace": "1h", "file": "*.md"}]
    top = {"deadman": {"url": lab.deadman.url, "every": "1s"}, "targets": cms.targets}
    project.write({"defaults": {"every": "1s"}, "probes": probes} | top)
    return lab


@contextmanager
def full(project, served):
    _, hard = before = resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (4000, hard))  # under one page
    yield
    resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, before)


@contextmanager
def locked(project, served):
    with closing(sqlite3.connect(project.db, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def noticed(served):
    """The seconds until it says so."""
    began = time.monotonic()
    eventually(lambda: served.http.get("/readyz").status_code == 503)
    return round(time.monotonic() - began, 1)


def assert_never_green(served, lab, seconds):
    time.sleep(1)
    pinged, until = len(lab.deadman.requests), time.monotonic() + seconds
    while time.monotonic() < until:
        assert served.http.get("/readyz").status_code == 503
        assert served.http.get("/ping/job").status_code == 503
        assert "\nwatcher_store_healthy 0" in served.http.get("/metrics").text
        time.sleep(0.05)
    assert len(lab.deadman.requests) == pinged


@pytest.mark.parametrize(("fault", "advice"), [(full, "free"), (locked, "write lock")])
def test_a_store_that_is_away_is_never_green_and_recovers(project, lab, cms, fault, advice):
    with project.serve() as served:
        all_pass_again(served, [*UP, "p"])
        with fault(project, served):
            seconds = noticed(served)
            created, lab.answer = cms.server.lines.count("POST /things"), Answer(500)
            assert_never_green(served, lab, 12)
            assert cms.server.lines.count("POST /things") == created
        ended = time.monotonic()
        eventually(lambda: served.http.get("/ping/job").status_code == 200)
        back = round(time.monotonic() - ended, 1)
        all_pass_again(served, [*UP, "p"])
        served.awaited("/api/v1/incidents")
        tell(fault.__name__, noticed_after_s=seconds, back_after_s=back, missed=missed(served))
        # The cycle's first run afterwards may begin just before its next slot.
        assert missed(served).get("overlap", 0) <= 1
    assert advice in served.log.read_text()
    assert served.log.read_text().count("the store commits again") == 1
    # A cycle whose debt could not be stored says so, in the layer of the watcher's own trouble.
    assert rows(project, "SELECT probe FROM incidents WHERE layer != 'probe'") == [("breaks",)]
    assert rows(project, "PRAGMA integrity_check") == [("ok",)]
    assert cms.things == THEIRS
    for name, probe in project.load().probes.items():
        if name in UP:
            asked = [seen.at for seen in lab.site.requests if seen.path == f"/{name}"]
            [(stored, first, last)] = rows(
                project,
                f"SELECT count(*), min(started_at), max(started_at) FROM runs WHERE probe='{name}'",
            )
            [(lost,)] = rows(project, f"SELECT sum(slots) FROM misses WHERE probe = '{name}'")
            assert stored >= len(asked), "a run that waited was dropped"
            # The first run may stand for two slots.
            assert probe.schedule.count(first, last) + 1 - stored - lost in (0, 1), name
    assert_no_bug(project)


def damage(project, table):
    with closing(sqlite3.connect(project.db, timeout=30, isolation_level=None)) as other:
        [(page,)] = other.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table])
        eventually(lambda: other.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0)
        with project.db.open("r+b") as file:
            file.seek((page - 1) * 4096)
            file.write(b"\xa5" * 4096)
    with closing(sqlite3.connect(project.db, timeout=30)) as other, other:
        other.execute("INSERT INTO horizons VALUES ('so that caches are dropped', 0)")


@pytest.mark.parametrize("table", ["runs", "debts", "incidents_to_announce", None])
def test_damage_or_deletion_while_serving_is_told_and_stays_told(project, lab, table):
    with project.serve() as served:
        all_pass_again(served, UP)
        damage(project, table) if table else project.db.unlink()
        tell(f"damaged {table}" if table else "deleted", noticed_after_s=noticed(served))
        assert_never_green(served, lab, 5)
    assert "restore a backup" in served.log.read_text()
    assert project.db.exists() == bool(table)
    assert_no_bug(project)


@pytest.mark.parametrize("how", ["header", "cut short", "probe_states"])
def test_a_damaged_file_is_refused_at_start_and_not_replaced(project, lab, how):
    with project.serve() as served:
        all_pass_again(served, UP)
    whole = project.db.read_bytes()
    if how == "probe_states":
        damage(project, how)
    else:
        project.db.write_bytes(b"\xa5" * 100 + whole[100:] if how == "header" else whole[:20_000])
    before = project.db.read_bytes()
    result = project.cli("serve", "--listen", "127.0.0.1:0")
    assert (result.returncode, "restore a backup" in result.stderr) == (2, True), result.stderr
    after = project.db.read_bytes()
    assert b"\xa5" * 4096 in after if how == "probe_states" else after == before
