"""A create with `repeat` is sent again on purpose, and whatever that makes is found and deleted."""

import json
import sqlite3
import threading
from contextlib import closing
from uuid import UUID

import pytest

from tests.support.cms import FIND, THEIRS, UPDATE, readme
from tests.support.debts import count, heal, leftovers, sweep, writes
from tests.support.orders import Orders, retried
from tests.support.proving import Bench, catchers
from tests.support.servers import HANG_UP, Answer
from watcher.config.problems import ConfigError

REPLAYS = {
    "the same reply": None,
    "the same id with 200": Answer(200, {"id": 3}),
    "409": Answer(409),
    "412": Answer(412),
    "425": Answer(425),
    "429": Answer(429),
}


def second_create_gets(cms, reply, after=lambda: None):
    """Every create is carried out, and the second of them is answered with `reply`."""

    def twist(seen, answer):
        answered = answer()
        if seen.method == "POST" and count(cms, "POST") == 2:
            after()
            return reply
        return answered

    cms.twist = twist


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("replay", REPLAYS.values(), ids=REPLAYS)
async def test_a_server_that_recognises_the_repeat_passes(project, cms, replay, together):
    Orders(cms, replay=replay)
    probe = retried({"together": together, "expect": {"status": 201}})
    bench = Bench(project).set({"targets": cms.targets}, **probe)

    test = await bench.proven()

    assert "made no duplicate" in bench.last.summary
    assert catchers(test)["create makes the object twice"]
    assert writes(cms) == ["POST /things", "POST /things", "DELETE /things/3"]
    assert (cms.things, await leftovers(project)) == (THEIRS, [])


async def test_the_key_is_a_uuid_that_is_fixed_for_one_run(project, cms):
    Orders(cms)
    await project.run(retried({"repeat": 3}), targets=cms.targets)
    await project.run()

    posts = [seen for seen in cms.server.requests if seen.method == "POST"]
    keys = [UUID(seen.headers["idempotency-key"]) for seen in posts]
    assert keys == [keys[0]] * 3 + [keys[3]] * 3
    assert keys[0] != keys[3]
    assert len({seen.body for seen in posts[:3]}) == 1


async def test_a_capture_named_uuid_is_still_a_capture(project, cms):
    one = "/things/{{ uuid }}"
    steps = {"create": {"capture": {"uuid": "$.id"}}, "read": {"url": one}, "delete": {"url": one}}

    run = await project.run(readme(steps, without=["find"]), targets=cms.targets)

    assert (run.outcome, writes(cms)) == ("pass", ["POST /things", "DELETE /things/3"])


@pytest.mark.parametrize(
    ("reply", "reasons"),
    [
        (Answer(201, {"id": 4}), ["duplicated"]),
        (Answer(201, {"id": 3}), ["duplicated"]),
        (Answer(409), ["duplicated"]),
        (Answer(500), ["server_error", "duplicated"]),
        (HANG_UP, ["connection_lost", "duplicated"]),
    ],
    ids=["a new id", "the first id", "409", "500", "no reply"],
)
async def test_each_copy_is_deleted_whatever_the_reply_said(project, cms, reply, reasons):
    second_create_gets(cms, reply)

    run = await project.run(retried(), targets=cms.targets)

    assert run.reasons == reasons
    assert "sent 2 times in a row, made 2 objects" in run.summary
    assert writes(cms)[2:] == ["DELETE /things/3", "DELETE /things/4"]
    assert (cms.things, await leftovers(project)) == (THEIRS, [])


async def test_copies_are_deleted_when_neither_reply_arrives(project, cms):
    cms.twist = lambda seen, answer: (answer(), HANG_UP)[seen.method == "POST"]

    run = await project.run(retried(), targets=cms.targets)

    assert "duplicated" in run.reasons
    assert (cms.things, await leftovers(project)) == (THEIRS, [])


