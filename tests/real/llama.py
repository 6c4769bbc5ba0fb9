"""Generation canaries on a real llama.cpp. `make llama` runs this; `make test` does not."""

import json
from pathlib import Path

import pytest

from tests.real.llama_server import ALIAS, llama_server
from tests.support.programs import eventually

pytestmark = pytest.mark.timeout(3000)  # the first test may have to install and convert

TOKEN_CAP = {
    "openai-chat": "max_tokens",
    "openai-responses": "max_output_tokens",
    "anthropic": "max_tokens",
}
each_api = pytest.mark.parametrize("api", TOKEN_CAP)

TEXT = {"prompt": "What is the capital of France?", "expect": {"text": {"contains": "Paris"}}}
# A model this small follows no description of a format, but it can copy one.
JSON = {
    "prompt": 'Repeat this JSON exactly, and nothing else: {"city": "Paris"}',
    "want": "json",
    "expect": {"schema": {"type": "object", "required": ["city"]}, "json": {"$.city": "Paris"}},
}
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
CALL = {
    "want": "tool_call",
    "tools": [{"name": "get_weather", "description": "The weather in a city.", "parameters": CITY}],
    "expect": {"json": {"$[0].name": "get_weather", "$[0].arguments.city": "Paris"}},
}


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    template = "--jinja", "--chat-template-file", Path(__file__).with_name("tools.jinja")
    with llama_server(tmp_path_factory.mktemp("caller"), *template) as server:
        yield server


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama"), "--no-cache-prompt") as server:
        yield server


def ask(project, llama, api, canary, *, cap=300, requests=1):
    """`watcher run`, and by the server's own log it sent `requests` prompts."""
    probe = {"name": "p", "kind": "generation", "timeout": "5m", "api": api, "model": ALIAS}
    probe |= {"base_url": f"{llama.url}/v1", "options": {"temperature": 0, TOKEN_CAP[api]: cap}}
    expected = llama.prompts() + requests

    result = project.write({"probes": [probe | canary]}).cli("run", "--json", timeout=1500)

    assert result.returncode in (0, 1), result.stderr
    run = json.loads(result.stdout)
    first = run["attempts"][0]["first_token_seconds"]
    print(f"\n{api}: {run['outcome']} {run['reasons']}, first token {first}: {run['summary']}")
    eventually(lambda: llama.prompts() >= expected, 10)
    assert llama.prompts() == expected
    return run


@each_api
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("canary", [TEXT, JSON], ids=["text", "json"])
def test_a_canary_passes(project, llama, api, canary, stream):
    run = ask(project, llama, api, canary | {"stream": stream})

    assert (run["outcome"], run["reached"], run["model"]) == ("pass", "verified", ALIAS)
    (attempt,) = run["attempts"]
    assert (attempt["first_token_seconds"] is not None) == stream


@each_api
def test_words_in_place_of_json_are_retried_once_and_then_fail(project, llama, api):
    canary = JSON | {"prompt": TEXT["prompt"], "repair": True, "retries": 1}

    run = ask(project, llama, api, canary, requests=2)

    assert (run["outcome"], run["reasons"], run["repairs"]) == ("fail", ["invalid_output"], [])


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses", "anthropic"])
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_an_answer_cut_by_the_cap_fails_though_it_has_the_word(project, llama, api, stream):
    run = ask(project, llama, api, TEXT | {"stream": stream}, cap=6)

    assert "Paris" in run["attempts"][0]["text"]
    assert (run["outcome"], run["reasons"]) == ("fail", ["truncated"])


@each_api
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize(("city", "reasons"), [("Paris", []), ("Lyon", ["invalid_output"])])
def test_a_call_passes_and_a_wrong_argument_is_caught(project, caller, api, stream, city, reasons):
    canary = CALL | {"prompt": f"What is the weather in {city}?", "stream": stream}

    run = ask(project, caller, api, canary)

    assert (run["reasons"], city in run["summary"]) == (reasons, True)


@pytest.mark.parametrize("cache", ["--cache-prompt", "--no-cache-prompt"])
def test_twenty_calls_at_temperature_0_say_how_many_differed(project, tmp_path, cache):
    # A new server, since only its first call finds the cache empty.
    with llama_server(tmp_path, cache) as llama:
        canary = TEXT | {"samples": 20, "max_distinct": 1}
        run = ask(project, llama, "openai-chat", canary, requests=20)

    texts = {attempt["text"].strip() for attempt in run["attempts"]}
    print(f"{cache}: {run['distinct']} distinct in {run['samples']} samples")
    assert (run["samples"], run["distinct"]) == (20, len(texts))
    assert run["reasons"] == ["unstable_output"] * (len(texts) > 1)
    # With the cache, whether they differ depends on the build and the processor.
    assert len(texts) == 1 or cache == "--cache-prompt"
