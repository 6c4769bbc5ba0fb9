"""Nothing is left behind, and nothing else is touched."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from tests.support.cms import FIND, THEIRS, cycle
from tests.support.debts import count, heal, leave_one, leftovers, let_a_day_pass, on, sweep, writes
from tests.support.servers import HANG_UP, Answer, free_port
from watcher.model.run import Trigger
from watcher.store import sqlite

BY_MARKER = {
    "create": {"method": "PUT", "url": "/things/{{ marker }}", "capture": {}},
    "read": {"url": "/things/{{ marker }}"},
    "delete": {"url": "/things/{{ marker }}"},
}


async def test_the_debt_is_on_disk_before_create_is_sent(project, cms):
    stored = []

    def twist(seen, answer):
        with closing(sqlite3.connect(project.db)) as connection:
            if seen.method == "POST":
                stored.append((seen, connection.execute("SELECT marker FROM debts").fetchall()))
        return answer()

    cms.twist = twist
    await project.run(cycle(), targets=cms.targets)
    [(create, markers)] = stored
    assert markers == [(create.json["title"].split()[1],)]
    assert await leftovers(project) == []


async def test_nothing_is_created_while_the_store_cannot_commit(project, cms, monkeypatch):
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 0.05)
    await leftovers(project)
    with closing(sqlite3.connect(project.db)) as other:
        other.execute("BEGIN IMMEDIATE")
        run = await project.run(cycle(), targets=cms.targets)
    assert (run.reason, writes(cms)) == ("probe_error", [])


async def test_while_every_read_fails_the_object_is_listed_and_afterwards_deleted(project, cms):
    on(cms, "GET", HANG_UP, carried_out=False)
    run = await project.run(cycle(), targets=cms.targets)
    assert (run.reasons, writes(cms)) == (["connection_lost", "cleanup_failed"], ["POST /things"])
    heal(cms)
    assert ([debt.settled for debt in await sweep(project)], cms.things) == ([True], THEIRS)


@pytest.mark.parametrize("status", [400, 401, 409, 429, 307])
async def test_a_rejected_create_owes_nothing_and_its_id_is_not_used(project, cms, status):
    on(cms, "POST", Answer(status, {"id": 1}, {"location": "/things"}), carried_out=False)
    run = await project.run(cycle(), targets=cms.targets)
    assert (run.outcome, len(run.reasons), writes(cms)) == ("fail", 1, ["POST /things"])
    assert await leftovers(project) == []


async def test_a_create_that_was_never_sent_owes_nothing(project):
    targets = {"cms": {"base_url": f"http://127.0.0.1:{free_port()}"}}
    run = await project.run(cycle(), targets=targets)
    assert (run.reasons, run.reached) == (["connect_failed"], "not_sent")
    assert await leftovers(project) == []


@pytest.mark.parametrize(
    "reply", [HANG_UP, Answer(500), Answer(503), Answer(504), Answer(201, "ok")]
)
@pytest.mark.parametrize("steps", [BY_MARKER, {"find": FIND}], ids=["by marker", "by find"])
async def test_an_object_whose_create_went_wrong_is_still_deleted(project, cms, steps, reply):
    method = "PUT" if steps is BY_MARKER else "POST"
    on(cms, method, reply, carried_out=True)
    run = await project.run(cycle(steps), targets=cms.targets)
    assert (cms.things, count(cms, method), count(cms, "DELETE")) == (THEIRS, 1, 1)
    assert "cleanup_failed" not in run.reasons
    assert await leftovers(project) == []


async def test_a_lost_create_with_no_way_to_find_it_is_a_leftover(project, cms):
    on(cms, "POST", HANG_UP, carried_out=True)
    run = await project.run(cycle(), targets=cms.targets)
    [debt] = await leftovers(project)
    assert run.reasons == ["connection_lost", "cleanup_failed"]
    assert debt.marker in cms.things["3"]["title"]
    assert debt.marker in run.summary


async def test_find_takes_no_id_from_an_object_without_the_marker(project, cms):
    on(cms, "POST", HANG_UP, carried_out=True)
    await project.run(cycle({"find": FIND | {"capture": {"id": "$[0].id"}}}), targets=cms.targets)
    assert (count(cms, "DELETE"), len(await leftovers(project))) == (0, 1)


async def test_a_create_that_lands_late_is_found_by_a_later_sweep(project, cms):
    pending = []
    cms.twist = lambda seen, answer: pending.append(answer) if seen.method == "POST" else answer()
    await project.run(cycle({"find": FIND}), targets=cms.targets)
    assert [debt.settled for debt in await sweep(project)] == [False]
    pending[0]()
    assert ([debt.settled for debt in await sweep(project)], cms.things) == ([True], THEIRS)


async def test_a_create_that_never_landed_is_settled_once_it_cannot_be_on_its_way(project, cms):
    on(cms, "POST", HANG_UP, carried_out=False)
    await project.run(cycle({"find": FIND}), targets=cms.targets)
    heal(cms)
    await project.run()
    assert len(await leftovers(project)) == 1
    let_a_day_pass(project)
    await project.run()
    assert (await leftovers(project), count(cms, "DELETE")) == ([], count(cms, "POST"))


@pytest.mark.parametrize("bad", [None, "", " ", ".", "..", [3], {"a": 3}, True])
async def test_an_id_that_names_no_object_is_never_used(project, cms, bad):
    on(cms, "POST", Answer(201, {"id": bad}), carried_out=True)
    run = await project.run(cycle(), targets=cms.targets)
    assert (run.reason, writes(cms)) == ("expectation_failed", ["POST /things"])


@pytest.mark.parametrize(("location", "deletes"), [("/things/3", 1), ("/things/", 0), ("/", 0)])
async def test_a_location_is_followed_unless_it_is_the_collection(project, cms, location, deletes):
    on(cms, "POST", Answer(201, {}, {"location": location}), carried_out=True)
    steps = {
        "create": {"capture": {"link": {"header": "Location"}}},
        "read": {"url": "{{ link }}"},
        "delete": {"url": "{{ link }}?force=true"},
    }
    await project.run(cycle(steps), targets=cms.targets)
    assert count(cms, "DELETE") == cms.server.lines.count("DELETE /things/3?force=true") == deletes


async def test_a_leftover_is_read_then_deleted_before_the_next_run(project, cms):
    await leave_one(project, cms)
    run = await project.run()
    assert cms.server.requests[0].path == "/things/3"
    assert writes(cms) == ["DELETE /things/3", "POST /things", "DELETE /things/4"]
    assert (run.outcome, cms.things) == ("pass", THEIRS)


@pytest.mark.parametrize("read", [{}, {"present": {"status": 200}}])
async def test_an_id_that_is_now_someone_elses_is_not_deleted(project, cms, read):
    await leave_one(project, cms, cycle({"read": read}))
    cms.things["3"] = {"id": 3, "title": "theirs now"}
    await sweep(project)
    assert (count(cms, "DELETE"), "3" in cms.things) == (0, True)


async def test_a_sweep_whose_read_fails_deletes_nothing_and_keeps_the_debt(project, cms):
    await leave_one(project, cms)
    on(cms, "GET", Answer(500), carried_out=False)
    assert ([debt.settled for debt in await sweep(project)], count(cms, "DELETE")) == ([False], 0)


@pytest.mark.parametrize("reply", [Answer(404), Answer(303, "", {"location": "/things"})])
async def test_a_delete_that_missed_does_not_settle_the_debt(project, cms, reply):
    on(cms, "DELETE", reply, carried_out=False)
    run = await project.run(cycle(stale={"watch": "100ms"}), targets=cms.targets)
    assert ("cleanup_failed" in run.reasons, len(await leftovers(project))) == (True, 1)


async def test_a_delete_whose_reply_is_lost_is_settled_by_a_read(project, cms):
    on(cms, "DELETE", HANG_UP, carried_out=True)
    run = await project.run(cycle(), targets=cms.targets)
    assert (run.reasons, count(cms, "DELETE")) == (["connection_lost"], 1)


async def test_at_max_leftovers_the_probe_stops_creating(project, cms):
    on(cms, "DELETE", Answer(500), carried_out=False)
    runs = [await project.run(cycle(max_leftovers=2), targets=cms.targets) for _ in range(3)]
    assert (count(cms, "POST"), runs[-1].reason) == (2, "cleanup_failed")
    heal(cms)
    assert ((await project.run()).outcome, cms.things) == ("pass", THEIRS)


async def test_a_debt_is_paid_where_it_was_made_after_a_rename_or_a_move(project, cms, server):
    cms.targets["cms"]["auth"] = {"bearer": "first-token"}
    await leave_one(project, cms)
    elsewhere = server(Answer(404))
    project.write({"targets": {"cms": {"base_url": elsewhere.url}}, "probes": [cycle()]})
    [debt] = await sweep(project)
    assert ("credentials" in debt.note, cms.server.requests) == (True, [])
    targets = {
        "cms": {"base_url": elsewhere.url},
        "old": {"base_url": cms.server.url, "auth": {"bearer": "second-token"}},
    }
    project.write({"targets": targets, "probes": [cycle(name="renamed")]})
    await sweep(project)
    assert (cms.things, elsewhere.requests) == (THEIRS, [])
    assert cms.server.requests[-1].headers["authorization"] == "Bearer second-token"
    assert "first-token" not in repr(debt)


async def test_a_live_object_is_not_swept_and_a_shutdown_deletes_it(project, cms):
    def twist(seen, answer):
        if seen.method == "GET" and count(cms, "GET") == 1:
            cms.server.closing.wait(60)
        return answer()

    cms.twist = twist
    config = project.write({"targets": cms.targets, "probes": [cycle(order=SHORT)]}).load()
    async with project.runner() as runner:
        running = asyncio.create_task(runner.run(config, config.probes["p"], Trigger.SCHEDULE))
        while count(cms, "GET") == 0:
            await asyncio.sleep(0.01)
        async with project.runner() as other:
            assert await other.debts.leftovers() == []
            assert await other.debts.claim(cms.things["3"]["title"].split()[1]) is None
        runner.interrupt()
        run = (await running).run
    assert (run.reasons, run.conclusive, cms.things) == (["interrupted"], False, THEIRS)


PARENT = {
    "setup": {
        "folder": {
            "method": "POST",
            "url": "/things",
            "json": {"title": "folder {{ marker }}"},
            "capture": {"folder": "$.id"},
        }
    },
    "teardown": {"folder": {"method": "DELETE", "url": "/things/{{ folder }}"}},
}
SHORT = ["create", "read", "delete", "read"]


async def test_teardown_runs_when_create_is_rejected(project, cms):
    cms.twist = lambda seen, answer: Answer(422) if b"canary" in seen.body else answer()
    run = await project.run(cycle(order=SHORT, **PARENT), targets=cms.targets)
    assert (run.reasons, cms.things) == (["unexpected_status"], THEIRS)


@pytest.mark.parametrize("still_ours", [True, False])
async def test_a_late_teardown_needs_a_read_that_shows_the_marker(project, cms, still_ours):
    cms.twist = lambda seen, answer: Answer(500) if seen.path == "/things/3" else answer()
    run = await project.run(cycle(order=SHORT, **PARENT), targets=cms.targets)
    assert run.reasons == ["server_error", "cleanup_failed"]
    heal(cms)
    if not still_ours:
        cms.things["3"] = {"id": 3, "title": "theirs now"}
    await sweep(project)
    assert ("3" in cms.things) != still_ours


async def test_a_parent_whose_reply_is_lost_is_found_by_a_read_in_teardown(project, cms):
    on(cms, "POST", HANG_UP, carried_out=True)
    teardown = {"lookup": {"url": "/things", "capture": {"folder": "$[*].id"}}} | PARENT["teardown"]
    await project.run(cycle(order=SHORT, **PARENT | {"teardown": teardown}), targets=cms.targets)
    assert (cms.things, count(cms, "POST"), await leftovers(project)) == (THEIRS, 1, [])


async def test_a_purge_by_an_id_that_is_found_only_later_is_still_sent(project, cms):
    def twist(seen, answer):
        if seen.method == "DELETE" and "force" not in seen.query:
            return Answer(200, {"status": "trash"})
        return answer()

    cms.twist = lambda seen, answer: answer() and HANG_UP
    teardown = {"purge": {"method": "DELETE", "url": "/things/{{ id }}?force=true"}}
    await project.run(cycle({"find": FIND}, teardown=teardown), targets=cms.targets)
    cms.twist = twist
    assert ([debt.settled for debt in await sweep(project)], cms.things) == ([True], THEIRS)


async def test_a_parent_named_in_the_query_is_read_by_that_query_and_deleted(project, cms):
    def by_query(seen, answer):
        if seen.path != "/folder":
            return answer()
        take = cms.things.pop if seen.method == "DELETE" else cms.things.get
        return Answer(200, take(seen.query["id"])) if seen.query else Answer(404)

    teardown = {"folder": {"method": "DELETE", "url": "/folder", "query": {"id": "{{ folder }}"}}}
    cms.twist = lambda seen, answer: Answer(500) if seen.path == "/folder" else answer()
    await project.run(cycle(order=SHORT, **PARENT | {"teardown": teardown}), targets=cms.targets)
    cms.twist = by_query
    assert ([debt.settled for debt in await sweep(project)], cms.things) == ([True], THEIRS)


async def test_a_leftover_that_is_being_retried_elsewhere_still_counts(project, cms):
    await leave_one(project, cms, cycle(max_leftovers=1))
    async with project.runner() as other:
        [debt] = await other.debts.leftovers()
        assert await other.debts.claim(debt.marker)
        run = await project.run()
    assert (run.reason, count(cms, "POST")) == ("cleanup_failed", 0)


@pytest.mark.parametrize("parent_goes", [True, False])
async def test_an_object_below_a_parent_that_is_seen_to_be_gone_went_with_it(
    project, cms, parent_goes
):
    def twist(seen, answer):
        if seen.path == "/things/3/notes" and seen.method == "POST":
            return HANG_UP
        return Answer(204) if seen.method == "DELETE" and not parent_goes else answer()

    cms.twist, below = twist, "/things/{{ folder }}/notes"
    steps = {
        "create": {
            "method": "POST",
            "url": below,
            "json": "{{ marker }}",
            "capture": {"id": "$.id"},
        },
        "read": {"url": below + "/{{ id }}"},
        "delete": {"method": "DELETE", "url": below + "/{{ id }}"},
    }
    await project.run(cycle(order=SHORT, **PARENT) | {"steps": steps}, targets=cms.targets)
    assert len(await leftovers(project)) == (0 if parent_goes else 1)
