"""A flow sends no write after a failed step, unless that write has `always: true`."""

import sys

import pytest

from tests.support import heavy
from tests.support.agent import NOTE
from tests.support.proving import Bench
from tests.support.servers import HANG_UP, Answer, delayed
from watcher.checks import bounds
from watcher.kinds.table import KINDS
from watcher.model.codec import read_evidence
from watcher.runner import verdict_on
from watcher.transports.clock import StallMeter

ARTICLE = {"id": 7, "title": "A real article", "state": "broken"}
IS_A_CANARY = {"url": "/article", "expect": {"json": {"$.title": {"contains": "canary"}}}}
IS_THERE = {"url": "/article", "expect": {"json": {"$.id": 7}}}
REMOVE = {"method": "DELETE", "url": "/article"}
START = {"method": "POST", "url": "/start"}
QUICKLY = {"poll": "5ms", "for": "10ms"}
NEVER_DONE = {"url": "/article", "until": {"json": {"$.state": "done"}}}
BROKEN = {"failed": {"json": {"$.state": "broken"}}}


@pytest.fixture
def site(server):
    answers = {"/missing": Answer(404, ARTICLE), "/lost": HANG_UP}
    return server(lambda seen: answers.get(seen.path, Answer(200, ARTICLE)))


@pytest.fixture
def bench(project, site):
    return Bench(project).set({"targets": {"t": {"base_url": site.url}}}, kind="flow", target="t")


async def test_an_article_that_is_not_a_canary_is_not_deleted(bench, site):
    steps = {
        "check": IS_A_CANARY,
        "remove": REMOVE,
        "read": {"url": "/read"},
        "search": {"method": "POST", "url": "/search", "read_only": True},
        "rename": {"method": "PATCH", "url": "/article"},
        "logout": {"method": "POST", "url": "/logout", "always": True},
    }
    run = await bench.set(steps=steps).run()
    assert site.lines == ["GET /article", "GET /read", "POST /search", "POST /logout"]
    assert (run.reasons, run.complete) == (["expectation_failed"], False)
    assert run.summary.endswith(
        "; the writes remove, rename were not sent, because the step check failed"
    )


FAILURES = {
    "status": {"url": "/missing"},
    "header": {"url": "/article", "expect": {"headers": {"etag": {"exists": True}}}},
    "too slow": {"url": "/article", "expect": {"within": 0.000001}},
    "capture": {"url": "/article", "capture": {"unused": "$.nothing"}},
    "capture from an awaited error": {
        "url": "/missing",
        "until": {"status": 404},
        "capture": {"unused": "$.id"},
    },
    "no reply": {"url": "/lost"},
    "until": NEVER_DONE | QUICKLY,
    "write": START | {"expect": {"status": 201}},
    "done fails": START | {"done": NEVER_DONE | BROKEN},
    "done times out": START | {"done": NEVER_DONE | QUICKLY},
    "expect of a done": START | {"done": IS_A_CANARY | {"until": {"status": 200}}},
    "write whose done passes": START
    | {"expect": {"status": 201}, "done": {"url": "/article", "until": {"status": 200}}},
    "always": IS_A_CANARY | {"always": True},
    "always without a reply": {"url": "/lost", "always": True},
    "done of an always": START | {"always": True, "done": NEVER_DONE | BROKEN},
}


@pytest.mark.parametrize("failing", FAILURES.values(), ids=FAILURES)
async def test_every_sort_of_failure_holds_back_a_later_write(bench, site, steady, failing):
    tidy = {"method": "POST", "url": "/tidy", "always": True}
    steps = {"first": failing, "passing": IS_THERE, "remove": REMOVE, "tidy": tidy}
    run = await bench.set(steps=steps).run()
    assert ("DELETE /article" in site.lines, site.lines[-1]) == (False, "POST /tidy")
    assert run.outcome == "fail"
    assert "the write remove was not sent, because the step first" in run.summary
    replayed = bench.replay()
    assert (replayed["changed"], replayed["summary"]) == (False, run.summary)


async def test_a_failure_at_one_address_is_enough(bench, site, server):
    servers = (site, server(Answer(200, {"id": 8})))
    check = IS_THERE | {"addresses": [one.url.removeprefix("http://") for one in servers]}
    run = await bench.set(steps={"check": check, "read": {"url": "/read"}, "remove": REMOVE}).run()
    assert site.lines == ["GET /article", "GET /read"]
    assert "remove was not sent, because the step check failed" in run.summary


