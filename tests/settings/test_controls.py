"""Samples with a known result, in runs and in the self-test."""

import pytest

from tests.support import providers
from tests.support.cms import cycle
from tests.support.media import png
from tests.support.proving import Bench
from tests.support.servers import Answer
from watcher import runner
from watcher.config.problems import ConfigError
from watcher.model.run import Trigger

URL = "http://127.0.0.1:1/"
DRAFT = {"url": URL, "expect": {"json": {"$.status": "draft"}}}
MODEL = {"kind": "generation", "api": "openai-chat", "model": "m", "prompt": "p", "base_url": URL}
LOG = {"kind": "log", "file": "x.csv", "tool_field": "tool", "tools_from": ["search"]}
CMS = {"targets": {"cms": {"base_url": URL}}}


@pytest.fixture
def bench(project):
    return Bench(project)


@pytest.mark.parametrize(
    ("settings", "good", "bad"),
    [
        (DRAFT, {"status": "draft"}, {"status": "published"}),
        (DRAFT, '{"status": "draft"}', "<html>"),
        (DRAFT, {"json": {"status": "draft"}}, {"status": 503, "json": {"status": "draft"}}),
        ({"url": URL, "expect": {"status": 404, "within": "1s"}}, "gone", {"status": 200}),
        ({"url": URL, "expect": {"headers": {"Age": 1}}}, "any", {"headers": {"AGE": 2}}),
        ({"url": URL, "expect": {"text": {"contains": "{{ marker }}"}}}, "a {{ marker }}", "a"),
        (
            cycle({"delete": {"expect": {"json": {"$.id": "{{ id }}"}}}}),
            {"json": {"id": 5}, "values": {"id": 5}},
            {"step": "delete", "json": {}},
        ),
        (MODEL | {"want": "json", "repair": True}, '```json\n{"a": 1}\n```', "Sorry"),
        ({"kind": "heartbeat", "expect": {"text": {"min_length": 1}}}, "done", ""),
        (LOG, {"tool": "search"}, "time;tool\n1;search\n2;serch\n"),
        (LOG | {"forbid": {"$.ms": {"min": 9}}}, [{"tool": "search"}], '{"tool":"search","ms":9}'),
    ],
)
def test_a_sample_is_right_on_its_own_side_only(bench, settings, good, bad):
    right = bench.set(CMS, **settings, controls={"good": [good], "bad": [bad]}).selftest()
    wrong = bench.set(controls={"good": [bad], "bad": [good]}).selftest()

    assert [each.ok for each in right.controls] == [True, True], right.summary
    assert [each.ok for each in wrong.controls] == [False, False]
    assert (wrong.result, wrong.reason, wrong.proof.ok) == ("failed", "control_failed", False)


def test_a_file_is_a_sample_and_an_edit_to_it_changes_the_fingerprint(bench, project):
    file = project.folder / "small.png"
    file.write_bytes(png(width=20))
    bench.set(**MODEL | {"api": "openai-images"}, expect={"media": {"min_width": 100}})
    before = bench.set(controls={"bad": [{"file": "small.png"}]}).selftest()
    file.write_bytes(png(width=200))
    after = bench.selftest()

    assert [test.controls[0].ok for test in (before, after)] == [True, False]
    assert before.fingerprint != after.fingerprint


@pytest.mark.parametrize(
    ("settings", "sample"),
    [
        ({"url": URL, "expect": {"faithful": {"source": "Hello"}}}, "a " * 150_000),
        (DRAFT, "{{ nothing }}"),
        (LOG, {"tol": "serch"}),
        (LOG, "serch"),
    ],
    ids=["too long", "no value", "no field", "no row"],
)
def test_a_sample_that_cannot_be_judged_is_not_caught(bench, settings, sample):
    (control,) = bench.set(**settings, controls={"bad": [sample]}).selftest().controls
    assert not control.ok
    assert "could not be judged" in control.seen


async def test_checks_that_pass_a_bad_sample_give_no_green(bench, server):
    site = server(lambda _: Answer(200, "Welcome"))
    rule = {"reason": "other", "layer": "service", "when": {"status": 200}}
    bench.set(url=site.url, controls={"bad": ["Welcome! Error 17"]}, classify=[rule])

    run = await bench.set(expect={"text": {"contains": "Welcome"}}).run()
    assert (run.outcome, run.reason, run.layer) == ("fail", "control_failed", "probe")
    assert (run.complete, run.reached) == (False, "answered")
    assert bench.replay()["changed"] is False

    assert (await bench.set(expect={"text": "Welcome"}).run()).outcome == "pass"


async def test_a_real_fault_is_still_named_beside_a_wrong_control(bench, server):
    url = server(lambda _: providers.refusal("openai-chat")).url
    run = await bench.set(**MODEL | {"base_url": url}, controls={"bad": ["Hello"]}).run()
    assert run.reasons == ["refused", "control_failed"]


async def test_samples_are_judged_once_for_each_settings(bench, server, project, monkeypatch):
    calls, tried = [], runner.try_controls
    monkeypatch.setattr(runner, "try_controls", lambda *given: calls.append(1) or tried(*given))
    bench.set(url=server(lambda _: Answer()).url, controls={"bad": [{"status": 500}]})
    async with project.runner() as running:
        outcomes = []
        for config in [project.load()] * 3 + [bench.set(controls={"bad": ["x"]}).project.load()]:
            finished = await running.run(config, config.probes["p"], Trigger.SCHEDULE)
            outcomes.append(finished.run.outcome)
    assert (outcomes, len(calls)) == (["pass", "pass", "pass", "fail"], 2)


@pytest.mark.parametrize(
    ("settings", "sample", "message"),
    [
        ({"kind": "tools", "target": "cms"}, "x", "judged by no sample"),
        (LOG | {"tools_from": "cms"}, "x", "without asking a target"),
        (DRAFT, {"file": "none.json"}, "is not a file"),
        (DRAFT, {"json": 1, "stauts": 500}, "did you mean 'status'"),
        (DRAFT, {"json": 1, "text": "1"}, "one body"),
        (MODEL, {"status": 500}, "a sample for generation has none"),
        (cycle(), "x", "several steps"),
        (cycle(), {"step": "craete"}, "did you mean 'create'"),
    ],
)
def test_a_sample_that_makes_no_sense_is_refused_at_load(bench, settings, sample, message):
    with pytest.raises(ConfigError, match=message):
        bench.set(CMS, **settings, controls={"bad": [sample]}).project.load()
