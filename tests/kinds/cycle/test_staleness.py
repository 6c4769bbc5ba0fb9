"""Which reader is stale, which cannot tell, and which write was lost."""

import asyncio
import random
import time

import pytest

from tests.support.cms import THEIRS, UPDATE, Cache, readme
from tests.support.debts import leftovers, on
from tests.support.servers import Answer
from watcher.model.run import Trigger

LIST = {"list": {}}
PROMISE = {"promises": [{"name": "gone", "probes": ["p"]}]}


def window(run, after, reader="read"):
    return next(w for w in run.windows if (w.after, w.reader) == (after, reader))


def covering(project, cms, probe):
    """The run, and what coverage says once the self-test has been tried on it."""
    [run] = project.write({"targets": cms.targets, "probes": [probe], **PROMISE}).json("run")
    project.cli("selftest")
    return run, project.json("coverage")[0]


def one_in_eight(cms, chance, reads):
    """After the delete, one read in eight gets the object, until so many have been made."""
    copy, after = {}, []

    def twist(seen, answer):
        if seen.method != "GET" or seen.path == "/things":
            return answer()
        if seen.path[8:] in cms.things:
            return copy.setdefault(seen.path, answer())
        after.append(seen.at)
        return copy[seen.path] if len(after) <= reads and chance(len(after)) else answer()

    cms.twist = twist
    return after


async def test_polling_outlasts_the_fresh_copies_and_the_bounds_hold_the_stale_one(project, cms):
    chance = random.Random(1)
    after = one_in_eight(cms, lambda n: n == 1 or chance.randrange(8) == 0, reads=100)
    stale = {"poll": "20ms", "watch": "1m"}
    run = await project.run(readme(stale=stale), targets=cms.targets)
    found = window(run, "delete")
    assert (run.reasons, await leftovers(project)) == (["stale_read"], [])
    deleted = next(seen.at for seen in cms.server.requests if seen.method == "DELETE")
    assert found.min_seconds <= after[100] - deleted
    assert after[99] - after[0] <= found.max_seconds
    assert "as one copy of several would" in run.summary


async def test_copies_meets_a_stale_copy_that_the_listed_reads_miss(project, cms):
    for copies, outcome in ((None, "pass"), (8, "fail")):
        one_in_eight(cms, lambda n: n == 30, reads=30)
        stale = {"poll": "20ms", "watch": "1m", "copies": copies}
        run = await project.run(readme(stale=stale), targets=cms.targets)
        assert (run.outcome, window(run, "create").reads) == (outcome, 52 if copies else 2)


@pytest.mark.parametrize("by_query", [True, False], ids=["by its whole URL", "by its path"])
async def test_the_default_order_catches_a_cached_list(project, cms, by_query):
    cms.twist = Cache("/things", by_query=by_query)
    run = await project.run(readme(LIST, without=["find"]), targets=cms.targets)
    assert (run.reasons, cms.things, await leftovers(project)) == (["stale_read"], THEIRS, [])
    assert ("is served by a cache" in run.summary) == by_query


def test_the_default_order_has_every_reader_around_every_write(project, cms):
    steps = LIST | {"update": UPDATE, "row": {"url": "/rows/{{ id }}", "source": True}}
    config = project.write({"targets": cms.targets, "probes": [readme(steps)]}).load()
    reads = "row row read read list list"
    assert " ".join(config.probes["p"].sequence) == (
        f"list list create {reads} update {reads} delete row list read"
    )


def test_a_list_of_the_oldest_objects_is_never_called_fresh(project, cms):
    cms.twist = lambda seen, answer: (
        Answer(200, [*cms.things.values()][:2])
        if seen.method + seen.path == "GET/things"
        else answer()
    )
    run, promise = covering(project, cms, readme(LIST, without=["find"]))
    assert (run["outcome"], promise["state"]) == ("fail", "unproven")
    for text in (run["summary"], promise["why"]):
        assert "list never showed the object" in text
        assert "add `paginate` or sort the newest first" in text


def test_a_reader_that_is_read_only_after_delete_proves_nothing(project, cms):
    order = ["create", "read", "read", "delete", "list", "read"]
    run, promise = covering(project, cms, readme(LIST, order=order))
    assert (run["outcome"], promise["state"]) == ("pass", "unproven")
    assert run["summary"].startswith("all 3 reads of read were fresh; warning: list never showed")
    assert "read it before delete too" in promise["why"]

    run, promise = covering(project, cms, readme(LIST))
    assert (run["summary"], promise["state"]) == ("all 6 reads were fresh", "covered")


