"""A write goes only to an object that is shown to be the watcher's own."""

import itertools
import json

import pytest

from tests.support.cms import FIND, THEIRS, UPDATE, Cache, readme
from tests.support.debts import count, heal, leftovers, on, sweep, writes
from tests.support.servers import HANG_UP, Answer
from watcher.kinds.cycle.contents import names_another
from watcher.model.evidence import Reply

BY_TITLE = {"delete": {"url": "/things?title={{ marker }}"}}
LIST = {"list": {}}


@pytest.mark.parametrize("status", [200, 201, 202])
@pytest.mark.parametrize(
    "steps",
    [{}, {"update": UPDATE}, {"read": {"present": {"status": 200}}}],
    ids=["delete", "update", "a reader that any object satisfies"],
)
async def test_an_id_that_leads_to_another_object_is_not_written_to(project, cms, status, steps):
    on(cms, "POST", Answer(status, {"id": 2}), carried_out=True)
    run = await project.run(readme(steps), targets=cms.targets)
    assert (run.reasons, cms.things, await leftovers(project)) == (["probe_error"], THEIRS, [])
    assert "id 2 leads to another object" in run.summary
    assert writes(cms) == ["POST /things", "DELETE /things/3"]


async def test_without_find_the_object_behind_a_wrong_id_is_listed(project, cms):
    on(cms, "POST", Answer(202, {"id": 2}), carried_out=True)
    run = await project.run(readme(without=["find"]), targets=cms.targets)
    [debt] = await sweep(project)
    assert (run.reasons, debt.settled) == (["probe_error", "cleanup_failed"], False)
    assert "id 2 leads to another object" in run.summary
    assert (debt.marker in cms.things["3"]["title"], writes(cms)) == (True, ["POST /things"])


async def test_an_update_with_the_marker_in_its_body_is_still_aimed_by_its_id(project, cms):
    on(cms, "POST", Answer(202, {"id": 2}), carried_out=True)
    update = UPDATE | {"json": {"title": "{{ marker }} {{ revision }}"}}
    await project.run(readme({"update": update}), targets=cms.targets)
    assert cms.things == THEIRS


async def test_a_job_that_echoes_the_marker_does_not_vouch_for_the_article(project, cms):
    def twist(seen, answer):
        if seen.method == "POST":
            twist.job = {"id": 2, "input": answer().body}
            return Answer(202, twist.job)
        return Answer(200, twist.job) if seen.path == "/jobs/2" else answer()

    cms.twist = twist
    await project.run(readme({"job": {"url": "/jobs/{{ id }}"}}), targets=cms.targets)
    assert cms.things == THEIRS


async def test_where_no_reader_uses_the_id_the_deletes_own_url_is_read_first(project, cms):
    probe = readme(LIST, without=["read", "find"])
    assert (await project.run(probe, targets=cms.targets)).outcome == "pass"
    assert cms.server.requests[cms.server.lines.index("DELETE /things/3") - 1].path == "/things/3"

    on(cms, "POST", Answer(201, {"id": 2}), carried_out=True)
    run = await project.run()
    assert (run.reason, cms.things["2"], count(cms, "DELETE")) == ("probe_error", THEIRS["2"], 1)


@pytest.mark.parametrize(("status", "echo"), [(201, False), (200, True), (200, False)])
async def test_with_no_read_to_ask_neither_a_201_nor_the_marker_proves_the_id(
    project, cms, status, echo
):
    def twist(seen, answer):
        if seen.method == "POST":
            made = answer().body
            return Answer(status, made if echo else {"id": made["id"]})
        return Answer(503) if seen.method == "GET" else answer()

    cms.twist = twist
    run = await project.run(readme(), targets=cms.targets)
    assert (run.reason, count(cms, "DELETE")) == ("server_error", 0)
    assert "probe_error" not in run.reasons
    heal(cms)
    assert ([debt.settled for debt in await sweep(project)], cms.things) == ([True], THEIRS)


