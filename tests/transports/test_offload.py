"""Checks that do not end are stopped, are no pass, and hold up nothing else."""

import asyncio
import json
import os
import signal
from functools import partial

import pytest

from tests.support import heavy
from tests.support.cms import THEIRS, cycle
from tests.support.programs import eventually
from tests.support.servers import Answer
from watcher.checks import bounds
from watcher.model.run import Trigger
from watcher.monitoring.state import ProbeState
from watcher.transports import offload

pytestmark = pytest.mark.slow
ENDLESS = {"json": {heavy.BACKTRACKING_PATH: {"exists": False}}}
LOG = {"name": "p", "kind": "log", "file": "log.jsonl", "from": "start"}


@pytest.fixture
def short_bound(monkeypatch):
    monkeypatch.setattr(bounds, "CHECK_SECONDS", 0.1)


@pytest.fixture
def children(monkeypatch):
    """The ids of the children that are started."""
    ids, new_child = [], offload._new_child

    async def noting(module):
        line, pid = await new_child(module)
        ids.append(pid)
        return line, pid

    monkeypatch.setattr(offload, "_new_child", noting)
    return ids


def with_letters(seen, answer):
    """A twist: each object that is read has a field on which the endless check does not end."""
    reply = answer()
    if reply.status < 300 and isinstance(reply.body, dict):
        return Answer(reply.status, reply.body | {"letters": heavy.LETTERS})
    return reply


async def started(runner, config, children, name="p", **options):
    """A run, once it has a child."""
    run = runner.run(config, config.probes[name], Trigger.SCHEDULE, **options)
    task = asyncio.create_task(run)
    await asyncio.to_thread(eventually, lambda: children)
    return task


@pytest.mark.parametrize(
    ("schema", "body", "outcome"),
    [
        ({"uniqueItems": True}, [{"a": n} for n in range(10_000)], "pass"),
        ({"uniqueItems": True}, [{"a": n % 9999} for n in range(10_000)], "fail"),
        ({"patternProperties": {"^([a-z]+_?)+$": {"type": "null"}}}, {"a" * 46 + "!": 1}, "pass"),
        ({"patternProperties": {"^([a-z]+_?)+$": {"type": "null"}}}, {"a" * 47: 1}, "fail"),
    ],
    ids=["unique", "repeated", "other key", "matching key"],
)
async def test_a_costly_schema_gets_a_verdict(project, server, schema, body, outcome):
    run = await project.run({"url": server(Answer(200, body)).url, "expect": {"schema": schema}})
    assert (run.outcome, run.reason) == (
        outcome,
        None if outcome == "pass" else "expectation_failed",
    )


@pytest.mark.parametrize(
    ("expect", "body"),
    [
        (ENDLESS, [heavy.LETTERS]),
        ({"json": {heavy.NESTED_FILTERS: {"exists": False}}}, [0] * 20),
        ({"json": {"$[*]": {"not_matches": "^(a|aa)+$"}}}, [heavy.LETTERS[-22:]] * 5000),
        ({"schema": heavy.FORKING_SCHEMA}, {"a": 1}),
        ({"schema": {"not": heavy.BACKTRACKING_SCHEMA}}, {heavy.LETTERS: 1}),
        ({"schema": {"uniqueItems": True}}, [10**30 + n for n in range(20_000)]),
    ],
    ids=["match", "filters", "many searches", "$ref", "patternProperties", "huge numbers"],
)
async def test_an_endless_check_is_stopped_and_the_others_are_made(
    project, server, short_bound, expect, body
):
    site = server(Answer(200, body))
    run = await project.run({"url": site.url, "expect": expect | {"text": {"min_length": 1}}})
    assert (run.outcome, run.reason) == ("fail", "probe_error")
    assert "was not checked: it was stopped after 0.1 s of CPU" in run.summary
    assert [each.ok for each in run.checks] == [True, True, False]


@pytest.mark.parametrize(
    "step",
    [
        {"capture": {"id": heavy.BACKTRACKING_PATH}},
        {"until": ENDLESS, "for": "10ms"},
        {"until": {"status": 200}, "failed": ENDLESS, "for": "10ms"},
        {"paginate": {"next": heavy.BACKTRACKING_PATH}},
    ],
    ids=["capture", "until", "failed", "paginate"],
)
async def test_so_is_one_that_is_made_between_requests(project, server, short_bound, step):
    steps = {"one": {"url": server(Answer(200, [heavy.LETTERS])).url} | step}
    run = await project.run({"kind": "flow", "steps": steps})
    assert (run.outcome, run.reason) == ("fail", "probe_error")
    assert "stopped after 0.1 s" in run.summary


@pytest.mark.parametrize(
    "steps",
    [
        {"create": {"expect": ENDLESS}},
        {"read": {"expect": ENDLESS}},
        {"read": {"present": ENDLESS}},
        {"read": {"absent": ENDLESS}},
    ],
    ids=["create", "expect", "present", "absent"],
)
async def test_a_cycle_with_a_stopped_check_writes_once_and_cleans_up(
    project, cms, short_bound, steps
):
    cms.twist = with_letters
    probe = cycle(steps, stale={"poll": "20ms", "watch": "100ms"})
    run = await project.run(probe, targets=cms.targets)
    assert (run.outcome, run.reason) == ("fail", "probe_error")
    assert [s.method for s in cms.server.requests if s.method != "GET"] == ["POST", "DELETE"]
    assert cms.things == THEIRS


