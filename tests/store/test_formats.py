"""Databases as releases wrote them.

The dumps in formats/ never change; a new format adds three. debts.jsonl and incidents.jsonl have
more rows that releases wrote.
"""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.support.postgres import query
from watcher.kinds.table import KINDS
from watcher.model.codec import read_evidence
from watcher.monitoring.muting import Muting
from watcher.monitoring.notices import News, plan
from watcher.monitoring.timeline import replay
from watcher.service.notifier import audiences
from watcher.store import (
    debts,
    events,
    incidents,
    marks,
    outbox,
    pings,
    runs,
    selftests,
    silences,
    states,
    tables,
)
from watcher.store.baselines import Baselines
from watcher.store.connect import connect
from watcher.transports.notifications.settings import NotifyEntry

FORMATS = Path(__file__).with_name("formats")


def assert_has_the_tables_in_use(connection):
    context = MigrationContext.configure(connection, opts={"compare_server_default": True})
    assert compare_metadata(context, tables.metadata) == []
    assert context.get_current_revision() == tables.REVISION


def released_database(request, tmp_path, kind, revision, rows):
    """The location of a database in a released format, after the statements in `rows`."""
    if kind == "sqlite":
        location = str(tmp_path / "old.db")
        with closing(sqlite3.connect(location)) as old:
            old.executescript((FORMATS / f"{revision}.sql").read_text() + rows)
        return location
    location = request.getfixturevalue("postgres_url")
    query(location, (FORMATS / f"postgresql/{revision}.sql").read_text())
    query(location, rows)
    return location


def still_says(now, then):
    """Whether a JSON value has all that a release printed. Objects may have gained fields."""
    if isinstance(then, dict):
        return all(key in now and still_says(now[key], then[key]) for key in then)
    if isinstance(then, list):
        return len(now) == len(then) and all(map(still_says, now, then))
    return now == then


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
                assert still_says(json.loads(json.dumps(now.record())), then), (then, now)
        for run in runs.latest(c):
            assert read_evidence(runs.evidence_of(c, run.id), KINDS[run.kind].evidence).version
        outcomes = {name: row.outcome for name, row in states.every(c).items()}
        assert outcomes == {"home": "pass", "job": "pass", "things": "fail"}
        assert [debt.values["id"] for debt in debts.leftovers(c)] == [3]
        assert selftests.every(c)["home"].ok
        assert [each.reason for each in silences.active(c, 0)] == ["moving"]
        (ping,) = pings.heard(c, "job", 0, since=0, after_number=0, limit=None).pings
        assert ping.body == b"done"


@pytest.mark.parametrize("dump", sorted(FORMATS.glob("*.sql"))[1:])
def test_baselines_and_marks_are_read_as_they_were_written(tmp_path, dump):
    with closing(sqlite3.connect(tmp_path / "old.db")) as old:
        old.executescript(dump.read_text())
    with closing(connect(str(tmp_path / "old.db"))) as database, database.reading() as c:
        baseline, last_good = Baselines(c, ["home"]).get("home")
        assert (len(baseline.levels["duration"].recent), last_good.outline[""]["status"]) == (
            2,
            "200",
        )
        assert [each.text for each in marks.between(c, 0, 2**40)] == ["deploy v42"]


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgresql", marks=pytest.mark.program)])
def test_what_format_0008_had_told_or_withheld_is_not_told_again(request, tmp_path, kind):
    def incident(number, resolved_at, muted):
        fields = {"probe": "home", "severity": "critical", "reason": "timeout", "layer": "service"}
        fields |= {"summary": "", "first_bad_at": 1, "detected_at": 1, "resolved_at": resolved_at}
        values = f"'home', 'service', 'probe', 1, {resolved_at or 'NULL'}, true, {muted}"
        return f"INSERT INTO incidents VALUES ({number}, {values}, '{json.dumps(fields)}');"

    entry = NotifyEntry(url="json://127.0.0.1:1/a json://127.0.0.1:1/b")
    rows = "DELETE FROM incidents;" + incident(11, None, "false") + incident(12, 5, "false")
    rows += incident(13, 5, "true") + incident(14, None, "false")
    rows += "".join(
        f"INSERT INTO deliveries VALUES ({n}, '{entry.key}', 2, false);" for n in (11, 12)
    )
    location = released_database(request, tmp_path, kind, "0008", rows)
    with closing(connect(location)) as database, database.reading() as c:
        planned = plan(outbox.read(c), [*audiences([entry]).values()], Muting({}, {}, [], [], 9))
    owed = [[(each.topic.id, each.news) for each in due] for due in planned.due.values()]
    assert owed == [[("12", News.RESOLVED), ("14", News.OPENED)]] * 2


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgresql", marks=pytest.mark.program)])
def test_stored_incidents_get_the_events_that_add_up_to_them(request, tmp_path, kind):
    cases = [json.loads(line) for line in (FORMATS / "incidents.jsonl").read_text().splitlines()]
    rows = "DELETE FROM incidents;"
    for number, case in enumerate(cases, 1):
        old = case["stored"]
        times = f"{old['detected_at']}, {old['resolved_at'] or 'NULL'}"
        values = f"'{old['probe']}', '{old['layer']}', 'probe', {times}, true, '{json.dumps(old)}'"
        rows += f"INSERT INTO incidents VALUES ({number}, {values});"
    location = released_database(request, tmp_path, kind, "0010", rows)

    with closing(connect(location)) as database, database.reading() as c:
        found = incidents.latest(c)[::-1]
        timelines = events.timelines(c, [incident.id for incident in found])

    for case, incident in zip(cases, found, strict=True):
        printed = case["printed"] | {"id": incident.id}
        printed["alerts"].sort(key=lambda alert: alert["opened_at"])
        assert still_says(json.loads(json.dumps(incident.record())), printed), case["case"]
        replayed = replace(replay(timelines[incident.id]), id=incident.id, counts=incident.counts)
        assert replayed.record() == incident.record(), case["case"]