async def test_a_repeat_that_gives_a_strangers_id_deletes_nothing_of_theirs(project, cms):
    Orders(cms, replay=Answer(201, {"id": 1}))

    run = await project.run(retried(), targets=cms.targets)

    assert run.outcome == "fail"
    assert (writes(cms)[2:], cms.things) == (["DELETE /things/3"], THEIRS)


@pytest.mark.parametrize("row", [{"title": "Re: {}"}, {"title": "{}", "parent_id": 3}])
async def test_a_related_row_in_find_fails_nothing(project, cms, row):
    orders = Orders(cms)

    def twist(seen, answer):
        answered = orders(seen, answer)
        if "find" in seen.query and "3" in cms.things:
            answered.body.append(
                row | {"id": 9, "title": row["title"].format(cms.things["3"]["title"])}
            )
        return answered

    cms.twist = twist

    assert (await project.run(retried(), targets=cms.targets)).reasons == []


async def test_more_objects_than_requests_are_not_all_ours(project, cms):
    def copy_by_someone_else():
        cms.things["9"] = cms.things["3"] | {"id": 9}

    second_create_gets(cms, Answer(409), copy_by_someone_else)

    run = await project.run(retried(), targets=cms.targets)

    assert run.reasons == ["duplicated"]
    assert writes(cms)[2:] == ["DELETE /things/3"]
    assert len(await leftovers(project)) == 1


@pytest.mark.parametrize(("status", "reason"), [(500, "server_error"), (422, "unexpected_status")])
async def test_any_other_answer_to_the_repeat_fails(project, cms, status, reason):
    Orders(cms, replay=Answer(status))

    run = await project.run(retried(), targets=cms.targets)

    assert (run.reasons, cms.things) == ([reason], THEIRS)


async def test_a_create_that_is_refused_is_not_sent_again(project, cms):
    cms.twist = lambda seen, answer: Answer(401) if seen.method == "POST" else answer()

    run = await project.run(retried(), targets=cms.targets)

    assert (run.reasons, writes(cms)) == (["auth_rejected"], ["POST /things"])
    assert await leftovers(project) == []


async def test_the_copies_are_on_record_before_any_request(project, cms):
    stored = []

    def twist(seen, answer):
        if seen.method == "POST":
            with closing(sqlite3.connect(project.db)) as connection:
                [(debt,)] = connection.execute("SELECT debt FROM debts")
            stored.append(json.loads(debt)["objects"]["main"]["possible_copies"])
        return answer()

    cms.twist = twist
    await project.run(retried({"repeat": 3, "together": True}), targets=cms.targets)

    assert (stored, cms.things) == ([2, 2, 2], THEIRS)


async def test_together_has_both_requests_under_way_at_once(project, cms):
    both = threading.Barrier(2, timeout=20)

    def twist(seen, answer):
        if seen.method == "POST":
            both.wait()
        return answer()

    cms.twist = twist
    run = await project.run(retried({"together": True}), targets=cms.targets)

    assert (run.reasons, cms.things) == (["duplicated"], THEIRS)


class LaggingSearch:
    """The repeat makes a copy and replays the first id. The search hides it until `shows_it()`."""

    def __init__(self, cms, shows_it):
        self.cms, self.shows_it = cms, shows_it
        cms.twist = self

    def __call__(self, seen, answer):
        answered = answer()
        if seen.method == "POST" and answered.body["id"] == 4:
            return Answer(201, {"id": 3})
        if seen.path == "/things" and seen.method == "GET" and not self.shows_it():
            return Answer(200, [row for row in answered.body if row["id"] != 4])
        return answered


@pytest.mark.parametrize("steps", [{}, {"update": UPDATE}], ids=["plain", "with an update"])
async def test_a_copy_that_shows_after_the_delete_is_found(project, cms, steps):
    LaggingSearch(cms, lambda: count(cms, "DELETE"))

    run = await project.run(retried(steps=steps), targets=cms.targets)

    assert (run.reasons, cms.things) == (["duplicated"], THEIRS)


