"""Writes that finish later (`done`), and reads that are repeated (`until`)."""

import itertools

import pytest

from tests.support.cms import THEIRS, readme
from tests.support.debts import count, leftovers, let_a_day_pass, sweep
from tests.support.proving import Bench
from tests.support.servers import Answer
from watcher.config.problems import ConfigError

DONE = {
    "url": "/tasks/{{ task }}",
    "until": {"json": {"$.status": "succeeded"}},
    "failed": {"json": {"$.status": "failed"}},
    "poll": "20ms",
}
QUEUED = {
    "create": {"capture": {"task": "$.task"}, "done": DONE | {"capture": {"id": "$.result.id"}}},
    "delete": {"capture": {"task": "$.task"}, "done": DONE},
}


def queueing(cms, **endings):
    """A write is carried out at the third look at its task, unless its method has an ending."""
    tasks = []

    def twist(seen, answer):
        if seen.method != "GET":
            tasks.append({"looks": 0, "work": answer, "ending": endings.get(seen.method)})
            return Answer(202, {"task": len(tasks) - 1})
        if not seen.path.startswith("/tasks/"):
            return answer()
        task = tasks[int(seen.path[7:])]
        task["looks"] += 1
        if task["looks"] < 3:
            return Answer(404) if task["looks"] == 1 else Answer(200, {"status": "processing"})
        if task["ending"]:
            return Answer(200, {"status": task["ending"], "error": "the index is full"})
        return Answer(200, {"status": "succeeded", "result": {"id": task["work"]().body.get("id")}})

    cms.twist = twist
    return tasks


async def test_done_is_polled_gives_the_id_and_starts_the_windows(project, cms):
    queueing(cms)
    bench = Bench(project).set({"targets": cms.targets}, **readme(QUEUED))
    test = await bench.proven()
    assert (bench.last.outcome, cms.things, await leftovers(project)) == ("pass", THEIRS, [])
    assert (count(cms, "POST"), count(cms, "DELETE"), cms.server.lines.count("GET /tasks/1")) == (
        1,
        1,
        3,
    )
    assert "create.done: $.status" in {each.aimed_at for each in test.trials if each.caught}


@pytest.mark.slow
async def test_a_window_is_timed_from_done(project, cms):
    queueing(cms)
    slow = {
        "create": QUEUED["create"],
        "delete": QUEUED["delete"] | {"done": DONE | {"poll": "1s"}},
    }
    run = await project.run(readme(slow), targets=cms.targets)
    delete = next(seen.at for seen in cms.server.requests if seen.method == "DELETE")
    done, read = (seen.at for seen in cms.server.requests[-2:])
    assert run.windows[-1].max_seconds < read - delete - 1
    assert done - delete >= 2


@pytest.mark.parametrize(("ending", "reason"), [("failed", "write_lost"), ("stuck", "timeout")])
@pytest.mark.slow
async def test_a_create_that_fails_or_never_ends_is_told_and_not_forgotten(
    project, cms, ending, reason
):
    tasks = queueing(cms, POST=ending)
    create = QUEUED["create"] | {
        "done": QUEUED["create"]["done"] | {"for": "2s" if ending == "stuck" else "1m"}
    }
    run = await project.run(readme(QUEUED | {"create": create}), targets=cms.targets)
    assert (run.reasons, count(cms, "POST")) == ([reason], 1)
    assert ("the index is full" if ending == "failed" else "still after 2 s") in run.summary
    let_a_day_pass(project)
    assert [debt.settled for debt in await sweep(project)] == [False]
    if ending == "stuck":
        tasks[0]["work"]()
        assert ([debt.settled for debt in await sweep(project)], cms.things) == ([True], THEIRS)
    else:
        queueing(cms)
        assert ((await project.run()).outcome, await leftovers(project)) == ("pass", [])


async def test_a_delete_whose_task_fails_is_a_leftover_that_is_retried(project, cms):
    queueing(cms, DELETE="failed")
    run = await project.run(readme(QUEUED), targets=cms.targets)
    assert run.reasons == ["write_lost", "cleanup_failed"]
    queueing(cms)
    assert ([debt.settled for debt in await sweep(project)], cms.things) == ([True], THEIRS)


@pytest.mark.parametrize("order", [None, ["create", "read", "list", "delete", "read", "list"]])
@pytest.mark.slow
async def test_a_reader_waits_for_the_id_that_another_captures_on_a_later_poll(project, cms, order):
    hidden = []

    def twist(seen, answer):
        if seen.method == "POST":
            hidden.extend([Answer(200, [*THEIRS.values()])] * 3)
            return answer() and Answer(202)
        return hidden.pop() if hidden and seen.path == "/things" else answer()

    cms.twist = twist
    steps = {"create": {"capture": {}}, "list": {"capture": {"id": "$[*].id"}}}
    stale = {"allow": "3s", "poll": "50ms", "copies": 1}
    run = await project.run(readme(steps, order=order, stale=stale), targets=cms.targets)
    assert (run.outcome, run.reasons, run.complete, cms.things) == (
        "degraded",
        ["stale_read"],
        True,
        THEIRS,
    )
    assert [w.proven for w in run.windows if w.reader == "read"] == [True, True]