async def test_the_url_of_a_post_is_never_tried_with_a_get(project, cms):
    def twist(seen, answer):
        if seen.path.endswith("/delete"):  # whatever the method
            return Answer(200, {"gone": cms.things.pop(seen.path.split("/")[2])["id"]})
        return answer()

    cms.twist = twist
    delete = {"delete": {"method": "POST", "url": "/things/{{ id }}/delete"}}
    run = await project.run(readme(LIST | delete, without=["read"]), targets=cms.targets)
    asked = [line for line in cms.server.lines if "/delete" in line]
    assert (run.outcome, asked) == ("pass", ["POST /things/3/delete"])


def filtering(cms, *, works, form=lambda things: things):
    def twist(seen, answer):
        if seen.path != "/things" or seen.method == "POST":
            return answer()
        word = seen.query.get("title", "") if works else ""
        chosen = {k: v for k, v in cms.things.items() if word in v["title"]}
        chosen = {k: v for k, v in chosen.items() if not works or seen.query.get("id", k) == k}
        for key in chosen if seen.method == "DELETE" else ():
            del cms.things[key]
        return Answer(204) if seen.method == "DELETE" else Answer(200, form([*chosen.values()]))

    cms.twist = twist


FORMS = {
    "a list": lambda things: things,
    "an envelope": lambda things: {"items": things, "total": len(things), "next": None},
    "by key": lambda things: {str(thing["id"]): thing for thing in things},
    "by title": lambda things: {thing["title"]: thing["id"] for thing in things},
    "text": lambda things: "\n".join(thing["title"] for thing in things),
    "a first page without ours": lambda things: things[:2],
}


@pytest.mark.parametrize("form", FORMS)
async def test_a_delete_by_a_filter_that_the_server_ignores_is_held(project, cms, form):
    probe = readme(BY_TITLE, without=["find"])
    filtering(cms, works=True, form=FORMS[form])
    run = await project.run(probe, targets=cms.targets)
    assert (run.outcome, cms.things, await leftovers(project)) == ("pass", THEIRS, [])

    filtering(cms, works=False, form=FORMS[form])
    run = await project.run()
    await sweep(project)
    assert (run.reason, count(cms, "DELETE"), len(await leftovers(project))) == (
        "probe_error",
        1,
        1,
    )
    assert "may ignore the filter" in run.summary


@pytest.mark.parametrize(
    "steps",
    [
        {"delete": {"url": "/things", "query": {"id": "{{ id }}"}}},
        {"update": UPDATE | {"url": "/things?title={{ marker }}"}},
    ],
    ids=["by id", "an update"],
)
async def test_other_writes_by_an_ignored_filter_are_held_too(project, cms, steps):
    filtering(cms, works=False)
    run = await project.run(readme(steps), targets=cms.targets)
    assert (run.reason, [line for line in writes(cms) if "?" in line]) == ("probe_error", [])


@pytest.mark.parametrize("status", [404, 405])
async def test_a_filter_whose_url_has_no_get_is_sent_only_if_the_user_says_so(project, cms, status):
    def twist(seen, answer):
        if seen.path != "/purge":
            return answer()
        return Answer(status) if seen.method == "GET" else Answer(200, cms.things.pop("3"))

    cms.twist = twist
    delete = {"url": "/purge?title={{ marker }}"}
    run = await project.run(readme({"delete": delete}), targets=cms.targets)
    assert (run.reason, count(cms, "DELETE")) == ("probe_error", 0)
    assert "unverified: true" in run.summary

    cms.ids = itertools.repeat(3)
    run = await project.run(readme({"delete": delete | {"unverified": True}}), targets=cms.targets)
    assert (run.outcome, cms.things, await leftovers(project)) == ("pass", THEIRS, [])


