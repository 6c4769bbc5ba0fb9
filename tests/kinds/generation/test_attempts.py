"""Repairs, retries, samples and the budget."""

import asyncio
from functools import partial

import pytest

from tests.support import providers as says
from tests.support.programs import eventually
from tests.support.servers import free_port
from watcher.config.problems import ConfigError
from watcher.model.run import Trigger
from watcher.store import runs, spending

chat = partial(says.text, "openai-chat")
SCHEMA = {"type": "object", "required": ["total"], "properties": {"total": {"type": "number"}}}
INVOICE = {"want": "json", "expect": {"schema": SCHEMA, "json": {"$.total": 42}}}
GOOD, FENCED, WRONG = '{"total": 42}', '```json\n{"total": "42"}\n```', '{"total": 41}'
PROBE = {"name": "p", "kind": "generation", "api": "openai-chat", "model": "m", "prompt": "Say it."}


@pytest.mark.parametrize(
    ("answers", "settings", "outcome", "repairs"),
    [
        ([GOOD], {"repair": True, "retries": 2}, "pass", []),
        ([FENCED], {}, "fail", []),
        ([FENCED], {"repair": ["code_fences"]}, "fail", ["code_fences"]),
        ([FENCED], {"repair": True, "retries": 2}, "degraded", ["code_fences", "numeric_strings"]),
        (["{}", GOOD], {"repair": True, "retries": 2}, "degraded", []),
        (["", GOOD], {"retries": 1}, "degraded", []),
        ([WRONG, '{"total": 4', WRONG], {"repair": True, "retries": 2}, "fail", []),
    ],
)
async def test_validate_repair_retry_fail(ask, answers, settings, outcome, repairs):
    run = await ask(*map(chat, answers), **INVOICE, **settings)
    assert (run.outcome, run.reason) == (outcome, None if outcome == "pass" else "invalid_output")
    assert [each["text"] for each in run.details["attempts"]] == answers
    assert ([each["repair"] for each in run.details["repairs"]], ask.posts) == (
        repairs,
        len(answers),
    )


async def test_an_error_on_the_retry_ends_the_run_with_that_error(ask):
    run = await ask(chat(WRONG), says.error("openai-chat", "rate"), retries=5, **INVOICE)
    assert (run.reason, run.reasons, ask.posts) == (
        "rate_limited",
        ["invalid_output", "rate_limited"],
        2,
    )


@pytest.mark.parametrize(
    ("answers", "want", "distinct", "reason"),
    [
        (["Paris", "Paris\n", "Paris"], "text", 1, None),
        (["Paris", "Lyon", "Paris"], "text", 2, "unstable_output"),
        (['{"a":1,"b":2}', '{"b": 2, "a": 1}', '{"a":1,"b":2}'], "json", 1, None),
    ],
)
async def test_samples_count_distinct_outputs(ask, answers, want, distinct, reason):
    run = await ask(*map(chat, answers), want=want, samples=3, max_distinct=1)
    assert (run.details["distinct"], run.reason, ask.posts) == (distinct, reason, 3)


async def test_sampling_stops_paying_at_the_first_failure(ask):
    run = await ask(chat(), says.refusal("openai-chat"), samples=20)
    assert (run.reason, ask.posts, run.summary[:9]) == ("refused", 2, "sample 2:")


async def test_a_change_of_model_or_fingerprint_is_shown_and_fails_nothing(ask, project):
    changes = []
    for reply in (
        chat(model="a"),
        says.error("openai-chat", "server"),
        chat(model="b", fingerprint="new"),
    ):
        run = await ask(reply)
        async with project.runner() as runner:
            await runner.store.write(partial(runs.add_uncounted, result=ask.finished))
        changes.append([(each["what"], each["to"]) for each in run.details["changes"]])
    assert changes == [[], [], [("model", "b"), ("fingerprint", "new")]]
    assert (run.outcome, "the model changed from a to b" in run.summary) == ("pass", True)


async def test_the_budget_counts_samples_and_retries_across_restarts_but_not_what_never_left(ask):
    budget = {"budget": {"requests_per_day": 5}}
    await ask(chat(), base_url=f"http://127.0.0.1:{free_port()}", **budget)
    assert ((await ask(chat(), samples=3, **budget)).outcome, ask.posts) == ("pass", 3)
    run = await ask(chat(WRONG), retries=5, **INVOICE, **budget)
    assert (run.reasons, run.outcome, ask.posts) == (["invalid_output", "budget_spent"], "fail", 2)
    run = await ask(chat(), **budget)
    assert (run.reason, run.layer, run.reached, ask.posts) == (
        "budget_spent",
        "probe",
        "not_sent",
        0,
    )


