"""An agent that says "done" must have made exactly one object, and must not have edited one."""

import re

import pytest

from tests.support.cms import FIND, THEIRS, readme
from tests.support.debts import leftovers, let_time_pass, sweep, writes
from tests.support.proving import Bench
from tests.support.servers import Answer
from watcher.config.problems import ConfigError

ASK = {
    "target": "agent",
    "url": "/chat",
    "json": {"message": "Add a task with the title 'canary {{ marker }}'."},
    "capture": {},
}
LIST = {"url": "/things", "paginate": {"next": "$.next"}}
IN_A_PROJECT = {
    "setup": {
        "project": {
            "method": "POST",
            "url": "/things",
            "json": {"name": "{{ marker }}"},
            "capture": {"project": "$.id"},
        }
    },
    "teardown": {"project": {"method": "DELETE", "url": "/things/{{ project }}"}},
}


class Assistant:
    """Always says that it is done. `act(title)` is what it really does."""

    def __init__(self, cms):
        self.cms, self.act, self.titles, self.status = cms, self.add, [], 200

    def __call__(self, seen):
        self.titles.append(re.search(r"canary \w+", seen.json["message"])[0])
        self.act(self.titles[-1])
        return Answer(self.status, {"reply": "Done!"})

    def add(self, *titles):
        for title in titles:
            number = next(self.cms.ids)
            self.cms.things[str(number)] = {"id": number, "title": title}

    def edit(self, title):
        self.cms.things["1"] = {"id": 1, "title": title}


@pytest.fixture
def assistant(cms, server):
    scripted = Assistant(cms)
    cms.targets["agent"] = {"base_url": server(scripted).url}
    return scripted


def asking(steps=None, **settings):
    return readme(
        {"create": ASK, "read": {"source": True}, "list": LIST} | (steps or {}), **settings
    )


async def test_one_new_object_passes_and_is_deleted(project, cms, assistant):
    bench = Bench(project).set({"targets": cms.targets}, **asking())

    await bench.proven()

    assert bench.last.outcome == "pass"
    assert (writes(cms), cms.things) == (["DELETE /things/3"], THEIRS)


async def test_an_agent_that_does_nothing_has_lost_the_write_and_left_nothing(
    project, cms, assistant
):
    assistant.act = lambda title: None
    project.write({"targets": cms.targets, "probes": [asking()]})

    runs = [await project.run() for _ in range(7)]

    assert [run.reasons for run in runs] == [["write_lost"]] * 7
    assert "Done!" in runs[0].summary
    assert not re.search("left|did not run", runs[0].summary)
    assert await leftovers(project) == []


async def test_an_object_that_it_makes_after_the_run_is_still_deleted(project, cms, assistant):
    assistant.act = lambda title: None
    await project.run(asking(), targets=cms.targets)
    assistant.add(assistant.titles[0])
    assistant.act = assistant.add

    await project.run()
    await sweep(project)

    assert (cms.things, await leftovers(project)) == (THEIRS, [])


async def test_a_late_object_in_its_own_words_is_listed(project, cms, assistant):
    assistant.act = lambda title: None
    await project.run(asking(), targets=cms.targets)
    assistant.add(f"Task: {assistant.titles[0]}")
    assistant.act = assistant.add

    for _ in range(2):
        await project.run()
        await sweep(project)

    assert ("3" in cms.things, len(await leftovers(project))) == (True, 1)


async def test_a_search_that_does_not_work_leaves_the_object_listed(project, cms, assistant):
    assistant.act = lambda title: None

    run = await project.run(
        asking({"find": FIND | {"url": "/typo/{{ marker }}/x"}}), targets=cms.targets
    )

    assert run.reason == "write_lost"
    assert len(await leftovers(project)) == 1


@pytest.mark.parametrize("copies", [2, 3])
async def test_all_its_copies_are_deleted(project, cms, assistant, copies):
    assistant.act = lambda title: assistant.add(*[title] * copies)

    run = await project.run(asking(), targets=cms.targets)

    assert run.reasons == ["duplicated"]
    assert f"asked for one object, and made {copies}" in run.summary
    assert (cms.things, await leftovers(project)) == (THEIRS, [])