async def test_a_reader_that_never_gets_its_capture_is_named(project, cms):
    cms.twist = lambda seen, answer: Answer(202) if seen.method == "POST" else answer()
    steps = {"create": {"capture": {}}, "list": {"capture": {"id": "$[*].id"}}}
    run = await project.run(readme(steps), targets=cms.targets)
    assert "read, delete did not run, because id was never captured" in run.summary


@pytest.mark.parametrize(("ending", "reason"), [(None, None), ("failed", "write_lost")])
async def test_a_write_in_teardown_is_waited_for(project, cms, ending, reason):
    queueing(cms, PUT=ending)
    purge = {"method": "PUT", "url": "/things/purge", "json": {}} | QUEUED["delete"]
    run = await project.run(readme(QUEUED, teardown={"purge": purge}), targets=cms.targets)
    assert (run.reason, cms.server.lines.count("GET /tasks/2")) == (reason, 3)


def flow(site, **steps):
    return {"kind": "flow", "target": "t", "steps": steps}, {"t": {"base_url": site.url}}


def in_turn(*statuses):
    said = itertools.chain(statuses, itertools.repeat(statuses[-1]))

    def script(seen):
        if seen.path != "/job":
            return Answer(202, {"task": 1})
        status = next(said)
        return Answer(status) if isinstance(status, int) else Answer(200, {"status": status})

    return script


WAIT = DONE | {"url": "/job", "capture": {"state": "$.status"}}


@pytest.mark.parametrize("as_done", [False, True])
async def test_a_flow_waits_for_a_read_to_fit_and_goes_on_with_its_capture(
    project, server, as_done
):
    site = server(in_turn(404, 503, "processing", "succeeded"))
    start = {"method": "POST", "url": "/start"}
    steps = {"start": start | {"done": WAIT}} if as_done else {"start": start, "wait": WAIT}
    probe, targets = flow(site, **steps, last={"url": "/last/{{ state }}"})
    bench = Bench(project).set({"targets": targets}, **probe)
    await bench.proven()
    assert (bench.last.outcome, bench.last.reached, bench.last.complete) == (
        "pass",
        "verified",
        True,
    )
    assert site.lines == ["POST /start", *["GET /job"] * 4, "GET /last/succeeded"]


@pytest.mark.parametrize(
    ("status", "reason", "polled"),
    [
        ("failed", "expectation_failed", False),
        ("processing", "expectation_failed", True),
        (404, "expectation_failed", True),
        (503, "server_error", True),
        (401, "auth_rejected", False),
    ],
)
async def test_a_wait_in_vain_stops_the_flow_but_for_its_clean_up(
    project, server, status, reason, polled
):
    site = server(in_turn(status))
    drop = {"method": "DELETE", "url": "/drop", "always": True}
    probe, targets = flow(site, wait=WAIT | {"for": "200ms"}, next={"url": "/next"}, drop=drop)
    run = await project.run(probe, targets=targets)
    assert (run.reasons, site.lines[-2:]) == ([reason], ["GET /job", "DELETE /drop"])
    assert (site.lines.count("GET /job") > 1) == ("still after" in run.summary) == polled


async def test_a_flow_can_wait_for_a_404_and_poll_a_post_that_only_reads(project, server):
    site = server(in_turn("here", 404))
    gone = {"method": "POST", "read_only": True, "url": "/job", "until": {"status": 404}}
    probe, targets = flow(site, gone=gone | {"poll": "20ms"})
    assert ((await project.run(probe, targets=targets)).outcome, len(site.lines)) == ("pass", 2)


async def test_done_asks_the_target_of_its_write(project, server):
    site, other = server(Answer()), server(in_turn("succeeded"))
    probe, targets = flow(site, start={"target": "o", "method": "POST", "url": "/", "done": WAIT})
    run = await project.run(probe, targets=targets | {"o": {"base_url": other.url}})
    assert (run.outcome, site.lines) == ("pass", [])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (WAIT | {"method": "POST"}, "only a read can be repeated"),
        ({"method": "POST", "url": "/", "done": WAIT | {"method": "DELETE"}}, "only a read can be"),
        (WAIT | {"method": "DELETE", "read_only": True}, "a DELETE is never a read"),
        ({"method": "POST", "url": "/", "done": {"url": "/job"}}, "until"),
        ({"method": "POST", "url": "/", "done": DONE}, "{{ task }} has no value"),
        ({"url": "/", "for": "1m"}, "add `until`"),
        (WAIT | {"failed": {}}, "would fit every reply"),
        ({"url": "/", "auth": {"bearer": "a-token"}}, "put credentials in a `target`"),
    ],
)
def test_a_wait_that_could_not_work_is_refused(project, step, message):
    probe = {"name": "p", "kind": "flow", "target": "t", "steps": {"s": step}}
    project.write({"targets": {"t": {"base_url": "http://127.0.0.1:1"}}, "probes": [probe]})
    with pytest.raises(ConfigError) as refused:
        project.load()
    assert message in str(refused.value)
