"""`identity: true`: what is asked, what is found out about the provider, and what it costs."""

import json
from dataclasses import replace

import pytest

from tests.support import providers as says
from tests.support.people import ON_CALL
from tests.support.providers import TEXT_APIS
from tests.support.proving import Bench
from tests.support.recording import recording
from tests.support.sdks import genai, openai
from watcher.config.problems import ConfigError
from watcher.kinds.generation.identity.questions import QUESTIONS
from watcher.model.identity import QUESTIONS_IN_A_RUN
from watcher.store import drifts

USUAL = {"Cat": -0.3, "Dog": -1.8, "Owl": -2.9, "Fox": -4.0}
OTHER = {"Cat": -1.5, "Dog": -0.4, "Owl": -3.9, "Fox": -2.5}
CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
LOGPROB_OPTIONS = ("logprobs", "top_logprobs", "responseLogprobs")
WITH_LOGPROBS = ("openai-chat", "openai-responses", "gemini")


def with_logprobs(api, body, logprobs):
    """Return the body with log-probabilities, which the provider's own SDK must accept."""
    top = [{"token": token, "logprob": value, "bytes": []} for token, value in logprobs.items()]
    tokens = [top[0] | {"top_logprobs": top}]
    if api == "openai-chat":
        body["choices"][0]["logprobs"] = {"content": tokens}
        openai.types.chat.ChatCompletion.model_validate(body)
    elif api == "openai-responses":
        body["output"][-1]["content"][0]["logprobs"] = tokens
        openai.types.responses.Response.model_validate(body)
    else:
        top = [{"token": token, "logProbability": value} for token, value in logprobs.items()]
        body["candidates"][0]["logprobsResult"] = {"topCandidates": [{"candidates": top}]}
        genai.types.GenerateContentResponse.model_validate(body)
    return body


class Provider:
    """A provider that refuses some options, and whose model may think before it answers."""

    def __init__(self, server, api="openai-chat", refuses=(), thinks_for=0):
        self.api, self.refuses, self.thinks_for = api, refuses, thinks_for
        self.word, self.logprobs, self.error = "**Cat** {}, of course.", USUAL, None
        self.sent, self.refusal = [], says.error(api, "settings")
        self.url = server(self).url

    def __call__(self, seen):
        body = json.loads(seen.body)
        self.sent.append(options := body | body.get("generationConfig", {}))
        if self.error:
            return self.error
        if any(key in options for key in self.refuses):
            return self.refusal
        if self.cap_of(options) < self.thinks_for:
            return says.truncated(self.api, "")
        [number] = [n for n, question in enumerate(QUESTIONS) if question.encode() in seen.body]
        reply = says.text(self.api, self.word.format(number))
        if self.logprobs and any(key in options for key in LOGPROB_OPTIONS):
            return replace(reply, body=with_logprobs(self.api, reply.body, self.logprobs))
        return reply

    @staticmethod
    def cap_of(options):
        [cap] = [options[key] for key in CAPS if key in options]
        return cap

    def config(self, **settings):
        probe = {"name": "p", "kind": "generation", "api": self.api, "model": "m", "identity": True}
        return {"probes": [probe | {"base_url": f"{self.url}/v1"} | settings]}


def test_there_are_as_many_questions_as_drift_expects():
    assert len(set(QUESTIONS)) == QUESTIONS_IN_A_RUN == 8


@pytest.mark.parametrize("api", TEXT_APIS)
async def test_a_run_asks_eight_brief_questions_and_records_the_answers(project, server, api):
    provider = Provider(server, api)

    run = await project.write(provider.config()).run()

    assert (run.outcome, run.reached, run.usage.requests) == ("pass", "answered", 8)
    assert [provider.cap_of(options) for options in provider.sent] == [16] * 8
    assert all(q in json.dumps(sent) for q, sent in zip(QUESTIONS, provider.sent, strict=True))
    logprobs = [list(pair) for pair in USUAL.items()] if api in WITH_LOGPROBS else []
    assert run.details["identity"] == [
        {"question": question, "opening": f"cat {number} of course", "logprobs": logprobs}
        for number, question in enumerate(QUESTIONS)
    ]