@pytest.mark.parametrize("by_query", [True, False], ids=["by its whole URL", "by its path"])
@pytest.mark.parametrize("headers", [True, False], ids=["that says so", "in silence"])
@pytest.mark.parametrize("reply", [Answer(204), HANG_UP], ids=["accepted", "reply lost"])
async def test_a_cached_copy_allows_no_second_delete_of_an_id_that_is_reused(
    project, cms, by_query, headers, reply
):
    cache = Cache(r"/things/\d+", by_query=by_query, headers=headers)

    def twist(seen, answer):
        if seen.method != "DELETE":
            return cache(seen, answer)
        answer()
        cms.things["3"] = {"id": 3, "title": "theirs now"}
        return reply

    cms.twist = twist
    run = await project.run(readme(), targets=cms.targets)
    await sweep(project)
    assert (count(cms, "DELETE"), cms.things["3"]["title"]) == (1, "theirs now")
    assert run.reasons == ["stale_read" if reply else "connection_lost"]
    assert [debt.possible for debt in await leftovers(project)] == ([] if by_query else [True])


async def test_a_sweep_takes_the_id_from_find_when_the_stored_one_is_wrong(project, cms):
    def twist(seen, answer):
        if seen.method == "POST":
            return answer() and Answer(202, {"id": 2})
        return Answer(503)

    cms.twist = twist
    await project.run(readme({"find": FIND}), targets=cms.targets)
    heal(cms)
    assert ([debt.settled for debt in await sweep(project)], cms.things) == ([True], THEIRS)


async def test_teardown_does_not_delete_a_parent_by_a_wrong_id(project, cms):
    cms.twist = lambda seen, answer: (
        answer() and Answer(202, {"id": 1}) if b"folder" in seen.body else answer()
    )
    folder = {"method": "POST", "url": "/things", "json": {"title": "folder {{ marker }}"}}
    parent = {
        "setup": {"folder": folder | {"capture": {"folder": "$.id"}}},
        "teardown": {"folder": {"method": "DELETE", "url": "/things/{{ folder }}"}},
    }
    run = await project.run(readme(without=["find"], **parent), targets=cms.targets)
    assert (run.reasons, cms.things["1"]) == (["probe_error", "cleanup_failed"], THEIRS["1"])
    assert "folder 1 leads to another object" in run.summary


async def test_a_purge_in_teardown_obeys_the_objection_to_delete(project, cms):
    on(cms, "POST", Answer(202, {"id": 2}), carried_out=True)
    teardown = {"purge": {"method": "DELETE", "url": "/things/{{ id }}?force=true"}}
    await project.run(readme(without=["find"], teardown=teardown), targets=cms.targets)
    await sweep(project)
    assert writes(cms) == ["POST /things"]


async def test_an_update_that_replaces_the_marker_leaves_the_object_ours(project, cms):
    update = UPDATE | {"json": {"title": "{{ revision }}"}}
    run = await project.run(readme({"update": update}), targets=cms.targets)
    assert (run.outcome, cms.things, await leftovers(project)) == ("pass", THEIRS, [])


@pytest.mark.parametrize(
    "page",
    [lambda thing, ours: thing | {"next": ours}, lambda thing, ours: f"{thing} Latest: {ours}"],
    ids=["as the next object", "in a sidebar"],
)
async def test_the_marker_beside_anothers_object_does_not_make_that_ours(project, cms, page):
    def twist(seen, answer):
        if seen.method == "POST":
            return answer() and Answer(202, {"id": 2})
        if (seen.method, seen.path) == ("GET", "/things/2") and "3" in cms.things:
            return Answer(200, page(cms.things["2"], cms.things["3"]))
        return answer()

    cms.twist = twist
    run = await project.run(readme(), targets=cms.targets)
    assert ("probe_error" in run.reasons, cms.things) == (True, THEIRS)


def deleting_by_post(cms, twist):
    cms.twist = lambda seen, answer: (
        Answer(200, {"gone": cms.things.pop(seen.path.split("/")[2])["id"]})
        if seen.path.endswith("/delete")
        else twist(seen, answer)
    )
    return {"delete": {"method": "POST", "url": "/things/{{ id }}/delete"}}


