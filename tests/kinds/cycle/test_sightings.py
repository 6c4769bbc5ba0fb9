"""What a cycle sends, and what it concludes from its reads."""

import asyncio
import itertools
import json
import time

import pytest

from tests.support.cms import THEIRS, cycle
from tests.support.debts import sweep
from tests.support.servers import Answer
from watcher.config.problems import ConfigError


def window(run, after, reader="read"):
    return next(w for w in run.windows if (w.after, w.reader) == (after, reader))


def after_delete(cms, pattern, path="/things/3"):
    """Reads after the delete follow the pattern (s stale, f fresh, e error); the last repeats."""
    letters, kept = itertools.chain(pattern, itertools.repeat(pattern[-1])), {}

    def twist(seen, answer):
        if seen.method != "GET" or seen.path != path:
            return answer()
        if "3" in cms.things:
            return kept.setdefault("copy", answer())
        return {"s": kept["copy"], "e": Answer(500), "f": answer()}[next(letters)]

    cms.twist = twist


async def test_a_healthy_cycle_sends_exactly_its_order(project, cms):
    run = await project.run(cycle(), targets=cms.targets)
    assert (run.outcome, run.reason, run.reached) == ("pass", None, "verified")
    assert cms.server.lines == [
        *["GET /things"] * 2,
        "POST /things",
        *["GET /things/3"] * 2,
        *["GET /things"] * 2,
        "DELETE /things/3",
        "GET /things",
        "GET /things/3",
    ]
    assert not any(
        {"cache-control", "pragma"} & seen.headers.keys() for seen in cms.server.requests
    )
    assert cms.things == THEIRS
    assert [(w.after, w.reader, w.reads, w.proven) for w in run.windows] == [
        ("create", "read", 2, True),
        ("create", "list", 2, True),
        ("delete", "list", 1, True),
        ("delete", "read", 1, True),
    ]


async def test_an_id_beyond_double_precision_keeps_its_digits(project, cms):
    cms.ids = itertools.count(9007199254740993)
    run = await project.run(cycle(), targets=cms.targets)
    assert run.outcome == "pass"
    assert {"GET /things/9007199254740993", "DELETE /things/9007199254740993"} < {*cms.server.lines}


async def test_the_window_brackets_the_true_one_and_only_the_stale_reader_is_polled(project, cms):
    times, kept = {}, {}

    def twist(seen, answer):
        if seen.method == "DELETE":
            times["fresh_at"] = time.time() + 0.5
        if (
            seen.path == "/things/3"
            and seen.method == "GET"
            and seen.at < times.get("fresh_at", 1e12)
        ):
            return kept.setdefault("copy", answer())
        return answer()

    cms.twist = twist
    finished = await project.finish(cycle(), targets=cms.targets)
    run, measured = finished.run, window(finished.run, "delete")
    delete = next(v for v in json.loads(finished.evidence())["visits"] if v["step"] == "delete")
    truth = times["fresh_at"] - run.started_at - delete["exchanges"][0]["ended"]
    assert (run.outcome, run.reason, run.layer) == ("fail", "stale_read", "read_path")
    assert measured.min_seconds - 0.002 <= truth <= measured.max_seconds + 0.002
    assert "read still returned the object" in run.summary
    assert (window(run, "delete", "list").reads, cms.server.lines.count("POST /things")) == (1, 1)


@pytest.mark.parametrize(
    ("pattern", "reads", "stale_reads", "reversals"),
    [
        ("sf", 1 + 35, 1, 0),
        ("ssfsf", 4 + 45, 3, 1),
        ("sfef", 3 + 35, 1, 0),
        ("sfesf", 4 + 45, 2, 1),
    ],
)
async def test_polling_ends_once_too_many_reads_in_a_row_are_fresh_for_luck(
    project, cms, pattern, reads, stale_reads, reversals
):
    after_delete(cms, pattern)
    measured = window(await project.run(cycle(), targets=cms.targets), "delete")
    assert (measured.reads, measured.stale_reads, measured.reversals) == (
        reads,
        stale_reads,
        reversals,
    )
    assert measured.max_seconds > measured.min_seconds


async def test_staleness_within_allow_degrades_and_is_watched_past_allow(project, cms):
    after_delete(cms, "sf")
    stale = {"allow": "1.5s", "poll": "100ms", "confirm": 2}
    run = await project.run(cycle(stale=stale), targets=cms.targets)
    assert (run.outcome, run.reason) == ("degraded", "stale_read")
    deleted = next(seen.at for seen in cms.server.requests if seen.method == "DELETE")
    assert cms.server.requests[-1].at - deleted >= 1.5


async def test_a_window_still_open_fails_even_within_allow(project, cms):
    after_delete(cms, "s")
    stale = {"allow": "1h", "watch": "200ms", "poll": "50ms"}
    run = await project.run(cycle(stale=stale), targets=cms.targets)
    assert (run.outcome, window(run, "delete").max_seconds) == ("fail", None)
    assert "at least" in run.summary