@pytest.mark.parametrize("api", TEXT_APIS)
@pytest.mark.parametrize("thinks_for", [0, 300])
@pytest.mark.parametrize(
    "refuses",
    [LOGPROB_OPTIONS, (*LOGPROB_OPTIONS, "temperature")],
    ids=["no logprobs", "no temperature"],
)
async def test_it_finds_out_once_what_the_model_accepts(project, server, api, refuses, thinks_for):
    provider = Provider(server, api, refuses, thinks_for)
    async with recording(project, provider.config()) as watch:
        first = await watch.run()
        assert (first.outcome, len(provider.sent)) == ("pass", 8)
    async with recording(project, provider.config()) as watch:  # as after a restart
        second = await watch.run()

    assert (second.outcome, len(second.details["identity"]), len(provider.sent)) == ("pass", 8, 16)
    assert {provider.cap_of(sent) for sent in provider.sent[8:]} == {1024 if thinks_for else 16}


async def test_a_reasoning_model_of_openai_gets_the_cap_that_it_accepts(project, server):
    provider = Provider(server, refuses=("logprobs", "temperature", "max_tokens"), thinks_for=300)
    project.write(provider.config())

    outcomes = [project.json("run")[0]["outcome"] for _ in range(2)]

    assert (outcomes, len(provider.sent)) == (["pass", "pass"], 16)
    assert {sent["max_completion_tokens"] for sent in provider.sent[8:]} == {1024}


async def test_a_403_about_logprobs_is_no_rejected_key(project, server):
    forbidden = says.openai_error(403, None, "You are not allowed to request logprobs")
    usual = says.text("openai-chat", "Cat")
    url = server(lambda seen: forbidden if b"logprobs" in seen.body else usual).url

    run = await project.write(Provider(server).config(base_url=url)).run()

    assert (run.outcome, len(run.details["identity"])) == ("pass", 6)


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        ("auth", "auth_rejected"),
        ("rate", "rate_limited"),
        ("quota", "quota_exhausted"),
        ("server", "server_error"),
    ],
)
@pytest.mark.parametrize("api", TEXT_APIS)
async def test_another_error_ends_the_run_and_gives_up_no_option(
    project, server, api, error, reason
):
    provider = Provider(server, api)
    async with recording(project, provider.config()) as watch:
        provider.error = says.error(api, error)
        assert ((await watch.run()).reason, len(provider.sent)) == (reason, 1)
        provider.error = None
        await watch.run()
    assert provider.sent[1] == provider.sent[0]


async def test_a_provider_that_refuses_every_request_fails_the_run(project, server):
    provider = Provider(server, refuses=("model",))
    run = await project.write(provider.config()).run()
    assert (run.outcome, run.reason, len(provider.sent)) == ("fail", "probe_error", 5)


async def test_a_passing_400_gives_up_no_option_that_has_worked(project, server):
    provider = Provider(server)
    async with recording(project, provider.config()) as watch:
        await watch.run()
        provider.error = says.openai_error(400, None, "upstream hiccup")
        assert [(await watch.run()).outcome for _ in range(3)] == ["fail"] * 3
        provider.error = None
        await watch.run()
    assert provider.sent[-8:] == provider.sent[:8]


async def test_options_that_stop_working_fail_one_run_and_are_a_change(project, server):
    provider = Provider(server)
    async with recording(project, provider.config()) as watch:
        await watch.run(30)
        provider.refuses = LOGPROB_OPTIONS
        provider.refusal = says.openai_error(400, None, "'logprobs' is not supported")
        assert [(await watch.run()).outcome for _ in range(2)] == ["fail", "pass"]
        await watch.run(4)
        [drift] = (await watch.incidents())[-1].drifts
    assert "no longer has log-probabilities" in drift.evidence[0]


@pytest.mark.parametrize(
    ("thinks_for", "word", "reason"),
    [
        (5000, "Cat {}", "truncated"),
        (0, " ", "invalid_output"),
        (0, "Service temporarily unavailable", "invalid_output"),
    ],
)
async def test_a_run_without_real_answers_is_no_pass(project, server, thinks_for, word, reason):
    provider = Provider(server, thinks_for=thinks_for)
    provider.word = word
    run = await project.write(provider.config()).run()
    assert (run.outcome, run.reason, len(provider.sent)) == ("fail", reason, 8)