async def test_a_list_that_has_the_id_on_another_object_contradicts_a_201(project, cms):
    delete = deleting_by_post(
        cms, lambda seen, answer: answer() and Answer(201, {"id": 2}) if seen.body else answer()
    )
    run = await project.run(readme(LIST | delete, without=["read", "find"]), targets=cms.targets)
    await sweep(project)
    assert (run.reason, writes(cms)) == ("probe_error", ["POST /things"])


@pytest.mark.parametrize("only_ours", [True, False])
async def test_a_page_with_the_marker_vouches_for_its_only_id(project, cms, only_ours):
    def pages(seen, answer):
        reply = answer()
        things = [reply.body] if seen.body and only_ours else cms.things.values()
        links = (f'<a href="/things/{t["id"]}/delete">{t["title"]}</a>' for t in things)
        return Answer(200, "\n".join(["<html>", *links]))

    steps = LIST | deleting_by_post(cms, pages)
    steps["list"] = {"expect": {"text": {"contains": "theirs"}}}
    steps["create"] = {"capture": {"id": {"regex": r"/things/(\d+)/delete"}}}
    working = cms.twist
    cms.twist = lambda seen, answer: Answer(503) if "delete" in seen.path else working(seen, answer)
    run = await project.run(readme(steps, without=["read", "find"]), targets=cms.targets)
    cms.twist = working
    [debt] = await sweep(project)
    assert (debt.settled, cms.things.items() >= THEIRS.items()) == (only_ours, True)
    assert ("Add a reader that asks by that id" in run.summary) == (not only_ours)


async def test_a_delete_in_doubt_is_not_repeated_if_the_folder_has_the_id_on_another(project, cms):
    cache = Cache(r"/things/\d+", by_query=False)
    cms.twist = lambda seen, answer: (
        answer() and Answer(504) if seen.method == "DELETE" else cache(seen, answer)
    )
    await project.run(readme(without=["find"]), targets=cms.targets)
    cms.things["3"] = {"id": 3, "title": "theirs now"}
    await sweep(project)
    assert (count(cms, "DELETE"), "3" in cms.things) == (1, True)


async def test_an_id_that_was_contradicted_is_not_trusted_again_when_reads_fail(project, cms):
    on(cms, "POST", Answer(201, {"id": 2}), carried_out=True)
    await project.run(readme(LIST, without=["find"]), targets=cms.targets)
    cms.twist = lambda seen, answer: answer() if seen.path == "/things" else Answer(503)
    await sweep(project)
    assert count(cms, "DELETE") == 0


async def test_a_refused_read_after_a_deletes_redirect_does_not_allow_another(project, cms):
    cache = Cache(r"/things/\d+", by_query=False)

    def twist(seen, answer):
        if seen.method == "DELETE":
            return answer() and Answer(303, headers={"location": "/admin"})
        return Answer(403) if seen.path == "/admin" else cache(seen, answer)

    cms.twist = twist
    await project.run(readme(without=["find"]), targets=cms.targets)
    cms.things["3"] = {"id": 3, "title": "theirs now"}
    await sweep(project)
    assert (count(cms, "DELETE"), "3" in cms.things) == (1, True)


@pytest.mark.parametrize(
    ("reply", "is_another"),
    [
        ({"id": 7, "number": 1, "title": "ours", "user": {"id": 1}}, False),
        ({"id": 7, "number": 2, "title": "ours", "previous": {"id": 1}}, True),
        ({"id": 1, "title": "theirs", "next": {"id": 7, "number": 1, "title": "ours"}}, True),
        ([{"id": 1, "title": "theirs"}, {"id": 7, "number": 1, "title": "ours"}], True),
    ],
)
def test_an_object_asked_for_by_its_number_is_ours_though_its_author_has_that_id(reply, is_another):
    assert names_another(Reply(body=json.dumps(reply).encode()), {"1"}, ["ours"]) is is_another
