"""The scripted replies have the shapes that the providers' own SDKs declare."""

import functools
import json

import pytest
from pydantic import BaseModel, TypeAdapter

from tests.support import providers
from tests.support.providers import IMAGE_APIS, TEXT_APIS
from tests.support.sdks import anthropic, genai, openai
from tests.support.tool_calls import WEATHER, calling
from watcher.kinds.generation.dialects import DIALECTS

KINDS = ("auth", "rate", "quota", "server", "overload", "settings")


def types_of(api):
    """The type of a reply, and that of an event."""
    chat, responses = openai.types.chat, openai.types.responses
    return {
        "openai-chat": (chat.ChatCompletion, chat.ChatCompletionChunk),
        "openai-responses": (responses.Response, responses.ResponseStreamEvent),
        "openai-images": (openai.types.ImagesResponse, openai.types.ImageGenStreamEvent),
        "anthropic": (anthropic.types.Message, anthropic.types.RawMessageStreamEvent),
        "gemini": (genai.types.GenerateContentResponse,) * 2,
        "gemini-interactions": (genai.interactions.Interaction,),
    }[api]


def replies():
    moderated = providers.refusal("openai-images").body["error"]
    for stream in (False, True):
        for api in TEXT_APIS:
            for build in (providers.text, providers.truncated, providers.refusal):
                yield api, build(api, stream=stream)
            yield api, calling(api, WEATHER, WEATHER, words="One moment.", stream=stream)
        for api in IMAGE_APIS:
            yield api, providers.image(api, bytes(range(256)), "Here.", stream=stream)
            yield api, providers.no_image(api, stream=stream, error=moderated)
        yield "gemini", providers.blocked_prompt(stream=stream)
    for reply in (providers.video_pending(), providers.video_failed(), providers.video_done(b"a")):
        yield "gemini-interactions", reply
    yield "openai-images", providers.image_link("https://example.com/a.png")
    yield "openai-responses", providers.error_event("openai-responses")


def undeclared(value):
    if isinstance(value, BaseModel):
        yield from value.model_extra or ()
        value = list(vars(value).values())
    for each in value if isinstance(value, list) else ():
        yield from undeclared(each)


adapter = functools.cache(TypeAdapter)


def validate(kind, document):
    """The SDKs themselves let wrong types and unknown fields through."""
    parsed = adapter(kind).validate_json(json.dumps(document), strict=True)
    if extra := list(undeclared(parsed)):
        raise ValueError(f"undeclared: {extra}")
    return parsed


def events_of(reply):
    lines = [line[6:] for line in reply.body.split(b"\n") if line.startswith(b"data: {")]
    return [event for event in map(json.loads, lines) if event != {"type": "ping"}]


@pytest.mark.parametrize(("api", "reply"), list(replies()))
def test_a_reply_is_of_the_sdks_type(api, reply):
    stream = isinstance(reply.body, bytes)
    documents = events_of(reply) if stream else [reply.body]
    assert [validate(types_of(api)[stream], each) for each in documents]


@pytest.mark.parametrize("api", TEXT_APIS)
@pytest.mark.parametrize(
    ("old", "new"), [('"role"', '"roll"'), (": 11", ': "11"'), ("FINE", "NOVEL")]
)
def test_the_check_of_types_catches_a_wrong_reply(api, old, new):
    reply = providers.text(api, ending=new if old == "FINE" else None)
    with pytest.raises((ValueError, UserWarning)):
        validate(types_of(api)[0], json.loads(json.dumps(reply.body).replace(old, new)))


@pytest.mark.parametrize("kind", KINDS)
def test_an_error_is_of_the_sdks_type(kind):
    assert validate(openai.types.ErrorObject, providers.error("openai-chat", kind).body["error"])
    body = json.loads(json.dumps(providers.error("anthropic", kind).body))
    if details := body["error"].pop("details", None):  # the SDK declares these apart
        validate(anthropic.types.shared.EnforcedSpendLimitReachedErrorDetails, details)
    assert validate(anthropic.types.ErrorResponse, body)
    reply = providers.error("gemini", kind)
    error, written = genai.errors.APIError(reply.status, reply.body), reply.body["error"]
    assert (error.status, error.message) == (written["status"], written["message"])


def test_the_sdk_reads_a_video_job_and_its_file_at_the_same_paths(server):
    script = [providers.video_done(uri="https://example.com/a"), providers.video_file("ACTIVE")]
    target = server(lambda _: script.pop(0))
    options = {"base_url": target.url, "api_version": "v1beta", "client_args": {"trust_env": False}}
    with genai.Client(api_key="key", vertexai=False, http_options=options) as client:
        job, file = client.interactions.get(providers.JOB), client.files.get(name=providers.FILE)
    assert job.output_video.uri == "https://example.com/a"
    assert (file.state, file.download_uri.endswith(":download?alt=media")) == ("ACTIVE", True)
    paths = map(DIALECTS["gemini-interactions"].job_path, (providers.JOB, providers.FILE))
    assert [seen.path for seen in target.requests] == [f"/v1beta{path}" for path in paths]
