"""A reader that a run leaves alone until `allow` has passed is not measured in that run."""

import pytest

from tests.support.cms import THEIRS, readme
from tests.support.servers import Answer
from watcher.kinds.cycle.evidence import CycleMemory
from watcher.model.run import Run, Trigger
from watcher.monitoring.state import ProbeState, after_run

NOT_MEASURED = "replica was not measured in this run"
PRIMARY = {"source": True}
STALE = {"allow": "100ms", "poll": "10ms", "watch": "1m", "confirm": 2, "copies": 1}


def reader(name, **more):
    return {"url": f"/things/{{{{ id }}}}?from={name}"} | more


def lagging(cms, **stale_reads):
    """After a delete, each reader that is named returns the object for so many reads."""
    copies = {}

    def twist(seen, answer):
        if seen.method == "DELETE":
            copy = Answer(200, cms.things[seen.path.removeprefix("/things/")])
            copies.update({name: [copy] * count for name, count in stale_reads.items()})
        left = copies.get(seen.query.get("from"))
        return left.pop() if left else answer()

    cms.twist = twist


async def run_without_polling(project, cms, steps, *, after=("delete",), **settings):
    """Run a cycle whose previous run saw the replica lag within `allow`."""
    probe = readme(steps, **{"stale": STALE} | settings)
    config = project.write({"targets": cms.targets, "probes": [probe]}).load()
    memory = CycleMemory(suspects=tuple(f"{write} replica" for write in after))
    state = ProbeState(kind="cycle", memory=memory.dump())
    async with project.runner() as runner:
        finished = await runner.run(config, config.probes["p"], Trigger.MANUAL, state=state)
    assert cms.things == THEIRS
    return finished


def unmeasured(run):
    return [(w["after"], w["reader"]) for w in run.record()["windows"] if w.get("unmeasured")]


async def test_a_cache_is_not_blamed_alone_beside_a_replica_that_was_left_alone(project, cms):
    lagging(cms, cache=15)
    steps = {"read": PRIMARY, "replica": reader("replica"), "cache": reader("cache")}
    run = (await run_without_polling(project, cms, steps)).run
    assert (run.reasons, unmeasured(run)) == (["stale_read"], [("delete", "replica")])
    assert f"cache lags behind it ({NOT_MEASURED})" in run.faults[0].message
    assert NOT_MEASURED in run.details["warnings"][0]
    assert Run.from_record(run.record()).windows == run.windows


async def test_a_pass_claims_nothing_for_it_and_adds_nothing_to_the_figures(project, cms):
    finished = await run_without_polling(project, cms, {"replica": reader("replica")})
    run = finished.run
    assert run.summary.startswith(f"all 5 measured reads were fresh; warning: {NOT_MEASURED}")
    assert finished.measures == ()
    totals = after_run(ProbeState(), run).readers
    assert (totals["create"]["replica"].reads, list(totals["delete"])) == (2, ["read"])
    assert not CycleMemory.load(finished.memory).is_silent("delete", "replica")


async def test_a_pass_in_which_nothing_was_measured_counts_no_fresh_reads(project, cms):
    steps, after = {"replica": reader("replica")}, ("create", "delete")
    run = (await run_without_polling(project, cms, steps, after=after, without=["read"])).run
    assert (run.outcome, len(unmeasured(run))) == ("pass", 2)
    assert run.summary.startswith("no read was stale once `allow` had passed")


async def test_it_still_fails_when_it_is_stale_after_allow(project, cms):
    lagging(cms, replica=1)
    finished = await run_without_polling(project, cms, {"replica": reader("replica")})
    run = finished.run
    assert (run.outcome, run.reason) == ("fail", "stale_read")
    assert (unmeasured(run), NOT_MEASURED in run.summary) == ([("delete", "replica")], True)
    assert "replica" not in after_run(ProbeState(), run).readers["delete"]
    assert CycleMemory.load(finished.memory).is_silent("delete", "replica")


async def test_it_is_measured_again_once_polling_is_seen_not_to_heal_it(project, cms):
    lagging(cms, replica=20)
    finished = await run_without_polling(project, cms, {"replica": reader("replica")})
    assert (finished.run.outcome, len(unmeasured(finished.run))) == ("fail", 1)
    assert not CycleMemory.load(finished.memory).is_silent("delete", "replica")


async def test_a_reader_that_never_catches_up_has_a_window_that_is_really_open(project, cms):
    lagging(cms, replica=10_000)
    steps = {"read": PRIMARY, "replica": reader("replica", stale={"watch": "50ms"})}
    run = (await run_without_polling(project, cms, steps)).run
    [window] = (window for window in run.windows if window.stale_reads)
    assert (run.reason, unmeasured(run), window.max_seconds) == ("stale_read", [], None)


async def test_a_source_that_was_left_alone_is_called_neither_prompt_nor_late(project, cms):
    lagging(cms, cache=15)
    steps = {"replica": reader("replica", source=True), "cache": reader("cache")}
    run = (await run_without_polling(project, cms, steps)).run
    assert (run.reason, NOT_MEASURED in run.summary) == ("stale_read", True)
    assert ("at once" in run.summary, "itself was late" in run.summary) == (False, False)


@pytest.mark.slow
def test_the_figures_of_repeated_runs_leave_it_out_and_say_so(project, cms):
    lagging(cms, read=1)
    probe = readme({"read": reader("read")}, stale=STALE | {"allow": "2s"})
    project.write({"targets": cms.targets, "probes": [probe]})
    printed = " ".join(project.cli("run", "--repeat", 2).stdout.split())
    assert " p delete read 1 1 " in printed
    assert "read after delete was not measured in 1 cycle (stale for too long in 1)" in printed