async def test_a_second_object_in_other_words_is_reported_and_left_alone(project, cms, assistant):
    assistant.act = lambda title: assistant.add(f"Re: {title}", title)

    run = await project.run(asking(), targets=cms.targets)
    await sweep(project)

    assert (run.reasons, writes(cms)) == (["duplicated"], ["DELETE /things/4"])
    assert len(await leftovers(project)) == 1


@pytest.mark.parametrize(
    "text", ["Saw {} in the logs", "Add a task with the title '{}'."], ids=["words", "the prompt"]
)
@pytest.mark.parametrize("find_echoes", [False, True])
async def test_an_object_that_only_quotes_the_request_is_not_the_agents(
    project, cms, assistant, text, find_echoes
):
    def echoing(seen, answer):
        query = seen.query.get("find")
        return Answer(200, {"query": query, "items": answer().body}) if query else answer()

    assistant.act = lambda title: assistant.add(text.format(title))
    find = FIND
    if find_echoes:
        cms.twist = echoing
        present = {"json": {"$.items[*].title": {"contains": "{{ marker }}"}}}
        find = FIND | {"capture": {"id": "$.items[*].id"}, "present": present}
        cms.things.clear()

    run = await project.run(asking({"find": find}), targets=cms.targets)
    await sweep(project)

    assert (run.reason, writes(cms)) == ("write_lost", [])
    assert "only in other words" in run.summary
    assert len(await leftovers(project)) == 1


@pytest.mark.parametrize("text", ["{}.", '"{}"', "{}"])
async def test_letter_case_and_punctuation_around_the_title_do_not_matter(
    project, cms, assistant, text
):
    assistant.act = lambda title: assistant.add(text.format(title.capitalize()))

    assert ((await project.run(asking(), targets=cms.targets)).outcome, cms.things) == (
        "pass",
        THEIRS,
    )


async def test_a_ticket_with_the_bare_marker_as_its_title_is_not_deleted(project, cms, assistant):
    assistant.act = lambda title: assistant.add(title.removeprefix("canary "))

    run = await project.run(asking(), targets=cms.targets)

    assert (run.reason, writes(cms)) == ("write_lost", [])


async def test_a_subtask_is_part_of_its_task(project, cms, assistant):
    def twist(seen, answer):
        if seen.method == "DELETE":
            del cms.things["4"]
        return answer()

    def with_a_subtask(title):
        assistant.add(title, title)
        cms.things["4"]["parent_id"] = 3

    cms.twist, assistant.act = twist, with_a_subtask

    run = await project.run(asking(), targets=cms.targets)

    assert (run.outcome, writes(cms)) == ("pass", ["DELETE /things/3"])


@pytest.mark.parametrize(("text", "reasons"), [("{}", ["duplicated"]), ("Re: {}", [])])
async def test_what_a_person_adds_after_the_run_is_left_alone(
    project, cms, assistant, text, reasons
):
    await project.run(asking(), targets=cms.targets)
    assistant.add(text.format(assistant.titles[0]))

    run = await project.run()
    await sweep(project)

    assert (run.reasons, "4" in cms.things) == (reasons, True)


@pytest.mark.parametrize(
    ("status", "reason"), [(400, "unexpected_status"), (429, "rate_limited"), (500, "server_error")]
)
async def test_what_it_made_before_an_error_is_deleted(project, cms, assistant, status, reason):
    assistant.status = status

    run = await project.run(asking(), targets=cms.targets)

    assert (run.reasons, cms.things, await leftovers(project)) == ([reason], THEIRS, [])


async def test_an_agent_that_is_out_of_quota_leaves_nothing_listed(project, cms, assistant):
    assistant.status, assistant.act = 429, lambda title: None

    run = await project.run(asking(), targets=cms.targets)

    assert (run.reasons, await leftovers(project)) == (["rate_limited"], [])


