"""A daemon of today, started on the database, the config and the files that 27fa58e left."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.cms import THEIRS
from tests.support.programs import eventually

RELEASED = Path(__file__).with_name("released")


def rows(project, query):
    with closing(sqlite3.connect(project.db)) as database:
        return dict(database.execute(query).fetchall())


def heartbeats(project):
    stored = rows(project, "SELECT probe, state FROM probe_states")
    states = (json.loads(stored[name]) for name in ("backup", "report"))
    return [(s["active_since"], s["memory"]["began_at"], s["memory"]["recent"]) for s in states]


def test_it_keeps_memories_cursors_and_self_tests_and_pays_the_debt(project, cms):
    shutil.copy(RELEASED / "watcher.yaml", project.folder)
    project.env = {"SECRET_URL": cms.server.url, "SECRET_FOLDER": str(project.folder)}
    with closing(sqlite3.connect(project.db)) as old:
        dump = (RELEASED / "watcher.sql").read_text()
        old.executescript(dump.replace("/FOLDER", str(project.folder)))
    [marker] = rows(project, "SELECT marker, probe FROM debts")
    cms.things["4"] = {"id": 4, "title": f"canary {marker}"}
    # Each file had two rows, of which the first is forbidden.
    (project.folder / "calls-a.csv").write_text("id,status\n1,500\n2,200\n3,501\n")
    (project.folder / "calls-b.csv").write_text("id,status\n7,500\n2,200\n8,200\n", "utf-16")
    proofs = "SELECT probe, fingerprint || at FROM proofs"
    proven, remembered = rows(project, proofs), heartbeats(project)

    with project.serve() as served:
        project.json("trigger", "calls", "home", "--wait")
        eventually(lambda: not rows(project, "SELECT marker, probe FROM debts"), 60)
        assert served.http.post("/ping/backup").status_code == 200
        eventually(lambda: len(heartbeats(project)[0][2]) == 2)
        [promise] = served.http.get("/api/v1/coverage").json()
        read = next(run for run in served.runs("calls") if run["outcome"] == "fail")

    assert (cms.things, cms.server.lines.count("DELETE /things/4")) == (THEIRS, 1)
    assert (read["rows"], read["forbidden_rows"]) == (2, 1)
    assert [(a, b, pings[:1]) for a, b, pings in heartbeats(project)] == remembered
    assert rows(project, proofs) == proven
    assert {each["probe"]: each["state"] for each in promise["probes"]} == dict.fromkeys(
        proven, "covered"
    )