async def test_a_cycle_reads_a_large_listing_in_children(project, cms, children):
    others = [{"id": -n, "title": "x" * 1000} for n in range(1, 1100)]

    def padded(seen, answer):
        reply = answer()
        return Answer(200, others + reply.body) if isinstance(reply.body, list) else reply

    cms.twist = padded
    run = await project.run(cycle(), targets=cms.targets)
    assert (run.outcome, cms.things) == ("pass", THEIRS)
    assert children


async def test_a_small_run_starts_no_process(project, cms, children):
    expect = {"schema": {"required": ["id"]}, "json": {"$[?match(@, 'can.*')]": {"count": 1}}}
    run = await project.run(cycle({"read": {"expect": expect}}), targets=cms.targets)
    assert (run.outcome, children) == ("pass", [])


async def test_another_probe_passes_meanwhile_and_a_shutdown_ends_the_check(
    project, cms, server, children, monkeypatch
):
    monkeypatch.setattr(bounds, "CHECK_SECONDS", 100)
    monkeypatch.setattr(offload, "GRACE", 0.1)
    cms.twist = with_letters
    other = {"name": "other", "kind": "http", "url": server(Answer(200, "x" * 2_000_000)).url}
    probes = [cycle({"read": {"expect": ENDLESS}}), other]
    config = project.write({"probes": probes, "targets": cms.targets}).load()
    async with project.runner() as runner:
        stuck = await started(runner, config, children)
        finished = await runner.run(config, config.probes["other"], Trigger.SCHEDULE)
        assert (finished.run.outcome, stuck.done()) == ("pass", False)
        assert len(json.loads(finished.evidence())["visits"]) == 1
        runner.interrupt()
        assert (await stuck).run.reasons == ["interrupted"]
    assert [s.method for s in cms.server.requests if s.method != "GET"] == ["POST", "DELETE"]
    eventually(lambda: not any(map(heavy.is_running, children)))


async def test_a_child_that_dies_is_no_pass(project, server, children):
    site = server(Answer(200, [heavy.LETTERS]))
    probe = {"name": "p", "kind": "http", "url": site.url, "expect": ENDLESS}
    config = project.write({"probes": [probe]}).load()
    async with project.runner() as runner:
        stuck = await started(runner, config, children)
        os.kill(children[0], signal.SIGKILL)
        run = (await stuck).run
    assert run.reason == "probe_error"
    assert "was killed" in run.summary


async def test_a_job_has_a_bound_that_native_code_cannot_ignore():
    with pytest.raises(bounds.CheckStopped, match=r"over 0\.1 s of CPU"):
        await offload.in_a_child(partial(sum, range(10**15)), 0.1)


async def test_a_fork_server_that_has_ended_is_started_again():
    first = (await offload.in_a_child(partial(os.getppid), 10)).result
    os.kill(first, signal.SIGKILL)
    assert (await offload.in_a_child(partial(os.getppid), 10)).result != first


async def test_a_log_row_on_which_a_check_is_stopped_is_not_passed_over(project, short_bound):
    (project.folder / "log.jsonl").write_text(f'{{"a": "b"}}\n{{"a": "{heavy.LETTERS}"}}\n')
    run = await project.run(LOG | {"forbid": {heavy.BACKTRACKING_PATH: {"exists": True}}})
    assert (run.outcome, run.reason) == ("fail", "probe_error")
    assert "line 2: it was stopped" in run.summary


@pytest.mark.parametrize("grace", [0, 60], ids=["killed", "hurried"])
async def test_a_shutdown_during_a_backlog_loses_no_row(project, children, monkeypatch, grace):
    monkeypatch.setattr(offload, "GRACE", grace)
    (project.folder / "log.jsonl").write_text('{"status": 500}\n' * 30_000)
    config = project.write({"probes": [LOG | {"forbid": {"$.status": {"min": 500}}}]}).load()
    async with project.runner() as runner:
        reading = await started(runner, config, children)
        runner.interrupt()
        first = await reading
    async with project.runner() as runner:
        state = ProbeState(memory=first.memory)
        second = await runner.run(config, config.probes["p"], Trigger.SCHEDULE, state=state)
    assert first.run.details.get("rows", 0) + second.run.details["rows"] == 30_000


def test_kill_9_of_the_watcher_ends_a_check(project, server):
    expect = {"schema": heavy.FORKING_SCHEMA}
    probe = {"name": "p", "kind": "http", "url": server(Answer(200, {})).url, "expect": expect}
    with project.write({"probes": [probe]}).start("run", log=project.folder / "log") as process:
        # The fork server, the child that judges, and the one that validates.
        family = eventually(lambda: len(found := heavy.descendants(process.pid)) == 3 and found)
        process.kill()
    eventually(lambda: not any(map(heavy.is_running, family)), 5)


async def test_a_stream_of_tiny_events_gets_its_verdict(project, server):
    ask = {"kind": "generation", "api": "openai-chat", "model": "m", "prompt": "?", "stream": True}
    stream = heavy.chat_stream(120_000)
    site = server(Answer(200, stream, {"content-type": "text/event-stream"}))
    run = await project.run(ask | {"base_url": site.url, "expect": {"text": "Paris"}})
    assert (run.outcome, len(site.requests)) == ("pass", 1)
    site.script = lambda _: Answer(200, stream.removesuffix(b"NE]\n\n"))
    assert "after 120,001 events" in (await project.run(ask | {"base_url": site.url})).summary