@pytest.mark.parametrize(
    ("api", "options"),
    [
        ("openai-chat", {"max_completion_tokens": 200, "temperature": 0.5}),
        ("gemini", {"generation_config": {"max_output_tokens": 200, "temperature": 0.5}}),
    ],
)
async def test_the_users_own_options_win_in_any_spelling(project, server, api, options):
    provider = Provider(server, api)
    await project.write(provider.config(options=options)).run()
    assert {(provider.cap_of(sent), sent["temperature"]) for sent in provider.sent} == {(200, 0.5)}


async def test_another_model_is_asked_from_the_start(project, server):
    provider = Provider(server, refuses=LOGPROB_OPTIONS)
    async with recording(project, provider.config()) as watch:
        await watch.run()
        provider.refuses = ()
        await watch.reload(provider.config(model="another"))
        run = await watch.run()
    assert all(answer["logprobs"] for answer in run.details["identity"])


async def test_the_questions_count_towards_the_budget(project, server):
    provider = Provider(server)
    project.write(provider.config(budget={"requests_per_day": 11}))
    runs = [await project.run() for _ in range(2)]
    assert ([run.reason for run in runs], len(provider.sent)) == ([None, "budget_spent"], 11)


async def test_an_answer_from_a_gateways_cache_is_no_evidence(project, server):
    provider = Provider(server)
    provider.error = replace(says.text("openai-chat", "Cat"), headers={"helicone-cache": "HIT"})
    run = await project.write(provider.config()).run()
    assert (run.reason, "marker" in run.summary) == ("probe_error", False)


def test_validate_shows_the_requests_and_tokens_of_a_day(project, server):
    project.write(Provider(server).config(every="5m"))

    [found] = project.json("validate")

    assert found["paid_requests_per_day"] == 288 * 8
    assert found["tokens_per_day"] == {
        "input": 2304 * 40,
        "output": 2304 * 16,
        "output_with_reasoning": 2304 * 1024,
    }
    assert all(f"{n:,}" in project.cli("validate").stdout for n in found["tokens_per_day"].values())


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"prompt": "Say it."}, "prompt"),
        ({"identity": False}, "prompt"),
        ({"samples": 3}, "samples"),
        ({"retries": 1}, "retries"),
        ({"want": "json"}, "want"),
        ({"expect": {"text": {"contains": "Cat"}}}, "expect"),
        ({"api": "openai-images"}, "identity"),
        ({"drift": False}, "identity"),
        ({"budget": {"requests_per_day": 7}}, "budget"),
        ({"system": "You are {{ marker }}."}, "identity"),
    ],
)
def test_settings_that_cannot_work_are_refused(project, server, settings, key):
    with pytest.raises(ConfigError, match=f"probe p: {key}: "):
        project.write(Provider(server).config(**settings)).load()


@pytest.mark.parametrize("refuses", [(), LOGPROB_OPTIONS])
async def test_the_self_test_proves_it(project, server, refuses):
    [probe] = Provider(server, refuses=refuses).config(expect={"within": "20s"})["probes"]
    bench = Bench(project).set(**probe)
    await bench.proven()
    assert bench.last.reached == "answered"


@pytest.mark.parametrize("api", TEXT_APIS)
async def test_a_change_opens_one_incident_and_accept_learns_the_new_model(project, server, api):
    provider = Provider(server, api)
    async with recording(project, provider.config()) as watch:
        await watch.run(40)
        last_usual_at = watch.now
        provider.word, provider.logprobs = "Dog {}", OTHER
        await watch.run(40)

        [incident] = await watch.incidents()
        [drift] = incident.record()["drifts"]
        assert (len(incident.alerts), incident.last_good_at) == (1, last_usual_at)
        assert "changed" in incident.summary
        assert (drift["series"], drift["now"]) == ("model identity", "about 100% of answers differ")
        assert len(drift["evidence"]) == 8

        await watch.runner.store.write(lambda c: drifts.accept(c, ["p"], ON_CALL, watch.now))
        await watch.run(60)
        assert [each.resolved_by for each in await watch.incidents()] == ["accept"]

        provider.word, provider.logprobs = "Cat {}", USUAL
        await watch.run(6)
        assert len(await watch.incidents()) == 2
