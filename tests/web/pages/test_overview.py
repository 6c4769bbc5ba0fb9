"""What is wrong now, and when all may be called well."""

import sqlite3
import time
from contextlib import closing
from dataclasses import replace

import pytest

from tests.support.cms import cycle
from tests.support.servers import Answer
from watcher.model.reasons import Layer, Outcome
from watcher.monitoring.incidents import Incident
from watcher.monitoring.promises import Proof
from watcher.monitoring.state import ProbeState

WELL = "All is well"
JOB = {"name": "job", "kind": "heartbeat"}


@pytest.fixture
def home(server):
    return {"url": server(Answer(200, "Welcome")).url}


async def test_all_is_well_until_anything_speaks_against_it(watch, home):
    watched = await watch(home, home | {"name": "old", "paused": True})
    assert "1 probe passes · 1 probe is paused" in (await watched.showing("/", WELL)).text
    healthy = watched.daemon.snapshot()
    state, config = healthy.states["home"], healthy.config
    unproven = Proof("home", config.fingerprint(config.probes["home"]), False, 0.0, "blind")
    for changes, words in [
        ({"now": time.time() + 7000 * 86400}, "1 probe is overdue"),
        ({"states": {"home": replace(state, outcome=Outcome.FAIL)}}, "Failing, with no incident"),
        ({"states": {"home": replace(state, outcome=Outcome.DEGRADED)}}, "1 probe is degraded"),
        ({"states": {}}, "1 probe has no verdict yet"),
        ({"store_ok": False}, "The store cannot commit"),
        ({"notifications_refused": 2}, "2 notifications are not"),
        ({"review_deadline": 1.0}, "review is overdue"),
        ({"proofs": {"home": unproven}}, "The self-test of home failed"),
    ]:
        watched.daemon.snapshot = lambda changes=changes: replace(healthy, **changes)
        text = (await watched.get("/")).text
        assert (words in text, WELL in text) == (True, False), words


@pytest.mark.parametrize(
    ("probe", "words"),
    [(JOB, "1 probe has no verdict yet"), (JOB | {"paused": True}, "every probe is paused")],
)
async def test_knowing_nothing_is_not_well(watch, probe, words):
    watched = await watch(probe)
    text, history = (await watched.get("/")).text, (await watched.get("/probes/job")).text
    assert (words in text, WELL in text) == (True, False)
    assert ("No runs are stored" in history, "%" in text + history) == (True, False)


async def test_a_refused_reload_and_a_fault_that_a_person_found_are_shown(watch, home, project):
    watched = await watch(home)
    await watched.showing("/", WELL)
    project.config_path.write_text("probes: [")
    await watched.http.post("/-/reload")
    fault = {"summary": "links are lost", "began": "92d ago", "detected": "now"}
    await watched.http.post("/api/v1/incidents", json=fault)
    text = (await watched.get("/")).text
    for words in ("The config on disk was refused", "1 open incident", "links are lost", "92 d"):
        assert words in text
    assert "by a person. It went unnoticed for 92 d" in (await watched.get("/incidents/1")).text


async def test_a_promise_without_a_detector_is_not_well_and_bounds_are_itemised(watch, home):
    promises = [{"name": "private"}, {"name": "up", "probes": "home", "detect_within": "1m"}]
    watched = await watch(home | {"every": "1h", "timeout": "10s"}, promises=promises)
    text = (await watched.showing("/", "1 passing")).text
    assert ("2 promises are not covered" in text, WELL in text) == (True, False)
    text = (await watched.get("/coverage")).text
    for words in ("0 of 2", "private no detector", "up too slow", "between slots 1 h"):
        assert words in text
    assert "reach a person 90 s" in text
    assert "under the promise's probes" in text
    assert "private" not in (await watched.get("/coverage?promise=up")).text


async def test_leftovers_are_listed_with_their_marker(watch, cms):
    cms.twist = lambda seen, answer: Answer(500) if seen.method == "DELETE" else answer()
    watched = await watch(cycle(), targets=cms.targets)
    text = (await watched.showing("/", "1 test object is left over")).text
    marker = cms.things["3"]["title"].removeprefix("canary ")
    assert marker in text
    assert marker in (await watched.get("/probes/p")).text


async def test_a_store_that_is_away_is_said_to_be(watch, home, project):
    watched = await watch(home)
    await watched.showing("/", WELL)
    with closing(sqlite3.connect(project.db, timeout=30)) as connection:
        connection.execute("ALTER TABLE incidents RENAME TO lost")
    text, listing = (await watched.get("/")).text, await watched.get("/incidents")
    assert ("The store cannot be read" in text, WELL in text) == (True, False)
    assert (listing.status, "The store is not available." in listing.text) == (503, True)
    assert await watched.json("incidents") == {"error": "the store is not available"}


async def test_ten_thousand_failing_probes_make_small_pages_that_lose_none(watch, home):
    watched = await watch(home)
    config, now = watched.daemon.config, time.time()
    names = [f"home-{number:05}" for number in range(10_000)]
    model = config.probes["home"].model_copy
    failing = ProbeState(outcome=Outcome.FAIL, reason="timeout", last_run_at=now)
    incident = Incident(
        layer=Layer.SERVICE, first_summary="slow", first_bad_at=now, detected_at=now
    )
    crowded = replace(
        watched.daemon.snapshot(),
        config=replace(config, probes={name: model(update={"name": name}) for name in names}),
        states=dict.fromkeys(names, failing),
        incidents=[replace(incident, id=n, probe=name) for n, name in enumerate(names, 1)],
    )
    watched.daemon.snapshot = lambda: crowded
    overview, last = await watched.get("/"), await watched.get("/probes?state=failing&page=999")
    assert "10,000 open incidents" in overview.text
    assert "And 9,980 more" in overview.text
    assert "9,901 to 10,000 of 10,000" in last.text
    assert (last.following(), len(overview.html) + len(last.html) < 100_000) == (None, True)


async def test_probes_are_found_by_name_glob_label_reason_kind_and_state(watch, home, server):
    broken = {"name": "shop", "url": server(Answer(500)).url, "severity": "warning"}
    watched = await watch(home | {"labels": {"team": "Web"}}, broken, JOB)
    await watched.showing(
        "/probes", "1 failing 0 overdue 0 degraded 0 drifted 1 no verdict yet 1 passing"
    )
    for query, names in {
        "": ["shop", "job", "home"],
        "q=HO": ["shop", "home"],
        "q=ho*": ["home"],
        "q=team%3Dweb+home": ["home"],
        "q=server_error": ["shop"],
        "kind=heartbeat": ["job"],
        "severity=warning": ["shop"],
        "state=passing": ["home"],
        "q=%5B%00": [],
        "muted=1": [],
    }.items():
        links = (await watched.get(f"/probes?{query}")).addresses()
        assert [each[8:] for each in links if each.startswith("/probes/")] == names, query
