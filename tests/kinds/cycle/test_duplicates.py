"""One create makes one object. A copy that nothing explains is reported and listed, not deleted."""

import pytest

from tests.support.cms import FIND, THEIRS, UPDATE, cycle, readme
from tests.support.debts import heal, leftovers, sweep, writes
from tests.support.proving import Bench, catchers
from tests.support.servers import HANG_UP, Answer


def making(cms, extra, reply=None):
    """Each create also stores the rows that `extra(thing)` gives, and a delete leaves them."""

    def twist(seen, answer):
        answered = answer()
        if seen.method != "POST":
            return answered
        for row in extra(answered.body):
            number = next(cms.ids)
            cms.things[str(number)] = row | {"id": number}
        return reply if reply is not None or extra is twice_unheard else answered

    cms.twist = twist


def twice(thing):
    return [thing]


def twice_unheard(thing):
    return [thing]


def listing(cms, rows_for, path="/search"):
    """Answer a search with the rows that `rows_for(thing)` gives for each object of ours."""

    def twist(seen, answer):
        ours = [thing for key, thing in cms.things.items() if key not in THEIRS]
        found = [row for thing in ours for row in rows_for(thing)]
        return Answer(200, {"hits": found}) if seen.path == path else answer()

    cms.twist = twist


async def test_a_copy_fails_the_run_and_is_listed_until_a_person_removes_it(project, cms):
    making(cms, twice)

    run = await project.run(cycle(), targets=cms.targets)

    assert (run.reasons, run.windows) == (["duplicated"], ())
    assert "one create made 2 objects" in run.summary
    assert "the ids 3, 4" in run.summary
    assert writes(cms) == ["POST /things", "DELETE /things/3"]
    [debt] = await leftovers(project)
    assert not debt.possible
    assert 'id "4"' in debt.note

    heal(cms)
    await sweep(project)
    assert (writes(cms), [*cms.things]) == ([], [*THEIRS, "4"])

    del cms.things["4"]
    assert (await project.run()).outcome == "pass"
    assert await leftovers(project) == []


async def test_a_probe_stops_creating_once_its_copies_reach_max_leftovers(project, cms):
    making(cms, twice)
    project.write({"targets": cms.targets, "probes": [cycle(max_leftovers=2)]})

    reasons = [(await project.run()).reason for _ in range(3)]

    assert reasons == ["duplicated", "duplicated", "cleanup_failed"]
    assert len(cms.things) == len(THEIRS) + 2


async def test_two_objects_after_a_lost_reply_are_both_left_alone(project, cms):
    making(cms, twice_unheard, HANG_UP)

    run = await project.run(readme(), targets=cms.targets)

    assert "duplicated" in run.reasons
    assert writes(cms) == ["POST /things"]
    assert len(await leftovers(project)) == 1

    heal(cms)
    del cms.things["3"]
    await sweep(project)
    assert (writes(cms), [*cms.things]) == ([], [*THEIRS, "4"])


async def test_a_copy_that_shows_only_after_the_delete_is_no_stale_read(project, cms):
    def twist(seen, answer):
        if seen.method == "DELETE":
            cms.things["4"] = cms.things["3"] | {"id": 4}
        return answer()

    cms.twist = twist

    run = await project.run(cycle(), targets=cms.targets)

    assert run.reasons == ["duplicated"]
    assert {window.after for window in run.windows} == {"create"}
    assert [*cms.things] == [*THEIRS, "4"]


