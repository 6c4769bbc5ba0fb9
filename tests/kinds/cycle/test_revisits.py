"""Later runs read deleted objects again, and notice those that have come back."""

import random
from collections import Counter

import pytest

from tests.support.cms import THEIRS, cycle, readme
from tests.support.debts import count, leftovers, let_time_pass, stored_revisits
from tests.support.servers import Answer
from watcher.config.problems import ConfigError
from watcher.kinds.cycle.revisits import schedule
from watcher.kinds.cycle.revisits.settings import RevisitSettings
from watcher.model.debt import Revisit, RevisitSeries

HOUR, DAY = 3600, 86400


async def run_and_copy(project, cms, probe=None):
    """Run a healthy cycle, and return its object as it was before the delete."""
    copies = []

    def twist(seen, answer):
        reply = answer()
        copies.extend([reply.body] if seen.method == "POST" else [])
        return reply

    earlier, cms.twist = cms.twist, twist
    run = await (project.run(probe, targets=cms.targets) if probe else project.run())
    assert run.outcome == "pass", run.summary
    cms.twist = earlier
    return copies[0]


def results(run):
    return [revisit["result"] for revisit in run.details.get("revisits", ())]


async def test_an_object_that_is_back_fails_every_run_for_as_long_as_it_is_shown(project, cms):
    cms.things["3"] = await run_and_copy(project, cms, readme())
    runs = [await project.run() for _ in range(2)]
    assert [(run.reasons, run.layer) for run in runs] == [(["resurrected"], "read_path")] * 2
    assert "/things/3" in runs[0].summary
    # Only a `source` can show that this is no cached copy under an id that has been reused.
    assert (cms.server.lines.count("DELETE /things/3"), len(await leftovers(project))) == (1, 1)

    del cms.things["3"]
    assert ((await project.run()).outcome, await leftovers(project)) == ("pass", [])


async def test_a_source_allows_it_to_be_deleted_again(project, cms):
    cms.things["3"] = await run_and_copy(project, cms, readme({"read": {"source": True}}))
    runs = [await project.run() for _ in range(3)]
    assert (runs[0].reason, runs[-1].outcome, cms.things) == ("resurrected", "pass", THEIRS)


@pytest.mark.parametrize("waits", [[HOUR], [HOUR, DAY], [HOUR, DAY, 6 * DAY]], ids=str)
async def test_it_is_noticed_at_each_age_and_dated_from_its_delete(project, cms, waits):
    copy = await run_and_copy(project, cms, readme())
    for seconds in waits:
        assert (await project.run()).outcome == "pass"
        let_time_pass(project, seconds)
    cms.things["3"] = copy
    run = await project.run()
    [revisit] = [revisit for revisit in run.details["revisits"] if revisit["result"] != "passed"]
    assert (run.reason, revisit["marker"] in copy["title"]) == ("resurrected", True)
    assert sum(waits) <= revisit["age_seconds"] < sum(waits) + HOUR


async def test_without_later_revisits_only_the_next_run_checks(project, cms):
    await run_and_copy(project, cms, readme(revisit=False))
    assert results(await project.run()) == ["passed"]
    let_time_pass(project, 8 * DAY)
    assert (results(await project.run()), len(stored_revisits(project))) == (["passed"], 1)


@pytest.mark.parametrize("title", ["a new article", "Re: {title}"], ids=["another", "a quotation"])
async def test_a_strangers_object_under_the_old_id_is_no_resurrection(project, cms, title):
    copy = await run_and_copy(project, cms, cycle())
    cms.things["3"] = stranger = {"id": 3, "title": title.format(**copy)}
    assert ((await project.run()).outcome, cms.things["3"]) == ("pass", stranger)


async def test_a_soft_deleted_object_is_gone_by_the_readers_own_absent(project, cms):
    def trash(seen, answer):
        if seen.method != "DELETE":
            return answer()
        cms.things[seen.path.removeprefix("/things/")]["status"] = "trash"
        return Answer(200)

    cms.twist = trash
    probe = readme({"read": {"absent": {"json": {"$.status": "trash"}}}}, without=["find"])
    await project.run(probe, targets=cms.targets)
    assert results(await project.run()) == ["passed"]
    del cms.things["4"]["status"]
    assert (await project.run()).reasons == ["resurrected"]


async def test_a_revisit_without_an_answer_fails_no_run_and_is_tried_again(project, cms):
    await run_and_copy(project, cms, readme())
    cms.twist = lambda seen, answer: Answer(500) if seen.path == "/things/3" else answer()
    run = await project.run()
    assert (run.outcome, results(run)) == ("pass", ["unknown"])
    cms.twist = lambda seen, answer: answer()
    assert results(await project.run()) == ["passed"] * 2


async def test_a_mistyped_reader_does_not_end_the_revisits_of_earlier_objects(project, cms):
    cms.things["3"] = await run_and_copy(project, cms, readme())
    run = await project.run(readme({"read": {"url": "/typo/{{ id }}"}}), targets=cms.targets)
    assert "resurrected" in run.reasons


async def test_a_revisit_adds_two_reads_and_no_window(project, cms):
    first = await project.run(readme(), targets=cms.targets)
    reads = count(cms, "GET")
    second = await project.run()
    assert count(cms, "GET") == 2 * reads + 2
    assert [window.reads for window in second.windows] == [window.reads for window in first.windows]


@pytest.mark.parametrize(
    "revisit",
    [
        "off",
        ["1h"],
        {"kept": True},
        {"kept": "1d, 7d"},
        {"kept": "400d"},
        {"deleted": [*range(1, 8)]},
    ],
    ids=str,
)
def test_ages_that_are_unclear_or_beyond_the_limits_are_refused(project, cms, revisit):
    project.write({"targets": cms.targets, "probes": [readme(revisit=revisit)]})
    with pytest.raises(ConfigError, match="probe p: revisit"):
        project.load()


@pytest.mark.parametrize("every", [5, 60, HOUR, 3 * DAY])
def test_records_and_kept_objects_are_bounded_whatever_the_schedule(every):
    settings = RevisitSettings.model_validate(
        {"deleted": ["10m", "1h", "1d"], "kept": ["1h", "1d"]}
    )
    chance, waiting, checked, now = random.Random(every), {}, Counter(), 0.0
    for number in range(int(max(1.1 * DAY / every, 20))):
        now += every * chance.uniform(0.9, 1.1)
        for marker in schedule.due_now(waiting, settings, now):
            done = waiting.pop(marker)
            checked[done.series, done.age] += 1
            if following := schedule.next_revisit(done, settings, waiting.values(), now):
                waiting[marker] = following
        waiting[f"run {number}"] = Revisit(RevisitSeries.DELETED, 0.0, now)
        if first := schedule.first_revisit_to_keep(settings, waiting.values(), now):
            waiting[f"kept {number}"] = first
        at_each_age = Counter((revisit.series, revisit.age) for revisit in waiting.values())
        assert max(at_each_age.values()) <= schedule.SAMPLES + 1
    # With runs that are days apart, the first check of an object stands for the later ones.
    deleted_age, kept_age = (DAY, DAY) if every <= HOUR else (0, HOUR)
    assert checked[RevisitSeries.DELETED, deleted_age] > 0
    assert checked[RevisitSeries.KEPT, kept_age] > 0