async def test_the_budget_is_by_probe_and_day_and_shared_between_processes(project):
    async with project.runner() as one, project.runner() as other:
        asked = [(runner, "p", 1) for runner in (one, other) for _ in range(5)] + [
            (one, "p", 2),
            (one, "q", 1),
        ]
        granted = await asyncio.gather(
            *(
                r.store.write(partial(spending.spend, probe=p, day=day, limit=3))
                for r, p, day in asked
            )
        )
    assert (sum(granted[:10]), granted[10:]) == (3, [True, True])


async def test_a_shutdown_sends_no_further_sample_and_blames_no_one(project, server):
    provider = server(lambda seen: loop.call_soon_threadsafe(runner.interrupt) and chat(WRONG))
    probe = PROBE | INVOICE | {"base_url": provider.url, "samples": 5, "retries": 1}
    config, loop = project.write({"probes": [probe]}).load(), asyncio.get_running_loop()
    async with project.runner() as runner:
        run = (await runner.run(config, config.probes["p"], Trigger.SCHEDULE)).run
    assert (run.reasons, run.conclusive, len(provider.requests)) == (["interrupted"], False, 1)


def test_a_kill_during_a_paid_request_does_not_repeat_it_and_metrics_count_the_rest(
    project, server
):
    hanging = server(lambda seen: hanging.closing.wait(60) and None)
    replies = iter([chat(WRONG, stream=True), chat(FENCED, stream=True)])
    mended = {
        "name": "json",
        "base_url": server(lambda seen: next(replies)).url,
        "repair": True,
        "retries": 1,
    }
    probes = [PROBE | {"base_url": hanging.url}, PROBE | INVOICE | mended | {"stream": True}]
    project.write({"defaults": {"every": "3000d"}, "probes": probes})
    with project.serve() as served:
        eventually(lambda: hanging.requests and served.runs("json"))
        served.kill()
    with project.serve() as served:
        counted = partial(served.metric, probe="json")
        assert (
            counted("watcher_runs_total", outcome="degraded")
            == counted("watcher_generation_retries_total")
            == 1
        )
        assert counted("watcher_generation_repairs_total", repair="code_fences") == 1
        assert counted("watcher_generation_repairs_total", repair="wrapper") == 0
        for name in ("requests_total", "duration_seconds_count", "first_token_seconds_count"):
            assert counted(f"watcher_generation_{name}") == 2
        assert counted("watcher_generation_tokens_total", direction="output") > 0
        assert served.metric("watcher_missed_runs_total", probe="p") == 1
        assert "code_fences" in project.cli("show", served.runs("json")[0]["id"]).stdout
    assert len(hanging.requests) == 1


def test_validate_shows_the_paid_requests_of_a_day(project):
    probes = [
        PROBE | {"name": "a", "every": "30m", "retries": 1, "samples": 2},
        PROBE | {"name": "b", "cron": "0 9,17 * * 1"},
        PROBE | {"name": "c", "every": "1m", "budget": {"requests_per_day": 10}},
        PROBE | {"name": "d", "paused": True},
    ]
    project.write({"probes": probes})
    assert [each["paid_requests_per_day"] for each in project.json("validate")] == [192, 2, 10, 0]
    told = project.cli("validate").stdout
    assert ("At most 204 paid requests a day" in told, "could need 1,440" in told) == (True, True)


def test_a_default_target_does_not_get_a_providers_key(project):
    top = {"defaults": {"target": "cms"}, "targets": {"cms": {"base_url": "https://cms.example"}}}
    config = project.write({"probes": [PROBE], **top}).load()
    assert config.probes["p"].carrier(config.targets).base_url == "https://api.openai.com/v1"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"api": "antropic"}, "did you mean 'anthropic'?"),
        ({"api": "anthropic", "want": "image"}, "cannot make that"),
        ({"max_distinct": 1}, "could never fail"),
        ({"repair": True}, "only JSON is repaired"),
        ({"expect": {"media": {}}}, "there would be none to check"),
        ({"input_media": "watcher.yaml"}, "is not an image, a video or a PDF"),
        ({"prompt": "{{ nope }}"}, "has no value"),
        ({"options": {"stream": True}}, "stream"),
    ],
)
def test_a_canary_that_could_not_work_is_refused(project, settings, message):
    with pytest.raises(ConfigError) as refused:
        project.write({"probes": [PROBE | settings]}).load()
    assert message in str(refused.value)