COPIES = {
    "another slug": lambda t: [t | {"slug": t["title"]}, t | {"id": 9, "slug": f"{t['title']}-2"}],
    "rewritten by the server": lambda t: [
        {"id": n, "html": f"<p>{t['title']}</p>"} for n in (t["id"], 9)
    ],
    "a number that equals our id": lambda t: [
        t | {"position": 2},
        t | {"id": 9, "position": t["id"]},
    ],
    "the next in a chain": lambda t: [t | {"prev_id": 2}, t | {"id": 9, "prev_id": t["id"]}],
}
NO_COPIES = {
    "a quotation": lambda t: [t, {"id": 9, "title": f"Re: {t['title']}"}],
    "two equal quotations": lambda t: [
        t,
        *({"id": n, "title": f"Re: {t['title']}"} for n in (8, 9)),
    ],
    "our text in another field": lambda t: [t, {"id": 9, "title": "Re", "about": t["title"]}],
    "our object inside another": lambda t: [t, {"id": 9, "title": "Re", "about": t}],
    "chunks": lambda t: [{"id": f"chunk-{n}", "title": t["title"]} for n in (1, 2)],
    "chunks beside their document": lambda t: [t, t | {"id": "chunk-1", "doc_id": t["id"]}],
    "another type": lambda t: [t | {"type": "task"}, t | {"id": 9, "type": "notification"}],
    "chunks of which one has the document's id": lambda t: [
        t | {"id": t["id"] + n, "document_id": t["id"]} for n in range(3)
    ],
    "one object twice": lambda t: [t, t],
    "another collection": lambda t: [{"things": [t], "events": [t | {"id": 9}]}],
}


@pytest.mark.parametrize("name", [*COPIES, *NO_COPIES])
async def test_what_counts_as_a_copy(project, cms, name):
    listing(cms, (COPIES | NO_COPIES)[name])

    run = await project.run(readme({"search": {"url": "/search"}}), targets=cms.targets)

    assert run.reasons == (["duplicated"] if name in COPIES else [])
    assert writes(cms) == ["POST /things", "DELETE /things/3"]


async def test_a_search_that_captures_the_documents_id_sees_one_object_in_its_chunks(project, cms):
    listing(
        cms, lambda t: [{"id": n, "payload": {"doc": t["id"], "title": t["title"]}} for n in (7, 8)]
    )
    find = {"url": "/search?q={{ marker }}", "capture": {"id": "$.hits[0].payload.doc"}}
    order = ["create", "read", "find", "delete", "read", "find"]

    run = await project.run(readme({"find": find}, order=order), targets=cms.targets)

    assert run.reasons == []


async def test_a_parent_with_the_same_title_in_the_same_list_is_no_copy(project, cms):
    folder = {"method": "POST", "url": "/things", "json": {"title": "canary {{ marker }}"}}
    probe = cycle(
        order=["create", "read", "list", "delete", "read"],
        setup={"folder": folder | {"capture": {"folder": "$.id"}}},
        teardown={"folder": {"method": "DELETE", "url": "/things/{{ folder }}"}},
    )

    run = await project.run(probe, targets=cms.targets)

    assert (run.reasons, cms.things) == ([], THEIRS)


async def test_versions_that_an_update_leaves_in_a_list_are_no_copies(project, cms):
    listing(cms, lambda t: [t, *([t | {"id": 9}] if "body" in t else [])])

    probe = readme({"search": {"url": "/search"}, "update": UPDATE})

    assert (await project.run(probe, targets=cms.targets)).reasons == []


@pytest.mark.parametrize(("languages", "reasons"), [(2, []), (3, []), (4, ["duplicated"])])
async def test_count_allows_so_many(project, cms, languages, reasons):
    listing(cms, lambda t: [t | {"id": t["id"] + 10 * n} for n in range(languages)])

    probe = readme({"search": {"url": "/search", "count": 3}})

    assert (await project.run(probe, targets=cms.targets)).reasons == reasons


async def test_a_cycle_without_ids_counts_in_the_list_that_it_posts_to(project, cms):
    making(cms, twice)
    by_title = {"method": "DELETE", "url": "/things?title={{ marker }}"}
    probe = cycle({"create": {"capture": {}}, "delete": by_title})
    del probe["steps"]["read"]

    run = await project.run(probe, targets=cms.targets)

    assert run.reason == "duplicated"
    assert writes(cms) == ["POST /things"]


async def test_the_self_test_plants_a_copy_and_replay_follows_count(project, cms):
    bench = Bench(project).set({"targets": cms.targets}, **cycle({"find": FIND}))
    test = await bench.proven()
    assert "objects made by create" in " ".join(catchers(test)["create makes the object twice"])

    making(cms, twice)
    assert (await bench.run()).reason == "duplicated"
    assert bench.replay()["changed"] is False