@pytest.mark.parametrize(
    ("headers", "warned"),
    [
        ({}, False),
        ({"cache-control": "max-age=60"}, False),
        ({"cf-cache-status": "DYNAMIC"}, True),
        ({"x-cache": "Miss from cloudfront"}, True),
        ({"cache-status": "Edge; fwd=stale"}, True),
        ({"x-varnish": "32770", "age": "0"}, True),
        ({"x-varnish": "32770 3", "age": "0"}, False),
        ({"x-cache": "MISS, HIT"}, False),
        ({"x-cache": "TCP_MEM_HIT"}, False),
        ({"cache-status": "Edge; hit"}, False),
        ({"age": "3"}, False),
    ],
)
async def test_a_cache_that_served_no_read_is_warned_of(project, cms, headers, warned):
    cms.twist = lambda seen, answer: Answer((reply := answer()).status, reply.body, headers)
    run = await project.run(readme(), targets=cms.targets)
    assert (run.outcome, "no read was served by it" in run.summary) == ("pass", warned)
    assert bool(run.record().get("warnings")) == warned


async def test_a_visitor_has_no_credentials_and_no_cookies(project, cms):
    cms.twist = lambda seen, answer: Answer(
        (reply := answer()).status,
        reply.body,
        {"set-cookie": "session=a-session"} if seen.method == "POST" else {},
    )
    project.env["TENANT_KEY"] = "a-secret-value"
    headers = {"X-Api-Key": "the-key", "X-Tenant": "${TENANT_KEY}", "Accept-Language": "fr"}
    cms.targets["cms"] |= {"auth": {"bearer": "the-token"}, "headers": headers}
    visitor = {"visitor": {"url": "/things/{{ id }}?as=visitor", "auth": False}}
    assert (await project.run(readme(visitor), targets=cms.targets)).outcome == "pass"
    private = {"authorization", "cookie", "x-api-key", "x-tenant"}
    for seen in cms.server.requests[1:]:
        assert private & seen.headers.keys() == (set() if "as" in seen.query else private)
        assert seen.headers["accept-language"] == "fr"


@pytest.mark.parametrize("source", [True, False])
async def test_a_dropped_update_is_lost_or_else_has_two_causes(project, cms, source):
    on(cms, "PATCH", Answer(200, {}), carried_out=False)
    row = {"row": {"url": "/things/{{ id }}", "source": source}}
    run = await project.run(readme({"update": UPDATE} | row), targets=cms.targets)
    assert cms.things == THEIRS
    if source:
        assert (run.reasons, run.layer) == (["write_lost"], "service")
        assert not any(each.stale_reads for each in run.windows)
    else:
        assert run.reasons == ["stale_read"]
        assert "either the write was lost, or a cache or replica is stale" in run.faults[0].message


async def test_a_fresh_source_names_the_readers_behind_it(project, cms):
    cache = Cache(r"/things/\d+")
    cms.twist = lambda seen, answer: answer() if "primary" in seen.query else cache(seen, answer)
    steps = LIST | {"row": {"url": "/things/{{ id }}?primary=1", "source": True}}
    run = await project.run(readme(steps), targets=cms.targets)
    assert (run.reasons, await leftovers(project)) == (["stale_read"], [])
    assert "row, the source, had the delete at once: read lags behind it" in run.faults[0].message


def stale_once(cms, *, by_itself):
    """The first read after a delete is stale: whenever it comes, or only if it comes at once."""
    copies = {}

    def twist(seen, answer):
        if seen.method == "DELETE":
            copies[seen.path] = Answer(200, cms.things[seen.path[8:]]), time.time()
        elif seen.path in copies:
            copy, deleted_at = copies.pop(seen.path)
            if not by_itself or seen.at - deleted_at < 3:
                return copy
        return answer()

    cms.twist = twist


@pytest.mark.parametrize(
    ("by_itself", "outcomes"),
    [(False, ["degraded", "fail", "fail"]), (True, ["degraded", "pass", "degraded"])],
    ids=["renewed by a read", "expiring"],
)
@pytest.mark.slow
def test_after_staleness_within_allow_a_run_stays_silent(project, cms, by_itself, outcomes):
    stale_once(cms, by_itself=by_itself)
    probe = readme(stale={"allow": "3s", "poll": "200ms", "confirm": 1, "copies": 1})
    runs = project.write({"targets": cms.targets, "probes": [probe]}).json("run", "--repeat", 2)
    runs += project.json("run")
    assert [run["outcome"] for run in runs] == outcomes
    assert (runs[1]["windows"][-1]["max_seconds"] is None) == (not by_itself)
    assert [line["changed"] for line in project.json("replay", *(run["id"] for run in runs))] == [
        False
    ] * 3


async def test_a_wait_in_the_order_sends_nothing_and_is_timed(project, cms):
    stale_once(cms, by_itself=False)
    order = ["create", "read", "delete", {"wait": "400ms"}, "read"]
    run = await project.run(readme(order=order), targets=cms.targets)
    assert (run.reason, window(run, "delete").min_seconds >= 0.4) == ("stale_read", True)


async def test_a_shutdown_ends_a_wait_and_deletes(project, cms):
    probe = readme(order=["create", "read", {"wait": "1h"}, "delete", "read"])
    config = project.write({"targets": cms.targets, "probes": [probe]}).load()
    async with project.runner() as runner:
        running = asyncio.create_task(runner.run(config, config.probes["p"], Trigger.SCHEDULE))
        while len(cms.server.requests) < 2:
            await asyncio.sleep(0.01)
        runner.interrupt()
        run = (await running).run
    assert (run.reasons, cms.things, await leftovers(project)) == (["interrupted"], THEIRS, [])