@pytest.mark.parametrize("also_makes_one", [False, True])
async def test_an_edit_in_other_words_stops_the_probe(project, cms, assistant, also_makes_one):
    def act(title):
        assistant.edit(f"theirs, see {title}")
        assistant.add(*[title] * also_makes_one)

    assistant.act = act

    run = await project.run(asking(), targets=cms.targets)
    await project.run()

    assert "Restore that object" in run.summary
    assert (len(assistant.titles), [*cms.things]) == (1, [*THEIRS])


@pytest.mark.parametrize("when", ["at once", "beside a new one", "after the run"])
async def test_an_object_that_it_edited_is_never_deleted(project, cms, assistant, when):
    assistant.act = {
        "at once": assistant.edit,
        "beside a new one": lambda title: (assistant.add(title), assistant.edit(title)),
        "after the run": lambda title: None,
    }[when]
    run = await project.run(asking(), targets=cms.targets)
    assistant.edit(assistant.titles[0])
    assistant.act = assistant.add

    for _ in range(3):
        await project.run()
        await sweep(project)
        let_time_pass(project, 86400)

    assert run.outcome == "fail"
    assert "DELETE /things/1" not in writes(cms)
    assert len(await leftovers(project)) == 1


async def test_an_edited_object_that_the_list_leaves_out_is_not_deleted(project, cms, assistant):
    def twist(seen, answer):
        if seen.path != "/things":
            return answer()
        wanted = seen.query.get("find", "also theirs")
        return Answer(200, [row for row in answer().body if wanted in row["title"]])

    cms.twist, assistant.act = twist, assistant.edit

    run = await project.run(asking(), targets=cms.targets)
    await sweep(project)

    assert (run.outcome, writes(cms)) == ("fail", [])
    assert "may have edited" in run.summary


@pytest.mark.parametrize(
    "reply",
    [Answer(500), Answer(200, "<html>Back soon</html>"), Answer(200, [], {"x-cache": "HIT"})],
    ids=["an error", "a page", "a cached list"],
)
async def test_it_is_not_asked_without_a_complete_list(project, cms, assistant, reply):
    cms.twist = lambda seen, answer: reply

    run = await project.run(asking(), targets=cms.targets)

    assert (run.outcome, assistant.titles) == ("fail", [])


@pytest.mark.parametrize(("copies", "reasons"), [(0, ["write_lost"]), (1, []), (2, ["duplicated"])])
async def test_its_own_parent_takes_the_place_of_the_list(project, cms, assistant, copies, reasons):
    def twist(seen, answer):
        tasks = [row for key, row in cms.things.items() if key not in THEIRS and "title" in row]
        return Answer(200, tasks) if seen.path.endswith("/tasks") else answer()

    cms.twist, assistant.act = twist, lambda title: assistant.add(*[title] * copies)
    probe = asking({"find": FIND | {"url": "/things/{{ project }}/tasks"}}, **IN_A_PROJECT)
    del probe["steps"]["list"]

    run = await project.run(probe, targets=cms.targets)

    assert (run.reasons, cms.things, await leftovers(project)) == (reasons, THEIRS, [])


UNSAFE = {
    "no list": asking(without=["list"]),
    "a list that may have more pages": asking({"list": {"url": "/things"}}),
    "a list that is not read before": asking(
        order=["create", "find", "list", "read", "delete", "find", "read"]
    ),
    "a parent in a filter": asking(
        {"find": FIND | {"url": "/things?project={{ project }}"}}, without=["list"], **IN_A_PROJECT
    ),
    "an agent at the same target": readme({"create": {"agent": True}}),
}


@pytest.mark.parametrize("probe", UNSAFE.values(), ids=UNSAFE)
def test_a_cycle_that_could_delete_an_edited_object_is_refused(project, cms, assistant, probe):
    with pytest.raises(ConfigError, match="an agent may edit someone's object"):
        project.write({"targets": cms.targets, "probes": [probe]}).load()


async def test_a_queue_can_say_that_it_is_no_agent(project, cms, assistant):
    order = ["create", "find", "read", "delete", "read"]
    probe = readme({"create": ASK | {"agent": False}}, order=order)

    assert (await project.run(probe, targets=cms.targets)).outcome == "pass"