async def test_errors_that_hide_the_time_after_allow_fail_with_their_own_reason(project, cms):
    after_delete(cms, "se")
    stale = {"allow": "1s", "watch": "1.5s", "poll": "100ms"}
    run = await project.run(cycle(stale=stale), targets=cms.targets)
    assert (run.outcome, run.reason) == ("fail", "server_error")
    assert run.reasons == ["stale_read", "server_error"]


@pytest.mark.slow
async def test_an_error_among_the_polls_within_allow_is_no_failure(project, cms):
    after_delete(cms, "sef")
    stale = {"allow": "3s", "poll": "50ms", "confirm": 2}
    run = await project.run(cycle(stale=stale), targets=cms.targets)
    assert (run.outcome, run.reasons, run.complete) == ("degraded", ["stale_read"], True)


async def test_an_error_never_proves_a_deletion(project, cms):
    after_delete(cms, "e")
    run = await project.run(cycle(), targets=cms.targets)
    assert (run.reasons, window(run, "delete").proven, run.complete) == (
        ["server_error"],
        False,
        False,
    )


async def test_an_error_page_with_status_200_is_no_absence(project, cms):
    cms.twist = lambda seen, answer: (
        Answer(200, "<h1>Oops</h1>")
        if seen.path == "/things/3" and "3" not in cms.things
        else answer()
    )
    probe = cycle({"read": {"expect": {"json": {"$.id": "{{ id }}"}}}})
    run = await project.run(probe, targets=cms.targets)
    assert (run.reasons, window(run, "delete").proven) == (["expectation_failed"], False)


async def test_a_cached_list_that_hides_the_new_object_is_stale_after_create(project, cms):
    old = iter([Answer(200, list(THEIRS.values()))] * 4)
    cms.twist = lambda seen, answer: (seen.method == "GET" and next(old, None)) or answer()
    order = ["list", "list", "create", "list", "delete", "list"]
    run = await project.run(cycle(order=order), targets=cms.targets)
    assert (run.reason, window(run, "create", "list").stale_reads) == ("stale_read", 2)
    assert "list did not show the object" in run.summary


async def test_a_list_that_hides_the_object_for_the_whole_watch_is_not_the_probes_fault(
    project, cms
):
    cms.twist = lambda seen, answer: Answer(200, []) if seen.method == "GET" else answer()
    order, stale = ["list", "create", "list", "delete", "list"], {"watch": "100ms", "poll": "20ms"}
    run = await project.run(cycle(order=order, stale=stale), targets=cms.targets)
    assert run.reasons == ["stale_read", "cleanup_failed"]
    cms.twist = lambda seen, answer: answer()
    assert ([debt.settled for debt in await sweep(project)], cms.things) == ([True], THEIRS)


async def test_a_stall_while_the_write_was_acknowledged_widens_the_upper_bound(project, cms):
    loop, copies = asyncio.get_running_loop(), []

    def twist(seen, answer):
        if seen.method == "DELETE":
            copies.append(Answer(200, cms.things["3"]))
            loop.call_soon_threadsafe(time.sleep, 0.6)
            time.sleep(0.05)
        return (
            copies.pop()
            if copies and seen.path == "/things/3" and seen.method == "GET"
            else answer()
        )

    cms.twist = twist
    found = window(await project.run(cycle(), targets=cms.targets), "delete", "read")
    assert found.stale_reads == 1
    assert found.max_seconds - found.min_seconds > 0.5


UPDATE = {"method": "PATCH", "url": "/things/{{ id }}", "json": {"body": "{{ revision }}"}}
WITH_UPDATE = ["create", "read", "update", "read", "delete", "read"]


@pytest.mark.parametrize(("shows", "stale_reads"), [("revision", 1), ("marker", 0)])
async def test_an_old_revision_is_stale_unless_the_reader_cannot_show_one(
    project, cms, shows, stale_reads
):
    copies = []

    def twist(seen, answer):
        if seen.method != "GET":
            return answer()
        copies.append(answer())
        return copies[0] if len(copies) == 2 else copies[-1]

    cms.twist = twist
    probe = cycle({"update": UPDATE, "read": {"shows": shows}}, order=WITH_UPDATE)
    run = await project.run(probe, targets=cms.targets)
    assert window(run, "update").stale_reads == stale_reads
    assert run.reason == ("stale_read" if stale_reads else None)


async def test_a_failed_update_is_not_repeated_and_the_object_is_still_deleted(project, cms):
    cms.twist = lambda seen, answer: Answer(500) if seen.method == "PATCH" else answer()
    run = await project.run(cycle({"update": UPDATE}, order=WITH_UPDATE), targets=cms.targets)
    assert (run.reasons, cms.server.lines.count("PATCH /things/3")) == (["server_error"], 1)
    assert cms.things == THEIRS