@pytest.mark.parametrize("case", [str.upper, str.title])
async def test_the_marker_in_another_letter_case_is_the_marker(project, cms, case):
    def twist(seen, answer):
        reply = answer()
        for thing in (each for each in cms.things.values() if each["id"] > 2):
            thing |= {key: case(value) for key, value in thing.items() if isinstance(value, str)}
        return reply if seen.method != "POST" or not twist.lose else Answer(502)

    cms.twist, twist.lose = twist, False
    assert (await project.run(readme({"update": UPDATE}), targets=cms.targets)).outcome == "pass"
    twist.lose = True
    assert ((await project.run()).reasons, cms.things) == (["server_error"], THEIRS)


async def test_a_post_that_is_listed_once_is_sent_once(project, cms):
    cms.twist = lambda seen, answer: (
        Answer(200, cms.things.get("3", {})) if seen.path == "/publish/3" else answer()
    )
    probe = readme(
        {"publish": {"method": "POST", "url": "/publish/{{ id }}"}},
        order=["create", "publish", "read", "delete", "read"],
        stale={"copies": 2},
    )
    run = await project.run(probe, targets=cms.targets)
    assert (run.outcome, cms.server.lines.count("POST /publish/3")) == ("pass", 1)


@pytest.mark.parametrize(
    ("errors", "reason"), [([5], "stale_read"), (range(5, 99), "server_error")]
)
@pytest.mark.slow
async def test_an_error_does_not_cut_the_reads_for_copies_short(project, cms, errors, reason):
    after = one_in_eight(cms, lambda n: n >= 8 and n % 8 == 0, reads=10**6)
    replicas = cms.twist

    def twist(seen, answer):
        reply = replicas(seen, answer)
        return Answer(500) if len(after) in errors and seen.path == "/things/3" else reply

    cms.twist = twist
    stale = {"copies": 8, "allow": "1m", "watch": "2s", "poll": "20ms", "confirm": 20}
    assert (await project.run(readme(stale=stale), targets=cms.targets)).reason == reason


async def test_copies_meets_a_copy_that_shows_what_it_never_should(project, cms):
    def twist(seen, answer):
        visits = cms.server.lines.count("GET /public/3")
        leak = Answer(200, cms.things.get("3")) if visits == 20 else Answer(404)
        return leak if seen.path == "/public/3" else answer()

    cms.twist = twist
    public = {"url": "/public/{{ id }}", "shows": "never", "stale": {"copies": 8, "watch": "1m"}}
    run = await project.run(readme({"public": public}), targets=cms.targets)
    assert run.reasons == ["expectation_failed"]


async def test_a_reader_that_is_stale_before_a_wait_is_polled_during_it(project, cms):
    cms.twist = lambda seen, answer: (
        Answer(404) if seen.method == "GET" and len(cms.server.requests) <= 6 else answer()
    )
    order = ["create", "read", {"wait": "500ms"}, "delete", "read"]
    stale = {"poll": "20ms", "copies": 1}
    run = await project.run(readme(order=order, stale=stale), targets=cms.targets)
    assert window(run, "create").stale_reads == 5


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.slow
async def test_a_rate_limit_that_the_quick_reads_run_into_is_no_fault(project, cms, status):
    after = one_in_eight(cms, lambda n: n == 1, reads=1)
    replicas = cms.twist

    def twist(seen, answer):
        reply = replicas(seen, answer)
        return Answer(status) if len(after) == 20 and seen.path == "/things/3" else reply

    cms.twist = twist
    stale = {"poll": "1s", "watch": "3s", "confirm": 1}
    assert (await project.run(readme(stale=stale), targets=cms.targets)).reasons == ["stale_read"]


@pytest.mark.parametrize("source", [True, False])
async def test_a_reader_that_shows_no_revisions_says_nothing_of_an_update(project, cms, source):
    on(cms, "PATCH", Answer(200, {}), carried_out=False)
    steps = {"update": UPDATE, "list": {"shows": "marker", "source": source}}
    run = await project.run(readme(steps), targets=cms.targets)
    assert "either the write was lost, or a cache or replica is stale" in run.summary


async def test_a_write_that_the_source_shows_and_then_loses_is_lost(project, cms):
    def twist(seen, answer):
        reply = answer()
        if cms.server.lines.count("GET /things/3") == 1:
            cms.things.pop("3", None)
        return reply

    cms.twist = twist
    run = await project.run(readme({"read": {"source": True}}), targets=cms.targets)
    assert run.reason == "write_lost"


async def test_a_watch_that_is_too_short_for_copies_is_warned_of(project, cms):
    run = await project.run(readme(stale={"copies": 100, "watch": "20ms"}), targets=cms.targets)
    assert "`copies` needs 688" in run.summary