async def test_it_keeps_counting_for_as_long_as_staleness_is_allowed(project, cms):
    def searches():
        return sum("find" in seen.query for seen in cms.server.requests)

    LaggingSearch(cms, lambda: searches() > 8 and not count(cms, "DELETE"))
    stale = {"allow": "1m", "poll": "10ms"}

    run = await project.run(retried(stale=stale), targets=cms.targets)

    assert (run.reasons, cms.things) == (["duplicated"], THEIRS)


async def test_the_next_run_finds_and_deletes_a_copy_that_its_own_run_missed(project, cms):
    LaggingSearch(cms, lambda: False)
    assert (await project.run(retried(), targets=cms.targets)).outcome == "pass"

    Orders(cms)
    run = await project.run()

    assert run.reasons == ["duplicated"]
    assert "earlier run" in run.summary
    assert (cms.things, await leftovers(project)) == (THEIRS, [])
    assert (await project.run()).outcome == "pass"


async def test_a_copy_that_appears_after_the_next_run_is_not_ours(project, cms):
    Orders(cms)
    await project.run(retried(revisit={"deleted": ["1s"]}), targets=cms.targets)
    [first] = {seen.body for seen in cms.server.requests if seen.method == "POST"}
    await project.run()
    cms.things["99"] = json.loads(first) | {"id": 99}
    with closing(sqlite3.connect(project.db)) as connection, connection:
        connection.execute("UPDATE debts SET revisit_at = 0")
        connection.execute("UPDATE debts SET debt = json_set(debt, '$.revisit.due_at', 0)")

    await project.run()

    assert "99" in cms.things


async def test_a_sweep_deletes_the_copies_that_a_run_could_not(project, cms):
    cms.twist = lambda seen, answer: Answer(503) if seen.method == "DELETE" else answer()
    run = await project.run(retried(), targets=cms.targets)
    assert run.reasons == ["duplicated", "cleanup_failed"]

    heal(cms)
    await sweep(project)

    assert (cms.things, await leftovers(project)) == (THEIRS, [])


async def test_a_pass_with_fewer_repeats_proves_nothing_about_more(project, cms):
    Orders(cms)
    bench = Bench(project).set({"targets": cms.targets}, **retried())
    await bench.proven()

    bench.set(**retried({"repeat": 3}))

    assert "today's `repeat`" in bench.replay()["summary"]
    assert bench.selftest().result != "proven"


async def test_a_kept_object_is_created_only_once(project, cms):
    Orders(cms)

    await project.run(retried(revisit={"kept": ["1h"]}), targets=cms.targets)

    assert count(cms, "POST") == 3


@pytest.mark.slow
@pytest.mark.parametrize(("gap", "runs"), [(0.1, 20), (None, 200)], ids=["a race", "correct"])
async def test_a_race_on_the_key_is_caught_and_a_correct_server_passes(project, cms, gap, runs):
    orders = Orders(cms, gap=gap)
    project.write({"targets": cms.targets, "probes": [retried({"together": True})]})

    reasons = [(await project.run()).reason for _ in range(runs)]

    assert reasons.count("duplicated") >= 19 if gap else reasons == [None] * runs
    assert (orders.left, await leftovers(project)) == ([], [])


MISTAKES = {
    "no find": (retried(without=["find"]), "only `find` can count"),
    "only the first match": (
        retried(steps={"find": FIND | {"capture": {"id": "$[0].id"}}}),
        "the id of every match",
    ),
    "find is not in the order": (
        retried(order=["create", "read", "delete", "read"]),
        "after create and after delete",
    ),
    "a repeated delete": (readme({"delete": {"repeat": 2}}), "only create can be repeated"),
    "together alone": (readme({"create": {"together": True}}), "add `repeat: 2`"),
    "count on a read by id": (readme({"read": {"count": 2}}), "for a list or a search"),
}


@pytest.mark.parametrize(("probe", "words"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_refused(project, cms, probe, words):
    with pytest.raises(ConfigError, match=words):
        project.write({"targets": cms.targets, "probes": [probe]}).load()