async def test_a_soft_delete_is_absent_by_the_readers_own_rule(project, cms):
    def twist(seen, answer):
        if seen.method == "DELETE":
            cms.things[seen.path[8:]] |= {"status": "trash"}
            return Answer(200, {})
        return answer()

    cms.twist = twist
    settings = {"order": ["create", "read", "delete", "read"], "stale": {"watch": "100ms"}}
    naive = await project.run(cycle(**settings), targets=cms.targets)
    told = cycle({"read": {"absent": {"json": {"$.status": "trash"}}}}, **settings)
    assert (naive.reason, (await project.run(told, targets=cms.targets)).outcome) == (
        "stale_read",
        "pass",
    )


async def test_a_search_that_echoes_its_query_needs_its_own_present(project, cms):
    def twist(seen, answer):
        if "q" not in seen.query:
            return answer()
        hits = [thing for thing in cms.things.values() if seen.query["q"] in thing["title"]]
        return Answer(200, {"query": seen.query["q"], "total": len(hits)})

    cms.twist = twist
    search, order = (
        {"url": "/things?q={{ marker }}"},
        ["search", "create", "search", "delete", "search"],
    )
    run = await project.run(cycle({"search": search}, order=order), targets=cms.targets)
    assert (run.reason, {seen.method for seen in cms.server.requests}) == ("probe_error", {"GET"})
    search["present"] = {"json": {"$.total": {"min": 1}}}
    run = await project.run(cycle({"search": search}, order=order), targets=cms.targets)
    assert run.outcome == "pass"


@pytest.mark.parametrize(("status", "outcome"), [(200, "fail"), (404, "pass")])
async def test_a_reader_that_should_never_show_the_object(project, cms, server, status, outcome):
    public = server(lambda seen: Answer(status, cms.things.get("3", {})))
    steps = {"public": {"url": public.url, "shows": "never"}}
    probe = cycle(steps, order=["create", "read", "public", "delete", "read"])
    run = await project.run(probe, targets=cms.targets)
    assert (run.outcome, run.reasons) == (outcome, ["expectation_failed"] * (outcome == "fail"))


async def test_a_cycle_that_proves_no_deletion_is_a_probe_error(project, cms):
    run = await project.run(cycle(order=["create", "delete", "read"]), targets=cms.targets)
    assert (run.reason, run.layer, window(run, "delete").proven) == ("probe_error", "probe", False)


async def test_a_known_fault_does_not_hide_a_stale_read(project, cms):
    after_delete(cms, "sf")
    probe = cycle({"create": {"expect": {"json": {"$.status": "draft"}}}})
    run = await project.run(probe, targets=cms.targets)
    assert (run.reason, run.reasons) == ("expectation_failed", ["expectation_failed", "stale_read"])


async def test_long_polling_of_a_large_reply_keeps_few_bodies_and_the_same_verdict(project, cms):
    after_delete(cms, "s" * 10 + "f")
    probe = cycle({"create": {"json": {"title": "{{ marker }}", "body": "x" * 50_000}}})
    finished = await project.finish(probe, targets=cms.targets)
    assert window(finished.run, "delete").stale_reads == 10
    assert finished.evidence().count(b"x" * 50_000) == 8


@pytest.mark.parametrize(
    ("steps", "settings", "message"),
    [
        ({"create": {"json": {"title": "x"}}}, {}, "create must mark its object"),
        ({"delete": {"url": "/things/1"}}, {}, "could touch someone else's object"),
        ({"update": UPDATE | {"url": "/things/1"}}, {"order": WITH_UPDATE}, "someone else's"),
        ({"update": UPDATE | {"json": {}}}, {"order": WITH_UPDATE}, "{{ revision }}"),
        ({"read": {"method": "DELETE"}}, {}, "is a reader, and may be repeated"),
        ({"purge": {"method": "POST", "url": "/"}}, {}, "the default order would repeat purge"),
        ({"read": {"done": {"url": "/", "until": {}}}}, {}, "done is for writes"),
        ({"read": {"until": {"status": 200}}}, {}, "put it in a write's `done`"),
        ({"create": {"source": True}}, {}, "source is for readers"),
        ({"read": {"source": True, "shows": "never"}}, {}, "a source shows the object"),
        ({}, {"order": ["create", {"wait": "soon"}, "delete"]}, "order[1].wait"),
        ({}, {"order": ["create", {"wiat": "1s"}, "delete"]}, "did you mean 'wait'?"),
        ({}, {"order": ["create", 30, "delete"]}, "write a pause like {wait: 30s}"),
        ({}, {"order": ["create", "raed", "delete"]}, "did you mean 'read'?"),
        ({}, {"order": ["create", "create", "delete"]}, "out of order"),
        ({}, {"order": ["create", "read"]}, "out of order"),
        ({}, {"order": ["read", "create", "delete"]}, "{{ id }} has no value at this point"),
    ],
)
def test_an_unsafe_cycle_is_refused_at_load(project, cms, steps, settings, message):
    project.write({"targets": cms.targets, "probes": [cycle(steps, **settings)]})
    with pytest.raises(ConfigError) as refused:
        project.load()
    assert message in str(refused.value)