async def test_a_reply_that_clients_reject_holds_back_a_tool_call(project, agent):
    agent.tools[0] = agent.tools[0] | {"outputSchema": NOTE | {"required": ["lacking"]}}
    steps = {
        "add": {"tool": "add", "arguments": {"text": "a note"}},
        "remove": {"tool": "remove", "arguments": {"id": 1}},
    }
    probe = {"kind": "flow", "target": "agent", "steps": steps}
    run = await project.run(probe, targets=agent.targets)
    assert (agent.calls, "clients reject it" in run.summary) == (["add"], True)
    assert "remove was not sent, because the step add failed" in run.summary


async def test_a_check_that_cannot_be_evaluated_holds_back_a_command(project, server, monkeypatch):
    monkeypatch.setattr(bounds, "CHECK_SECONDS", 0.1)
    endless = {"json": {heavy.BACKTRACKING_PATH: {"exists": False}}}
    steps = {
        "check": {"url": server(Answer(200, [heavy.LETTERS])).url, "expect": endless},
        "touch": {"command": [sys.executable, "-c", "open('touched', 'w')"]},
    }
    run = await project.run({"kind": "flow", "steps": steps})
    assert (run.reasons, (project.folder / "touched").exists()) == (["probe_error"], False)
    assert "touch was not sent, because the step check failed" in run.summary


async def test_slowness_that_is_the_watchers_own_holds_nothing_back(project, server, monkeypatch):
    site = server(delayed(0.02, Answer()))
    monkeypatch.setattr(StallMeter, "seconds", property(lambda _: len(site.requests)))
    steps = {
        "check": {"url": site.url, "expect": {"within": "10ms"}},
        "remove": REMOVE | {"url": site.url},
    }
    run = await project.run({"kind": "flow", "steps": steps})
    assert (site.lines, run.conclusive) == (["GET /", "DELETE /"], False)


async def test_clean_up_does_not_use_an_id_that_an_unsent_write_was_to_replace(bench, site):
    steps = {
        "original": IS_A_CANARY | {"capture": {"id": "$.id"}},
        "copy": {"method": "POST", "url": "/copy/{{ id }}", "capture": {"id": "$.id"}},
        "remove": {"method": "DELETE", "url": "/article/{{ id }}", "always": True},
    }
    run = await bench.set(steps=steps).run()
    assert site.lines == ["GET /article"]
    assert "the write remove was not sent, because id was not captured" in run.summary


async def test_a_write_that_was_left_out_for_no_visible_reason_is_no_pass(bench, project):
    """A check may run out of time between two requests, and finish when the run is judged."""
    bench.set(steps={"check": IS_THERE})
    evidence = read_evidence((await project.finish()).evidence(), KINDS["flow"].evidence)
    config = bench.set(steps={"check": IS_THERE, "remove": REMOVE}).project.load()
    verdict = verdict_on(config, config.probes["p"], evidence)
    assert (verdict.outcome, verdict.cause.reason) == ("fail", "probe_error")
    assert "remove was not sent" in verdict.summary


async def test_replay_declines_once_a_write_that_was_held_back_would_be_sent(bench):
    remove = REMOVE | {"done": {"url": "/missing", "until": {"status": 404}}}
    await bench.set(steps={"check": IS_A_CANARY, "remove": remove}).run()
    assert bench.replay()["summary"] == bench.last.summary
    added = bench.set(steps={"check": IS_A_CANARY, "remove": remove, "start": START}).replay()
    assert (added["outcome"], added["changed"]) == ("fail", False)
    for steps in (
        {"check": IS_THERE, "remove": remove},
        {"check": IS_A_CANARY, "remove": remove | {"always": True}},
        {"remove": remove, "check": IS_A_CANARY},
    ):
        record = bench.set(steps=steps).replay()
        assert record["outcome"] == "not_replayable"
        assert "remove was not run" in record["summary"]


async def test_a_passing_flow_is_proven_and_replay_never_denies_that_it_wrote(bench, site):
    await bench.set(steps={"check": IS_THERE, "remove": REMOVE}).proven()
    assert site.lines == ["GET /article", "DELETE /article"]
    record = bench.set(steps={"check": IS_A_CANARY, "remove": REMOVE}).replay()
    assert (record["outcome"], "not sent" in record["summary"]) == ("fail", False)
